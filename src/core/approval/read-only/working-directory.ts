import { t } from "@vscode/l10n";
import { isAbsolute, resolve } from "node:path";
import { resolveSymlinks } from "../../base/paths";
import type { ShellCommand, ShellFlow } from "../../process/shell-syntax";
import { expandTilde } from "./expansion";
import { ReadScope, type ReadEnvironment } from "./read-scope";
import { rejectArgument, rejectCommand } from "./rejection";

/** The values that `$PWD` may have. `undefined` stands for a directory that is unknown or outside the workspace. */
export type Directories = (string | undefined)[];

/** Returns the directories in which the shell may be if `command` succeeds. */
type CommandVisitor = (command: ShellCommand, directories: Directories, hasPipedInput: boolean) => Promise<Directories>;

/** Calls `visit` for each command of `flow` in source order, with every directory in which it may start. */
export async function visitCommands(flow: ShellFlow, cwd: string | undefined, visit: CommandVisitor): Promise<void> {
  async function visitFlow(node: ShellFlow, start: Directories, hasPipedInput: boolean): Promise<Outcome> {
    if (node.type === "command") {
      return { onSuccess: await visit(node.command, start, hasPipedInput), onFailure: start };
    }
    let outcome: Outcome = { onSuccess: start, onFailure: start };
    for (const [index, item] of node.items.entries()) {
      const { onSuccess, onFailure } = outcome;
      const operator = node.type === "conditional" ? node.operators[index - 1] : undefined;
      if (node.type === "pipeline") {
        // zsh runs the last command of a pipeline in the current shell, and bash in a subshell.
        const next = await visitFlow(item, start, hasPipedInput || index > 0);
        const directories = mergeDirectories(start, next.onSuccess, next.onFailure);
        outcome = { onSuccess: directories, onFailure: directories };
      } else if (operator === "&&") {
        const next = await visitFlow(item, onSuccess, hasPipedInput);
        outcome = { onSuccess: next.onSuccess, onFailure: mergeDirectories(onFailure, next.onFailure) };
      } else if (operator === "||") {
        const next = await visitFlow(item, onFailure, hasPipedInput);
        outcome = { onSuccess: mergeDirectories(onSuccess, next.onSuccess), onFailure: next.onFailure };
      } else {
        outcome = await visitFlow(item, mergeDirectories(onSuccess, onFailure), hasPipedInput);
      }
    }
    return node.type === "subshell" ? { onSuccess: start, onFailure: start } : outcome;
  }
  await visitFlow(flow, [cwd], false);
}

interface Outcome {
  onSuccess: Directories;
  onFailure: Directories;
}

const MAX_DIRECTORY_COUNT = 16;

export function mergeDirectories(...lists: Directories[]): Directories {
  const directories = [...new Set(lists.flat())];
  return directories.length > MAX_DIRECTORY_COUNT ? [undefined] : directories;
}

export async function createScope(environment: ReadEnvironment, directory: string | undefined): Promise<ReadScope> {
  return new ReadScope(environment, directory && (await resolveSymlinks(directory)));
}

/** Returns the directories to which the `cd` in `command` may lead from `directory`, and rejects one that is outside. */
export async function resolveCdTargets(
  { words: [, target, extraWord], assignments, redirections }: ShellCommand,
  directory: string | undefined,
  scope: ReadScope,
): Promise<string[]> {
  const { env } = scope.environment;
  if (!target) {
    rejectCommand(t("“{0}” leads outside the workspace.", "cd"));
  }
  const path = expandTilde(target, env);
  const extraText = (extraWord ?? assignments[0] ?? redirections[0]?.target)?.text;
  if (extraText !== undefined || target.plain?.isGlob || /^(?:[-+]|$)/.test(path)) {
    rejectArgument("cd", extraText ?? target.text);
  }
  if (env.CDPATH && !/^(?:\/|\.\.?(?:\/|$))/.test(path)) {
    rejectCommand(t("“{0}” may lead outside the workspace.", "CDPATH"));
  }
  // A shell applies `..` to `$PWD`, and if that fails or `$PWD` is unset, to the real directory.
  const physicalPath = await scope.resolvePath(path);
  const logicalPath = isAbsolute(path) ? resolve(path) : resolve(directory ?? scope.cwd, path);
  await scope.resolvePath(logicalPath);
  return [logicalPath, physicalPath];
}
