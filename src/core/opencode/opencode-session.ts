import type * as acp from "@agentclientprotocol/sdk";
import * as z from "zod";
import type { PromptRoute, CompanionEvent } from "../../companion/protocol";
import type { TokenUsage } from "../../shared/transcript";
import type { ProviderError } from "../agent/dialect";
import {
  getToolId,
  type CommandExpansion,
  type SlashCommandInvocation,
  type Session,
  type SessionExtension,
} from "../agent/session";
import type { ChildSession } from "../agent/translator";
import { raceTimeout } from "../base/async";
import { redactSecrets } from "../base/log";
import { getConfigScope, type OpenCodeDialect } from "./dialect";
import { PromptCapture } from "./prompt-capture";
import type { CompanionAccess } from "./slash-commands";

/** The state of one session that comes from the companion or from `opencode/*` metadata. */
export class OpenCodeSession implements SessionExtension {
  readonly promptCapture: PromptCapture;
  #wasRouted = false;
  #pendingCancels: Promise<unknown> = Promise.resolve();
  #stepUsage: TokenUsage | undefined;
  #unfinishedStepCount = 0;
  #providerError: Promise<ProviderError> | undefined;
  #resolveProviderError: ((error: ProviderError) => void) | undefined;

  constructor(
    private readonly session: Session,
    readonly dialect: OpenCodeDialect,
    private readonly companionAccess: CompanionAccess,
  ) {
    this.promptCapture = new PromptCapture(session);
  }

  expandCommand(invocation: SlashCommandInvocation): Promise<CommandExpansion> {
    const { session, promptCapture, companionAccess } = this;
    const configScope = getConfigScope(session.agent);
    return this.dialect.expandCommand({ ...companionAccess, session, promptCapture, configScope }, invocation);
  }

  async preparePrompt(route: PromptRoute): Promise<void> {
    await raceTimeout(CANCEL_TIMEOUT_MS, this.#pendingCancels);
    // After a routed prompt, an empty route clears the one that a failed request may have left in the companion.
    const isRouted = !!(route.agent ?? route.subtask);
    if (isRouted || this.#wasRouted) {
      const companion = await this.companionAccess.getCompanion();
      await companion.routeNextPrompt(this.session.id, route);
      this.#wasRouted = isRouted;
    }
    this.#stepUsage = undefined;
    this.#unfinishedStepCount = 0;
    this.#providerError = new Promise((resolve) => {
      this.#resolveProviderError = resolve;
    });
  }

  /**
   * 1.x cancels a subagent before its parent, whose prompt can end in between. `session/cancel` has no response, so the
   * companion cancels instead, and the next prompt waits for it.
   */
  cancelPrompt(): void {
    const { id, agent } = this.session;
    if (!this.dialect.cancelsLate) {
      return agent.cancelPrompt(id);
    }
    const cancel = this.companionAccess
      .getCompanion()
      .then((companion) => companion.abortSession(id))
      .catch(() => agent.cancelPrompt(id));
    this.#pendingCancels = Promise.all([this.#pendingCancels, cancel]).then(() => undefined);
  }

  getProviderError(): Promise<ProviderError | undefined> | undefined {
    if (!this.dialect.reportsErrors || !this.#providerError) {
      return undefined;
    }
    return raceTimeout(PROVIDER_ERROR_TIMEOUT_MS, this.#providerError);
  }

  getPromptUsage(responseUsage: TokenUsage | undefined): TokenUsage | undefined {
    return this.dialect.countsWholePrompt ? responseUsage : this.#stepUsage;
  }

  handleSessionInfo(update: acp.SessionInfoUpdate): void {
    const metadata = update._meta?.["opencode/retry"];
    const retry = RETRY_METADATA.safeParse(metadata).data;
    if (retry) {
      this.#reportRetry(retry.error.message, Date.parse(retry.nextRetryAt), retry.error.retryAfterMs);
    } else if (metadata === null) {
      this.session.listener.handleStatus({ type: "activity" });
    }
  }

  getSubagentTitle(toolCall: acp.ToolCallUpdate): string | undefined {
    return CHILD_SESSION_METADATA.safeParse(toolCall._meta?.["opencode/child-session"]).data?.title;
  }

  /** Handles a companion `event` of a 1.x session, or of its subagent `child`. */
  handleCompanionEvent(event: CompanionEvent, child: ChildSession | undefined): void {
    switch (event.type) {
      case "retry":
        return this.#reportRetry(event.message, event.until, event.until - Date.now());
      case "error":
        return this.#resolveProviderError?.(event);
      case "step":
        return child ? this.session.listener.handleStatus({ type: "activity" }) : this.#recordStep(event);
      case "summary":
        return child ? undefined : this.session.markSummary(event.messageId, event.status);
      case "childTool":
        return this.session.handleUpdate(createToolUpdate(event, child), child);
    }
  }

  /** A tool call shows that the model makes progress, even if its provider names no reason for ending a step. */
  recordToolCall(): void {
    this.#unfinishedStepCount = 0;
  }

  #recordStep(step: CompanionEvent & { type: "step" }): void {
    const { input = 0, output = 0 } = this.#stepUsage ?? {};
    this.#stepUsage = { input: input + step.input, output: output + step.output };
    this.#unfinishedStepCount = step.finished ? 0 : this.#unfinishedStepCount + 1;
    this.session.listener.handleStatus({
      type: this.#unfinishedStepCount >= MAX_UNFINISHED_STEPS ? "stepLimitExceeded" : "activity",
    });
  }

  #reportRetry(message: string, until: number, cooldownMs: number | undefined): void {
    this.session.listener.handleStatus({
      type: "retry",
      message: redactSecrets(message.slice(0, MAX_RETRY_MESSAGE_LENGTH)),
      until,
      cooldownMs,
    });
  }
}

/** Returns the extension of `session`. Throws for a session of another agent. */
export function getOpenCodeSession({ id, extension }: Session): OpenCodeSession {
  if (!(extension instanceof OpenCodeSession)) {
    throw new TypeError(`Session ${id} is not an OpenCode session.`);
  }
  return extension;
}

function createToolUpdate(
  event: CompanionEvent & { type: "childTool" },
  child: ChildSession | undefined,
): acp.SessionUpdate {
  const { id, tool, status, input, output, exit } = event;
  return {
    sessionUpdate: "tool_call_update",
    toolCallId: getToolId(id, child),
    name: tool,
    status: FINAL_TOOL_STATUSES.get(status) ?? "in_progress",
    rawInput: input,
    rawOutput: { metadata: { exit } },
    content: output ? [{ type: "content", content: { type: "text", text: output } }] : [],
  };
}

const FINAL_TOOL_STATUSES = new Map<string, acp.ToolCallStatus>([
  ["completed", "completed"],
  ["error", "failed"],
]);
const CANCEL_TIMEOUT_MS = 5000;
const PROVIDER_ERROR_TIMEOUT_MS = 250;
const MAX_RETRY_MESSAGE_LENGTH = 2000;
const MAX_UNFINISHED_STEPS = 3;
const CHILD_SESSION_METADATA = z.object({ title: z.string() });
const RETRY_METADATA = z.object({
  nextRetryAt: z.string(),
  error: z.object({ message: z.string(), retryAfterMs: z.number().optional() }),
});
