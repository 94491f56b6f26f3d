import { t } from "@vscode/l10n";
import { resolveSymlinks } from "../base/paths";
import type { ShellCommand, ShellWord } from "../process/shell-syntax";
import type { CommandRules, ToolAction } from "../tools/action";
import { isHarmlessRedirection, splitCommandLine } from "./command-line";
import { assertArgumentFilesReadable, getSafeCommandPrefix, hasSafeArguments } from "./command-prefix";
import { isDestructive } from "./destructive-commands";
import { findOutsideCommand } from "./outside-commands";
import { assertReadOnly, getRejectionReason } from "./read-only/check-command";
import { ReadScope, type ReadEnvironment } from "./read-only/read-scope";
import { rejectCommand, shortenText } from "./read-only/rejection";
import { assertPortable } from "./read-only/windows";
import {
  createScope,
  mergeDirectories,
  resolveCdTargets,
  visitCommands,
  type Directories,
} from "./read-only/working-directory";

/** What the policy needs to know about a command line. */
export interface CommandAnalysis {
  /** The line's simple commands. Empty if it cannot be split, and `problem` then says why. */
  steps: CommandStep[];
  problem?: string;
  /** The pattern of the user's `ask` rule that matches the line. */
  askPattern: string | undefined;
  /** The name of a command that plainly cannot work in the sandbox. */
  outsideCommand: string | undefined;
}

export interface CommandStep {
  /** The command as written. */
  source: string;
  /** What rules match: the command without harmless redirections, and without a `git -C` inside the workspace. */
  text: string;
  words: ShellWord[];
  /** A localized sentence that says why the command needs a rule. Absent if it is read-only. */
  approvalReason: string | undefined;
  hasPipedInput: boolean;
  /** Whether it reads or writes a file through a redirection. */
  hasFileRedirection: boolean;
  /** Whether it may move the shell out of the workspace. */
  leavesWorkspace: boolean;
  /** Whether an earlier command may have moved the shell out of the workspace. */
  mayStartOutside: boolean;
  isDestructive: boolean;
  hasSafeArguments: boolean;
  /** The prefix to offer for a rule with any arguments. */
  safePrefix: string | undefined;
}

export interface AnalysisOptions {
  roots: string[];
  env: NodeJS.ProcessEnv;
  commandRules: CommandRules | undefined;
  allowReadOnlyCommands: boolean;
}

/** Splits a command line and checks each command. It runs only `git` and `rg`, to list the files that they would read. */
export async function analyzeCommand(
  { command: line, cwd }: Extract<ToolAction, { kind: "command" }>,
  options: AnalysisOptions,
): Promise<CommandAnalysis> {
  const { env, commandRules } = options;
  const realRoots = await Promise.all(options.roots.map((root) => resolveSymlinks(root)));
  const roots = [...new Set([...options.roots, ...realRoots])];
  const isPosixShell = process.platform !== "win32" && commandRules?.isPosixShell !== false;
  const analysis: CommandAnalysis = {
    steps: [],
    askPattern: commandRules?.findAskPattern(line),
    outsideCommand: findOutsideCommand(line, { cwd, roots, env }),
  };
  const result = splitCommandLine(line.replace(/^[ \t\n]+|[ \t\n]+$/g, ""), isPosixShell);
  if ("problem" in result) {
    return { ...analysis, problem: result.problem };
  }
  const isReadRestricted = commandRules?.isReadRestricted ?? (() => false);
  const environment = { roots, env, isReadRestricted, signal: AbortSignal.timeout(CHECK_TIMEOUT_MS) };
  const isInWorkspace = new ReadScope(environment, undefined).containsPath(await resolveSymlinks(cwd));
  const context = { ...options, environment, isPosixShell, line };
  await visitCommands(result.flow, isInWorkspace ? cwd : undefined, async (command, directories, hasPipedInput) => {
    const { step, nextDirectories } = await analyzeStep(command, directories, hasPipedInput, context);
    analysis.steps.push(step);
    return nextDirectories;
  });
  return analysis;
}

/** Bounds the directory walks and git queries of one line. */
const CHECK_TIMEOUT_MS = 5000;
const DIRECTORY_BUILTINS = new Set(["cd", "chdir", "pushd", "popd"]);

interface StepContext extends AnalysisOptions {
  environment: ReadEnvironment;
  isPosixShell: boolean;
  line: string;
}

async function analyzeStep(
  original: ShellCommand,
  directories: Directories,
  hasPipedInput: boolean,
  context: StepContext,
): Promise<{ step: CommandStep; nextDirectories: Directories }> {
  const { environment } = context;
  const redirections = original.redirections.filter((redirection) => !isHarmlessRedirection(redirection));
  const command = { ...original, redirections, text: joinWords(original, original.words) };
  const program = command.words[0]?.value ?? "";
  const readsPipe = hasPipedInput && !original.redirections.some(({ operator }) => operator === "<");
  const scopes = await Promise.all(directories.map((directory) => createScope(environment, directory)));
  const cdTargets: string[] = [];
  const rejectionReason = await getRejectionReason(async () => {
    for (const [index, scope] of scopes.entries()) {
      if (program === "cd") {
        cdTargets.push(...(await resolveCdTargets(command, directories[index], scope)));
      } else {
        await assertReadOnly(command, scope, readsPipe);
      }
      if (!context.isPosixShell) {
        await assertPortable(command, scope);
        assertNoSemicolon(context.line);
      }
    }
  });
  const leavesWorkspace = DIRECTORY_BUILTINS.has(program) && rejectionReason !== undefined;
  const knownScopes = scopes.filter((_, index) => directories[index] !== undefined);
  const gitScopes = await getGitDirectoryScopes(command.words, scopes);
  // `git -C directory` equals `cd directory && git`, so it needs no other rule.
  const words = gitScopes ? command.words.filter((_, index) => index !== 1 && index !== 2) : command.words;
  const hasReadableFiles = !(await getRejectionReason(() =>
    Promise.all((gitScopes ?? knownScopes).map((scope) => assertArgumentFilesReadable(words, scope))),
  ));
  const prefix = redirections.length || !hasReadableFiles ? undefined : getSafeCommandPrefix(words, environment.roots);
  const step = {
    source: original.text,
    text: redirections.length ? original.text : joinWords(command, words),
    words,
    approvalReason: rejectionReason ?? getUserRestriction(original, context),
    hasPipedInput,
    hasFileRedirection: redirections.length > 0,
    leavesWorkspace,
    mayStartOutside: directories.includes(undefined),
    isDestructive: isDestructive(command.text),
    hasSafeArguments: hasReadableFiles && hasSafeArguments(words, environment.roots),
    safePrefix: prefix && joinWords(command, [{ text: prefix }]),
  };
  if (leavesWorkspace) {
    return { step, nextDirectories: [undefined] };
  }
  return { step, nextDirectories: program === "cd" ? mergeDirectories(cdTargets) : directories };
}

/** cmd passes `;` and what follows it as arguments. */
function assertNoSemicolon(line: string): void {
  if (line.includes(";")) {
    rejectCommand(t("“{0}” may mean something else in PowerShell or cmd.", ";"));
  }
}

/** Returns why the user's settings require approval for a read-only `command`. */
function getUserRestriction({ text }: ShellCommand, context: StepContext): string | undefined {
  const askPattern = context.commandRules?.findAskPattern(text);
  if (askPattern !== undefined) {
    return describeAskRule(askPattern);
  }
  return context.allowReadOnlyCommands ? undefined : t("The setting pillion.allowReadOnlyCommands is off.");
}

export function describeAskRule(pattern: string): string {
  return pattern === "*"
    ? t("Your OpenCode config asks for every command.")
    : t("Your OpenCode config asks for “{0}”.", shortenText(pattern));
}

function joinWords({ assignments }: ShellCommand, words: { text: string }[]): string {
  return [...assignments, ...words].map(({ text }) => text).join(" ");
}

/** For `git -C directory`, returns the scopes of `directory` if it is in the workspace from each of `scopes`. */
async function getGitDirectoryScopes(words: ShellWord[], scopes: ReadScope[]): Promise<ReadScope[] | undefined> {
  const [program, option, directory] = words;
  if (program?.text !== "git" || option?.text !== "-C" || !directory?.isStatic || directory.text.startsWith("~")) {
    return undefined;
  }
  return Promise.all(
    scopes.map(async (scope) => new ReadScope(scope.environment, await scope.resolvePath(directory.value))),
  ).catch(() => undefined);
}
