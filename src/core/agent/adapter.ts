import type * as acp from "@agentclientprotocol/sdk";
import type { ExternalToolSet, ModelMetadata } from "../../companion/protocol";
import type { SlashCommand } from "../../shared/protocol";
import type { Agent, LaunchCommand } from "./agent";
import { GENERIC_ACP_DIALECT, type Dialect } from "./dialect";
import type { Session, SessionExtension } from "./session";

/** Agent-specific behaviour that needs no running process. An absent function means standard ACP behaviour. */
export interface AgentAdapter {
  readonly id: string;
  /** Pillion authorizes every tool call before it runs. Otherwise the agent decides when to request permission. */
  readonly hasPreToolHook: boolean;
  /** Called before the process is spawned. `sessions` is the live map of its open sessions, by id. */
  prepareLaunch?(agent: Agent, sessions: ReadonlyMap<string, Session>): ProcessExtension;
  /** Throws if `version`, from the `initialize` response, is not supported. */
  selectDialect(version: string): Dialect;
  /** Throws a more specific error, if there is one, for a process that exited before it answered `initialize`. */
  diagnoseEarlyExit?(command: string, env: NodeJS.ProcessEnv): Promise<void>;
  /** Returns the arguments that sign in from a terminal, with no agent running. */
  getSignInArguments?(launch: LaunchCommand): string[];
  /** Returns the arguments that open `sessionId` in the agent's terminal interface, or `undefined` for an invalid id. */
  getSessionArguments?(launch: LaunchCommand, sessionId: string | undefined): string[] | undefined;
  /** Returns the model that the agent's config assigns to `mode`. */
  getModeModel?(mode: string, cwd: string, env: NodeJS.ProcessEnv): string | undefined;
}

export interface LaunchConfig extends LaunchCommand {
  adapter: AgentAdapter;
}

/** The non-ACP behaviour that an adapter adds to one process. It is closed when the process exits. */
export interface ProcessExtension {
  /** The environment to spawn the process with. */
  readonly env: NodeJS.ProcessEnv;
  /** Deleted even if Pillion is killed. */
  readonly temporaryDirectory: string;
  /** Added to `_meta` of the client capabilities. */
  readonly clientMeta: Record<string, unknown>;
  /** `initialize` is sent after this resolves. */
  readonly ready: Promise<void>;
  /** Registers handlers for the agent's non-standard requests and notifications. */
  registerHandlers(client: acp.ClientApp): acp.ClientApp;
  extendSession(session: Session): SessionExtension;
  /** Throws `bad-config` if the agent would skip a part of its config. */
  assertConfigValid(): void;
  /** Like `assertConfigValid`, but also waits until the agent has loaded a corrected config. */
  waitForConfig(): Promise<void>;
  /** Stops the agent and throws if its pre-tool hook does not connect. */
  waitForPreToolHook(): Promise<void>;
  listSkills(): Promise<SlashCommand[]>;
  listModels(): Promise<ModelMetadata[]>;
  registerTools(sessionId: string, toolSet: ExternalToolSet): Promise<void>;
  findChildSessions(sessionIds: string[]): Promise<string[]>;
  close(): void;
}

export const GENERIC_ADAPTER: AgentAdapter = {
  id: "acp",
  hasPreToolHook: false,
  selectDialect: () => GENERIC_ACP_DIALECT,
};
