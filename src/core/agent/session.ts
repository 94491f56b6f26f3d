import type * as acp from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { resolve } from "node:path";
import * as z from "zod";
import type { CommandResult, AuthorizationResult, ToolInput, PromptRoute } from "../../companion/protocol";
import type { SlashCommand } from "../../shared/protocol";
import type { QuestionField, FieldValues } from "../../shared/requests";
import type { TokenUsage, TranscriptEvent } from "../../shared/transcript";
import { raceTimeout } from "../base/async";
import { DEFAULT_RULE_DECISION, type ToolAction, type ToolRequest } from "../tools/action";
import type { Agent } from "./agent";
import type { ProviderError } from "./dialect";
import { formatToolInput } from "../tools/tool-input";
import { findChoice, findOption, parseOptions, type SessionConfigResponse, type Option } from "./options";
import { getFileChanges, getCommandText, UpdateTranslator, type ChildSession } from "./translator";

/** The callbacks of a session's controller. The promises can wait for user input and have no timeout. */
export interface SessionListener {
  /** The current workspace roots, which can change while the session is open. */
  getRoots(): string[];
  handleEvent(event: TranscriptEvent): void;
  handleStatus(status: SessionStatusEvent): void;
  authorize(request: ToolRequest, abortSignal?: AbortSignal): Promise<AuthorizationResult>;
  /** Called after an authorized tool call has run. Returns text to append to its result. */
  completeToolCall(toolId: string, result?: CommandResult): Promise<string | undefined>;
  askUser(
    fields: QuestionField[],
    subagent: string | undefined,
    abortSignal?: AbortSignal,
  ): Promise<FieldValues | undefined>;
  /** Returns text to append to the system prompt. */
  getSystemPrompt(): Promise<string>;
  runTool(name: string, input: ToolInput): Promise<string>;
  /** Returns the text of the dirty editor buffer for `path`, if there is one. */
  getUnsavedText(path: string): string | undefined;
}

export type SessionStatusEvent =
  | { type: "options" }
  | { type: "title"; title: string }
  | { type: "usage"; used: number; size: number; cost: number | undefined }
  /** A provider request failed, and the agent retries at the timestamp `until`. */
  | { type: "retry"; message: string; until: number; cooldownMs: number | undefined }
  | { type: "stepLimitExceeded" }
  | { type: "activity" };

export interface PromptResult {
  stopReason: acp.StopReason;
  usage: TokenUsage | undefined;
}

export interface SlashCommandInvocation {
  name: string;
  argumentText: string;
  attachments: acp.ContentBlock[];
  signal: AbortSignal;
}

/** The ordinary prompt that a command expands to, or the result of a command that produced no prompt. */
export type CommandExpansion =
  | ({ type: "prompt"; blocks: acp.ContentBlock[]; model?: string | undefined } & PromptRoute)
  | { type: "completed"; result: PromptResult };

/** The non-ACP behaviour that an adapter adds to one session. */
export interface SessionExtension {
  /** Expands a slash command through the authorizer. Without an extension, the agent gets the command as typed. */
  expandCommand(invocation: SlashCommandInvocation): Promise<CommandExpansion>;
  /** Called before each `session/prompt`. */
  preparePrompt(route: PromptRoute): Promise<void>;
  /** Replaces `session/cancel`. */
  cancelPrompt(): void;
  /** Returns the provider's error behind a failed prompt, if the agent reports one separately. */
  getProviderError(): Promise<ProviderError | undefined> | undefined;
  /** Returns the token usage of the whole prompt, given the usage in its response. */
  getPromptUsage(responseUsage: TokenUsage | undefined): TokenUsage | undefined;
  handleSessionInfo(update: acp.SessionInfoUpdate): void;
  /** Returns the title of the subagent that makes `toolCall`, if one does. */
  getSubagentTitle(toolCall: acp.ToolCallUpdate): string | undefined;
}

/** One ACP session, normalized across agents. */
export class Session {
  options: Option[] = [];
  commands: SlashCommand[] = [];
  /** While `true`, each user message that the agent replays starts a turn. */
  isReplaying = false;
  /** Invoked like slash commands, but sent as ordinary prompts. */
  skills: SlashCommand[] = [];
  isPrompting = false;
  readonly extension: SessionExtension | undefined;
  #advertisedCommands: SlashCommand[] = [];
  #promptAbortController = new AbortController();
  readonly #translator: UpdateTranslator;
  #resolveCommandsReceived = () => {};
  readonly #commandsReceived = new Promise<void>((resolve) => {
    this.#resolveCommandsReceived = resolve;
  });

  constructor(
    readonly agent: Agent,
    readonly id: string,
    readonly listener: SessionListener,
    createExtension: (session: Session) => SessionExtension | undefined,
  ) {
    this.#refreshCommands();
    this.#translator = new UpdateTranslator(agent.cwd, agent.dialect.tools, (event) => listener.handleEvent(event));
    this.extension = createExtension(this);
  }

  get roots(): string[] {
    return this.listener.getRoots();
  }

  /** Aborts when the running prompt is cancelled. */
  get cancelSignal(): AbortSignal {
    return this.#promptAbortController.signal;
  }

  applyConfig(response: SessionConfigResponse): void {
    this.#translator.flushUserMessage();
    const updatedOptions = parseOptions(response);
    // An update to `configOptions` omits the modes and models that are listed outside it, so retain those.
    const retainedOptions = this.options.filter(
      ({ id, via }) => via === id && !updatedOptions.some((option) => option.category === id),
    );
    this.options = [...updatedOptions, ...retainedOptions];
    this.listener.handleStatus({ type: "options" });
  }

  /**
   * Returns the slash command that `text` invokes, if any. The agent sends its command list shortly after the session
   * opens.
   */
  async findSlashCommand(text: string): Promise<SlashCommand | undefined> {
    const name = /^\s*\/(\S+)/.exec(text)?.[1];
    if (name) {
      this.#refreshCommands();
    }
    const findCommand = () => this.commands.find((command) => command.name === name);
    if (name && !findCommand()) {
      await raceTimeout(COMMAND_LIST_TIMEOUT_MS, this.#commandsReceived);
    }
    return findCommand();
  }

  get compactCommand(): SlashCommand | undefined {
    return this.commands.find(({ name }) => name === "compact" || name === "compress");
  }

  startTurn(): void {
    this.#translator.startTurn();
    this.#refreshCommands();
  }

  /** `route` has the agent or subtask of the command that `prompt` was expanded from. */
  async sendPrompt(prompt: acp.ContentBlock[], route: PromptRoute = {}): Promise<PromptResult> {
    this.#promptAbortController = new AbortController();
    await this.extension?.preparePrompt(route);
    if (this.cancelSignal.aborted) {
      return { stopReason: "cancelled", usage: undefined };
    }
    this.isPrompting = true;
    const result = await this.agent
      .request("session/prompt", { sessionId: this.id, prompt }, () => this.extension?.getProviderError())
      .finally(() => {
        this.isPrompting = false;
        this.#translator.closeSummaries("all");
      });
    const usage = USAGE_RESPONSE.safeParse(result).data?.usage;
    const responseUsage = usage && {
      input: usage.inputTokens + (usage.cachedReadTokens ?? 0) + (usage.cachedWriteTokens ?? 0),
      output: usage.outputTokens + (usage.thoughtTokens ?? 0),
    };
    return {
      stopReason: result.stopReason,
      usage: this.extension ? this.extension.getPromptUsage(responseUsage) : responseUsage,
    };
  }

  cancel(): void {
    this.#promptAbortController.abort();
    if (this.extension) {
      this.extension.cancelPrompt();
    } else {
      this.agent.cancelPrompt(this.id);
    }
  }

  async setOption(option: Option, value: string): Promise<void> {
    const sessionId = this.id;
    if (option.via === "mode") {
      await this.agent.request("session/set_mode", { sessionId, modeId: value });
      this.#setCachedOptionValue(option, value);
      return;
    }
    if (option.via === "model") {
      await this.agent.request("session/set_model", { sessionId, modelId: value });
      this.#setCachedOptionValue(option, value);
      return;
    }
    const valueParams = option.via === "boolean" ? { type: "boolean" as const, value: value === "true" } : { value };
    this.applyConfig(
      await this.agent.request("session/set_config_option", { sessionId, configId: option.id, ...valueParams }),
    );
  }

  handleUpdate(update: acp.SessionUpdate, child?: ChildSession): void {
    if (child) {
      this.#translator.translateUpdate(update, child);
      return;
    }
    const { listener } = this;
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        if (this.isReplaying) {
          this.#translator.appendUserChunk(update.messageId ?? undefined, update.content);
        }
        break;
      case "config_option_update":
        this.applyConfig(update);
        break;
      case "current_mode_update":
        this.#setCachedOptionValue(findOption(this.options, "mode"), update.currentModeId);
        break;
      case "available_commands_update":
        this.#advertisedCommands = update.availableCommands.map(({ name, description }) => ({ name, description }));
        this.#refreshCommands();
        this.#resolveCommandsReceived();
        listener.handleStatus({ type: "options" });
        break;
      case "usage_update": {
        this.#translator.closeSummaries("withText");
        const cost = update.cost?.currency === "USD" ? update.cost.amount : undefined;
        listener.handleStatus({ type: "usage", used: update.used, size: update.size, cost });
        break;
      }
      case "session_info_update":
        if (update.title) {
          listener.handleStatus({ type: "title", title: update.title });
        }
        this.extension?.handleSessionInfo(update);
        break;
      default:
        this.#translator.translateUpdate(update);
    }
  }

  /** Marks the message `messageId` as the summary of a compaction, although it arrives as a reply. */
  markSummary(messageId: string, status: "running" | "done" | "failed"): void {
    this.#translator.markSummary(messageId, status);
  }

  /** Forwards `request` to the listener. All tool requests of this session use this method. */
  authorize(request: ToolRequest, signal?: AbortSignal): ReturnType<SessionListener["authorize"]> {
    return this.listener.authorize({ ...request, findFormatterCode: this.agent.host.findFormatterCode }, signal);
  }

  /**
   * Handles `session/request_permission`. It never selects an "always" option, because ACP does not define its scope.
   */
  async requestPermission({ toolCall, options }: acp.RequestPermissionRequest, signal: AbortSignal) {
    if (!this.agent.hasPreToolHook) {
      this.#translator.amendToolCall(toolCall);
    }
    const action = this.#parseAction(this.#translator.getMergedToolCall(toolCall));
    const subagent = this.extension?.getSubagentTitle(toolCall);
    const request = {
      toolId: toolCall.toolCallId,
      action,
      subagent,
      ruleDecision: DEFAULT_RULE_DECISION,
      isAgentInitiated: true,
    };
    const authorization = await this.authorize(request, signal);
    const kind = authorization.type === "deny" ? "reject_once" : "allow_once";
    const isCancelled = authorization.type === "deny" && authorization.reason === "stopped";
    const optionId = isCancelled ? undefined : options.find((option) => option.kind === kind)?.optionId;
    return {
      outcome: optionId === undefined ? { outcome: "cancelled" as const } : { outcome: "selected" as const, optionId },
    };
  }

  #parseAction(call: acp.ToolCallUpdate): ToolAction {
    const { cwd } = this.agent;
    const changes = getFileChanges(call).map((change) => ({ ...change, path: resolve(cwd, change.path) }));
    const paths = [...new Set([...changes, ...(call.locations ?? [])].map(({ path }) => resolve(cwd, path)))];
    if (["edit", "delete", "move"].includes(call.kind ?? "") && paths.length) {
      return { kind: "edit", paths, previewChanges: async () => changes };
    }
    if (call.kind === "execute") {
      return { kind: "command", command: getCommandText(call), cwd };
    }
    if (call.kind === "read" && paths.length === 1 && paths[0]) {
      return { kind: "read", path: paths[0] };
    }
    return { kind: "other", name: call.name ?? call.title ?? t("a tool"), detail: formatToolInput(call.rawInput) };
  }

  #refreshCommands(): void {
    const commands = this.agent.dialect.listCommands(this.#advertisedCommands, this.agent);
    this.commands = [...new Map(commands.map((command) => [command.name, command])).values()];
  }

  #setCachedOptionValue(option: Option | undefined, value: string): void {
    if (!findChoice(option, value)) {
      return;
    }
    this.options = this.options.map((existing) => (existing.id === option?.id ? { ...existing, value } : existing));
    this.listener.handleStatus({ type: "options" });
  }
}

/**
 * Returns the transcript id of a call. Call ids are unique per session, so 2.x prefixes a subagent's with `child.id`.
 */
export function getToolId(callId: string, child: ChildSession | undefined): string {
  return child ? `${child.id}:${callId}` : callId;
}

const COMMAND_LIST_TIMEOUT_MS = 1000;
const TOKEN_COUNT = z.number().nullish();
const USAGE_RESPONSE = z.object({
  usage: z.object({
    inputTokens: z.number(),
    outputTokens: z.number(),
    thoughtTokens: TOKEN_COUNT,
    cachedReadTokens: TOKEN_COUNT,
    cachedWriteTokens: TOKEN_COUNT,
  }),
});
