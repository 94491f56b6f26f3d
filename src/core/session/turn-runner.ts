import type { ContentBlock } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import type { PromptRoute } from "../../companion/protocol";
import type { WaitReason } from "../../shared/protocol";
import type { ErrorInfo, TokenUsage, TranscriptEvent, TurnEnd } from "../../shared/transcript";
import type { CommandExpansion, PromptResult, Session, SessionStatusEvent } from "../agent/session";
import { PillionError, toErrorInfo } from "../base/errors";
import type { ModelCooldowns } from "./model-cooldowns";
import type { OptionController } from "./option-controller";
import type { TurnStateMachine } from "./turn-state";

export interface TurnRunnerOptions {
  session: Session;
  optionController: OptionController;
  turn: TurnStateMachine;
  cooldowns: ModelCooldowns;
  stallTimeoutMs: number;
  /** Whether a tool is running or a request awaits the user. Inactivity is then not a stall. */
  hasPendingWork(): boolean;
  emit(event: TranscriptEvent): void;
  onDidChange(): void;
}

/** The first prompt of a turn. If `blocks` is empty, the turn continues the previous, interrupted one. */
export interface TurnInput {
  blocks: ContentBlock[];
  /** The slash command that the first block calls. The other blocks are then its attachments. */
  command?: { name: string; argumentText: string };
  isCompaction?: boolean;
  /** Overrides the model that the fallback chain would select. */
  model?: string;
}

/** Runs one turn, which can take several ACP prompts: a fallback, a denial or a retry each adds one. */
export class TurnRunner {
  usage: TokenUsage | undefined;
  /** Whether any event or response shows that the agent received the message. */
  wasDelivered = false;
  readonly signal: AbortSignal;
  readonly #failureMessages = new Map<string, string>();
  #interruption: Interruption | undefined;
  #followUpText: string | undefined;
  #isPrompting = false;
  #cancelTimer: NodeJS.Timeout | undefined;
  #lastActivityTime = Date.now();
  #lastOutputKind: "text" | "other" | undefined;
  #endsWithText = false;
  #hasNonCompactionOutput = false;
  #hasOnlyCompacted = false;
  /** The error text, if the latest event is a failed compaction. */
  #compactionError: string | undefined;
  #model = "";
  /** The agent or subtask of the turn's command. */
  #route: PromptRoute = {};

  constructor(private readonly options: TurnRunnerOptions) {
    this.signal = options.turn.signal;
  }

  async run(turnInput: TurnInput): Promise<TurnEnd["outcome"]> {
    const intervalMs = Math.min(this.options.stallTimeoutMs / 4, MAX_WATCHDOG_INTERVAL_MS);
    const watchdog = setInterval(() => this.#checkForStall(), intervalMs);
    try {
      return await this.#runPrompts(turnInput);
    } catch (error) {
      if (this.signal.aborted) {
        return "stopped";
      }
      this.#emitNotice("error", toErrorInfo(error));
      return "failed";
    } finally {
      clearInterval(watchdog);
      this.options.optionController.activeFallbackModel = undefined;
      this.options.optionController.isPlanModeRetained = false;
    }
  }

  stop(): void {
    this.options.turn.dispatch({ type: "cancel" });
    this.#lastActivityTime = Date.now();
    this.#cancelPrompt();
  }

  /** Cancels the current prompt and continues with a new one, on the model that is selected by then. */
  retryPrompt(): void {
    this.#interruptPrompt({ type: "retry" });
  }

  /** Sets `text` as the next prompt. It is sent only if the current prompt ends without final text from the model. */
  setFollowUp(text: string): void {
    this.#followUpText = text;
  }

  handleEvent(event: TranscriptEvent): void {
    this.#recordActivity();
    this.wasDelivered = true;
    this.#compactionError =
      event.type === "compaction" && event.status === "failed" ? (event.summary ?? "") : undefined;
    if (!("parent" in event)) {
      this.#endsWithText = event.type === "text" || event.type === "thought";
    }
    this.#hasOnlyCompacted = event.type === "compaction" && event.status === "done" && !this.#hasNonCompactionOutput;
    this.#hasNonCompactionOutput ||= event.type !== "compaction";
    if (event.type === "tool" || event.type === "plan" || event.type === "compaction") {
      this.#lastOutputKind = "other";
    } else if (event.type === "text" && !event.parent) {
      this.#lastOutputKind = "text";
    }
  }

  handleStatus(status: SessionStatusEvent): void {
    if (status.type === "activity") {
      this.#recordActivity();
    } else if (status.type === "stepLimitExceeded") {
      this.#interruptPrompt({
        type: "failure",
        message: t("The provider keeps ending its reply without finishing it."),
      });
    } else if (status.type === "retry" && this.#isPrompting && !this.signal.aborted) {
      this.wasDelivered = true;
      const { message, until } = status;
      if (this.options.optionController.fallbackChain.length > 1) {
        this.#interruptPrompt({ type: "failure", message, cooldownMs: status.cooldownMs });
        return;
      }
      // The model restarts its reply. The notice separates it from the text of the first attempt.
      if (this.#lastOutputKind === "text") {
        this.#emitNotice("warning", { message: t("The reply broke off."), detail: message });
      }
      this.#lastOutputKind &&= "other";
      this.#setWait({ kind: "retry", message, until });
    }
  }

  async #expandCommand({ blocks, command }: TurnInput): Promise<CommandExpansion> {
    const { session } = this.options;
    if (!command || !session.extension) {
      return { type: "prompt", blocks };
    }
    try {
      return await session.extension.expandCommand({ ...command, attachments: blocks.slice(1), signal: this.signal });
    } finally {
      // The rows of a template's substitutions are not output of the agent, which does not have the message yet.
      this.wasDelivered = false;
      this.#hasNonCompactionOutput = false;
      this.#lastOutputKind = undefined;
    }
  }

  async #runPrompts(turnInput: TurnInput): Promise<TurnEnd["outcome"]> {
    const { optionController, cooldowns } = this.options;
    const { isCompaction } = turnInput;
    const expansion = await this.#expandCommand(turnInput);
    if (expansion.type === "completed") {
      this.wasDelivered = true;
      return this.signal.aborted ? "stopped" : this.#getOutcome(expansion.result);
    }
    const [commandModel, commandVariant] = expansion.model?.split("#") ?? [];
    const model = commandModel ?? turnInput.model;
    this.#route = { agent: expansion.agent, subtask: expansion.subtask };
    optionController.isPlanModeRetained = !!expansion.agent && optionController.mode === "plan";
    this.#model = model ?? optionController.nextModel;
    if (!model && this.#model !== optionController.selectedModel) {
      const message = t(
        "{0} is in cooldown after a failure, so {1} answers.",
        optionController.getModelLabel(optionController.selectedModel),
        optionController.getModelLabel(this.#model),
      );
      this.#emitNotice("info", { message });
    }
    let blocks = expansion.blocks.length ? expansion.blocks : [CONTINUE_BLOCK];
    let followUpCount = 0;
    while (true) {
      optionController.activeFallbackModel = this.#model === optionController.selectedModel ? undefined : this.#model;
      await optionController.applyOptions(this.#model, this.#model === commandModel ? commandVariant : undefined);
      if (this.signal.aborted) {
        return "stopped";
      }
      const result = await this.#sendPrompt(blocks);
      if (this.signal.aborted) {
        return "stopped";
      }
      if ("stopReason" in result) {
        // After a failed compaction, 1.x uses the next prompt to retry it and leaves the message unanswered.
        if (this.#hasOnlyCompacted && !isCompaction) {
          followUpCount++;
          if (followUpCount === 1) {
            continue;
          }
        }
        const followUpText = this.#lastOutputKind === "text" ? undefined : this.#followUpText;
        if (!followUpText || followUpCount >= MAX_FOLLOW_UPS) {
          return this.#getOutcome(result);
        }
        followUpCount++;
        blocks = [{ type: "text", text: followUpText }];
        continue;
      }
      if (result.type === "retry") {
        this.#model =
          cooldowns.findAvailableModel(optionController.fallbackChain, this.#failureMessages) ??
          optionController.selectedModel;
      } else {
        this.#switchToFallbackModel(result);
      }
      blocks = isCompaction || !this.wasDelivered ? blocks : this.#getContinuationBlocks();
    }
  }

  async #sendPrompt(blocks: ContentBlock[]): Promise<PromptResult | Interruption> {
    this.#interruption = undefined;
    this.#followUpText = undefined;
    this.#isPrompting = true;
    this.#recordActivity();
    this.options.onDidChange();
    try {
      const { agent, subtask } = this.#route;
      // A command's agent answers every prompt of the turn. Its subtask starts only once.
      const result = await this.options.session.sendPrompt(blocks, {
        agent,
        subtask: this.wasDelivered ? undefined : subtask,
      });
      this.wasDelivered = true;
      if (result.usage) {
        const { input = 0, output = 0 } = this.usage ?? {};
        this.usage = { input: input + result.usage.input, output: output + result.usage.output };
      }
      // 1.x answers a cancel with `end_turn`, so `stopReason` does not show whether the prompt was interrupted.
      return this.#interruption ?? result;
    } catch (error) {
      if (!(error instanceof PillionError) || !this.options.session.agent.isAlive) {
        throw error;
      }
      this.wasDelivered = true;
      if (this.#interruption) {
        return this.#interruption;
      }
      if (error.code !== "provider-unavailable") {
        throw error;
      }
      return { type: "failure", message: error.detail ?? "" };
    } finally {
      this.#isPrompting = false;
      clearInterval(this.#cancelTimer);
      this.#cancelTimer = undefined;
      this.#setWait(null);
    }
  }

  #switchToFallbackModel({ message, cooldownMs }: Interruption & { type: "failure" }): void {
    const { optionController, cooldowns } = this.options;
    const failedModel = optionController.activeModel;
    const fallbackChain = optionController.fallbackChain;
    if (fallbackChain.length < 2) {
      const summary = t("{0} is not available.", optionController.getModelLabel(failedModel));
      throw new PillionError("provider-unavailable", summary, {
        detail: message,
        remedies: ["retry", "switchModel", "editFallback"],
      });
    }
    cooldowns.startCooldown(failedModel, cooldownMs);
    this.#failureMessages.set(failedModel, message);
    const nextModel = cooldowns.findAvailableModel(fallbackChain, this.#failureMessages);
    if (!nextModel) {
      const detail = fallbackChain
        .map(
          (model) =>
            `${optionController.getModelLabel(model)}: ${this.#failureMessages.get(model) ?? t("still in cooldown")}`,
        )
        .join("\n");
      throw new PillionError("provider-unavailable", t("No model in the fallback chain is available."), {
        detail,
        remedies: ["retry", "editFallback"],
      });
    }
    this.#emitNotice("warning", {
      message: t(
        "{0} failed. Continuing with {1}.",
        optionController.getModelLabel(failedModel),
        optionController.getModelLabel(nextModel),
      ),
      detail: message,
    });
    this.#model = nextModel;
  }

  /** Resending the message would duplicate it, and a provider may reject a history that ends with assistant text. */
  #getContinuationBlocks(): ContentBlock[] {
    return this.options.session.agent.dialect.continuesOnEmptyPrompt && !this.#endsWithText ? [] : [CONTINUE_BLOCK];
  }

  #getOutcome({ stopReason }: PromptResult): TurnEnd["outcome"] {
    if (stopReason === "cancelled") {
      return "stopped";
    }
    // Neither 1.x nor 2.x fails the prompt when a compaction fails.
    if (this.#compactionError !== undefined) {
      const message = t("The conversation could not be compacted, and is as it was.");
      throw new PillionError("agent-failed", message, {
        detail: this.#compactionError,
        remedies: ["retry", "switchModel"],
      });
    }
    const message = {
      max_tokens: t("The reply reached the model's output limit."),
      max_turn_requests: t("The agent reached its limit of steps for one turn."),
      refusal: t("The model declined to answer."),
      end_turn: this.#lastOutputKind ? undefined : t("The model sent an empty reply."),
    }[stopReason];
    if (message) {
      this.#emitNotice("warning", { message, remedies: ["retry", "switchModel"] });
    }
    return stopReason === "refusal" ? "failed" : "done";
  }

  #interruptPrompt(interruption: Interruption): void {
    if (!this.#isPrompting || this.#interruption) {
      return;
    }
    this.#interruption = interruption;
    this.#cancelPrompt();
  }

  /** 1.x can miss a cancel that comes just after the prompt or during a subagent, so it is repeated. */
  #cancelPrompt(): void {
    if (!this.#isPrompting || this.#cancelTimer) {
      return;
    }
    const { session } = this.options;
    session.cancel();
    this.#cancelTimer = setInterval(() => session.cancel(), CANCEL_INTERVAL_MS);
  }

  #recordActivity(): void {
    if (this.signal.aborted) {
      return;
    }
    this.#lastActivityTime = Date.now();
    this.#setWait(null);
  }

  #checkForStall(): void {
    const { wait } = this.options.turn;
    const inactiveMs = Date.now() - this.#lastActivityTime;
    if (this.signal.aborted) {
      if (inactiveMs > STOP_TIMEOUT_MS && !wait) {
        this.#setWait({ kind: "unstoppable" });
      }
    } else if (this.options.hasPendingWork() || (wait?.kind === "retry" && wait.until > Date.now())) {
      this.#lastActivityTime = Date.now();
    } else if (inactiveMs > this.options.stallTimeoutMs && wait?.kind !== "stalled") {
      this.#setWait({ kind: "stalled" });
    }
  }

  #setWait(wait: WaitReason | null): void {
    this.options.turn.dispatch({ type: "wait", wait });
  }

  #emitNotice(level: "info" | "warning" | "error", errorInfo: ErrorInfo): void {
    this.options.emit({ type: "notice", level, ...errorInfo });
  }
}

type Interruption = { type: "retry" } | { type: "failure"; message: string; cooldownMs?: number | undefined };

export const CONTINUE_BLOCK = { type: "text", text: "Continue from where you left off." } as const;
const MAX_FOLLOW_UPS = 20;
const STOP_TIMEOUT_MS = 3000;
const CANCEL_INTERVAL_MS = 700;
const MAX_WATCHDOG_INTERVAL_MS = 1000;
