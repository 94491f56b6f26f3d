import { fork } from "node:child_process";
import { once } from "node:events";
import type { Chat } from "../core/chat/chat";
import { PillionError } from "../core/base/errors";
import { INTERN_ENV_VARIABLE } from "../core/tasks/intern-role";
import type { Task } from "../core/tasks/task-record";
import { formatDisplayPath, getFirstLine } from "../shared/text";
import {
  EXIT_CODES,
  expectArguments,
  resolveDirectory,
  getErrorExitCode,
  printProgress,
  createUsageError,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";
import { getLateInputError, readOptionalStdin, readStdin } from "./stdin";

export async function runInternCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  if (process.env[INTERN_ENV_VARIABLE]) {
    throw new PillionError("not-permitted", "The intern cannot delegate. Do the work yourself.");
  }
  const isWorker = !!process.env[WORKER_ENV_VARIABLE];
  delete process.env[WORKER_ENV_VARIABLE];
  const hasStdinArgument = args.length > 1 && args.at(-1) === "-";
  const positionals = hasStdinArgument ? args.slice(0, -1) : args;
  const [projectPath = "", promptArgument] = expectArguments(positionals, "the project's path", "[prompt]");
  const root = resolveDirectory(projectPath);
  if (!promptArgument && process.stdin.isTTY) {
    throw createUsageError("Give the prompt as an argument or on stdin.");
  }
  const isStdinRequired = !promptArgument || hasStdinArgument || isWorker;
  const stdinText = (await (isStdinRequired ? readStdin() : readOptionalStdin())) ?? "";
  if (flags.background && !isWorker) {
    return runInBackground(stdinText);
  }
  const prompt = promptArgument || stdinText.replaceAll("\r\n", "\n");
  return withWorkspace(root, flags, async (workspace) => {
    if (workspace.storage.findReattachSuggestions().length) {
      printProgress("Pillion has data from a project that may have moved here. To see it: pillion reattach <project>");
    }
    const sandboxProblem = flags.sandbox && (await workspace.tree.sandbox.getProblem());
    if (sandboxProblem) {
      throw new PillionError("bad-input", sandboxProblem);
    }
    const unattended = { allow: flags.allow ?? [], allowAll: !!flags["allow-all"] };
    const taskId = workspace.taskScheduler.create({
      title: getFirstLine(prompt, MAX_TITLE_LENGTH),
      prompt,
      createAttachments: (files) =>
        promptArgument && stdinText ? [{ id: files.writeContent(stdinText), kind: "text", label: "stdin" }] : [],
      agent: flags.agent ?? "intern",
      unattended,
      sandbox: !!flags.sandbox,
    });
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => workspace.taskScheduler.cancel(taskId));
    }
    workspace.chats.onDidOpen((chat) => printChatProgress(chat, root));
    const taskPromise = workspace.taskScheduler.run(taskId);
    if (isWorker) {
      const output: CommandOutput = { json: { success: true, id: taskId, state: "running" }, text: taskId };
      process.send?.(output, () => process.disconnect());
    }
    const task = await taskPromise;
    const lateInputError = getLateInputError();
    if (!lateInputError) {
      return createTaskOutput(task);
    }
    const state = task.state === "done" ? "failed" : task.state;
    const failedTask: Task = { ...task, state, errors: [...task.errors, lateInputError] };
    workspace.taskScheduler.store.write(failedTask);
    return createTaskOutput(failedTask);
  });
}

export function createTaskOutput(task: Task): CommandOutput {
  const { id, state, response, tools, errors, model, usage: tokenUsage, root } = task;
  const changedFiles = task.changedFiles.map((path) => formatDisplayPath(path, [root]));
  return {
    json: {
      success: state === "done",
      response,
      tools,
      errors,
      id,
      state,
      changedFiles,
      model: model ?? null,
      usage: tokenUsage ?? null,
    },
    text: response,
    errors: [
      ...errors,
      ...(changedFiles.length ? [`Changed ${changedFiles.join(", ")}. To take it back: pillion tasks undo ${id}`] : []),
    ],
    exitCode: getTaskExitCode(task),
  };
}

const MAX_TITLE_LENGTH = 60;
const WORKER_ENV_VARIABLE = "PILLION_WORKER";

function getTaskExitCode(task: Task): number {
  switch (task.state) {
    case "done":
      return EXIT_CODES.success;
    case "timed out":
      return EXIT_CODES.timeout;
    case "cancelled":
      return EXIT_CODES.cancelled;
    default:
      return getErrorExitCode(task.fault);
  }
}

/**
 * Reruns the current command line in a detached worker process with `stdinText` as its stdin. Resolves with the worker's
 * first IPC message, which it sends as soon as it has created the task or has failed.
 */
async function runInBackground(stdinText: string): Promise<CommandOutput> {
  const env = { ...process.env, [WORKER_ENV_VARIABLE]: "1" };
  const worker = fork(__filename, process.argv.slice(2), {
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore", "ipc"],
  });
  worker.stdin?.on("error", () => undefined).end(stdinText);
  const prematureExit = once(worker, "close").then(() =>
    Promise.reject(new Error("The background process ended before it had a task.")),
  );
  const [output] = (await Promise.race([once(worker, "message"), prematureExit])) as [CommandOutput];
  return output;
}

function printChatProgress(chat: Chat, root: string): void {
  const printedToolCallIds = new Set<string>();
  chat.transcript.onDidFlush((events) => {
    for (const event of events) {
      if (event.type === "notice" && !event.remedies) {
        printProgress(event.message);
      }
      if (event.type !== "tool" || printedToolCallIds.has(event.id) || !(event.path ?? event.target)) {
        continue;
      }
      printedToolCallIds.add(event.id);
      printProgress(
        `${event.name ?? event.kind}: ${event.path ? formatDisplayPath(event.path, [root]) : event.target}`,
      );
    }
  });
}
