import { evaluateChatPolicy, getWorkspaceLevel, type PolicyDecision } from "../core/approval/policy";
import { resolveToolRequest } from "../core/approval/resolved-request";
import { getProjectDirectories } from "../core/opencode/config";
import { readConfiguredRules } from "../core/opencode/rule-lists";
import { evaluateRules, loadCommandRules } from "../core/opencode/rules";
import { getSandboxConditions } from "../core/session/sandbox-conditions";
import type { ToolRequest } from "../core/tools/action";
import type { Workspace } from "../core/workspace";
import { APPROVAL_LEVELS, type ApprovalLevel } from "../shared/protocol";
import {
  createUsageError,
  expectArguments,
  resolveDirectory,
  withWorkspace,
  type CommandOutput,
  type Flags,
} from "./invocation";

const AGENT = "build";

export async function runApprovalsCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  const [subcommand, projectPath = "", command = ""] = expectArguments(args, "check", "<project>", '"<command>"');
  if (subcommand !== "check") {
    throw createUsageError(`There is no command ${JSON.stringify(`approvals ${subcommand}`)}.`);
  }
  if (!command.trim()) {
    throw createUsageError("The command is empty.");
  }
  const level = APPROVAL_LEVELS.find((candidate) => candidate === flags.level);
  if (flags.level !== undefined && !level) {
    throw createUsageError(`--level takes one of ${APPROVAL_LEVELS.join(", ")}.`);
  }
  const policyDecision = await withWorkspace(resolveDirectory(projectPath), flags, (workspace) =>
    decideCommand(workspace, command, level),
  );
  const json = formatDecision(policyDecision);
  return { json, text: `${json.decision}: ${json.reason}` };
}

/** Takes the steps of `ToolAuthorizer` for a shell call of a new chat. */
async function decideCommand(
  { root, roots, host: { env }, settings, state, tree }: Workspace,
  command: string,
  level: ApprovalLevel | undefined,
): Promise<PolicyDecision> {
  const [base = root] = getProjectDirectories(root);
  const call = { id: "", tool: "bash", input: {}, agent: AGENT, rules: readConfiguredRules(AGENT, root, env), base };
  const action = { kind: "command", command, cwd: root } as const;
  const request: ToolRequest = {
    toolId: call.id,
    action,
    ruleDecision: await evaluateRules(call, action, roots, env),
    isAgentInitiated: false,
    canSandbox: true,
    loadCommandRules: () => loadCommandRules(call, roots, env),
  };
  const { rules } = state.read();
  const { allowReadOnlyCommands } = settings;
  const chatLevel = level ?? getWorkspaceLevel(settings.approvals, rules);
  // The conditions cost a self-test and a snapshot, and change the decision only at the `sandbox` level.
  const conditions =
    chatLevel === "sandbox"
      ? await getSandboxConditions(request, tree, { settings, level: chatLevel, rules })
      : { hasSnapshots: false };
  return evaluateChatPolicy(await resolveToolRequest(request, roots, env, allowReadOnlyCommands), {
    ...conditions,
    level: chatLevel,
    isPlanning: false,
    rules,
    allowReadOnlyCommands,
  });
}

/** A read-only command is "allow" on every machine, whether or not it also gets the read-only sandbox. */
function formatDecision(decision: PolicyDecision): { decision: string; reason: string } {
  if (decision.type === "deny") {
    return { decision: "deny", reason: "A rule in your OpenCode config or the project's denies it." };
  }
  const isSandboxed = decision.type === "allow" && decision.sandbox === "workspace";
  return { decision: isSandboxed ? "sandbox" : decision.type, reason: decision.reason };
}
