import type { AgentAdapter } from "../agent/adapter";
import { getModeModel } from "./config";
import { OpenCodeProcess } from "./opencode-process";
import { getSessionArguments, getSignInArguments } from "./cli-arguments";
import { selectDialect, assertSupportedVersion } from "./version";

export const OPENCODE_ADAPTER: AgentAdapter = {
  id: "opencode",
  hasPreToolHook: true,
  prepareLaunch: (agent, sessions) => new OpenCodeProcess(agent, sessions),
  selectDialect,
  diagnoseEarlyExit: assertSupportedVersion,
  getSignInArguments,
  getSessionArguments,
  getModeModel,
};
