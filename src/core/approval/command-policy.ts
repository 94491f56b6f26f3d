import { t } from "@vscode/l10n";
import type { SavedRule } from "../storage/saved-rule";
import { describeAskRule } from "./command-analysis";
import { findOutsideRule, findUncoveredSteps, matchesCommandRules } from "./command-matching";
import type { PolicyContext, PolicyDecision } from "./policy-types";
import { shortenText } from "./read-only/rejection";
import type { ResolvedToolRequest } from "./resolved-request";
import { matchesSavedRule } from "./saved-rules";

export type CommandDecision = Extract<PolicyDecision, { type: "allow" | "ask" }>;

/** Decides a command that no rule denies. At `auto` it asks only in plan mode, or if a deny could match. */
export function evaluateCommand(request: ResolvedToolRequest, line: string, context: PolicyContext): CommandDecision {
  const { level, rules, sandboxProblem } = context;
  const steps = request.command?.steps ?? [];
  const outsideRule = findOutsideRule(rules, line, steps);
  if (isReadOnly(request, context)) {
    const isSandboxed = level !== "auto" && sandboxProblem === undefined && !outsideRule;
    const reason = t("It only reads inside the workspace.");
    return { type: "allow", reason, ...(isSandboxed && { sandbox: "read-only" }) };
  }
  if (level !== "sandbox") {
    return evaluateByRules(request, context);
  }
  if (sandboxProblem !== undefined) {
    const decision = evaluateByRules(request, context);
    return decision.type === "ask" && !getMandatoryReason(request, context)
      ? { type: "ask", reason: sandboxProblem }
      : decision;
  }
  const outsideReason = getOutsideReason(request, outsideRule?.command);
  if (outsideReason === undefined) {
    return { ...evaluateInSandbox(request, context), sandbox: "workspace" };
  }
  const mandatoryReason = getMandatoryReason(request, context);
  if (!mandatoryReason && !request.externalPaths.length && matchesCommandRules(rules, line, steps)) {
    return { type: "allow", reason: t("A saved rule allows it outside the sandbox.") };
  }
  return { type: "ask", reason: mandatoryReason ?? outsideReason };
}

function isReadOnly(request: ResolvedToolRequest, { allowReadOnlyCommands }: PolicyContext): boolean {
  const steps = request.command?.steps ?? [];
  const isRestricted = request.mayBeDenied || request.isAgentInitiated || request.externalPaths.length > 0;
  return allowReadOnlyCommands && !isRestricted && steps.length > 0 && !findUncoveredSteps([], steps).length;
}

function evaluateByRules(request: ResolvedToolRequest, context: PolicyContext): CommandDecision {
  if (request.effect === "allow") {
    return { type: "allow", reason: t("Your OpenCode config allows it."), isAllowedByConfig: true };
  }
  const mandatoryReason = getMandatoryReason(request, context);
  if (mandatoryReason) {
    return { type: "ask", reason: mandatoryReason };
  }
  if (context.level === "auto") {
    return { type: "allow", reason: t("The approval level allows everything.") };
  }
  if (matchesSavedRule(context.rules, request)) {
    return { type: "allow", reason: t("A saved rule allows it.") };
  }
  return { type: "ask", reason: getApprovalReason(request, context.rules) };
}

function evaluateInSandbox(request: ResolvedToolRequest, context: PolicyContext): CommandDecision {
  const decision = evaluateByRules(request, context);
  if (decision.type === "allow" || getMandatoryReason(request, context)) {
    return decision;
  }
  const askPattern = request.command?.askPattern;
  if (askPattern !== undefined && askPattern !== "*") {
    return { type: "ask", reason: describeAskRule(askPattern) };
  }
  if (!context.hasSnapshots) {
    return { type: "ask", reason: t("Without a snapshot, even a sandboxed command needs approval.") };
  }
  return { type: "allow", reason: t("It runs in the sandbox.") };
}

/** Returns why the command asks at every level and under every saved rule, if it does. */
function getMandatoryReason(request: ResolvedToolRequest, { isPlanning }: PolicyContext): string | undefined {
  if (request.mayBeDenied) {
    return t("Only you can approve a command that a deny rule may match.");
  }
  if (!isPlanning) {
    return undefined;
  }
  const [step] = findUncoveredSteps([], request.command?.steps ?? []);
  return step
    ? t("Plan mode asks before “{0}”.", shortenText(step.text))
    : t("Plan mode asks unless a command is known to be read-only.");
}

function getOutsideReason(request: ResolvedToolRequest, ruleCommand: string | undefined): string | undefined {
  if (request.externalPaths.length) {
    return t("The sandbox covers only commands that start in the workspace.");
  }
  const name = request.command?.outsideCommand ?? ruleCommand;
  return name === undefined ? undefined : t("“{0}” has to run outside the sandbox.", shortenText(name));
}

function getApprovalReason({ command, externalPaths }: ResolvedToolRequest, rules: SavedRule[]): string {
  if (externalPaths.length) {
    return t("Rules cover only commands that start in the workspace.");
  }
  if (command?.askPattern !== undefined) {
    return describeAskRule(command.askPattern);
  }
  const [step] = findUncoveredSteps(rules, command?.steps ?? []);
  return step?.approvalReason ?? command?.problem ?? t("The agent asks for approval of this command.");
}
