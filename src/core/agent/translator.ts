import type { ContentBlock, SessionUpdate, ToolCallUpdate, ToolKind as AcpKind } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { basename, sep } from "node:path";
import type { ToolInput } from "../../companion/protocol";
import { getFirstLine } from "../../shared/text";
import type { ToolEvent, ToolKind, TranscriptEvent } from "../../shared/transcript";
import { createFileDiff } from "../tools/file-diff";
import { isSecretPath, omitDiffLines } from "../tools/secret-content";
import { resolveToolPath } from "../tools/tool-path";
import type { FileChange } from "../tools/action";
import { isRecord } from "../base/json";
import { formatToolInput } from "../tools/tool-input";
import type { ToolCatalog } from "./dialect";

export interface ChildSession {
  id: string;
  title: string;
}

/** Converts one session's ACP updates into transcript events. It stores the fields that partial updates omit. */
export class UpdateTranslator {
  #calls = new Map<string, ToolCallState>();
  #previousTurnCallIds = new Set<string>();
  readonly #parentCallIds = new Map<string, string>();
  readonly #summaries = new Map<string, Summary>();
  #userMessage: { id: string | undefined; text: string } | undefined;

  constructor(
    private readonly cwd: string,
    private readonly tools: ToolCatalog | undefined,
    private readonly emit: (event: TranscriptEvent) => void,
  ) {}

  /** Records the ids of the previous turn's calls, so that a late update cannot create a call in the new turn. */
  startTurn(): void {
    this.#previousTurnCallIds = new Set(this.#calls.keys());
    this.#calls = new Map();
    this.#parentCallIds.clear();
  }

  /**
   * Marks message `id` as a compaction summary, although it arrives as a reply. The companion's event can precede
   * earlier ACP updates, so the start is emitted after `SUMMARY_START_DELAY_MS`, and the end only after the summary's
   * text.
   */
  markSummary(id: string, status: Summary["status"]): void {
    const existing = this.#summaries.get(id);
    if (existing) {
      existing.status = status;
    } else {
      const timer = setTimeout(() => this.emit({ type: "compaction", id }), SUMMARY_START_DELAY_MS);
      this.#summaries.set(id, { status, timer, hasText: false, isClosed: false });
    }
  }

  /** Emits the final status of the open summaries: `"all"` of them, or only those that have received text. */
  closeSummaries(scope: "all" | "withText"): void {
    for (const [id, summary] of this.#summaries) {
      if (summary.isClosed || (scope === "withText" && !summary.hasText)) {
        continue;
      }
      clearTimeout(summary.timer);
      summary.isClosed = true;
      this.emit({
        type: "compaction",
        id,
        status: summary.status === "failed" || !summary.hasText ? "failed" : "done",
      });
    }
  }

  /** Buffers a chunk of a replayed user message. `flushUserMessage` starts the turn when the message is complete. */
  appendUserChunk(id: string | undefined, content: ContentBlock): void {
    if (this.#userMessage && id !== this.#userMessage.id) {
      this.flushUserMessage();
    }
    this.#userMessage ??= { id, text: "" };
    if (content.annotations?.audience?.includes("user") !== false) {
      this.#userMessage.text += getBlockText(content);
    }
  }

  flushUserMessage(): void {
    const text = this.#userMessage?.text.replace(/^\u200B/, "");
    this.#userMessage = undefined;
    // An empty prompt is a continuation of the previous turn.
    if (!text) {
      return;
    }
    this.startTurn();
    this.emit({
      type: "turn",
      id: randomUUID(),
      at: UNKNOWN_TIMESTAMP,
      message: { type: "user", text, attachments: [] },
    });
  }

  translateUpdate(update: SessionUpdate, child?: ChildSession): void {
    this.flushUserMessage();
    const parent = child && this.#findParentCallId(child);
    const summary = "messageId" in update ? this.#summaries.get(update.messageId ?? "") : undefined;
    if (summary) {
      summary.hasText = true;
    } else if (!child) {
      this.closeSummaries("withText");
    }
    if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      const type = update.sessionUpdate === "agent_message_chunk" ? "text" : "thought";
      const id = update.messageId ?? "";
      const text = getBlockText(update.content);
      if (!summary) {
        if (text) {
          this.emit({ type, id, text, ...(parent && { parent }) });
        }
      } else if (type === "text") {
        this.emit({ type: "compaction", id, more: text });
      }
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      if (update.sessionUpdate === "tool_call" || !this.#previousTurnCallIds.has(update.toolCallId)) {
        this.#translateToolCall(update, parent);
      }
    } else if (child) {
      // The plan and compactions of a subagent are not shown in the transcript.
    } else if (update.sessionUpdate === "plan") {
      this.emit({ type: "plan", items: update.entries.map(({ content, status }) => ({ text: content, status })) });
    } else if (update.sessionUpdate === "compaction_summary_chunk") {
      this.emit({ type: "compaction", id: update.compactionId, more: getBlockText(update.content) });
    } else if (update.sessionUpdate === "compaction_update") {
      const status = COMPACTION_STATUSES.get(update.status) ?? "failed";
      this.emit({
        type: "compaction",
        id: update.compactionId,
        status,
        summary: update.error ?? update.summary?.map(getBlockText).join(""),
      });
    }
  }

  /** Updates a known call from a permission request, which can have more fields than the `tool_call` update had. */
  amendToolCall(update: ToolCallUpdate): void {
    if (this.#calls.has(update.toolCallId)) {
      this.#translateToolCall(update, undefined);
    }
  }

  /** Returns the stored fields of the call, overridden by the non-null fields of `update`. */
  getMergedToolCall(update: ToolCallUpdate): ToolCallUpdate {
    const definedFields = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    return {
      ...this.#calls.get(update.toolCallId)?.update,
      ...Object.fromEntries(definedFields),
      toolCallId: update.toolCallId,
    };
  }

  #translateToolCall(update: ToolCallUpdate, parent: string | undefined): void {
    const id = update.toolCallId;
    const existing = this.#calls.get(id);
    if (existing?.isFinished && !isFinished(update)) {
      return;
    }
    // OpenCode 1.x sends no `name`, but its first `title` is the tool name.
    const name = existing?.name ?? update.name ?? (this.tools ? (update.title ?? "") : "");
    const call = this.getMergedToolCall(update);
    const input: ToolInput = isRecord(call.rawInput) ? call.rawInput : {};
    const event: ToolEvent = {
      type: "tool",
      id,
      name,
      ...(parent && { parent }),
      ...(this.tools?.describeCall(name, input, this.cwd) ?? describeCall(call)),
    };
    // Kept from earlier updates, since the call may remove the link that identified the file.
    const secretPath = existing?.secretPath ?? this.#findSecretPath(name, call, input);
    // Drop the content of a finished call, which can be megabytes. Only its name is needed later.
    const storedUpdate = isFinished(call) ? { ...call, content: undefined, rawOutput: undefined } : call;
    this.#calls.set(id, {
      name,
      update: storedUpdate,
      isFinished: isFinished(call),
      secretPath,
      subagent: event.kind === "subagent" ? event.target : undefined,
    });
    if (this.tools?.hiddenToolNames.has(name)) {
      const plan = call.status === "completed" && !parent && this.tools.getPlan(input);
      if (plan) {
        this.emit(plan);
      }
      return;
    }
    if (isFinished(call)) {
      event.status = call.status === "failed" ? "failed" : "done";
    }
    const metadata = isRecord(update.rawOutput) ? update.rawOutput.metadata : undefined;
    if (isRecord(metadata) && typeof metadata.exit === "number") {
      event.exit = metadata.exit;
    }
    const changes = getFileChanges(update);
    if (changes.length) {
      event.diffs = changes.map((change) => createFileDiff(change));
    }
    const texts = (update.content ?? []).flatMap((item) =>
      item.type === "content" ? [getBlockText(item.content)] : [],
    );
    // The output of a successful read or edit is the file's text or a confirmation, which adds nothing to the row.
    const isOutputRedundant = event.status !== "failed" && (event.kind === "read" || event.kind === "edit");
    if (texts.length && !isOutputRedundant) {
      event.output = { text: this.#formatOutput(event.kind, texts) };
    }
    this.emit(secretPath === undefined ? event : this.#omitSecretContent(event, secretPath));
  }

  /** Returns a secret file that the call names in its locations, diffs or path arguments. */
  #findSecretPath(name: string, call: ToolCallUpdate, input: ToolInput): string | undefined {
    const argumentPaths = Object.entries(input).flatMap(([key, value]) => (/path|file/i.test(key) ? value : []));
    return [
      ...[...(call.locations ?? []), ...getFileChanges(call)].map(({ path }) => path),
      ...argumentPaths.filter((value) => typeof value === "string"),
      ...(this.tools?.getPaths(name, input, this.cwd) ?? []),
    ]
      .map((path) => resolveToolPath(path, this.cwd))
      .find((path) => isSecretPath(path));
  }

  /** Diffs, results, error messages, and another agent's title and arguments can all quote the file. */
  #omitSecretContent(event: ToolEvent, secretPath: string): ToolEvent {
    const placeholder = { text: t("Not stored, because {0} may hold secrets.", basename(secretPath)) };
    return {
      ...event,
      ...(event.diffs && { diffs: event.diffs.map((diff) => omitDiffLines(diff)) }),
      ...(event.output && { output: placeholder }),
      ...(event.kind === "other" && { input: placeholder }),
      ...((event.kind === "other" || (!this.tools && event.kind !== "command")) && {
        target: basename(secretPath),
      }),
    };
  }

  #formatOutput(kind: ToolKind | undefined, texts: string[]): string {
    if (kind === "command") {
      return texts.filter((text, index) => index === 0 || !/^Exited with code \d+$/.test(text)).join("\n");
    }
    const text = texts.join("\n");
    if (kind === "subagent") {
      return text.replace(/^<\/?(task|task_result|subagent)\b[^>\n]*>\n?/gm, "").trim();
    }
    return text.replaceAll(this.cwd + sep, "");
  }

  /**
   * Returns the id of the call that started `child`. OpenCode does not send it, but `child.title` starts with the
   * call's description.
   */
  #findParentCallId(child: ChildSession): string | undefined {
    const existing = this.#parentCallIds.get(child.id);
    if (existing && !this.#calls.get(existing)?.isFinished) {
      return existing;
    }
    const assignedCallIds = new Set(this.#parentCallIds.values());
    const runningSubagentCalls = [...this.#calls].filter(([, call]) => call.subagent !== undefined && !call.isFinished);
    const unassignedCalls = runningSubagentCalls.filter(([id]) => !assignedCallIds.has(id));
    const match = unassignedCalls.find(([, call]) => child.title.startsWith(call.subagent ?? "")) ?? unassignedCalls[0];
    const id = match?.[0] ?? existing;
    if (id) {
      this.#parentCallIds.set(child.id, id);
    }
    return id ?? child.id;
  }
}

export function getFileChanges({ content }: ToolCallUpdate): FileChange[] {
  return (content ?? []).flatMap((item) =>
    item.type === "diff" ? [{ path: item.path, before: item.oldText ?? null, after: item.newText }] : [],
  );
}

export function getCommandText({ rawInput, title }: ToolCallUpdate): string {
  const command = isRecord(rawInput) ? rawInput.command : undefined;
  if (typeof command === "string") {
    return command;
  }
  return Array.isArray(command) ? command.join(" ") : (title ?? "");
}

interface Summary {
  status: "running" | "done" | "failed";
  timer: NodeJS.Timeout;
  hasText: boolean;
  isClosed: boolean;
}

interface ToolCallState {
  name: string;
  update: ToolCallUpdate;
  isFinished: boolean;
  secretPath: string | undefined;
  subagent: string | undefined;
}

const SUMMARY_START_DELAY_MS = 150;
const MAX_TARGET_LENGTH = 200;
/** ACP replays messages without timestamps. Transcripts store this value for such turns. */
const UNKNOWN_TIMESTAMP = 0;

const COMPACTION_STATUSES = new Map<string, Summary["status"]>([
  ["in_progress", "running"],
  ["completed", "done"],
]);

const TOOL_KINDS: Partial<Record<AcpKind, ToolKind>> = {
  read: "read",
  search: "search",
  edit: "edit",
  delete: "edit",
  move: "edit",
  execute: "command",
  fetch: "fetch",
};

function isFinished({ status }: ToolCallUpdate): boolean {
  return status === "completed" || status === "failed";
}

function describeCall(call: ToolCallUpdate): Partial<ToolEvent> {
  const kind = TOOL_KINDS[call.kind ?? "other"] ?? "other";
  if (kind === "command") {
    return {
      kind,
      target: getFirstLine(getCommandText(call), MAX_TARGET_LENGTH),
      input: { text: getCommandText(call) },
    };
  }
  const [location] = kind === "read" || kind === "edit" ? (call.locations ?? []) : [];
  return {
    kind,
    target: getFirstLine(call.title ?? "", MAX_TARGET_LENGTH),
    ...(location && { path: location.path, line: location.line ?? undefined }),
    ...(kind === "other" && call.rawInput !== undefined && { input: { text: formatToolInput(call.rawInput) } }),
  };
}

function getBlockText(block: ContentBlock): string {
  if (block.type === "text") {
    return block.text;
  }
  if (block.type === "resource_link") {
    return ` ${block.name} `;
  }
  return block.type === "resource" && "text" in block.resource ? block.resource.text : `[${block.type}]`;
}
