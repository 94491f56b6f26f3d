import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ToolInput, ExternalToolSet } from "../../companion/protocol";
import type { Attachment } from "../../shared/transcript";
import type { Chat } from "../chat/chat";
import { deleteChat, type HistoryContext } from "../chat/history";
import { PillionError } from "../base/errors";
import { raceAbort, waitUntil } from "../base/async";
import { createDenial } from "../tools/denial";

export interface ModelRequest {
  model: string;
  messages: ModelMessage[];
  tools: ExternalToolSet["tools"];
  /** The reply must be a tool call. */
  requiresToolCall: boolean;
  /** The session also has OpenCode's own tools, under the usual approvals. */
  agentLoop: boolean;
}

export interface ModelMessage {
  role: "system" | "user" | "assistant";
  text: string;
  images: { mime: string; base64: string }[];
  calls: ToolCallPart[];
  results: { id: string; text: string }[];
}

export type ReplyPart = { text: string } | ToolCallPart;
export interface ToolCallPart {
  id: string;
  name: string;
  input: ToolInput;
}

/**
 * One caller's conversation. A call to an external tool ends the reply, and the turn stays open until its result
 * arrives.
 */
export class ModelThread {
  isResponding = false;
  readonly #chat: Chat;
  /** The key of each message so far, including the latest reply. */
  #messageKeys: string[] = [];
  #pendingCalls: (ToolCallPart & { resolve(text: string): void })[] = [];
  #reportedCallIds = new Set<string>();
  #onToolCall = () => {};

  constructor(
    private readonly context: HistoryContext,
    private readonly agentLoop: boolean,
  ) {
    const id = context.chats.create({
      kind: "model",
      title: "Language model request",
      renamed: true,
      memory: { off: true, forgotten: 0 },
    });
    this.#chat = context.chats.get(id, {
      runExternalTool: (name, input) =>
        new Promise((resolve) => {
          this.#pendingCalls.push({ id: `call_${randomUUID().slice(0, CALL_ID_LENGTH)}`, name, input, resolve });
          this.#onToolCall();
        }),
      ...(!agentLoop && { evaluatePolicy: () => createDenial("policy", "This tool is not available here.") }),
    });
  }

  canContinue({ messages, agentLoop }: ModelRequest): boolean {
    const messageKeys = this.#messageKeys;
    const isCompatible = !this.isResponding && agentLoop === this.agentLoop;
    return (
      isCompatible &&
      messages.length > messageKeys.length &&
      messageKeys.every((key, index) => key === getMessageKey(messages[index]))
    );
  }

  async respond(request: ModelRequest, onPart: (part: ReplyPart) => void, signal: AbortSignal): Promise<void> {
    const chat = this.#chat;
    const reply: ModelMessage = { role: "assistant", text: "", images: [], calls: [], results: [] };
    this.isResponding = true;
    let hasToolEvent = false;
    const subscription = chat.transcript.onDidFlush((events) => {
      for (const event of events) {
        hasToolEvent ||= event.type === "tool" && !event.status;
        if (event.type !== "text" || event.parent) {
          continue;
        }
        reply.text += event.text;
        onPart({ text: event.text });
      }
    });
    try {
      const toolCallPromise = new Promise<true>((resolve) => {
        this.#onToolCall = () => resolve(true);
      });
      await raceAbort(signal, this.#submitMessages(request));
      if (this.#pendingCalls.length) {
        this.#onToolCall();
      }
      if (await raceAbort(signal, Promise.race([toolCallPromise, chat.waitUntilIdle()]))) {
        // A tool call arrives before the text that precedes it, and parallel calls arrive a few milliseconds apart.
        await Promise.all([sleep(CALL_BATCH_DELAY_MS), waitUntil(CALL_EVENT_TIMEOUT_MS, () => hasToolEvent)]);
        reply.calls = this.#pendingCalls.map(({ id, name, input }) => ({ id, name, input }));
        this.#reportedCallIds = new Set(reply.calls.map(({ id }) => id));
        for (const call of reply.calls) {
          onPart(call);
        }
      } else if (!signal.aborted) {
        this.#throwIfFailed();
      }
      this.#messageKeys = [...request.messages, reply].map((message) => getMessageKey(message));
    } finally {
      subscription.dispose();
      this.isResponding = false;
    }
  }

  async close(): Promise<void> {
    this.#cancelPendingCalls();
    await deleteChat(this.context, this.#chat);
  }

  /** Submits the new messages of `request`: as results of the pending tool calls if possible, otherwise as a prompt. */
  async #submitMessages(request: ModelRequest): Promise<void> {
    const { model, messages, tools } = request;
    const chat = this.#chat;
    const controller = chat.controller;
    const newMessages = messages.slice(this.#messageKeys.length);
    const results = new Map(newMessages.flatMap((message) => message.results).map(({ id, text }) => [id, text]));
    const reportedCalls = this.#pendingCalls.filter(({ id }) => this.#reportedCallIds.has(id));
    const isOnlyResults = newMessages.every(({ text, images, calls }) => !text && !images.length && !calls.length);
    const hasAllResults = reportedCalls.length > 0 && reportedCalls.every(({ id }) => results.has(id));
    const continuesTurn =
      chat.isBusy && hasAllResults && isOnlyResults && model === controller.optionController.selectedModel;
    if (!continuesTurn) {
      this.#cancelPendingCalls();
      await chat.waitUntilIdle();
      await controller.selectOption("model", model);
    }
    const session = await controller.attachSession();
    await session.agent.registerSessionTools(session, {
      tools,
      ...(!this.agentLoop && { systemPromptOverride: SYSTEM_PROMPT_OVERRIDE }),
    });
    if (continuesTurn) {
      this.#pendingCalls = this.#pendingCalls.filter((call) => !reportedCalls.includes(call));
      for (const { id, resolve } of reportedCalls) {
        resolve(results.get(id) ?? "");
      }
      return;
    }
    const attachments = newMessages
      .flatMap(({ images }) => images)
      .map(({ mime, base64 }): Attachment => ({
        id: chat.files.writeContent(Buffer.from(base64, "base64"), "image"),
        kind: "image",
        label: "image",
        mime,
      }));
    chat.submit({
      text: buildPromptText(newMessages) + (request.requiresToolCall ? "\n\nAnswer by calling one of the tools." : ""),
      attachments,
    });
  }

  #cancelPendingCalls(): void {
    if (this.#chat.isBusy) {
      this.#chat.cancel();
    }
    for (const { resolve } of this.#pendingCalls.splice(0)) {
      resolve("The result follows in the next message.");
    }
  }

  #throwIfFailed(): void {
    const latestTurn = this.#chat.transcript.latestTurn;
    const notice =
      latestTurn?.end?.outcome === "failed"
        ? latestTurn.entries.findLast((entry) => entry.type === "notice")
        : undefined;
    const errorInfo = this.#chat.state.problem ?? notice;
    if (errorInfo) {
      throw new PillionError("agent-failed", errorInfo.message, { detail: errorInfo.detail });
    }
  }
}

const CALL_ID_LENGTH = 18;
const CALL_BATCH_DELAY_MS = 60;
const CALL_EVENT_TIMEOUT_MS = 500;
const SYSTEM_PROMPT_OVERRIDE =
  "You are a helpful assistant inside a code editor. Follow the instructions in the conversation.";

function getMessageKey(message: ModelMessage | undefined): string {
  return JSON.stringify([
    message?.role,
    message?.text.trim(),
    message?.images,
    message?.calls.map(({ id }) => id),
    message?.results,
  ]);
}

/** An ACP prompt holds only user content, so any other history is formatted as a transcript. */
function buildPromptText(messages: ModelMessage[]): string {
  const [firstMessage] = messages;
  // A leading slash would run one of OpenCode's commands.
  if (messages.length === 1 && firstMessage?.role === "user" && !firstMessage.results.length) {
    return firstMessage.text.replace(/^(?=\s*\/)/, "\u200B");
  }
  const parts = messages.map(({ role, text, calls, results }) => {
    const lines = [
      ...results.map((result) => `<tool_result id="${result.id}">\n${result.text}\n</tool_result>`),
      text,
      ...calls.map(
        ({ id, name, input }) => `<tool_call id="${id}" name="${name}">${JSON.stringify(input)}</tool_call>`,
      ),
    ];
    return `<${role}>\n${lines.filter(Boolean).join("\n")}\n</${role}>`;
  });
  return `The conversation so far is below. Write the assistant's next reply, without the tags.\n\n${parts.join("\n")}`;
}
