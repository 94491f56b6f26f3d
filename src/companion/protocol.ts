import { createBirpc, type BirpcReturn } from "birpc";
import type { Socket } from "node:net";
import { createLineSplitter } from "../shared/lines";

/** The environment variable that holds `{address, token}` as JSON. */
export const COMPANION_ENV_VARIABLE = "PILLION_COMPANION";

/** The host's RPC methods. The companion can create approval requests, but no method answers one. */
export interface CompanionHost {
  authenticate(token: string): HandshakeResponse;
  authorizeToolCall(sessionRef: SessionRef, call: ToolCall): Promise<AuthorizationResult>;
  /** Returns text to append to the tool's result. */
  completeToolCall(sessionRef: SessionRef, callId: string, result?: CommandResult): Promise<string | undefined>;
  /**
   * Returns the path of a replacement for `shell`, or for the default shell, that obeys `SANDBOX_ENV_VARIABLE`.
   * Returns `undefined` on a platform that has no sandbox.
   */
  getShellWrapper(shell: string | undefined): string | undefined;
  /** Returns the `result` of a grep call without the matches that the model may not read. */
  redactToolResult(call: ToolCall, result: string): Promise<string>;
  /** Forwards a subagent's request from OpenCode's own permission check, which 1.x does not send over ACP. */
  requestPermission(sessionRef: SessionRef, callId: string, permission: string, patterns: string[]): Promise<boolean>;
  /** Returns text to append to the system prompt. Rejects for a model request outside a running prompt. */
  getSystemPrompt(sessionRef: SessionRef): Promise<string>;
  /** Called before a prompt is stored. If it returns `true`, the host has captured `text` and the prompt must abort. */
  interceptPrompt(sessionRef: SessionRef, text: string): boolean;
  runTool(sessionRef: SessionRef, name: string, input: ToolInput): Promise<string>;
  handleEvent(sessionRef: SessionRef, event: CompanionEvent): void;
}

/** The reads and commands that OpenCode would perform by itself as part of `call`. */
export interface ImplicitCallHost {
  /** Authorizes each `@path` in a subagent's `prompt`. Returns `prompt` with the refused references disabled. */
  authorizeFileReferences(sessionRef: SessionRef, call: ToolCall, prompt: string): Promise<string>;
  /** Runs the configured formatters after a successful edit. Returns text to add to the tool's result. */
  formatEditedFiles(sessionRef: SessionRef, call: ToolCall): Promise<string | undefined>;
}

export interface CommandDefinition {
  name: string;
  /** Absent for an MCP prompt, whose template OpenCode fetches when the command runs. */
  template?: string | undefined;
  description?: string | undefined;
  agent?: string | undefined;
  /** `provider/model`, optionally followed by `#variant`. */
  model?: string | undefined;
  subtask?: boolean | undefined;
}

export interface AgentDescription extends Pick<ToolCall, "rules" | "base"> {
  isSubagent: boolean;
  model: string | undefined;
}

/** The agent that answers a prompt, or on 1.x the subagent that receives it. */
export interface PromptRoute {
  agent?: string | undefined;
  subtask?: { agent: string; model: string | undefined; description: string; command: string } | undefined;
}

/** Implemented on 1.x only. The plugin API of 2.x does not expose command templates, and its ACP cancel suffices. */
export interface TemplateCompanion {
  /** Does what `session/cancel` does, and resolves when OpenCode has finished. */
  abortSession(sessionId: string): Promise<void>;
  findCommand(name: string): Promise<CommandDefinition | undefined>;
  /** Makes OpenCode fail a command at its first shell substitution, until `unblockSubstitutions`. */
  blockSubstitutions(sessionId: string): Promise<void>;
  /** Returns the number of commands that were blocked. */
  unblockSubstitutions(sessionId: string): Promise<number>;
}

export interface Companion {
  describeAgent(name: string): Promise<AgentDescription | undefined>;
  routeNextPrompt(sessionId: string, route: PromptRoute): Promise<void>;
  listModels(): Promise<ModelMetadata[]>;
  /** Returns the skills that the agent does not list among its commands. */
  listSkills(): Promise<{ name: string; description: string }[]>;
  findChildSessions(ids: string[]): Promise<string[]>;
  registerSessionTools(sessionId: string, toolSet: ExternalToolSet): Promise<void>;
}

/** Another extension's tools, for one session. Calls go to `runTool`, with `EXTERNAL_TOOL_PREFIX` before the name. */
export interface ExternalToolSet {
  tools: { name: string; description: string; inputSchema: object }[];
  /** If set, replaces the whole system prompt and disables all other tools of the session. */
  systemPromptOverride?: string;
}

export const EXTERNAL_TOOL_PREFIX = "external:";

export interface HandshakeResponse {
  tools: ToolSpec[];
  shellEnv: EnvOverrides;
}

/** `null` removes a variable. */
export type EnvOverrides = Record<string, string | null>;
export type ToolInput = Record<string, unknown>;

export interface ToolSpec {
  name: string;
  description: string;
  /** JSON schemas of the arguments, all required. */
  properties: Record<string, object>;
}

/** `root` is the id of the top-level session. `child` is set for the session of a subagent. */
export interface SessionRef {
  root: string;
  child?: { id: string; title: string };
}

export interface ToolCall {
  id: string;
  tool: string;
  input: ToolInput;
  agent: string;
  /** The agent's rules as OpenCode resolved them; the last match wins. */
  rules: Rule[];
  /** The directory that file patterns in `rules` are relative to. */
  base: string;
}

export interface Rule {
  action: string;
  resource: string;
  effect: "allow" | "ask" | "deny";
}

export type AuthorizationResult = Authorization | Denial;

export interface Authorization {
  type: "allow";
  env: EnvOverrides;
  /** The arguments that replace the model's before the tool runs. */
  input?: ToolInput;
  /** If set, the command must run through this sh script, with the arguments `SHELL -c COMMAND`. */
  sandboxScript?: string | undefined;
}

export interface CommandResult {
  output: string;
  /** Absent if the command was killed. */
  exitCode?: number | undefined;
}

/** The variable that tells a shell wrapper its command's `sandboxScript`, or `NO_SANDBOX`. */
export const SANDBOX_ENV_VARIABLE = "PILLION_SANDBOX";
export const NO_SANDBOX = "none";

export interface Denial {
  type: "deny";
  /** "rule" is the agent's config, "policy" is Pillion's, and "invalid" is a call that cannot run as it was made. */
  reason: "rule" | "policy" | "rejected" | "stopped" | "invalid";
  message: string;
}

export interface ModelMetadata {
  id: string;
  context?: number;
  output?: number;
  /** US dollars for a million tokens. */
  price?: { input: number; output: number };
  images: boolean;
}

/** The events that OpenCode 1.x does not send over ACP. */
export type CompanionEvent =
  | { type: "retry"; message: string; until: number }
  | { type: "error"; status?: number; retryable: boolean }
  | { type: "step"; input: number; output: number; finished: boolean }
  | { type: "summary"; messageId: string; status: "running" | "done" | "failed" }
  | { type: "childTool"; id: string; tool: string; status: string; input: ToolInput; output?: string; exit?: number };

/**
 * Creates an RPC endpoint on `socket`. Calls have no timeout, since they can wait for the user, and reject on close.
 */
export function connectRpc<Remote extends object, Local extends object>(
  socket: Socket,
  localFunctions: Local,
): BirpcReturn<Remote, Local> {
  const rpc = createBirpc<Remote, Local>(localFunctions, {
    post: (line: string) => socket.write(`${line}\n`),
    on(receive) {
      // Not birpc's `onGeneralError`, which also swallows the error of every failed call.
      const splitLines = createLineSplitter(
        (line) => void Promise.resolve(receive(line)).catch(() => socket.destroy()),
      );
      socket.setEncoding("utf8").on("data", (text: string) => {
        try {
          splitLines(text);
        } catch {
          socket.destroy();
        }
      });
    },
    // `JSON.stringify` serializes an `Error` as `{}`. birpc stores the error under the key `e`.
    serialize: ({ e, ...message }: { e?: Error }) => JSON.stringify({ ...message, e: e?.message }),
    deserialize(line: string) {
      const { e, ...message } = JSON.parse(line) as { e?: string };
      return { ...message, e: e === undefined ? undefined : new Error(e) };
    },
    timeout: NO_TIMEOUT,
  });
  socket.on("error", () => socket.destroy()).on("close", () => rpc.$close(new Error("Pillion is not connected.")));
  return rpc;
}

const NO_TIMEOUT = -1;
