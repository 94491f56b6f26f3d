import { randomUUID } from "node:crypto";
import { getFirstLine } from "../../shared/text";
import { getUserMessage, type ErrorInfo, type TranscriptEvent, type TurnEnd } from "../../shared/transcript";
import type { Session } from "../agent/session";
import { raceAbort } from "../base/async";
import { toErrorInfo } from "../base/errors";
import type { Review } from "../review/review";
import type { ModelCooldowns } from "../session/model-cooldowns";
import type { SessionController } from "../session/session-controller";
import { CONTINUE_BLOCK } from "../session/turn-runner";
import type { TurnStateMachine } from "../session/turn-state";
import type { WorkingTree } from "../session/working-tree";
import type { ChatStorage } from "./chat-storage";
import type { MessageContent, Outbox } from "./outbox";
import { createHandover } from "./session-handover";
import { buildTurnInput } from "./turn-input";

export interface QueueProcessorOptions {
  storage: ChatStorage;
  outbox: Outbox;
  turn: TurnStateMachine;
  review: Review;
  tree: WorkingTree;
  cooldowns: ModelCooldowns;
  /** The controller is replaced when the chat is taken over. */
  getController(): SessionController;
  getNames(): { title: string; agentName: string };
  emit(event: TranscriptEvent): void;
  onDidEndTurn(end: TurnEnd, session: Session): void;
}

/** Sends a chat's queued messages, one turn at a time. */
export class QueueProcessor {
  /** The error that prevented the agent from starting, or the last message from being sent. */
  error: ErrorInfo | null = null;
  /** A turn without a message: a compaction, or continuing after a failure. */
  #pendingOperation: "compact" | "continue" | undefined;
  #turnPromise: Promise<void> | undefined;

  constructor(private readonly options: QueueProcessorOptions) {}

  /** Starts the agent before the first message. */
  async preloadSession(): Promise<void> {
    const { storage, tree } = this.options;
    if (storage.isReadOnly) {
      return;
    }
    this.error = null;
    void tree.tracker.preloadSnapshots();
    try {
      await this.options.getController().prepareSession();
    } catch (error) {
      this.error = toErrorInfo(error);
    }
    storage.scheduleSave();
    if (!this.error) {
      this.#processQueue();
    }
  }

  enqueue(content: MessageContent, { interrupt = false } = {}): void {
    const { outbox, storage } = this.options;
    const message = outbox.addMessage(content);
    // Saving may have detected a newer file format. Throwing lets the caller keep the text.
    storage.assertWritable();
    // If an error paused the queue, resume it in FIFO order. If Stop paused it, send `message` first and leave the rest
    // paused.
    if (this.error) {
      outbox.isPaused = false;
    }
    if (interrupt || outbox.isPaused) {
      outbox.prioritizeMessage(message.id);
    }
    if (interrupt) {
      this.options.getController().stopTurn();
    }
    this.#processQueue();
  }

  /** Stops the running turn, and sends the queued message `messageId` next. */
  sendImmediately(messageId: string): void {
    this.options.outbox.prioritizeMessage(messageId);
    this.options.getController().stopTurn();
    this.#processQueue();
  }

  resume(): void {
    const { outbox, storage } = this.options;
    storage.assertWritable();
    outbox.isPaused = false;
    this.#processQueue();
    storage.scheduleSave();
  }

  /** Cancels the turn, and pauses the queue. */
  stop(): void {
    const { outbox, turn } = this.options;
    this.#pendingOperation = undefined;
    outbox.pauseAll();
    turn.dispatch({ type: "cancel" });
    this.options.getController().stopTurn();
  }

  /** Repeats whatever last failed: a stalled request, the agent's start, or the last turn. */
  retry(): void {
    const { storage, turn, cooldowns } = this.options;
    const record = storage.getWritableRecord();
    const controller = this.options.getController();
    if (turn.state.type !== "idle") {
      controller.retryPrompt();
      return;
    }
    if (controller.isAttaching) {
      return;
    }
    if (this.error && record.queue.length) {
      this.resume();
      return;
    }
    if (this.error) {
      void this.preloadSession();
      return;
    }
    for (const model of controller.optionController.fallbackChain) {
      cooldowns.clearCooldown(model);
    }
    const latestTurn = storage.transcript.latestTurn;
    const message = latestTurn && getUserMessage(latestTurn);
    if (record.unheard && message) {
      this.enqueue(message, { interrupt: true });
      return;
    }
    const wasCompaction = !message && latestTurn?.entries.some(({ type }) => type === "compaction");
    this.#pendingOperation = wasCompaction ? "compact" : "continue";
    this.#processQueue();
  }

  /** Compacts the session after the running turn ends. */
  compact(): void {
    this.options.storage.assertWritable();
    this.#pendingOperation = "compact";
    this.#processQueue();
  }

  async waitUntilIdle(): Promise<void> {
    while (this.options.turn.state.type !== "idle") {
      await this.#turnPromise;
    }
  }

  #processQueue(): void {
    const { storage, outbox, turn } = this.options;
    if (turn.state.type !== "idle" || storage.isReadOnly || !(this.#pendingOperation ?? outbox.nextMessage)) {
      return;
    }
    turn.dispatch({ type: "submit" });
    this.#turnPromise = this.#startTurn()
      .catch((error) => {
        this.error = toErrorInfo(error);
        this.#pendingOperation = undefined;
        outbox.pauseAll();
      })
      .finally(() => {
        turn.dispatch({ type: "release" });
        storage.saveNow();
        this.#processQueue();
      });
  }

  async #startTurn(): Promise<void> {
    const { storage, outbox, review, tree, turn, emit } = this.options;
    const controller = this.options.getController();
    const { record, files } = storage;
    const transcript = storage.transcript;
    this.error = null;
    const session = await raceAbort(turn.signal, controller.prepareSession());
    const message = this.#pendingOperation ? undefined : outbox.nextMessage;
    if (!session || !(message ?? this.#pendingOperation)) {
      return;
    }
    const noteCount = review.notes.length;
    const names = this.options.getNames();
    const { turnInput, isCommand } = await buildTurnInput(
      { controller, review, record, files, agentName: names.agentName },
      session,
      this.#pendingOperation === "compact" ? "compact" : message,
    );
    // The user may have cancelled the turn or removed the message during the awaits above.
    if (turn.signal.aborted || (message && outbox.nextMessage?.id !== message.id)) {
      return;
    }
    this.#pendingOperation = undefined;
    // The agent expands a slash command's arguments, so the handover waits for an ordinary message.
    const isPrompt = message ? !isCommand : !turnInput.isCompaction;
    const handover =
      record.previousSession && isPrompt ? createHandover({ ...names, transcript }, tree.getRoots()) : undefined;
    const userEntry =
      message && !turnInput.isCompaction
        ? { type: "user" as const, text: message.text, attachments: message.attachments }
        : undefined;
    emit({ type: "turn", id: message?.id ?? randomUUID(), at: Date.now(), message: userEntry });
    if (handover) {
      turnInput.blocks = [...(message ? turnInput.blocks : [CONTINUE_BLOCK]), handover.block];
      emit(handover.notice);
    }
    // Write the message to the log before removing it from the queue. After a crash between the two, recovery finds the
    // duplicate by its id.
    transcript.flush();
    record.updatedAt = Date.now();
    record.title ||= getFirstLine(userEntry?.text || (userEntry?.attachments[0]?.label ?? ""), MAX_TITLE_LENGTH);
    record.unheard = false;
    const runPromise = controller.runTurn(session, turnInput);
    if (message) {
      outbox.removeMessage(message.id);
    }
    const { end, wasDelivered } = await runPromise;
    record.unheard = !wasDelivered;
    if (handover && wasDelivered) {
      record.previousSession = undefined;
    }
    if (isCommand) {
      controller.optionController.invalidateOptions();
    } else if (wasDelivered) {
      await review.clearNotes(noteCount);
    }
    if (end.outcome !== "done") {
      outbox.pause();
    }
    transcript.flush();
    this.options.onDidEndTurn(end, session);
  }
}

const MAX_TITLE_LENGTH = 60;
