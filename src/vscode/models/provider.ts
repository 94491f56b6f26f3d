import * as vscode from "vscode";
import type { ToolInput } from "../../companion/protocol";
import { getErrorMessage } from "../../core/base/errors";
import type { ModelService } from "../../core/language-model/model-service";
import { probeAgent } from "../../core/language-model/probe";
import type { ModelMessage, ReplyPart } from "../../core/language-model/model-thread";
import { estimateTokens } from "../../shared/text";
import type { Services } from "../services";
import { getSetting } from "../settings";

/** Creates the provider that exposes OpenCode's models to VS Code's model picker and to other extensions. */
export function createModelProvider(
  { workspace, registerDisposable }: Pick<Services, "workspace" | "registerDisposable">,
  models: ModelService,
  changeEmitter: vscode.EventEmitter<void>,
): vscode.LanguageModelChatProvider {
  registerDisposable(workspace.catalog.onDidChange(() => changeEmitter.fire()));
  return {
    async provideLanguageModelChatInformation({ silent }) {
      // Silent discovery must spawn no process, so it returns the cached catalog.
      if (!silent) {
        await probeAgent(workspace, "opencode");
      }
      return workspace.catalog.cachedModels.map(({ id, name, context = 0, output = 0, images }) => ({
        id,
        name,
        family: id.slice(id.indexOf("/") + 1),
        version: "1",
        detail: "OpenCode",
        maxInputTokens: context > output ? context - output : context || DEFAULT_TOKEN_LIMIT,
        maxOutputTokens: output || DEFAULT_TOKEN_LIMIT,
        capabilities: { toolCalling: true, imageInput: images },
      }));
    },

    async provideLanguageModelChatResponse(model, messages, { tools = [], toolMode }, progress, token) {
      const abortController = new AbortController();
      const listener = token.onCancellationRequested(() => abortController.abort());
      const request = {
        model: model.id,
        messages: messages.map((message) => toModelMessage(message)),
        tools: tools.map(({ name, description, inputSchema }) => ({
          name,
          description,
          inputSchema: { type: "object", properties: {}, ...inputSchema },
        })),
        requiresToolCall: toolMode === vscode.LanguageModelChatToolMode.Required && tools.length > 0,
        agentLoop: getSetting("provider.agentLoop") === true,
      };
      const reportPart = (part: ReplyPart) =>
        progress.report(
          "text" in part
            ? new vscode.LanguageModelTextPart(part.text)
            : new vscode.LanguageModelToolCallPart(part.id, part.name, part.input),
        );
      try {
        await models.respond(request, reportPart, abortController.signal);
      } catch (error) {
        throw new Error(getErrorMessage(error), { cause: error });
      } finally {
        listener.dispose();
      }
    },

    async provideTokenCount(_, textOrMessage) {
      if (typeof textOrMessage === "string") {
        return estimateTokens(textOrMessage);
      }
      const { text, calls, results, images } = toModelMessage(textOrMessage);
      return (
        estimateTokens(text + (calls.length + results.length ? JSON.stringify([calls, results]) : "")) +
        images.length * IMAGE_TOKENS
      );
    },
  };
}

/** VS Code requires a limit even if OpenCode reports none. A low value makes callers truncate rather than overflow. */
const DEFAULT_TOKEN_LIMIT = 8192;
const IMAGE_TOKENS = 1000;

function toModelMessage({ role, content }: vscode.LanguageModelChatRequestMessage): ModelMessage {
  const { User, Assistant } = vscode.LanguageModelChatMessageRole;
  const extractText = (parts: readonly unknown[]) =>
    parts
      .map((part) => {
        if (part instanceof vscode.LanguageModelDataPart) {
          return /^text\/|json$/.test(part.mimeType) ? new TextDecoder().decode(part.data) : "";
        }
        if (part instanceof vscode.LanguageModelPromptTsxPart) {
          return JSON.stringify(part.value);
        }
        return part instanceof vscode.LanguageModelTextPart ? part.value : "";
      })
      .join("");
  const results = content.filter((part) => part instanceof vscode.LanguageModelToolResultPart);
  const dataParts = [...content, ...results.flatMap((result) => result.content)].filter(
    (part) => part instanceof vscode.LanguageModelDataPart,
  );
  const nonUserRole = role === Assistant ? "assistant" : "system";
  return {
    role: role === User ? "user" : nonUserRole,
    text: extractText(content),
    images: dataParts
      .filter(({ mimeType }) => mimeType.startsWith("image/"))
      .map((part) => ({ mime: part.mimeType, base64: Buffer.from(part.data).toString("base64") })),
    calls: content
      .filter((part) => part instanceof vscode.LanguageModelToolCallPart)
      .map(({ callId, name, input }) => ({ id: callId, name, input: input as ToolInput })),
    results: results.map((result) => ({ id: result.callId, text: extractText(result.content) })),
  };
}
