import type { ContentBlock } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import type { ToolInput } from "../../companion/protocol";
import type { TranscriptEvent, TurnEnd } from "../../shared/transcript";
import type { AgentProcess } from "../agent/agent-process";
import type { Session, SessionListener, SessionStatusEvent } from "../agent/session";
import { PillionError, getErrorMessage } from "../base/errors";
import type { ModelCatalog } from "../registry/model-catalog";
import { askQuestion } from "./ask-question";
import type { ModelCooldowns } from "./model-cooldowns";
import type { ToolAuthorizer } from "./tool-authorizer";
import type { ToolCallTracker } from "./tool-call-tracker";
import { createToolPipeline, type ToolServices } from "./tool-pipeline";
import { ToolRows } from "./tool-rows";
import { trackTurnChanges } from "./turn-changes";
import type { TurnStateMachine } from "./turn-state";
import { PendingRequests } from "./pending-requests";
import { handleResumeFailure } from "./resume-failure";
import { OptionController } from "./option-controller";
import type { SessionRecord } from "./session-record";
import { TurnRunner, type TurnInput } from "./turn-runner";

export interface SessionControllerOptions extends ToolServices {
  turn: TurnStateMachine;
  cooldowns: ModelCooldowns;
  catalog: ModelCatalog;
  /** The controller updates this record, and its creator persists it. */
  record: SessionRecord;
  contextProvider?: ContextProvider;

  getAgent(): Promise<AgentProcess>;
  onDidChange(): void;
  onDidChangeTitle?(title: string): void;
  /** If the session may have changed in another client, returns a function that imports its replayed history. */
  prepareHistorySync?(agent: AgentProcess): Promise<((replayedEvents: TranscriptEvent[]) => void) | undefined>;
}

/** Supplies the model's context other than the user's messages, and runs Pillion's own tools. */
export interface ContextProvider {
  getSystemPrompt(session: Session): Promise<string>;
  getFileContext(paths: string[]): Promise<string | undefined>;
  runTool(name: string, input: ToolInput): Promise<string>;
}

/** Controls one persistent session: reopens it after its agent exits, and runs one turn at a time on it. */
export class SessionController {
  readonly requests: PendingRequests;
  readonly optionController: OptionController;
  readonly #authorizer: ToolAuthorizer;
  readonly #callTracker: ToolCallTracker;
  readonly #toolRows = new ToolRows((event) => this.options.emit(event));
  #session: Session | undefined;
  #attachPromise: Promise<Session> | undefined;
  #runner: TurnRunner | undefined;
  /**
   * Aborted by Stop, which cancels the pending requests. A request that arrives after a turn's normal end is still
   * shown to the user.
   */
  #requestAbortController = new AbortController();
  #isJustCompacted = false;
  #isClosed = false;

  constructor(private readonly options: SessionControllerOptions) {
    this.requests = new PendingRequests({
      onDidChange: () => options.onDidChange(),
      getRowIndex: (toolId) => this.#toolRows.getRowIndex(toolId),
    });
    this.optionController = new OptionController(options, options.record, options.role);
    const { authorizer, callTracker } = createToolPipeline({
      ...options,
      requests: this.requests,
      isPlanning: () => this.optionController.mode === "plan",
      updateToolRow: (event) => this.#toolRows.overrideFields(event),
      getFileContext: async (paths) => options.contextProvider?.getFileContext(paths),
      sendFollowUp: (message) => this.#runner?.setFollowUp(message),
    });
    this.#authorizer = authorizer;
    this.#callTracker = callTracker;
  }

  get session(): Session | undefined {
    return this.#session?.agent.isAlive ? this.#session : undefined;
  }

  /** Whether the agent or the session is being started, for a turn or ahead of one. */
  get isAttaching(): boolean {
    return this.#attachPromise !== undefined;
  }

  /** Returns the open session, after creating or reopening it if necessary. */
  attachSession(): Promise<Session> {
    if (this.session && !this.#attachPromise) {
      return Promise.resolve(this.session);
    }
    if (!this.#attachPromise) {
      this.#attachPromise = this.#openSession().finally(() => {
        this.#attachPromise = undefined;
        this.options.onDidChange();
      });
      this.options.onDidChange();
    }
    return this.#attachPromise;
  }

  /**
   * Attaches the session, checks the config and applies the options. These can fail, so they run while the message is
   * still queued.
   */
  async prepareSession(): Promise<Session> {
    const session = await this.attachSession();
    await session.agent.checkConfig();
    await this.optionController.applyOptions(this.optionController.nextModel);
    return session;
  }

  /** Runs the starting turn on the prepared `session`. `wasDelivered` is whether the agent received the message. */
  async runTurn(session: Session, turnInput: TurnInput): Promise<{ end: TurnEnd; wasDelivered: boolean }> {
    const { options } = this;
    const { host, record, turn } = options;
    const previousCost = record.total.cost ?? 0;
    if (this.#requestAbortController.signal.aborted) {
      this.#requestAbortController = new AbortController();
    }
    this.#toolRows.clear();
    session.startTurn();
    this.optionController.persistDefaults();
    record.used = true;
    const runner = new TurnRunner({
      session,
      optionController: this.optionController,
      turn,
      cooldowns: options.cooldowns,
      stallTimeoutMs: host.getSettings().stallSeconds * 1000,
      hasPendingWork: () => this.requests.pending.length > 0 || this.#toolRows.hasRunningCall,
      emit: (event) => options.emit(event),
      onDidChange: () => options.onDidChange(),
    });
    this.#runner = runner;
    turn.dispatch({ type: "run" });
    let outcome: TurnEnd["outcome"];
    try {
      outcome = await trackTurnChanges({ ...options, session, callTracker: this.#callTracker }, () =>
        runner.run(turnInput),
      );
    } finally {
      this.#runner = undefined;
      turn.dispatch({ type: "end" });
    }
    const { input = 0, output = 0 } = runner.usage ?? {};
    const { cost } = record.total;
    record.total = { input: record.total.input + input, output: record.total.output + output, cost };
    record.syncedAt = Date.now();
    const turnCost = cost === undefined ? undefined : Math.max(cost - previousCost, 0);
    const end: TurnEnd = {
      type: "end",
      outcome,
      at: Date.now(),
      model: this.optionController.getModelLabel(this.optionController.activeModel),
      spent: runner.usage && { input, output, cost: turnCost },
    };
    options.emit(end);
    return { end, wasDelivered: runner.wasDelivered };
  }

  /** Converts `text` to a prompt block. A leading slash that does not name a command is escaped. */
  async buildTextBlock(session: Session, text: string): Promise<{ block: ContentBlock; command: string | undefined }> {
    const command = (await session.findSlashCommand(text))?.name;
    if (command && this.options.role.runExternalTool) {
      // Another extension's message is never a command.
      return { block: { type: "text", text: `\u200B${text}` }, command: undefined };
    }
    const needsEscaping = !command && text.trimStart().startsWith("/");
    return {
      block: { type: "text", text: needsEscaping ? session.agent.dialect.escapeSlashPrefix(text) : text },
      command,
    };
  }

  stopTurn(): void {
    // Send the cancel before aborting the pending requests, or the model would treat them as denials and continue.
    this.#runner?.stop();
    this.#requestAbortController.abort();
    this.options.onDidChange();
  }

  /** Cancels a stalled prompt and sends it again. */
  retryPrompt(): void {
    this.#runner?.retryPrompt();
  }

  /**
   * Selects `value` for the option `id`, and applies it as soon as the session allows. Restores the previous value if
   * the agent rejects it.
   */
  async selectOption(id: string, value: string): Promise<void> {
    const session = await this.attachSession();
    const { options } = this;
    const selectedValues = options.record.chosen;
    const previousValue = selectedValues[id];
    const isModel = this.optionController.options.find((option) => option.id === id)?.category === "model";
    selectedValues[id] = value;
    if (isModel) {
      options.cooldowns.clearCooldown(value);
    }
    try {
      if (options.turn.wait && isModel) {
        this.retryPrompt();
      } else if (!this.#runner || session.agent.dialect.switchesMidTurn) {
        await this.optionController.applyOptions(
          isModel ? value : (this.optionController.activeFallbackModel ?? this.optionController.nextModel),
        );
      }
    } catch (error) {
      if (previousValue === undefined) {
        delete selectedValues[id];
      } else {
        selectedValues[id] = previousValue;
      }
      throw error;
    } finally {
      options.onDidChange();
    }
  }

  /** Releases the session, so that the next turn reopens it. */
  async detachSession(): Promise<void> {
    const session = this.#session;
    if (session) {
      await session.agent.releaseSession(session);
    }
    this.#session = undefined;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#requestAbortController.abort();
    await this.detachSession();
  }

  async #openSession(): Promise<Session> {
    const { options } = this;
    const { record } = options;
    const agent = await options.getAgent();
    let replayedEvents: TranscriptEvent[] | undefined;
    const listener = this.#createSessionListener((event) =>
      replayedEvents ? replayedEvents.push(event) : this.#handleEvent(event),
    );
    let session: Session | undefined;
    if (record.sessionId) {
      const importHistory = await options.prepareHistorySync?.(agent);
      replayedEvents = importHistory && [];
      try {
        session = await agent.openSession(listener, { id: record.sessionId, replay: !!importHistory });
        if (replayedEvents) {
          importHistory?.(replayedEvents);
        }
      } catch (error) {
        handleResumeFailure(error, agent, options);
      } finally {
        replayedEvents = undefined;
      }
    }
    const isReopened = !!session;
    session ??= await agent.openSession(listener);
    if (this.#isClosed) {
      await agent.releaseSession(session);
      throw new PillionError("agent-exited", t("This chat was closed."));
    }
    record.sessionId = session.id;
    if (!isReopened) {
      record.context = null;
    }
    this.#session = session;
    this.optionController.attachSession(session, { isReopened });
    this.optionController.loadModelMetadata().then(
      () => options.onDidChange(),
      (error) => options.host.log.warn(getErrorMessage(error)),
    );
    this.#watchAgentExit(agent);
    return session;
  }

  #watchAgentExit(agent: AgentProcess): void {
    // The agent outlives its controllers, and must not keep a closed one in memory.
    const controllerRef = new WeakRef(this);
    void agent.closed.then(() => {
      const controller = controllerRef.deref();
      if (controller) {
        controller.#handleAgentExit(agent);
      }
    });
  }

  #handleAgentExit(agent: AgentProcess): void {
    if (this.#session?.agent !== agent) {
      return;
    }
    this.#requestAbortController.abort();
    this.options.onDidChange();
  }

  #createSessionListener(onEvent: (event: TranscriptEvent) => void): SessionListener {
    const { contextProvider, role } = this.options;
    const questionOptions = {
      role,
      requests: this.requests,
      emit: (event: TranscriptEvent) => this.#handleEvent(event),
    };
    const combineSignals = (signal?: AbortSignal) =>
      AbortSignal.any([this.#requestAbortController.signal, ...(signal ? [signal] : [])]);
    return {
      getRoots: () => this.options.tree.getRoots(),
      handleEvent: onEvent,
      handleStatus: (status) => this.#handleStatus(status),
      authorize: (request, signal) => this.#authorizer.authorize(request, combineSignals(signal)),
      completeToolCall: (toolId, result) => this.#callTracker.completeCall(toolId, { result }),
      askUser: (fields, subagent, signal) => askQuestion(questionOptions, fields, subagent, combineSignals(signal)),
      getSystemPrompt: async () => (this.#session && (await contextProvider?.getSystemPrompt(this.#session))) ?? "",
      runTool: async (name, input) =>
        (await contextProvider?.runTool(name, input)) ?? "This tool is not available here.",
      getUnsavedText: (path) => this.options.tree.editor?.getUnsavedText(path),
    };
  }

  #handleEvent(agentEvent: TranscriptEvent): void {
    let event = agentEvent;
    if (agentEvent.type === "tool") {
      event = this.#toolRows.mergeEvent(agentEvent, { isStopped: !!this.#runner?.signal.aborted });
      if (agentEvent.status) {
        void this.#callTracker.completeAllCalls(agentEvent.id);
      }
    }
    if (event.type === "compaction" && event.status !== "failed") {
      this.#isJustCompacted = true;
      if (event.status === "done") {
        this.options.record.context = null;
      }
      this.options.onDidChange();
    } else if (event.type === "text" || event.type === "tool") {
      this.#isJustCompacted = false;
    }
    this.#runner?.handleEvent(event);
    this.options.emit(event);
  }

  #handleStatus(status: SessionStatusEvent): void {
    const { options } = this;
    this.#runner?.handleStatus(status);
    if (status.type === "title") {
      options.onDidChangeTitle?.(status.title);
    } else if (status.type === "usage") {
      const { used, size, cost } = status;
      // After a compaction 1.x reports the size of the summary request, and after a failure 0. Neither is the context
      // usage.
      if (used && size && !this.#isJustCompacted) {
        options.record.context = { used, size, model: this.optionController.activeModel };
      }
      options.record.total = { ...options.record.total, cost: cost ?? options.record.total.cost };
    } else if (status.type !== "options") {
      return;
    }
    options.onDidChange();
  }
}
