import { basename, join, resolve } from "node:path";
import { isRecord, parseJsoncObject } from "../base/json";
import { canonicalizePath, expandHome, foldPath } from "../base/paths";
import { tryReadTextFile } from "../base/text-file";
import { readProjectConfigs, readUserConfigs } from "./config";

/** Returns those of `realPaths` that a formatter in OpenCode's config for `cwd` runs or loads. */
export async function findFormatterCode(realPaths: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const isFormatterCode = await createFormatterPredicate(cwd, env);
  return realPaths.filter((path) => isFormatterCode(foldPath(path)));
}

/** The predicate takes a path that has passed `canonicalizePath`. */
async function createFormatterPredicate(root: string, env: NodeJS.ProcessEnv): Promise<(path: string) => boolean> {
  // OpenCode runs no formatter, built-in or custom, unless a config sets `formatter`.
  const settings = [...readUserConfigs(env), ...readProjectConfigs(root)].flatMap(({ formatter }) => formatter || []);
  if (!settings.length) {
    return () => false;
  }
  const formatters = settings.filter(isRecord).flatMap(Object.values).filter(isRecord);
  const commandWords = formatters
    .flatMap(({ command, environment }) => [command, isRecord(environment) ? Object.values(environment) : []].flat())
    .flatMap(splitArgument);
  const { scripts } = parseJsoncObject(tryReadTextFile(join(root, "package.json")) ?? "") ?? {};
  const scriptWords = isRecord(scripts) ? commandWords.flatMap((word) => splitArgument(scripts[word])) : [];
  // `python -m tools.format` names `tools/format.py`.
  const names = [...commandWords, ...scriptWords].flatMap((word) => [word, word.replace(/(?<=\w)\.(?=\w)/g, "/")]);
  const paths = new Set(await Promise.all(names.map((name) => canonicalizePath(resolve(root, expandHome(name))))));
  const usesTaskRunner = commandWords.some((word) => /^(?:make|just|task|rake)$/.test(basename(word)));
  return (path) =>
    paths.has(path) ||
    paths.has(path.replace(/\.(?:[cm]?[jt]s|py|rb)$/, "")) ||
    FORMATTER_CONFIG.test(basename(path)) ||
    /[\\/](?:node_modules|vendor[\\/]bin)[\\/]/.test(path) ||
    (usesTaskRunner && /^(?:(?:gnu)?makefile|\.?justfile|taskfile\.ya?ml|rakefile)$/i.test(basename(path)));
}

/** Returns each text in `argument` that could be a path: itself, and its parts as `--config=x` or a script for `sh -c`. */
function splitArgument(argument: unknown): string[] {
  if (typeof argument !== "string") {
    return [];
  }
  const parts = argument.match(/"[^"]*"|'[^']*'|[^\s"'=;&|()<>]+/g) ?? [];
  return [argument, argument.replace(/^-[\w-]+=/, ""), ...parts.map((part) => part.replace(/^["']|["']$/g, ""))];
}

/** Files through which formatters load code or plugins, or from which OpenCode chooses the program. */
const FORMATTER_CONFIG =
  /^(?:\.(?:prettier|eslint|stylelint|oxfmt)rc(?:\..+)?|(?:prettier|eslint|stylelint|oxfmt)\.config\..+|\.?(?:biome|dprint)\.jsonc?|package\.(?:json|yaml)|(?:composer|pint)\.json|\.php-cs-fixer.*|\.rubocop(?:\.yml)?|\.standard\.yml|\.formatter\.exs|mix\.exs|\.?treefmt\.toml)$/i;
