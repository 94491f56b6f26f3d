import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { mkdirSync, watch, type FSWatcher } from "node:fs";
import type { Attachment } from "../../shared/transcript";
import type { Chat } from "../chat/chat";
import type { ChatFiles } from "../chat/chat-files";
import { deleteChat, type HistoryContext } from "../chat/history";
import type { MessageContent } from "../chat/outbox";
import { Emitter } from "../base/emitter";
import { getErrorCode, PillionError, getErrorMessage } from "../base/errors";
import { isPathInside } from "../base/paths";
import type { Role } from "../session/role";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { raceAbort } from "../base/async";
import type { HostContext } from "../base/host-context";
import type { ChatScheduler } from "../chat/chat-dependencies";
import { createInternRole } from "./intern-role";
import { isFinished, TASK_RECORD, type Task, type TaskRecord } from "./task-record";
import { buildTaskResult } from "./task-result";
import { TaskStore } from "./task-store";
import type { AgentList } from "../registry/agent-list";

export type TaskRequest = Pick<TaskRecord, "title"> &
  Partial<Pick<TaskRecord, "files" | "lines" | "agent" | "timeoutSeconds" | "unattended" | "sandbox">> & {
    prompt: string;
    createAttachments?: (files: ChatFiles) => Attachment[];
  };

export interface TaskSchedulerOptions extends HistoryContext {
  host: HostContext;
  agents: AgentList;
  /** Holds the tasks' records. */
  directory: string;
  restartAgents(): Promise<void>;
}

export const MAX_PROMPT_LENGTH = 1024 * 1024;

/**
 * Runs delegated tasks, each as its own chat on the workspace's OpenCode. At most `intern.maxParallel` run
 * concurrently, and tasks that share a file run sequentially.
 */
export class TaskScheduler implements ChatScheduler {
  readonly store: TaskStore;
  readonly #changeEmitter = new Emitter();
  readonly onDidChange = this.#changeEmitter.event;
  readonly #finishEmitter = new Emitter<Task>();
  /** Fires when a task that this process ran has finished. */
  readonly onDidFinish = this.#finishEmitter.event;
  readonly #jobs = new Map<string, Job>();
  #watcher: FSWatcher | undefined;

  constructor(private readonly options: TaskSchedulerOptions) {
    this.store = new TaskStore(options.directory, options.host.warn);
  }

  /** Stores a task without starting it, and returns its id. `prompt` is queued in the task's chat. */
  create({ prompt, createAttachments, ...fields }: TaskRequest): string {
    if (!prompt.trim() || prompt.length > MAX_PROMPT_LENGTH) {
      throw new PillionError("bad-input", t("A task needs a prompt of at most 1 MB."));
    }
    const { host, tree, chats, agents } = this.options;
    const root = tree.cwd;
    const settings = host.getSettings();
    const task = TASK_RECORD.parse({
      root,
      state: "queued",
      pid: process.pid,
      createdAt: Date.now(),
      timeoutSeconds: settings.intern.timeoutSeconds,
      ...fields,
    });
    const adapter = agents.find("opencode")?.adapter;
    const env = { ...host.env, ...settings.opencode.env };
    const model = settings.intern.model || adapter?.getModeModel?.(task.agent, root, env);
    const id = chats.create(
      { kind: "task", title: task.title, renamed: true, session: { chosen: model ? { model } : {} } },
      (files) => ({ id: randomUUID(), text: prompt, attachments: createAttachments?.(files) ?? [] }),
    );
    this.store.write({ ...task, id });
    return id;
  }

  /**
   * Schedules the task `id` to send its chat's queued messages, or to retry if there are none. `followUp` is stored in
   * that queue before this returns; if it cannot be, this throws synchronously.
   */
  run(id: string, followUp?: MessageContent): Promise<Task> {
    const task = this.#getTaskOrThrow(id);
    if (this.#jobs.has(id) || (!isFinished(task) && task.pid !== process.pid)) {
      throw new PillionError("busy", t("The task is still queued or running. Wait for it, or cancel it."));
    }
    if (followUp) {
      enqueueMessages(this.options.chats.get(id), followUp);
    }
    this.store.consumeCancelRequest(id);
    return new Promise((resolve) => {
      const job: Job = {
        task,
        resolve,
        abortController: new AbortController(),
        isBlocked: false,
        tickTimer: setInterval(() => this.#handleTick(job), TICK_INTERVAL_MS),
      };
      this.#jobs.set(id, job);
      this.#updateTask(job, { state: "queued", pid: process.pid, errors: [], fault: undefined });
      this.#startEligibleJobs();
    });
  }

  cancel(id: string): void {
    const job = this.#jobs.get(id);
    if (job) {
      this.#stopJob(job, "cancelled");
    } else if (!isFinished(this.#getTaskOrThrow(id))) {
      this.store.requestCancel(id);
    }
  }

  /** Deletes a finished task and its transcript. Its unreviewed changes stay in the review. */
  async remove(id: string): Promise<void> {
    if (!isFinished(this.#getTaskOrThrow(id))) {
      throw new PillionError("busy", t("The task is still queued or running. Wait for it, or cancel it."));
    }
    await deleteChat(this.options, this.options.chats.get(id));
    this.store.remove(id);
    this.#changeEmitter.fire();
  }

  isRunning(id: string): boolean {
    return this.#jobs.has(id);
  }

  /** Returns the stored tasks, with the current `elapsedMs` of those that run in this process. */
  list(): Task[] {
    return this.store.list().map((task) => this.#jobs.get(task.id)?.task ?? task);
  }

  createRole(id: string): Role {
    const reportError = (message: string) => {
      const job = this.#jobs.get(id);
      if (job) {
        this.#updateTask(job, { errors: [...job.task.errors, message] });
      }
    };
    const reportBlocker = (message: string) => {
      const job = this.#jobs.get(id);
      if (job) {
        job.isBlocked = true;
      }
      reportError(message);
    };
    return createInternRole(() => this.#jobs.get(id)?.task ?? this.#getTaskOrThrow(id), { reportError, reportBlocker });
  }

  /** Watches the task directory, so that `onDidChange` also fires for the tasks of other processes. */
  watchStore(): void {
    mkdirSync(this.store.directory, PRIVATE_DIRECTORY_OPTIONS);
    this.#watcher = watch(this.store.directory, () => this.#changeEmitter.fire()).on("error", (error) =>
      this.options.host.warn(getErrorMessage(error)),
    );
  }

  async close(): Promise<void> {
    this.#watcher?.close();
    const jobs = [...this.#jobs.values()];
    for (const job of jobs) {
      this.#stopJob(job, "cancelled");
    }
    await raceAbort(
      AbortSignal.timeout(CLOSE_TIMEOUT_MS),
      Promise.all(jobs.flatMap(({ runPromise }) => runPromise ?? [])),
    );
  }

  #startEligibleJobs(): void {
    const earlierJobs: Job[] = [];
    for (const job of this.#jobs.values()) {
      const runningCount = [...this.#jobs.values()].filter(({ runPromise }) => runPromise).length;
      const isAtCapacity = runningCount >= this.options.host.getSettings().intern.maxParallel;
      const hasFileConflict = earlierJobs.some(({ task }) => haveOverlappingFiles(task, job.task));
      earlierJobs.push(job);
      if (job.runPromise || job.abortController.signal.aborted || hasFileConflict || isAtCapacity) {
        continue;
      }
      job.runPromise = this.#runTask(job).then(
        (result) => this.#finishJob(job, result),
        (error) =>
          this.#finishJob(job, {
            state: "failed",
            errors: [...job.task.errors, getErrorMessage(error)],
            fault: getErrorCode(error),
          }),
      );
    }
  }

  async #runTask(job: Job): Promise<Partial<TaskRecord>> {
    this.#updateTask(job, { state: "running", elapsedMs: 0 });
    const chat = this.options.chats.get(job.task.id);
    job.chat = chat;
    enqueueMessages(chat);
    void chat.tree.tracker.preloadSnapshots();
    if (!(await raceAbort(job.abortController.signal, chat.controller.prepareSession()))) {
      return {};
    }
    const previousTurnId = chat.transcript.latestTurn?.id;
    if (chat.record.queue.length) {
      chat.queue.resume();
    } else if (previousTurnId === undefined) {
      throw new PillionError("bad-input", t("The task has no message to send. Follow up with one."));
    } else {
      chat.queue.retry();
    }
    await chat.waitUntilIdle();
    const turn = chat.transcript.latestTurn?.id === previousTurnId ? undefined : chat.transcript.latestTurn;
    return buildTaskResult(chat, turn, { errors: job.task.errors, isBlocked: job.isBlocked });
  }

  /** Polls for a cancel request and enforces the timeout. Time spent waiting for the user's answer does not count. */
  #handleTick(job: Job): void {
    if (this.store.consumeCancelRequest(job.task.id)) {
      this.#stopJob(job, "cancelled");
    }
    if (!job.runPromise || job.chat?.controller.requests.pending.length) {
      return;
    }
    job.task.elapsedMs += TICK_INTERVAL_MS;
    if (job.task.elapsedMs >= job.task.timeoutSeconds * 1000) {
      this.#stopJob(job, "timed out");
    }
    // An agent that ignores the cancel must not block the task indefinitely.
    if (job.chat?.waitReason?.kind === "unstoppable" && job.task.unattended) {
      void this.options.restartAgents();
    }
  }

  #stopJob(job: Job, state: "cancelled" | "timed out"): void {
    if (job.abortController.signal.aborted) {
      return;
    }
    job.stopReason = state;
    job.abortController.abort();
    if (job.runPromise) {
      job.chat?.queue.stop();
    } else {
      this.#finishJob(job, {});
    }
  }

  #finishJob(job: Job, result: Partial<TaskRecord>): void {
    clearInterval(job.tickTimer);
    this.#jobs.delete(job.task.id);
    const { stopReason } = job;
    const errors = [...(result.errors ?? job.task.errors)];
    if (stopReason === "timed out") {
      errors.push(t("Timed out after {0} s.", job.task.timeoutSeconds));
    } else if (stopReason === "cancelled") {
      errors.push(t("Cancelled."));
    }
    this.#updateTask(job, { ...result, ...(stopReason && { state: stopReason }), errors });
    job.resolve(job.task);
    this.#finishEmitter.fire(job.task);
    this.#startEligibleJobs();
  }

  #updateTask(job: Job, fields: Partial<TaskRecord>): void {
    job.task = { ...job.task, ...fields };
    try {
      this.store.write(job.task);
    } catch (error) {
      this.options.host.warn(getErrorMessage(error));
    }
    this.#changeEmitter.fire();
  }

  #getTaskOrThrow(id: string): Task {
    const task = this.store.get(id);
    if (!task) {
      throw new PillionError("bad-input", t("There is no task “{0}”.", id));
    }
    return task;
  }
}

/** Queues, in order, every text that the model has not received, and pauses the queue until the task's job runs. */
function enqueueMessages(chat: Chat, followUp?: MessageContent): void {
  chat.assertWritable();
  const { outbox, record } = chat;
  // The prompt is in the draft if the user took it out of the queue to edit it, or if an earlier version stored it.
  if (!chat.transcript.latestTurn && !record.queue.length && record.draft && record.draft !== followUp?.text) {
    outbox.addMessage({ text: record.draft, attachments: [...record.attachments] });
    outbox.clearDraft();
  }
  outbox.requeueUndelivered();
  if (followUp) {
    outbox.addMessage(followUp);
  }
  outbox.pauseAll();
  chat.assertWritable();
}

function haveOverlappingFiles(first: Task, second: Task): boolean {
  return first.files.some((firstPath) =>
    second.files.some((secondPath) => isPathInside(firstPath, secondPath) || isPathInside(secondPath, firstPath)),
  );
}

interface Job {
  task: Task;
  resolve(task: Task): void;
  abortController: AbortController;
  tickTimer: NodeJS.Timeout;
  isBlocked: boolean;
  stopReason?: "cancelled" | "timed out";
  chat?: Chat;
  runPromise?: Promise<void>;
}

const TICK_INTERVAL_MS = 200;
const CLOSE_TIMEOUT_MS = 2000;
