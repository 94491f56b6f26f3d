import { randomUUID } from "node:crypto";
import type { ChatMessage } from "../../shared/protocol";
import { getUserMessage, type Attachment } from "../../shared/transcript";
import { Emitter } from "../base/emitter";
import type { ChatStorage } from "./chat-storage";

export type MessageContent = Pick<ChatMessage, "text" | "attachments">;

/** Holds the user's unsent input: the draft, its attachments and the message queue. */
export class Outbox {
  readonly #draftReplacedEmitter = new Emitter<string>();
  /** Fires when the draft changes other than by typing. */
  readonly onDidReplaceDraft = this.#draftReplacedEmitter.event;
  /** After an error or a Stop, queued messages wait for the user. */
  isPaused = false;
  /** A message that is sent even while the queue is paused. */
  #priorityMessageId: string | undefined;

  constructor(private readonly storage: ChatStorage) {}

  /** The message to send next, or `undefined` if the queue is empty or paused. */
  get nextMessage(): ChatMessage | undefined {
    const [first] = this.storage.record.queue;
    return this.isPaused && first?.id !== this.#priorityMessageId ? undefined : first;
  }

  setDraft(text: string): void {
    this.storage.getWritableRecord().draft = text;
    this.storage.scheduleSave();
  }

  /** Prepends `text` to the draft, and adds `attachments`. */
  restoreToDraft({ text, attachments }: MessageContent): void {
    const record = this.storage.getWritableRecord();
    record.draft = [text, record.draft].filter(Boolean).join("\n\n");
    for (const attachment of attachments) {
      this.addAttachment(attachment);
    }
    this.#draftReplacedEmitter.fire(record.draft);
    this.storage.saveNow();
  }

  addAttachment(attachment: Attachment): void {
    const record = this.storage.getWritableRecord();
    record.attachments = [...record.attachments.filter(({ id }) => id !== attachment.id), attachment];
    this.storage.saveNow();
  }

  removeAttachment(id: string): void {
    const record = this.storage.getWritableRecord();
    record.attachments = record.attachments.filter((attachment) => attachment.id !== id);
    this.storage.saveNow();
  }

  /** Clears the draft and its attachments. */
  clearDraft(): void {
    const record = this.storage.getWritableRecord();
    record.draft = "";
    record.attachments = [];
    this.storage.saveNow();
  }

  addMessage({ text, attachments }: MessageContent): ChatMessage {
    const record = this.storage.getWritableRecord();
    const message = { id: randomUUID(), text, attachments };
    record.queue = [...record.queue, message];
    this.storage.saveNow();
    return message;
  }

  /** Puts the latest turn's message back at the front of the queue if the agent may not have received it. */
  requeueUndelivered(): void {
    const record = this.storage.getWritableRecord();
    const latestTurn = this.storage.transcript.latestTurn;
    const message = record.unheard && latestTurn && getUserMessage(latestTurn);
    if (message) {
      record.unheard = false;
      this.prioritizeMessage(this.addMessage({ text: message.text, attachments: message.attachments }).id);
    }
  }

  /** Moves a message to the front, and exempts it from a pause. */
  prioritizeMessage(id: string): void {
    const record = this.storage.getWritableRecord();
    record.queue = record.queue.toSorted((first, second) => Number(second.id === id) - Number(first.id === id));
    this.#priorityMessageId = id;
    this.storage.saveNow();
  }

  removeMessage(id: string): ChatMessage | undefined {
    const record = this.storage.getWritableRecord();
    const message = record.queue.find((queued) => queued.id === id);
    record.queue = record.queue.filter((queued) => queued !== message);
    this.isPaused &&= record.queue.length > 0;
    this.storage.saveNow();
    return message;
  }

  /** Pauses the queue. A prioritized message is still sent. */
  pause(): void {
    this.isPaused = this.storage.record.queue.length > 0;
  }

  pauseAll(): void {
    this.pause();
    this.#priorityMessageId = undefined;
  }
}
