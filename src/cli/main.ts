import { getErrorCode, getErrorMessage } from "../core/base/errors";
import { runAgentsCommand } from "./agents";
import { runApprovalsCommand } from "./approvals";
import { HELP_TEXT } from "./help";
import { runInternCommand } from "./intern";
import {
  EXIT_CODES,
  getErrorExitCode,
  printProgress,
  parseCommandLine,
  replaceControlCharacters,
  createUsageError,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";
import { runReattachCommand } from "./reattach";
import { runDoctorCommand, runInstallCommand, runUsageCommand, runSkillCommand } from "./setup";
import { runTasksCommand } from "./tasks";

const COMMANDS = new Map<string, (args: string[], flags: Flags) => Promise<CommandOutput>>(
  Object.entries({
    intern: runInternCommand,
    tasks: runTasksCommand,
    agents: runAgentsCommand,
    approvals: runApprovalsCommand,
    usage: runUsageCommand,
    skill: runSkillCommand,
    install: runInstallCommand,
    doctor: runDoctorCommand,
    reattach: runReattachCommand,
  }),
);

async function runCommand(argv: string[]): Promise<CommandOutput> {
  const { values: flags, positionals } = parseCommandLine(argv);
  const [commandName, ...args] = positionals;
  if (flags.version) {
    return { json: { version: PILLION_VERSION }, text: PILLION_VERSION };
  }
  if (flags.help || commandName === undefined) {
    return { json: { help: HELP_TEXT }, text: HELP_TEXT, exitCode: flags.help ? EXIT_CODES.success : EXIT_CODES.usage };
  }
  const command = COMMANDS.get(commandName);
  if (!command) {
    throw createUsageError(`There is no command ${JSON.stringify(commandName)}.`);
  }
  if (commandName === "tasks") {
    // Opening the workspace relocates its stored tasks if the current directory was renamed or moved.
    await withWorkspace(process.cwd(), flags, async () => undefined);
  }
  return command(args, flags);
}

function createErrorOutput(error: unknown): CommandOutput {
  const errors = [getErrorMessage(error)];
  return {
    json: { success: false, response: "", tools: [], errors },
    text: "",
    errors,
    exitCode: getErrorExitCode(getErrorCode(error)),
  };
}

async function main(argv: string[]): Promise<void> {
  // Ignore write errors: EPIPE from a reader that exits early, such as `head`, must not fail the command.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", () => undefined);
  }
  const output = await runCommand(argv).catch(createErrorOutput);
  if (process.connected) {
    process.send?.(output);
  }
  let text: string;
  if (argv.includes("--json")) {
    text = JSON.stringify(output.json);
  } else {
    for (const error of output.errors ?? []) {
      printProgress(error);
    }
    text = process.stdout.isTTY ? replaceControlCharacters(output.text) : output.text;
  }
  process.stdout.write(text && `${text}\n`, () => process.exit(output.exitCode ?? EXIT_CODES.success));
}

void main(process.argv.slice(2));
