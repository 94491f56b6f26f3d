import type * as acp from "@agentclientprotocol/sdk";
import type { ForkSessionRequest, ForkSessionResponse } from "@agentclientprotocol/sdk/unstable";
import type { ExternalToolSet, ModelMetadata, ToolSpec, EnvOverrides } from "../../companion/protocol";
import type { PillionError } from "../base/errors";
import type { Log } from "../base/log";
import type { ToolRequest } from "../tools/action";
import type { Dialect, ProviderError } from "./dialect";

/** The interface of a running agent for sessions and their controllers. `AgentProcess` implements it. */
export interface Agent {
  readonly launch: LaunchCommand;
  /** The resolved path of `launch.command`. */
  readonly command: string;
  readonly cwd: string;
  /** The user's environment for this agent, without Pillion's own variables. */
  readonly env: NodeJS.ProcessEnv;
  readonly host: AgentHost;
  readonly dialect: Dialect;
  /** See `AgentAdapter.hasPreToolHook`. */
  readonly hasPreToolHook: boolean;
  readonly initializeResponse: acp.InitializeResponse;
  readonly capabilities: acp.AgentCapabilities;
  /** The names of the supported session capabilities, including unstable ones such as `fork`. */
  readonly sessionCapabilities: Set<string>;
  readonly pid: number | undefined;
  readonly isAlive: boolean;
  /** Resolves with the exit reason after the process and all its descendants have exited. */
  readonly closed: Promise<PillionError>;
  /** Throws `bad-config` if the agent would skip a part of its config. */
  checkConfig(): Promise<void>;
  /** Closes `session` and stops routing its updates. It remains in the agent's storage. */
  releaseSession(session: { id: string }): Promise<void>;
  /** Returns the context sizes and prices of the models, which ACP does not provide. */
  listModelMetadata(): Promise<ModelMetadata[]>;
  /** Registers the external tools of `toolSet` for `session` only. See `ExternalToolSet.systemPromptOverride`. */
  registerSessionTools(session: { id: string }, toolSet: ExternalToolSet): Promise<void>;
  /** Returns those of `sessionIds` that belong to subagents, for an agent that lists them with the rest. */
  findChildSessions(sessionIds: string[]): Promise<string[]>;
  authenticate(methodId: string): Promise<void>;
  /** Returns one page of the sessions in `cwd`. */
  listSessionPage(cursor: string | undefined): Promise<acp.ListSessionsResponse>;
  /** Loads a session in the agent without subscribing to its updates. */
  resumeSession(sessionId: string): Promise<void>;
  /** Returns the id of the new session. */
  forkSession(sessionId: string): Promise<string>;
  deleteSession(sessionId: string): Promise<void>;
  cancelPrompt(sessionId: string): void;
  /** For use inside this directory. Rejects with a `PillionError`, which `getProviderError` helps to classify. */
  request<Method extends RequestMethod>(
    method: Method,
    params: RequestParams[Method],
    getProviderError?: () => Promise<ProviderError | undefined> | undefined,
  ): Promise<RequestResults[Method]>;
  stop(reason?: PillionError): Promise<void>;
}

export interface LaunchCommand {
  name: string;
  command: string;
  args: string[];
  env: Record<string, string>;
}

export interface AgentHost {
  /** The directory of Pillion's build output. */
  distDirectory: string;
  version: string;
  env: NodeJS.ProcessEnv;
  /** Environment overrides for the shell commands that OpenCode runs. */
  shellEnv: EnvOverrides;
  log: Log;
  /** Tools that the companion offers the model on Pillion's behalf. */
  tools: ToolSpec[];
  /** Attached to every tool request, whichever agent makes it. */
  findFormatterCode: ToolRequest["findFormatterCode"];
}

export type RequestMethod = keyof RequestParams;

/** The stable ACP methods, the unstable `session/fork`, and `session/set_model`, which the SDK no longer declares. */
export interface RequestParams extends acp.AgentRequestParamsByMethod {
  "session/fork": ForkSessionRequest;
  "session/set_model": { sessionId: string; modelId: string };
}

export interface RequestResults extends acp.AgentRequestResponsesByMethod {
  "session/fork": ForkSessionResponse;
  "session/set_model": unknown;
}
