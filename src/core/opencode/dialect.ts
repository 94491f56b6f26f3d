import type { Agent } from "../agent/agent";
import type { Dialect } from "../agent/dialect";
import type { CommandExpansion, SlashCommandInvocation } from "../agent/session";
import type { WriteBehavior } from "../tools/write-behavior";
import type { ConfigLayout, ConfigScope } from "./config-sources";
import type { CommandContext } from "./slash-commands";

/** All behaviour that differs between the generations of OpenCode. No other module checks the version. */
export interface OpenCodeDialect extends Dialect {
  configLayout: ConfigLayout;
  /** The prompt's result counts the tokens of the whole prompt. Otherwise the companion reports each step. */
  countsWholePrompt: boolean;
  /** The companion reports a failed provider request a moment before or after the prompt fails. */
  reportsErrors: boolean;
  /** A cancel can still be in progress after the prompt has ended, and would then stop the next one. */
  cancelsLate: boolean;
  /** `session/list` includes the sessions of subagents. */
  listsChildSessions: boolean;
  writeBehavior: WriteBehavior;
  /** Where OpenCode stores provider credentials. */
  credentialStore: "file" | "database";
  expandCommand(context: CommandContext, invocation: SlashCommandInvocation): Promise<CommandExpansion>;
}

export function isOpenCodeDialect(dialect: Dialect): dialect is OpenCodeDialect {
  return "configLayout" in dialect;
}

/** Until the agent has reported its version, the scope covers the locations that both generations read. */
export function getConfigScope({ env, cwd, dialect }: Agent): ConfigScope {
  return { env, cwd, layout: isOpenCodeDialect(dialect) ? dialect.configLayout : "common" };
}
