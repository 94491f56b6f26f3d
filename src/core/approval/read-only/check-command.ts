import { t } from "@vscode/l10n";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { PillionError } from "../../base/errors";
import { resolveSymlinks } from "../../base/paths";
import { findExecutable, getHostPlatform } from "../../process/find-executable";
import type { ShellCommand } from "../../process/shell-syntax";
import { BASIC_PROGRAMS } from "./basic-programs";
import { expandWords } from "./expansion";
import { checkFind } from "./find";
import { checkGit } from "./git";
import { checkGrep } from "./grep";
import { assertFilesReadable, type ProgramCheck } from "./program-check";
import type { ReadScope } from "./read-scope";
import { rejectCommand, shortenText } from "./rejection";
import { checkRipgrep } from "./ripgrep";
import { SCRIPT_PROGRAMS } from "./script-programs";

const PROGRAMS = new Map<string, ProgramCheck>(
  Object.entries({
    ...BASIC_PROGRAMS,
    ...SCRIPT_PROGRAMS,
    find: checkFind,
    git: checkGit,
    grep: checkGrep,
    egrep: checkGrep,
    fgrep: checkGrep,
    rg: checkRipgrep,
  }),
);

/** Whether `program` is read-only with some arguments. */
export function isReadOnlyProgram(program: string): boolean {
  return PROGRAMS.has(program);
}

/** Rejects `command` unless it only reads inside `scope`. Its harmless redirections must already be removed. */
export async function assertReadOnly(command: ShellCommand, scope: ReadScope, hasPipedInput: boolean): Promise<void> {
  const [programWord, ...words] = command.words;
  const program = programWord?.value ?? "";
  for (const { operator, descriptor, target } of command.redirections) {
    if (operator !== "<" || descriptor !== undefined || !target) {
      rejectCommand(t("It redirects to “{0}”.", shortenText(target?.value ?? operator)));
    }
    await assertFilesReadable(await expandWords([target], scope), scope);
  }
  const check = PROGRAMS.get(program);
  if (!check) {
    rejectCommand(t("No rule allows “{0}”.", shortenText(command.text)));
  }
  if (command.assignments[0]) {
    rejectCommand(t("Setting {0} can change what “{1}” does.", command.assignments[0].name, program));
  }
  await assertSystemProgram(program, scope);
  const readsPipe = hasPipedInput && !command.redirections.length;
  await check({ program, args: await expandWords(words, scope), scope, readsPipe });
}

/** Runs `check`, and returns the reason for which it rejects a command. */
export async function getRejectionReason(check: () => Promise<unknown>): Promise<string | undefined> {
  try {
    await check();
    return undefined;
  } catch (error) {
    return error instanceof PillionError ? error.message : t("Pillion could not check which files it reads.");
  }
}

/** Rejects `program` if a directory of PATH, such as `node_modules/.bin`, supplies it from the workspace. */
async function assertSystemProgram(program: string, scope: ReadScope): Promise<void> {
  const { env } = scope.environment;
  const paths = (env.PATH?.split(delimiter) ?? []).map((directory) => scope.getAbsolutePath(join(directory, program)));
  // On Windows the file's name has an extension.
  const windowsPath = process.platform === "win32" ? findExecutable(program, getHostPlatform(env)) : undefined;
  for (const path of [...paths, ...(windowsPath ? [windowsPath] : [])].filter((candidate) => existsSync(candidate))) {
    if (scope.containsPath(path) || scope.containsPath(await resolveSymlinks(path))) {
      rejectCommand(t("PATH could supply “{0}” from the workspace.", program));
    }
  }
}
