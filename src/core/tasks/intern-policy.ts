import { t } from "@vscode/l10n";
import { evaluateCommand, type CommandDecision } from "../approval/command-policy";
import {
  RULE_DENIAL,
  describeMissingApproval,
  isUnprotectedWorkspaceEdit,
  type PolicyContext,
  type PolicyDecision,
} from "../approval/policy";
import type { ResolvedToolRequest } from "../approval/resolved-request";
import { listInvocations } from "../approval/shell";
import { matchesWildcard } from "../approval/wildcard";
import type { ShellCommand } from "../process/shell-syntax";
import { getProgramName } from "../process/shell-wrappers";
import { createDenial } from "../tools/denial";
import type { TaskRecord } from "./task-record";

export const SKILL_NAME = "opencode-intern";

type TaskPermissions = Pick<TaskRecord, "unattended" | "sandbox">;

/** The intern ignores saved rules, and of the approval level uses only whether it is `sandbox`. */
export function evaluateInternPolicy(
  request: ResolvedToolRequest,
  context: PolicyContext,
  task: TaskPermissions,
): PolicyDecision {
  const { action, effect } = request;
  if (effect === "deny") {
    return RULE_DENIAL;
  }
  const isDelegating =
    action.kind === "subagent" ||
    (action.kind === "skill" && action.name.toLowerCase() === SKILL_NAME) ||
    (action.kind === "command" && listInvocations(action.command).invocations.some(isDelegation));
  if (isDelegating) {
    return createDenial("policy", "The intern cannot delegate. Do the work yourself.");
  }
  const decision = evaluateAttended(request, context, task);
  if (decision.type === "allow" || !task.unattended) {
    return decision;
  }
  if (isAllowedByFlags(request, task.unattended)) {
    return { ...decision, type: "allow", reason: t("The task's flags allow it.") };
  }
  return createDenial(
    "policy",
    `This is not permitted, and nobody is here to ask. ${decision.reason} Carry on without it, and say so in your report.`,
  );
}

function evaluateAttended(
  request: ResolvedToolRequest,
  context: PolicyContext,
  task: TaskPermissions,
): CommandDecision {
  const { action, effect } = request;
  if (action.kind === "command") {
    const level = task.sandbox || context.level === "sandbox" ? "sandbox" : "ask";
    const decision = evaluateCommand(request, action.command, { ...context, level, isPlanning: false, rules: [] });
    // At `auto` a read-only command uses no sandbox, as in a chat.
    return context.level === "auto" && !task.sandbox ? { ...decision, sandbox: undefined } : decision;
  }
  if (isUnprotectedWorkspaceEdit(request)) {
    return { type: "allow", reason: t("The intern may edit files in the workspace.") };
  }
  if (effect === "allow" && action.kind !== "edit") {
    return { type: "allow", reason: t("Your OpenCode config allows it."), isAllowedByConfig: true };
  }
  return { type: "ask", reason: describeMissingApproval(request) };
}

function isAllowedByFlags(
  { action, command, externalPaths, mayBeDenied }: ResolvedToolRequest,
  { allow, allowAll }: NonNullable<TaskRecord["unattended"]>,
): boolean {
  if (mayBeDenied || action.kind === "edit") {
    return false;
  }
  const steps = externalPaths.length ? [] : (command?.steps ?? []);
  const matchedSteps = steps.filter(
    ({ text, source, hasFileRedirection }) =>
      !hasFileRedirection &&
      allow.some((pattern) => matchesWildcard(pattern, text) || matchesWildcard(pattern, source)),
  );
  // A pattern for exactly `sh` must not accept whatever a read-only command pipes into it.
  const pipesIntoExactMatch = matchedSteps.some(
    ({ text, approvalReason, hasPipedInput }) => hasPipedInput && approvalReason !== undefined && allow.includes(text),
  );
  const isCovered = steps.every(
    (step) => matchedSteps.includes(step) || (step.approvalReason === undefined && !pipesIntoExactMatch),
  );
  return allowAll || (matchedSteps.length > 0 && isCovered);
}

function isDelegation({ words }: ShellCommand): boolean {
  const isRunByNode = words[0] && getProgramName(words[0]) === "node";
  const [program, subcommand] = words.slice(isRunByNode ? 1 : 0).filter(({ value }) => !value.startsWith("-"));
  return (
    !!program && /^(?:pillion intern|opencode2? (?:run|acp))$/.test(`${getProgramName(program)} ${subcommand?.value}`)
  );
}
