import type { PromptResult, Session } from "../agent/session";

/** The text that the agent expanded a command to, or the result of a command that produced no prompt. */
export type CapturedPrompt = { type: "captured"; text: string } | { type: "completed"; result: PromptResult };

/** Obtains the text that OpenCode expands a command to, without sending it to the model. */
export class PromptCapture {
  #expansion: { text?: string } | undefined;

  constructor(private readonly session: Session) {}

  /** Sends a command, which the companion stops when its text is expanded and before the model gets it. */
  async capture(commandText: string, signal: AbortSignal): Promise<CapturedPrompt> {
    const expansion: { text?: string } = {};
    const cancel = () => this.session.cancel();
    this.#expansion = expansion;
    signal.addEventListener("abort", cancel);
    const [settled] = await Promise.allSettled([this.session.sendPrompt([{ type: "text", text: commandText }])]);
    signal.removeEventListener("abort", cancel);
    this.#expansion = undefined;
    if (expansion.text !== undefined) {
      return { type: "captured", text: expansion.text };
    }
    if (settled.status === "rejected") {
      throw settled.reason;
    }
    return { type: "completed", result: settled.value };
  }

  /** Stores `text` if a capture is in progress. Returns whether it did. */
  intercept(text: string, isForSubagent: boolean): boolean {
    if (!this.#expansion) {
      return false;
    }
    this.#expansion.text = isForSubagent ? text.replace(/^You are a subagent.*\n/, "Have a subagent do this:\n") : text;
    return true;
  }
}
