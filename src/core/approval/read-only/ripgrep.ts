import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { isRecord } from "../../base/json";
import { tryReadTextFile } from "../../base/text-file";
import { findExecutable, getHostPlatform } from "../../process/find-executable";
import { assertEntryCount, assertTreesReadable } from "./directory-walk";
import {
  hasOption,
  parseArguments,
  splitExpressions,
  type Argument,
  type OptionSyntax,
  type ParsedArguments,
} from "./options";
import { assertFilesReadable, assertPathsInside, type ProgramCheck } from "./program-check";
import type { ReadScope } from "./read-scope";
import { rejectArgument } from "./rejection";

export const checkRipgrep: ProgramCheck = async ({ program, args, scope, readsPipe }) => {
  const parsed = parseArguments(program, [...readConfigArguments(scope), ...args], RIPGREP_SYNTAX);
  if (hasOption(parsed, "files")) {
    await assertPathsInside(parsed.operands.length ? parsed.operands : [{ value: "." }], scope);
    return;
  }
  const { files } = splitExpressions(program, parsed);
  const directories = await assertFilesReadable(files.length || readsPipe ? files : [{ value: "." }], scope);
  const executable = findExecutable("rg", getHostPlatform(scope.environment.env));
  if (!executable || !directories.length) {
    await assertTreesReadable(directories, scope, {});
    return;
  }
  for (const directory of directories) {
    const realDirectory = await scope.resolvePath(directory);
    const absoluteDirectory = scope.getAbsolutePath(directory);
    // A glob with a slash matches the path as it is spelled, so an implicit `.` stays implicit.
    const paths = await listSearchedFiles(executable, parsed, files.length ? [directory] : [], scope);
    assertEntryCount(paths.length);
    for (const path of paths) {
      scope.assertReadable(realDirectory + scope.getAbsolutePath(path).slice(absoluteDirectory.length));
    }
  }
};

/** The options that select files. */
const FILTER_SYNTAX = {
  flags: "u.",
  valued: "gtT",
  long: "glob: iglob: hidden max-depth: no-hidden no-ignore no-ignore-vcs type: type-add: type-not: unrestricted",
};
const FILTER_NAMES = new Set([
  ...(FILTER_SYNTAX.flags + FILTER_SYNTAX.valued).split(""),
  ...FILTER_SYNTAX.long.replaceAll(":", "").split(" "),
]);
const RIPGREP_SYNTAX: OptionSyntax = {
  flags: `${FILTER_SYNTAX.flags}0abcFhHiIlnNopPqsSUvwx`,
  valued: `${FILTER_SYNTAX.valued}ABCejmMr`,
  long: `${FILTER_SYNTAX.long} after-context: before-context: case-sensitive color: colors: column context: count
    count-matches files files-with-matches files-without-match fixed-strings heading ignore-case invert-match json
    line-number line-regexp max-columns: max-columns-preview max-count: max-filesize: multiline multiline-dotall
    no-filename no-heading no-line-number no-messages null only-matching pcre2 pretty quiet regexp: replace: smart-case
    sort: sortr: stats text trim vimgrep with-filename word-regexp`,
};

/** ripgrep puts the lines of its config file before the arguments. */
function readConfigArguments(scope: ReadScope): Argument[] {
  const configPath = scope.environment.env.RIPGREP_CONFIG_PATH;
  const lines = (configPath && tryReadTextFile(scope.getAbsolutePath(configPath))?.split("\n")) || [];
  return lines.map((line) => ({ value: line.trim() })).filter(({ value }) => value && !value.startsWith("#"));
}

/** Asks ripgrep itself, because a glob, a type or a negated ignore rule can each make it search a hidden file. */
async function listSearchedFiles(
  executable: string,
  { options }: ParsedArguments,
  operands: string[],
  { cwd, environment: { env, signal } }: ReadScope,
): Promise<string[]> {
  const filters = options
    .filter(({ name }) => FILTER_NAMES.has(name))
    .flatMap(({ name, value }) => {
      const option = name.length === 1 ? `-${name}` : `--${name}`;
      // ripgrep reads `-g=a` as `-g a`, and its versions disagree on `--glob==a`.
      if (value.startsWith("=")) {
        rejectArgument("rg", option + value);
      }
      const takesValue = FILTER_SYNTAX.valued.includes(name) || FILTER_SYNTAX.long.includes(`${name}:`);
      return takesValue ? [option, value] : [option];
    });
  const args = ["--no-config", "--files", "--null", ...filters, "--", ...operands];
  const processOptions = { cwd, env, signal, windowsHide: true, maxBuffer: MAX_LISTING_BYTES };
  const { stdout } = await promisify(execFile)(executable, args, processOptions).catch((error: unknown) => {
    if (isRecord(error) && error.code === NO_FILES_EXIT_CODE) {
      return { stdout: "" };
    }
    throw error;
  });
  return stdout.split("\0").slice(0, -1);
}

const MAX_LISTING_BYTES = 32 * 1024 * 1024;
const NO_FILES_EXIT_CODE = 1;
