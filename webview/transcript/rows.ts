import { signal } from "@preact/signals";
import {
  getEntryText,
  getParentId,
  type Entry,
  type TextEntry,
  type ToolEntry,
  type Turn,
} from "../../src/shared/transcript";
import { Segmenter } from "../markdown/segments";
import { lastChunks } from "../store";

/** One item of the virtual list. */
export type Row = { key: string; turnId: string } & (
  | { type: "entry"; turn: Turn; entry: Entry }
  | { type: "segment"; reply: Reply; segmentIndex: number }
  | { type: "lookups"; tools: ToolEntry[] }
  | { type: "end"; turn: Turn }
);

/** The mutable state of a reply. Its rows share this object, so each row is created only once. */
export interface Reply {
  segmenter: Segmenter;
  rows: Row[];
  isStreaming: boolean;
  hasTurnEnded: boolean;
}

/** Converts turns to rows, and caches the rows of each immutable `Turn` object. */
export class RowLayout {
  /** Incremented when a reply that exceeded the time slice is ready for further segmentation. */
  readonly revision = signal(0);
  readonly #rowsByTurn = new WeakMap<Turn, Row[]>();
  readonly #repliesByKey = new Map<string, Reply>();
  #deadline: number | undefined;

  getRows(turn: Turn): Row[] {
    const cachedRows = this.#rowsByTurn.get(turn);
    if (cachedRows) {
      return cachedRows;
    }
    let rows: Row[] = [];
    let isFullySegmented = true;
    const turnId = turn.id;
    const subagentCallIds = new Set(
      turn.entries.flatMap((entry) => (entry.type === "tool" && entry.kind === "subagent" ? entry.id : [])),
    );
    for (const [index, entry] of turn.entries.entries()) {
      const key = `${turn.id}/${index}`;
      const lastRow = rows.at(-1);
      if (subagentCallIds.has(getParentId(entry) ?? "")) {
        continue;
      }
      if (entry.type === "text") {
        const reply = this.#updateReply(key, turn, entry);
        isFullySegmented &&= reply.segmenter.isCaughtUp;
        rows = rows.concat(reply.rows);
      } else if (entry.type === "tool" && (entry.kind === "read" || entry.kind === "search")) {
        if (lastRow?.type === "lookups") {
          lastRow.tools.push(entry);
        } else {
          rows.push({ type: "lookups", key, turnId, tools: [entry] });
        }
      } else {
        rows.push({ type: "entry", key, turnId, turn, entry });
      }
    }
    if (
      turn.end &&
      (turn.end.model || turn.end.outcome === "stopped" || turn.entries.some(({ type }) => type === "text"))
    ) {
      rows.push({ type: "end", key: `${turn.id}/end`, turnId, turn });
    }
    if (isFullySegmented) {
      this.#rowsByTurn.set(turn, rows);
    }
    return rows;
  }

  #updateReply(key: string, turn: Turn, entry: TextEntry): Reply {
    const reply = this.#repliesByKey.get(key) ?? { segmenter: new Segmenter(), rows: [] as Row[] };
    const { segmenter, rows } = reply;
    const newCharacterCount = entry.text.length - segmenter.textLength;
    const lastChunk = lastChunks.get(entry);
    if (newCharacterCount || !segmenter.isCaughtUp) {
      segmenter.appendChunk(
        lastChunk?.length === newCharacterCount ? lastChunk : entry.text.slice(segmenter.textLength),
        () => this.#hasTimeBudget(),
      );
    }
    const updatedReply = Object.assign(reply, {
      hasTurnEnded: !!turn.end,
      isStreaming: !turn.end && entry === turn.entries.at(-1),
    });
    for (let segmentIndex = rows.length; segmentIndex < segmenter.segments.length; segmentIndex++) {
      rows.push({ type: "segment", key: `${key}/${segmentIndex}`, turnId: turn.id, reply: updatedReply, segmentIndex });
    }
    this.#repliesByKey.set(key, updatedReply);
    return updatedReply;
  }

  #hasTimeBudget(): boolean {
    if (this.#deadline === undefined) {
      this.#deadline = performance.now() + TIME_SLICE_MS;
      setTimeout(() => {
        this.#deadline = undefined;
        if ([...this.#repliesByKey.values()].some(({ segmenter }) => !segmenter.isCaughtUp)) {
          this.revision.value++;
        }
      });
    }
    return performance.now() < this.#deadline;
  }
}

export function getRowText(row: Row): string {
  if (row.type === "segment") {
    return row.reply.segmenter.segments[row.segmentIndex]?.text ?? "";
  }
  if (row.type === "lookups") {
    return row.tools.map((tool) => getEntryText(tool)).join("\n");
  }
  if (row.type === "end") {
    return "";
  }
  const { entry, turn } = row;
  return [entry, ...(entry.type === "tool" ? getChildEntries(turn, entry) : [])]
    .map((item) => getEntryText(item))
    .join("\n");
}

/** Returns the entries that a subagent produced inside the call `tool`. */
export function getChildEntries(turn: Turn, tool: ToolEntry): Entry[] {
  return tool.kind === "subagent" ? turn.entries.filter((entry) => getParentId(entry) === tool.id) : [];
}

const TIME_SLICE_MS = 8;
