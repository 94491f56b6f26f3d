import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PillionError } from "../core/base/errors";
import { isFinished, type Task } from "../core/tasks/task-record";
import { TaskStore } from "../core/tasks/task-store";
import { decodeUtf8 } from "../core/review/file-state";
import type { Review } from "../core/review/review";
import { getBaseText } from "../core/review/tracked-file";
import { describeUnrestorable } from "../core/review/undo-warnings";
import { getDataDirectory } from "../core/storage/data-directory";
import type { Workspace } from "../core/workspace";
import { formatDisplayPath } from "../shared/text";
import { createTaskOutput } from "./intern";
import {
  EXIT_CODES,
  expectArguments,
  resolveDirectory,
  printProgress,
  formatTable,
  createUsageError,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";

const POLL_INTERVAL_MS = 100;
const DIFF_TIMEOUT_MS = 5000;
const CLEANUP_MIN_AGE_MS = 24 * 60 * 60 * 1000;

export async function runTasksCommand([subcommand = "list", ...args]: string[], flags: Flags): Promise<CommandOutput> {
  if (subcommand === "list" || subcommand === "cleanup") {
    expectArguments(args);
    if (subcommand === "cleanup") {
      return removeFinishedTasks(flags);
    }
    const allTasks = openTaskStores()
      .flatMap((store) => store.list())
      .sort((left, right) => right.createdAt - left.createdAt);
    return {
      json: { tasks: allTasks.map(summarizeTask) },
      text: formatTable(allTasks.map(({ id, state, root, title }) => [id, state, root, title])),
    };
  }
  if (!["status", "wait", "result", "diff", "undo", "cancel"].includes(subcommand)) {
    throw createUsageError(`There is no command "tasks ${subcommand}".`);
  }
  const [taskId = ""] = expectArguments(args, "the task's id");
  const store = openTaskStores().find((candidate) => candidate.get(taskId));
  let task = readTask(store, taskId);
  if (subcommand === "cancel" && !isFinished(task)) {
    store?.requestCancel(taskId);
  }
  if (subcommand === "wait" || subcommand === "cancel") {
    while (!isFinished(task)) {
      await sleep(POLL_INTERVAL_MS);
      task = readTask(store, taskId);
    }
  }
  if (subcommand === "status" || subcommand === "cancel") {
    return { json: summarizeTask(task), text: task.state };
  }
  if (subcommand !== "diff" && !isFinished(task)) {
    throw new PillionError("busy", `The task is still ${task.state}. Try: pillion tasks wait ${taskId}`);
  }
  if (subcommand === "wait" || subcommand === "result") {
    return createTaskOutput(task);
  }
  return withWorkspace(
    resolveDirectory(task.root),
    flags,
    async ({ reviews, tracker, root }) => {
      await tracker.recoverAbandonedOperations();
      const review = reviews.getReview(taskId);
      await review.refresh();
      return subcommand === "diff" ? createDiffOutput(review, root) : undoChanges(review, root, flags);
    },
    store && dirname(store.directory),
  );
}

function readTask(store: TaskStore | undefined, taskId: string): Task {
  const task = store?.get(taskId);
  if (!task) {
    throw createUsageError(`There is no task ${JSON.stringify(taskId)}.`);
  }
  return task;
}

/** Returns the task store of every workspace in the data directory. */
function openTaskStores(): TaskStore[] {
  const workspacesDirectory = join(getDataDirectory(process.env), "workspaces");
  return (existsSync(workspacesDirectory) ? readdirSync(workspacesDirectory) : []).map(
    (name) => new TaskStore(join(workspacesDirectory, name, "tasks"), printProgress),
  );
}

function summarizeTask({ id, state, title, root, createdAt, elapsedMs }: Task): object {
  return { id, state, title, project: root, createdAt: new Date(createdAt).toISOString(), elapsedMs };
}

function createDiffOutput(review: Review, root: string): CommandOutput {
  const files = review.files.map((file) => {
    const { added, removed, binary, mode, modeBefore } = file;
    const path = formatDisplayPath(file.path, [root]);
    const trackedFile = review.store.readTrackedFile(file);
    const oldFileName = modeBefore ? `a/${path}` : "/dev/null";
    const newFileName = mode ? `b/${path}` : "/dev/null";
    const options = { headerOptions: FILE_HEADERS_ONLY, timeout: DIFF_TIMEOUT_MS };
    const patch = binary
      ? undefined
      : createTwoFilesPatch(
          oldFileName,
          newFileName,
          decodeUtf8(getBaseText(trackedFile)),
          decodeUtf8(trackedFile.bytes),
          undefined,
          undefined,
          options,
        );
    return { path, added, removed, patch: patch ?? `Files ${oldFileName} and ${newFileName} differ\n` };
  });
  return {
    json: { files },
    text: files
      .map(({ patch }) => patch)
      .join("")
      .replace(/\n$/, ""),
  };
}

async function undoChanges(review: Review, root: string, flags: Flags): Promise<CommandOutput> {
  const formatPath = (path: string) => formatDisplayPath(path, [root]);
  const warnings = review.unrestorablePaths.map(
    (entry) => `Cannot be restored: ${describeUnrestorable(entry, [root])}.`,
  );
  const pathsChangedByCommand = review.files.filter(({ byCommand }) => byCommand).map(({ path }) => formatPath(path));
  if (pathsChangedByCommand.length && !flags.yes) {
    throw new PillionError(
      "not-permitted",
      `These changed while a command ran, so another program may have done it: ${pathsChangedByCommand.join(", ")}. Add --yes to undo them too.`,
      { detail: warnings.join(" ") },
    );
  }
  const { restored, overlapping, failed } = await review.undo(review.files.map(({ path }) => path));
  const errors = [
    ...overlapping.map((path) => `${formatPath(path)}: lines that were edited since were left as they are.`),
    ...failed.map(({ path, reason }) => `${formatPath(path)}: ${reason}`),
  ];
  const text = restored.map((path) => `Restored ${formatPath(path)}`).join("\n") || "Nothing was undone.";
  return {
    json: { success: !errors.length, restored: restored.map(formatPath), errors, warnings },
    text,
    errors: [...errors, ...warnings],
    exitCode: errors.length ? EXIT_CODES.failure : EXIT_CODES.success,
  };
}

async function removeFinishedTasks(flags: Flags): Promise<CommandOutput> {
  const removed: string[] = [];
  const errors: string[] = [];
  const isExpired = (task: Task) => isFinished(task) && (flags.all || task.createdAt < Date.now() - CLEANUP_MIN_AGE_MS);
  for (const store of openTaskStores()) {
    const expiredTasks = store.list().filter(isExpired);
    for (const root of new Set(expiredTasks.map((task) => task.root))) {
      const taskIds = expiredTasks.filter((task) => task.root === root).map(({ id }) => id);
      if (!existsSync(root)) {
        // A workspace cannot be opened on a deleted `root`, so only the task records are removed.
        for (const id of taskIds) {
          store.remove(id);
        }
        removed.push(...taskIds);
        continue;
      }
      const removeTasks = async ({ taskScheduler }: Workspace) => {
        for (const id of taskIds) {
          await taskScheduler.remove(id).then(
            () => removed.push(id),
            (error: Error) => errors.push(`${id}: ${error.message}`),
          );
        }
      };
      await withWorkspace(root, flags, removeTasks, dirname(store.directory));
    }
  }
  return {
    json: { removed, errors },
    text: `Removed ${removed.length}.`,
    errors,
    exitCode: errors.length ? EXIT_CODES.failure : EXIT_CODES.success,
  };
}
