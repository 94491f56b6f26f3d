import { appendFileSync, closeSync, fstatSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import type { TurnPage } from "../../shared/protocol";
import { replayEvents, type TranscriptEvent } from "../../shared/transcript";
import { PRIVATE_FILE_OPTIONS } from "../storage/data-directory";
import { writeFileAtomically } from "../storage/atomic-file";
import { applyMigrations, assertFormatVersion, getFormatVersion, type Migration } from "../storage/json-file";

/** The migration at index `n` converts one event from version `n + 1` to version `n + 2`. */
const LOG_FORMAT: { migrations: Migration[] } = { migrations: [] };

/** An append-only JSON Lines file: a header, then one event per line. It is read backwards, in pages. */
export class ChatLog {
  /** Whether the file is known to end with a complete line. */
  #endsWithNewline = false;

  constructor(
    readonly file: string,
    private readonly onCorruptLine: () => void = () => {},
    private readonly format = LOG_FORMAT,
  ) {}

  get size(): number {
    return statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Throws if the log, as it is on disk now, has a newer version. */
  assertSupported(): void {
    this.#getPendingMigrations();
  }

  /** Rewrites an older log in the current version, which invalidates page cursors. Only the chat's owner may call it. */
  migrate(): void {
    if (this.#getPendingMigrations().length) {
      writeFileAtomically(this.file, this.serialize(), PRIVATE_FILE_OPTIONS);
    }
  }

  /**
   * Returns the log in the current version, with `transform` applied to each event. Corrupt lines are kept verbatim.
   */
  serialize(transform: Migration = (event) => event): string {
    const migrations = [...this.#getPendingMigrations(), transform];
    const lines = splitEventLines(readFileSync(this.file, "utf8")).map((line) => {
      const event = parseEvent(line);
      return event ? formatEvent(applyMigrations(event, migrations, this.file)) : `${line}\n`;
    });
    return this.#header + lines.join("");
  }

  append(events: TranscriptEvent[]): void {
    this.migrate();
    let prefix = "";
    if (!this.#endsWithNewline) {
      const { size } = this;
      if (!size) {
        prefix = this.#header;
      } else if (this.#withReader((read) => read(size - 1, size))[0] !== NEWLINE) {
        prefix = "\n";
      }
    }
    this.#endsWithNewline = false;
    appendFileSync(this.file, prefix + events.map(formatEvent).join(""), PRIVATE_FILE_OPTIONS);
    this.#endsWithNewline = true;
  }

  /**
   * Returns up to `maxTurnCount` complete turns that end at the byte `endOffset`, or fewer if they exceed `PAGE_BYTES`.
   */
  readPage(endOffset = this.size, maxTurnCount = PAGE_TURN_COUNT): TurnPage {
    if (!endOffset) {
      return { turns: [], cursor: 0 };
    }
    const migrations = this.#getPendingMigrations();
    return this.#withReader((read) => {
      const startOffset = findPageStart(read, endOffset, maxTurnCount);
      const events = this.#parseEvents(read(startOffset, endOffset).toString(), migrations);
      return { turns: replayEvents(events), cursor: startOffset };
    });
  }

  /** Yields every page, newest first. */
  *readPages(): Generator<TurnPage> {
    let page = this.readPage(undefined, BULK_PAGE_TURN_COUNT);
    yield page;
    while (page.cursor) {
      page = this.readPage(page.cursor, BULK_PAGE_TURN_COUNT);
      yield page;
    }
  }

  get #header(): string {
    return `${JSON.stringify({ format: "pillion-chat", version: getFormatVersion(this.format) })}\n`;
  }

  /** Reads the header each time, since another process may have replaced the file. */
  #getPendingMigrations(): Migration[] {
    const stats = statSync(this.file, { throwIfNoEntry: false });
    if (!stats?.isFile() || !stats.size) {
      return [];
    }
    const header = this.#withReader(readHeader);
    const version = Number(/"version":\s*(\d+)/.exec(header)?.[1] ?? 1);
    assertFormatVersion(version, getFormatVersion(this.format), this.file);
    return this.format.migrations.slice(version - 1);
  }

  #parseEvents(text: string, migrations: Migration[]): TranscriptEvent[] {
    const events: TranscriptEvent[] = [];
    for (const line of splitEventLines(text)) {
      const event = parseEvent(line);
      if (event) {
        events.push(applyMigrations(event, migrations, this.file) as TranscriptEvent);
      } else {
        this.onCorruptLine();
      }
    }
    return events;
  }

  #withReader<Result>(callback: (read: RangeReader) => Result): Result {
    const descriptor = openSync(this.file, "r");
    try {
      const { size } = fstatSync(descriptor);
      return callback((start, end) => {
        const buffer = Buffer.allocUnsafe(Math.max(Math.min(end, size) - start, 0));
        return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, start));
      });
    } finally {
      closeSync(descriptor);
    }
  }
}

type RangeReader = (start: number, end: number) => Buffer;

function readHeader(read: RangeReader): string {
  return read(0, MAX_HEADER_BYTES).toString().split("\n", 1)[0] ?? "";
}

/** Scans backwards from `endOffset` for the start of a page. Returns 0 if the page includes the first turn. */
function findPageStart(read: RangeReader, endOffset: number, maxTurnCount: number): number {
  let startOffset = endOffset;
  let turnCount = 0;
  const isPageFull = () => turnCount >= maxTurnCount || (turnCount > 0 && endOffset - startOffset > PAGE_BYTES);
  for (let blockEnd = endOffset; blockEnd > 0 && !isPageFull(); blockEnd -= BLOCK_BYTES) {
    const blockStart = Math.max(blockEnd - BLOCK_BYTES, 0);
    // Blocks overlap, so that a `TURN_START` across a block boundary is found.
    const block = read(blockStart, Math.min(blockEnd + TURN_START.length - 1, endOffset));
    let index = block.length;
    while (index > 0 && !isPageFull()) {
      index = block.lastIndexOf(TURN_START, index - 1);
      if (index >= 0) {
        startOffset = blockStart + index + 1;
        turnCount++;
      }
    }
  }
  return isPageFull() && startOffset > readHeader(read).length + 1 ? startOffset : 0;
}

function splitEventLines(text: string): string[] {
  return text.split("\n").filter((line) => line.trim() && !line.includes('"format":"pillion-chat"'));
}

function parseEvent(line: string): Record<string, unknown> | undefined {
  try {
    const event = JSON.parse(line) as Record<string, unknown>;
    return typeof event.type === "string" ? event : undefined;
  } catch {
    return undefined;
  }
}

/** `type` must come first: pages are found by searching the bytes for it. */
function formatEvent({ type, ...fields }: { type?: unknown }): string {
  return `${JSON.stringify({ type, ...fields })}\n`;
}

const NEWLINE = 10;
const TURN_START = Buffer.from('\n{"type":"turn"');
const MAX_HEADER_BYTES = 200;
const BLOCK_BYTES = 64 * 1024;
const PAGE_TURN_COUNT = 20;
const BULK_PAGE_TURN_COUNT = 200;
const PAGE_BYTES = 1024 * 1024;
