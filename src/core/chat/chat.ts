import { t } from "@vscode/l10n";
import type { ApprovalLevel, ChatState } from "../../shared/protocol";
import { getFirstLine } from "../../shared/text";
import type { TranscriptEvent, TurnEnd } from "../../shared/transcript";
import type { Session } from "../agent/session";
import { findSession } from "../agent/session-list";
import { evaluateChatPolicy } from "../approval/policy";
import { raceTimeout } from "../base/async";
import { Emitter } from "../base/emitter";
import { toErrorInfo, getErrorMessage } from "../base/errors";
import type { Review } from "../review/review";
import { ProcessRegistry } from "../session/process-registry";
import type { Role } from "../session/role";
import { SessionController } from "../session/session-controller";
import { TurnStateMachine } from "../session/turn-state";
import type { WorkingTree } from "../session/working-tree";
import { ChatApprovals } from "./chat-approvals";
import type { ChatDependencies } from "./chat-dependencies";
import type { ChatFiles } from "./chat-files";
import { getChatTraits, type ChatTraits } from "./chat-kinds";
import type { ReadonlyChatRecord } from "./chat-record";
import { ChatStorage } from "./chat-storage";
import { ChatContextProvider } from "./context-provider";
import { prepareHistorySync } from "./history-sync";
import { Outbox, type MessageContent } from "./outbox";
import { QueueProcessor } from "./queue-processor";
import { createInterruptionNotice, recoverInterruptedTurn } from "./recovery";
import { selectSession } from "./session-handover";
import type { TranscriptWriter } from "./transcript-writer";

export interface ChatOptions {
  id: string;
  directory: string;
  tree: WorkingTree;
  review: Review;
  /** Overrides parts of the role that follows from the chat's kind. */
  role?: Partial<Role> | undefined;
}

/** A stored conversation of any kind. It is the entry point for submitting, cancelling and retrying. */
export class Chat {
  readonly id: string;
  readonly directory: string;
  readonly tree: WorkingTree;
  readonly review: Review;
  readonly outbox: Outbox;
  readonly approvalState: ChatApprovals;
  /** Public for the task scheduler, to which `submit`, `cancel` and `retry` delegate in a scheduled chat. */
  readonly queue: QueueProcessor;
  controller: SessionController;
  contextProvider: ChatContextProvider;
  readonly #resetEmitter = new Emitter();
  /** Fires when the transcript must be reloaded, because it changed without events. */
  readonly onDidReset = this.#resetEmitter.event;
  readonly #turnEndEmitter = new Emitter<TurnEnd>();
  readonly onDidEndTurn = this.#turnEndEmitter.event;
  readonly #storage: ChatStorage;
  readonly #turn = new TurnStateMachine(() => this.markChanged());
  readonly #processes = new ProcessRegistry();

  constructor(
    private readonly dependencies: ChatDependencies,
    private readonly options: ChatOptions,
  ) {
    const { id, directory, tree, review } = options;
    this.id = id;
    this.directory = directory;
    this.tree = tree;
    this.review = review;
    this.#storage = new ChatStorage({
      directory,
      warn: dependencies.host.warn,
      onDidAcquire: () => this.#handleLockAcquired(),
      onWillRelease: () => this.#handleLockRelease(),
      onDidFindNewerFormat: () => {
        this.queue.stop();
        void this.controller.close();
      },
    });
    this.approvalState = new ChatApprovals(dependencies, this.#storage);
    this.outbox = new Outbox(this.#storage);
    this.queue = new QueueProcessor({
      storage: this.#storage,
      outbox: this.outbox,
      turn: this.#turn,
      review,
      tree,
      cooldowns: dependencies.cooldowns,
      getController: () => this.controller,
      getNames: () => ({ title: this.title, agentName: this.agentName }),
      emit: (event) => this.emit(event),
      onDidEndTurn: (end, session) => this.#handleTurnEnd(end, session),
    });
    review.getTitle = () => this.title;
    try {
      const role = this.#createRole();
      this.contextProvider = this.#createContextProvider(role);
      this.controller = this.#createSessionController(role);
    } catch (error) {
      // Release the lock, since the caller gets no chat to close.
      void this.#storage.close();
      throw error;
    }
    recoverInterruptedTurn(this.#storage, this.outbox, (event) => this.emit(event));
  }

  /** Change it through this class's methods, which check that this process owns the chat. */
  get record(): ReadonlyChatRecord {
    return this.#storage.record;
  }

  get traits(): ChatTraits {
    return getChatTraits(this.record);
  }

  get files(): ChatFiles {
    return this.#storage.files;
  }

  get transcript(): TranscriptWriter {
    return this.#storage.transcript;
  }

  /** Incremented on each change of `state`. */
  get revision(): number {
    return this.#storage.revision;
  }

  get title(): string {
    return this.record.title || t("New chat");
  }

  get agentName(): string {
    return this.dependencies.agents.find(this.record.agent)?.name ?? this.record.agent;
  }

  get isReadOnly(): boolean {
    return this.#storage.isReadOnly;
  }

  get isBusy(): boolean {
    return this.#turn.state.type !== "idle";
  }

  get waitReason(): ChatState["waitReason"] {
    return this.#turn.wait;
  }

  get approvals(): ApprovalLevel {
    return this.approvalState.level;
  }

  get state(): ChatState {
    const { record } = this.#storage;
    const { session, requests, isAttaching } = this.controller;
    const { phase, wait, isActive } = this.#turn;
    const hasPreToolHook = this.dependencies.agents.find(record.agent)?.adapter.hasPreToolHook ?? false;
    return {
      id: this.id,
      title: this.title,
      agentName: this.agentName,
      roots: this.tree.getRoots(),
      phase: phase === "idle" && isAttaching ? "starting" : phase,
      isBusy: this.isBusy,
      isTask: this.traits.isScheduled,
      waitReason: wait,
      problem: this.isReadOnly ? toErrorInfo(this.#storage.createReadOnlyError()) : this.queue.error,
      readOnly: this.isReadOnly,
      options: this.controller.optionController.getDisplayOptions({ isRunning: isActive }),
      context: this.controller.optionController.getContextUsage({ isRunning: isActive }),
      totalUsage: record.session.total,
      requests: requests.pending,
      currentRequestId: requests.current?.id ?? null,
      attachments: record.attachments,
      queue: record.queue,
      queuePaused: this.outbox.isPaused,
      approvals: this.approvals,
      hasPreToolHook,
      canCompact: hasPreToolHook || !!session?.compactCommand,
      commands: session ? [...session.commands, ...session.skills] : [],
    };
  }

  /** Queues a message. `interrupt` stops the running turn and sends the message next. */
  submit(content: MessageContent, options: { interrupt?: boolean } = {}): void {
    if (this.traits.isScheduled) {
      void this.dependencies.getScheduler().run(this.id, content);
    } else {
      this.queue.enqueue(content, options);
    }
  }

  /** Stops the turn, and pauses the queue. */
  cancel(): void {
    if (this.traits.isScheduled) {
      this.dependencies.getScheduler().cancel(this.id);
    }
    // The scheduler has no job for a compaction of a finished task.
    this.queue.stop();
  }

  retry(): void {
    this.#startOrSchedule(() => this.queue.retry());
  }

  resumeQueue(): void {
    this.#startOrSchedule(() => this.queue.resume());
  }

  /** Sends the queued message `messageId` at once. */
  sendQueued(messageId: string): void {
    this.outbox.prioritizeMessage(messageId);
    this.#startOrSchedule(() => this.queue.sendImmediately(messageId));
  }

  /** Compacts the session after the running turn ends. */
  compact(): void {
    this.queue.compact();
  }

  /** Starts the agent before the first message. A startup error appears in `state`. */
  preloadSession(): Promise<void> {
    return this.queue.preloadSession();
  }

  /** Resolves when no turn is running or starting. */
  waitUntilIdle(): Promise<void> {
    return this.queue.waitUntilIdle();
  }

  rename(title: string): void {
    const record = this.#storage.getWritableRecord();
    record.title = title;
    record.renamed = true;
    this.#storage.saveNow();
  }

  setApprovals(level: ApprovalLevel): void {
    this.approvalState.setLevel(level);
  }

  toggleMemory(): void {
    const { memory } = this.#storage.getWritableRecord();
    memory.off = !memory.off;
    this.#storage.saveNow();
  }

  assertWritable(): void {
    this.#storage.assertWritable();
  }

  requestTakeover(): void {
    this.#storage.requestTakeover();
  }

  emit(event: TranscriptEvent): void {
    if (event.type === "turn") {
      this.review.turnId = event.id;
    }
    if (this.#storage.append(event)) {
      this.contextProvider.handleEvent(event);
    }
  }

  /** Call after something that `state` depends on has changed. */
  markChanged(): void {
    this.#storage.scheduleSave();
  }

  async close(): Promise<void> {
    if (this.isBusy) {
      await this.#stopAndFlush();
    }
    // The review outlives the chat, and must not keep it in memory.
    this.review.getTitle = createConstantGetter(this.title);
    await Promise.all([this.#storage.close(), this.controller.close(), this.contextProvider.endCapture()]);
  }

  #startOrSchedule(start: () => void): void {
    this.assertWritable();
    if (this.traits.isScheduled && !this.isBusy) {
      void this.dependencies.getScheduler().run(this.id);
    } else {
      start();
    }
  }

  #createRole(): Role {
    const { getScheduler } = this.dependencies;
    const chatRole: Role = {
      getRequesterName: () => this.agentName,
      evaluatePolicy: evaluateChatPolicy,
      canSaveRules: true,
    };
    return { ...(this.traits.isScheduled ? getScheduler().createRole(this.id) : chatRole), ...this.options.role };
  }

  #createContextProvider(role: Role): ChatContextProvider {
    const { host, state, memory } = this.dependencies;
    return new ChatContextProvider({
      host,
      state,
      memory,
      role,
      chatId: this.id,
      tree: this.tree,
      storage: this.#storage,
      turn: this.#turn,
      getSession: () => this.controller.session,
      emit: (event) => this.emit(event),
    });
  }

  #createSessionController(role: Role): SessionController {
    const { host, cooldowns, catalog, getDefaultSessionDirectory } = this.dependencies;
    const { record } = this.#storage;
    return new SessionController({
      host,
      cooldowns,
      catalog,
      role,
      tree: this.tree,
      review: this.review,
      turn: this.#turn,
      processes: this.#processes,
      record: record.session,
      contextProvider: this.contextProvider,
      getAgent: () => {
        // Every change of the session or its options attaches first.
        this.assertWritable();
        selectSession(record, this.tree.realCwd, getDefaultSessionDirectory());
        return this.tree.getAgent(record.agent);
      },
      getApprovalState: () => ({ level: this.approvals, rules: this.approvalState.rules }),
      saveRules: (rules, duration) => this.approvalState.saveRules(rules, duration),
      enableSandbox: () => this.approvalState.enableSandbox(),
      emit: (event) => this.emit(event),
      onDidChange: () => this.markChanged(),
      onDidChangeTitle: (title) => this.#applyAgentTitle(title),
      prepareHistorySync: (agent) =>
        prepareHistorySync({ session: record.session, transcript: this.transcript }, agent, () =>
          this.#resetEmitter.fire(),
        ),
    });
  }

  #handleTurnEnd(end: TurnEnd, session: Session): void {
    this.#turnEndEmitter.fire(end);
    if (!this.record.renamed && session.agent.isAlive) {
      findSession(session.agent, session.id, 1).then(
        (info) => this.#applyAgentTitle(info?.title),
        (error) => this.dependencies.host.log.warn(getErrorMessage(error)),
      );
    }
  }

  #applyAgentTitle(title: string | null | undefined): void {
    if (title && !this.record.renamed && !PLACEHOLDER_TITLE.test(title)) {
      this.#storage.record.title = getFirstLine(title, MAX_TITLE_LENGTH);
      this.markChanged();
    }
  }

  #handleLockAcquired(): void {
    try {
      const role = this.#createRole();
      this.contextProvider = this.#createContextProvider(role);
      this.controller = this.#createSessionController(role);
      recoverInterruptedTurn(this.#storage, this.outbox, (event) => this.emit(event));
    } catch (error) {
      this.#storage.handleError(error);
    }
    this.markChanged();
    this.#resetEmitter.fire();
  }

  async #handleLockRelease(): Promise<void> {
    await this.#stopAndFlush();
    await Promise.all([this.controller.close(), this.contextProvider.endCapture()]);
    this.#storage.flush();
  }

  async #stopAndFlush(): Promise<void> {
    if (this.#turn.state.type === "running") {
      this.emit(createInterruptionNotice());
    }
    // Flush first: on shutdown, the editor may not wait for the asynchronous steps.
    this.#storage.flush();
    this.queue.stop();
    await raceTimeout(STOP_TIMEOUT_MS, this.waitUntilIdle());
  }
}

function createConstantGetter(text: string): () => string {
  return () => text;
}

const PLACEHOLDER_TITLE = /^(New|Child) session - \d{4}-/;
const MAX_TITLE_LENGTH = 100;
const STOP_TIMEOUT_MS = 1500;
