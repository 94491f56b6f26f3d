import { t } from "@vscode/l10n";
import { readdir } from "node:fs/promises";
import type { ShellWord } from "../../process/shell-syntax";
import { matchesWildcard } from "../wildcard";
import type { Argument } from "./options";
import type { ReadScope } from "./read-scope";
import { rejectCommand, shortenText } from "./rejection";

/** Expands `~` and globs. For a glob, the result is a superset of what the shell passes to the program. */
export async function expandWords(words: ShellWord[], scope: ReadScope): Promise<Argument[]> {
  const args: Argument[] = [];
  for (const word of words) {
    const value = expandTilde(word, scope.environment.env);
    const matches = word.plain?.isGlob ? await matchGlob(value, scope) : [];
    // A shell passes a glob that matches nothing as it is.
    args.push(...(matches.length ? [value, ...matches].map((match) => ({ value: match, glob: value })) : [{ value }]));
  }
  return args;
}

export function expandTilde({ text, value, plain }: ShellWord, { HOME }: NodeJS.ProcessEnv): string {
  const literal = plain?.value ?? value;
  if (!text.startsWith("~")) {
    return literal;
  }
  if (!HOME || !/^~(?:\/|$)/.test(text)) {
    rejectCommand(t("“{0}” may lead outside the workspace.", shortenText(text)));
  }
  return HOME + literal.slice(1);
}

const MAX_GLOB_MATCH_COUNT = 2000;

async function matchGlob(glob: string, scope: ReadScope): Promise<string[]> {
  const rejectGlob = () => rejectCommand(t("“{0}” matches too many files to check.", shortenText(glob)));
  // zsh descends into every directory for `**/`.
  if (glob.includes("**/")) {
    rejectGlob();
  }
  let prefixes = [""];
  for (const [index, segment] of glob.split("/").entries()) {
    const directories = index === 0 ? prefixes : prefixes.map((prefix) => `${prefix}/`);
    prefixes = [];
    for (const directory of directories) {
      const names = /[*?[]/.test(segment) ? await matchSegment(directory || ".", segment, scope) : [segment];
      if (prefixes.length + names.length > MAX_GLOB_MATCH_COUNT) {
        rejectGlob();
      }
      prefixes.push(...names.map((name) => directory + name));
    }
  }
  return prefixes;
}

async function matchSegment(directory: string, segment: string, scope: ReadScope): Promise<string[]> {
  const names = await readdir(await scope.resolvePath(directory)).catch((): string[] => []);
  // What `?` and a bracket expression match depends on the locale, so both count as `*`.
  const pattern = segment.replace(/\[[^\]]*\]|\?/g, "*").normalize();
  // Before Bash 5.2, `.*` also matches `..`.
  return [".", "..", ...names].filter(
    (name) => (segment.startsWith(".") || !name.startsWith(".")) && matchesWildcard(pattern, name.normalize()),
  );
}
