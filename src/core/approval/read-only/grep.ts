import { matchesWildcard } from "../wildcard";
import { assertTreesReadable, type WalkOptions } from "./directory-walk";
import {
  DIGITS,
  getOptionValues,
  hasOption,
  parseArguments,
  splitExpressions,
  type OptionSyntax,
  type ParsedArguments,
} from "./options";
import { assertFilesReadable, type ProgramCheck } from "./program-check";

export const checkGrep: ProgramCheck = async ({ program, args, scope }) => {
  const parsed = parseArguments(program, args, GREP_SYNTAX);
  const { files, possibleFiles } = splitExpressions(program, parsed);
  const directories = await assertFilesReadable(possibleFiles, scope);
  if (hasOption(parsed, "r", "R", "recursive")) {
    // With this variable, a filter that follows an operand is a file name.
    const filter = scope.environment.env.POSIXLY_CORRECT === undefined ? createWalkFilter(parsed) : {};
    const followsLinks = hasOption(parsed, "R");
    await assertTreesReadable(files.length ? directories : ["."], scope, { ...filter, followsLinks });
  }
};

const GREP_SYNTAX: OptionSyntax = {
  flags: `abcEFGhHiIlLnoPqrRsvwxzZ${DIGITS}`,
  valued: "ABCem",
  long: `after-context: basic-regexp before-context: binary-files= byte-offset color color= colour colour= context= count
    exclude: exclude-dir: extended-regexp files-with-matches files-without-match fixed-strings ignore-case include:
    invert-match line-buffered line-number line-regexp max-count: no-filename no-group-separator no-messages null
    only-matching perl-regexp quiet recursive regexp: silent text with-filename word-regexp`,
};

/** Skips only what both GNU and BSD grep skip. They differ for a mix of `--include` and `--exclude`, and for paths. */
function createWalkFilter(parsed: ParsedArguments): WalkOptions {
  const isNamePattern = (pattern: string) => /^\*?[\w.{},-]+$/.test(pattern);
  const matchesAny = (patterns: string[], name: string) => patterns.some((pattern) => matchesWildcard(pattern, name));
  const includes = getOptionValues(parsed, "include");
  const excludes = getOptionValues(parsed, "exclude").filter((pattern) => /^[\w.*-]+$/.test(pattern));
  const excludedDirectories = getOptionValues(parsed, "exclude-dir").filter(isNamePattern);
  const firstFilter = parsed.options.find(({ name }) => name === "include" || name === "exclude");
  const skipsOtherFiles = firstFilter?.name === "include" && includes.every(isNamePattern);
  return {
    skipsFile: (name) =>
      includes.length ? skipsOtherFiles && !matchesAny(includes, name) : matchesAny(excludes, name),
    skipsDirectory: (name) => matchesAny(excludedDirectories, name),
  };
}
