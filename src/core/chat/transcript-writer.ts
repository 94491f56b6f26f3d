import { stripVTControlCharacters } from "node:util";
import type { TurnPage } from "../../shared/protocol";
import {
  coalesceEvent,
  reduceTurn,
  type TruncatedText,
  type ToolEvent,
  type TranscriptEvent,
  type Turn,
} from "../../shared/transcript";
import { Emitter } from "../base/emitter";
import type { ChatFiles } from "./chat-files";
import type { ChatLog } from "./chat-log";

/**
 * Batches a chat's events. At most once per `FLUSH_INTERVAL_MS`, it appends them to the log and emits them to the
 * views.
 */
export class TranscriptWriter {
  readonly #flushEmitter = new Emitter<TranscriptEvent[]>();
  /** Also fires, with no events, after `scheduleFlush`. */
  readonly onDidFlush = this.#flushEmitter.event;
  #latestTurn: Turn | undefined;
  #batch: TranscriptEvent[] = [];
  /** The events that could not be written yet. Each flush retries them. */
  #unwrittenEvents: TranscriptEvent[] = [];
  #flushTimer: NodeJS.Timeout | undefined;
  #lastFlushTime = 0;

  constructor(
    readonly log: ChatLog,
    private readonly files: ChatFiles,
    private readonly onError: (error: unknown) => void,
  ) {
    this.reload();
  }

  /** The latest turn, including the pending batch. */
  get latestTurn(): Turn | undefined {
    if (this.#batch.length) {
      this.flush();
    }
    return this.#latestTurn;
  }

  reload(): void {
    this.#latestTurn = this.log.readPage(undefined, 1).turns.at(-1);
  }

  addEvent(event: TranscriptEvent): void {
    coalesceEvent(this.#batch, event);
    this.scheduleFlush();
  }

  /** Writes `events` to the log without emitting them. Views reload a page instead of applying thousands of events. */
  importEvents(events: TranscriptEvent[]): void {
    for (const event of events) {
      coalesceEvent(this.#unwrittenEvents, event.type === "tool" ? this.#truncateToolEvent(event) : event);
    }
    this.flush();
    this.reload();
  }

  scheduleFlush(): void {
    this.#flushTimer ??= setTimeout(
      () => this.flush(),
      Math.max(this.#lastFlushTime + FLUSH_INTERVAL_MS - Date.now(), 0),
    );
  }

  flush(): void {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = undefined;
    this.#lastFlushTime = Date.now();
    const events = this.#batch.map((event) => (event.type === "tool" ? this.#truncateToolEvent(event) : event));
    this.#batch = [];
    for (const event of events) {
      this.#latestTurn = reduceTurn(this.#latestTurn, event);
      // Each update of a running command repeats its full output, so only the final output is logged.
      coalesceEvent(
        this.#unwrittenEvents,
        event.type === "tool" && !event.status ? { ...event, output: undefined } : event,
      );
    }
    try {
      if (this.#unwrittenEvents.length) {
        this.log.append(this.#unwrittenEvents);
      }
      this.#unwrittenEvents = [];
    } catch (error) {
      this.onError(error);
    }
    this.#flushEmitter.fire(events);
  }

  /** Returns the latest page, including every batch that has been emitted. */
  readLatestPage(): TurnPage {
    this.flush();
    const { turns, cursor } = this.log.readPage();
    const latestTurn = this.#latestTurn;
    return { turns: latestTurn ? [...turns.filter(({ id }) => id !== latestTurn.id), latestTurn] : turns, cursor };
  }

  #truncateToolEvent(event: ToolEvent): ToolEvent {
    const truncateText = ({ text }: TruncatedText, storeFullText: (fullText: string) => string): TruncatedText => {
      if (text.length <= MAX_DISPLAY_LENGTH) {
        return { text };
      }
      const truncatedText = `${text.slice(0, MAX_DISPLAY_LENGTH / 4)}\n…\n${text.slice((-MAX_DISPLAY_LENGTH * 3) / 4)}`;
      try {
        return { text: truncatedText, whole: storeFullText(text) };
      } catch (error) {
        this.onError(error);
        return { text: truncatedText, whole: NOT_STORED };
      }
    };
    const { input, output, status } = event;
    const storeOutput = (text: string) =>
      status ? this.files.writeToolOutput(stripVTControlCharacters(text)) : NOT_STORED;
    return {
      ...event,
      ...(input && { input: truncateText(input, (text) => this.files.writeContent(text)) }),
      ...(output && { output: truncateText(output, storeOutput) }),
    };
  }
}

const FLUSH_INTERVAL_MS = 16;
const MAX_DISPLAY_LENGTH = 12_000;
/** Replaces the file name of a truncated text whose full version is not stored. */
const NOT_STORED = "";
