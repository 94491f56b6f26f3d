import type { ToolInput } from "../../companion/protocol";
import type { SlashCommand } from "../../shared/protocol";
import type { PlanEntry, ToolEntry } from "../../shared/transcript";
import type { ErrorCode } from "../base/errors";

/** The behaviour that differs between versions of an agent. An absent member means standard ACP behaviour. */
export interface Dialect {
  /** A changed option applies to the next model request of a running prompt. */
  switchesMidTurn: boolean;
  /** An empty prompt makes the model continue from the current history. */
  continuesOnEmptyPrompt: boolean;
  /** Returns the code for a failed request. `providerError` is present where the agent reported one. */
  classifyError(errorName: string, message: string, providerError?: ProviderError): ErrorCode | undefined;
  /** Absent if the names of the agent's tools are unknown. */
  tools?: ToolCatalog;
  /** Returns the advertised commands that work, and any that work without being advertised. */
  listCommands(advertised: SlashCommand[], scope: AgentScope): SlashCommand[];
  /** Escapes `text` that starts with a slash but is not a command, so that the agent passes it to the model. */
  escapeSlashPrefix(text: string): string;
  /** Returns the default model that the config names, for an agent that silently replaces an unavailable one. */
  getConfiguredModel?(scope: AgentScope): string | undefined;
  /** Returns where the agent itself reads instructions from. */
  getInstructionLocations?(scope: AgentScope): InstructionLocations;
  /** Whether a plugin whose path or package name matches `namePattern` is installed and can load. */
  hasPlugin?(namePattern: RegExp, scope: AgentScope): boolean;
}

/** The inputs that determine which config an agent reads. */
export interface AgentScope {
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** A failed request to the model's provider. `status` is the HTTP status. */
export interface ProviderError {
  status?: number;
  retryable: boolean;
}

/** Interprets the calls of an agent's tools by name, for the transcript. */
export interface ToolCatalog {
  describeCall(tool: string, input: ToolInput, cwd: string): Partial<ToolEntry>;
  getPaths(tool: string, input: ToolInput, cwd: string): string[];
  /** The tools whose calls get no row in the transcript. */
  hiddenToolNames: ReadonlySet<string>;
  /** Returns the plan that the `input` of a hidden tool sets, if any. */
  getPlan(input: ToolInput): PlanEntry | undefined;
}

/** The paths are absolute, and need not exist. */
export interface InstructionLocations {
  globalFiles: string[];
  projectFiles: string[];
  /** Paths and globs from the agent's config. They may be relative to `cwd`, or start with `~`. */
  patterns: string[];
  homeDirectory: string;
  skillDirectories: string[];
}

export const GENERIC_ACP_DIALECT: Dialect = {
  switchesMidTurn: false,
  continuesOnEmptyPrompt: false,
  classifyError: (_, message) =>
    /\b(429|529|503)\b|rate.?limit|quota|overloaded|ECONNREFUSED/i.test(message) ? "provider-unavailable" : undefined,
  listCommands: (advertised) => advertised,
  escapeSlashPrefix: (text) => text,
};
