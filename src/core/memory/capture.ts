import * as z from "zod";
import { reduceTurn, getReplyText, type Entry, type TranscriptEvent, type Turn } from "../../shared/transcript";
import type { Agent } from "../agent/agent";
import { getErrorMessage } from "../base/errors";
import { type Log, redactSecrets } from "../base/log";
import { createSerialQueue, raceTimeout } from "../base/async";
import type { MemoryCapture } from "./store";

const END_TIMEOUT_MS = 1000;
const SHORT_TURN_ID_LENGTH = 8;
const MAX_REDACTION_INPUT_LENGTH = 20_000;
const MAX_OBSERVATION_LENGTH = 8000;

/** The part of the agentmemory store that a capture uses. */
interface CaptureTarget {
  readonly project: string;
  readonly root: string;
  readonly log: Log;
  sendRequest(route: string, body: object, schema: z.ZodType): Promise<unknown>;
}

/**
 * Sends a session's events to agentmemory in the background, one turn at a time. The server stores text only for prompts
 * and tool results, and weights all observations equally, so a turn's other entries are joined into one observation.
 */
export class SessionCapture implements MemoryCapture {
  readonly #enqueue = createSerialQueue();
  #turn: Turn | undefined;
  #previousModel: string | undefined;

  constructor(
    readonly store: CaptureTarget,
    readonly sessionId: string,
    isNew: boolean,
  ) {
    // Repeating session/start for an existing session would reset its record on the server.
    if (isNew) {
      void this.#sendRequest("session/start", this.#sessionIdentity);
    }
  }

  handleEvent(event: TranscriptEvent): void {
    const turn = reduceTurn(this.#turn, event);
    this.#turn = turn;
    if (event.type === "turn" && event.message?.text) {
      this.#sendObservation("prompt_submit", { prompt: redactAndTruncate(event.message.text) });
    }
    if (event.type !== "end") {
      return;
    }
    for (const tool of turn.entries.filter((entry) => entry.type === "tool")) {
      const diff = tool.diffs?.flatMap(({ lines }) => lines.filter((line) => /^[+-]/.test(line))).join("\n");
      const output = tool.status === "rejected" ? "Permission was refused." : (diff ?? tool.output?.text ?? "");
      const isSuccessful = tool.status === "done" && !tool.exit;
      // The server links an observation to a file only if `tool_input` is an object with a path.
      const toolInput = {
        ...(tool.path && { filePath: tool.path }),
        ...(tool.target && { [tool.kind]: redactAndTruncate(tool.target) }),
      };
      if (!isSuccessful || tool.kind !== "read") {
        this.#sendObservation(isSuccessful ? "post_tool_use" : "post_tool_failure", {
          tool_name: tool.name,
          tool_input: toolInput,
          tool_output: redactAndTruncate(output),
        });
      }
    }
    const modelChangeLines =
      this.#previousModel && event.model !== this.#previousModel ? [`Model changed to ${event.model}.`] : [];
    this.#previousModel = event.model;
    const turnSummary = [...modelChangeLines, ...turn.entries.flatMap(formatEntry), getReplyText(turn)]
      .filter(Boolean)
      .join("\n");
    if (turnSummary) {
      this.#sendObservation("post_tool_use", {
        tool_name: "turn",
        tool_input: { turn: turn.id.slice(0, SHORT_TURN_ID_LENGTH) },
        tool_output: redactAndTruncate(turnSummary),
      });
    }
    this.#turn = undefined;
  }

  async endSession(): Promise<void> {
    // session/end triggers the session's summary. Consolidation is not forced, so the server's setting applies.
    void this.#sendRequest("session/end", { sessionId: this.sessionId });
    await raceTimeout(END_TIMEOUT_MS, this.#sendRequest("consolidate-pipeline", { tier: "all" }));
  }

  get #sessionIdentity(): object {
    return { sessionId: this.sessionId, project: this.store.project, cwd: this.store.root };
  }

  #sendObservation(hookType: string, data: object): void {
    void this.#sendRequest("observe", {
      ...this.#sessionIdentity,
      hookType,
      timestamp: new Date().toISOString(),
      data,
    });
  }

  #sendRequest(route: string, body: object): Promise<unknown> {
    return this.#enqueue(() => this.store.sendRequest(route, body, z.unknown())).catch((error) =>
      this.store.log.warn(`memory: ${route}: ${getErrorMessage(error)}`),
    );
  }
}

/** Returns whether agentmemory's capture plugin is installed in the agent and can be loaded by it. */
export function isPluginCapturing({ env, cwd, dialect }: Agent): boolean {
  return dialect.hasPlugin?.(/agentmemory[^\\/]*$/i, { env, cwd }) ?? false;
}

function formatEntry(entry: Entry): string | [] {
  if (entry.type === "plan") {
    return `Todos: ${entry.items.map(({ text, status }) => `${text} (${status})`).join("; ")}`;
  }
  if (entry.type === "notice") {
    return `${entry.message} ${entry.detail ?? ""}`;
  }
  if (entry.type === "compaction") {
    return `Compacted: ${entry.summary}`;
  }
  return entry.type === "answers"
    ? entry.pairs.map(({ question, answer }) => `${question} ${answer ?? "(skipped)"}`).join("\n")
    : [];
}

/** Redacts before the final truncation, because a truncated secret no longer matches its pattern. */
function redactAndTruncate(text: string): string {
  return redactSecrets(text.slice(0, MAX_REDACTION_INPUT_LENGTH)).slice(0, MAX_OBSERVATION_LENGTH);
}
