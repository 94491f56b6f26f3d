/**
 * Returns the result of applying `event` to `turn`. Every event except `turn` applies to the latest turn, so the cost
 * of an event does not depend on the length of the conversation, and a log can be read from any `turn` event onwards.
 */
export function reduceTurn(turn: Turn | undefined, event: TranscriptEvent): Turn {
  if (event.type === "turn") {
    return { id: event.id, at: event.at, entries: event.message ? [event.message] : [] };
  }
  const currentTurn = turn ?? { id: "", at: UNKNOWN_TIMESTAMP, entries: [] };
  const { entries } = currentTurn;
  const appendEntry = (entry: Entry): Turn => ({ ...currentTurn, entries: [...entries, entry] });
  /** Replaces the entry at `index`, a result of `findLastIndex`, or appends `entry` if none was found. */
  const upsertEntry = (index: number, entry: Entry): Turn =>
    index < 0 ? appendEntry(entry) : { ...currentTurn, entries: entries.with(index, entry) };
  switch (event.type) {
    case "text":
    case "thought": {
      const index = entries.findLastIndex((entry) => getParentId(entry) === event.parent);
      const last = entries[index];
      return last?.type === event.type && last.id === event.id
        ? upsertEntry(index, { ...last, text: last.text + event.text })
        : appendEntry(event);
    }
    case "tool": {
      const index = entries.findLastIndex((entry) => entry.type === "tool" && entry.id === event.id);
      const existing = entries[index];
      return upsertEntry(index, { ...(existing?.type === "tool" ? existing : TOOL_ENTRY_DEFAULTS), ...event });
    }
    case "plan":
      return upsertEntry(
        entries.findLastIndex((entry) => entry.type === "plan"),
        event,
      );
    case "compaction": {
      const index = entries.findLastIndex((entry) => entry.type === "compaction" && entry.id === event.id);
      const existing = entries[index];
      const previous = existing?.type === "compaction" ? existing : { status: "running" as const, summary: "" };
      const summary = event.summary ?? previous.summary + (event.more ?? "");
      return upsertEntry(index, { type: "compaction", id: event.id, status: event.status ?? previous.status, summary });
    }
    case "notice":
    case "answers":
    case "memory":
      return appendEntry(event);
    case "end":
      return { ...currentTurn, end: event, entries: entries.map((entry) => finalizeEntry(entry)) };
    default:
      event satisfies never;
      return currentTurn;
  }
}

/** Applies `events` to a copy of `turns`. Unmodified turns keep their object identity. */
export function replayEvents(events: Iterable<TranscriptEvent>, turns: readonly Turn[] = []): Turn[] {
  const result = [...turns];
  for (const event of events) {
    result.push(reduceTurn(event.type === "turn" ? undefined : result.pop(), event));
  }
  return result;
}

/** Appends `event` to `batch`, merging it into the last event if the resulting transcript is the same. */
export function coalesceEvent(batch: TranscriptEvent[], event: TranscriptEvent): void {
  const last = batch.at(-1);
  const isChunk = event.type === "text" || event.type === "thought";
  if (isChunk && last?.type === event.type && last.id === event.id && last.parent === event.parent) {
    batch[batch.length - 1] = { ...last, text: last.text + event.text };
  } else if (event.type === "tool" && last?.type === "tool" && last.id === event.id) {
    batch[batch.length - 1] = { ...last, ...event };
  } else {
    batch.push(event);
  }
}

/** Returns the id of the subagent tool call that contains `entry`, if any. */
export function getParentId(entry: Entry): string | undefined {
  return "parent" in entry ? entry.parent : undefined;
}

/** Returns the agent's text in `turn`, excluding the text of subagents. */
export function getReplyText(turn: Turn): string {
  return turn.entries.flatMap((entry) => (entry.type === "text" && !entry.parent ? [entry.text] : [])).join("\n\n");
}

/** Returns the searchable text of `entry`. */
export function getEntryText(entry: Entry): string {
  switch (entry.type) {
    case "user":
    case "text":
    case "thought":
    case "memory":
      return entry.text;
    case "tool":
      return [
        entry.target,
        entry.path,
        entry.output?.text,
        entry.rejectionReason,
        ...(entry.diffs ?? []).flatMap(({ lines }) => lines),
      ].join("\n");
    case "plan":
      return entry.items.map(({ text }) => text).join("\n");
    case "notice":
      return `${entry.message}\n${entry.detail ?? ""}`;
    case "compaction":
      return entry.summary;
    case "answers":
      return entry.pairs.map(({ question, answer }) => `${question}\n${answer ?? ""}`).join("\n");
  }
}

export function getUserMessage(turn: Turn): UserEntry | undefined {
  const [first] = turn.entries;
  return first?.type === "user" ? first : undefined;
}

/** The `Turn.at` of a turn whose start time was not recorded. */
export const UNKNOWN_TIMESTAMP = 0;

export interface Turn {
  id: string;
  at: number;
  entries: readonly Entry[];
  end?: TurnEnd;
}

export type Entry =
  | UserEntry
  | TextEntry
  | ToolEntry
  | PlanEntry
  | NoticeEntry
  | CompactionEntry
  | AnswersEntry
  | MemoryEntry;

export type TranscriptEvent =
  | { type: "turn"; id: string; at: number; message?: UserEntry }
  | TextEntry
  | ToolEvent
  | PlanEntry
  | NoticeEntry
  | AnswersEntry
  | MemoryEntry
  | { type: "compaction"; id: string; status?: CompactionEntry["status"]; summary?: string; more?: string }
  | TurnEnd;

export interface UserEntry {
  type: "user";
  text: string;
  attachments: Attachment[];
}

export interface Attachment {
  /**
   * The file name of the stored content of a `text` or `image`. A `link` has no content: the model receives its path.
   */
  id: string;
  kind: "text" | "image" | "link";
  label: string;
  path?: string;
  lines?: [first: number, last: number];
  mime?: string;
}

export interface TextEntry {
  type: "text" | "thought";
  id: string;
  text: string;
  parent?: string;
}

export interface ToolEntry {
  type: "tool";
  id: string;
  kind: ToolKind;
  status: "running" | "done" | "failed" | "rejected" | "stopped";
  name: string;
  /** A one-line summary of the call's arguments. */
  target: string;
  parent?: string;
  path?: string;
  line?: number;
  input?: TruncatedText;
  output?: TruncatedText;
  exit?: number;
  /** Where a command ran. Absent if no sandbox was in use. */
  sandbox?: SandboxMode | "outside";
  /** The reason that the user gave for rejecting the call. */
  rejectionReason?: string;
  /** Set if the agent's config or Pillion's policy rejected the call, without asking the user. */
  deniedBy?: "rule" | "policy";
  diffs?: FileDiff[];
}

/** `read-only` can write only to its temporary directory, and `workspace` also where Undo or a build can restore. */
export type SandboxMode = "read-only" | "workspace";

export type ToolEvent = Pick<ToolEntry, "type" | "id"> & Partial<ToolEntry>;
export type ToolKind = "read" | "search" | "edit" | "command" | "fetch" | "subagent" | "question" | "other";

export interface TruncatedText {
  text: string;
  /** Set if `text` is truncated: the name of the file that stores the full text, or "" while the call is running. */
  whole?: string;
}

export interface FileDiff {
  path: string;
  added: number;
  removed: number;
  /** Unified diff lines, each starting with `+`, `-`, a space or `@`. */
  lines: string[];
  /** True if `lines` is truncated. */
  cut: boolean;
}

export interface PlanEntry {
  type: "plan";
  items: { text: string; status: "pending" | "in_progress" | "completed" | "cancelled" }[];
}

export interface NoticeEntry extends ErrorInfo {
  type: "notice";
  level: "info" | "warning" | "error";
}

/** `message` is written by Pillion; `detail` may quote an agent or a provider. */
export interface ErrorInfo {
  message: string;
  detail?: string;
  remedies?: RecoveryAction[];
}

export const RECOVERY_ACTIONS = [
  "install",
  "locate",
  "signIn",
  "showLog",
  "retry",
  "switchModel",
  "editFallback",
  "restart",
  "newChat",
  "takeOver",
  "undoRewind",
] as const;
export type RecoveryAction = (typeof RECOVERY_ACTIONS)[number];

export interface CompactionEntry {
  type: "compaction";
  id: string;
  status: "running" | "done" | "failed";
  summary: string;
}

export interface AnswersEntry {
  type: "answers";
  pairs: { question: string; answer: string | null }[];
}

export interface MemoryEntry {
  type: "memory";
  what: "injected" | "recalled" | "saved" | "forgotten";
  text: string;
  noteId?: string;
}

export interface TurnEnd {
  type: "end";
  outcome: "done" | "stopped" | "failed";
  at: number;
  model?: string;
  spent?: TokenUsage;
}

export interface TokenUsage {
  input: number;
  output: number;
  /** In US dollars. Absent when the agent reports no cost. */
  cost?: number;
}

const TOOL_ENTRY_DEFAULTS = { kind: "other", status: "running", name: "", target: "" } as const;

/** Gives a final status to an entry that is still running when its turn ends. */
function finalizeEntry(entry: Entry): Entry {
  if (entry.type === "tool" && entry.status === "running") {
    return { ...entry, status: "stopped" };
  }
  if (entry.type === "compaction" && entry.status === "running") {
    return { ...entry, status: "failed" };
  }
  return entry;
}
