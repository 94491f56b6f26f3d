import { t } from "@vscode/l10n";
import type { ApprovalLevel } from "../../shared/protocol";
import type { SavedRule } from "../storage/saved-rule";
import { createDenial } from "../tools/denial";
import { evaluateCommand } from "./command-policy";
import type { PolicyContext, PolicyDecision } from "./policy-types";
import { shortenText } from "./read-only/rejection";
import type { ResolvedToolRequest } from "./resolved-request";
import { matchesSavedRule } from "./saved-rules";

export type { PolicyContext, PolicyDecision };

export function evaluateChatPolicy(request: ResolvedToolRequest, context: PolicyContext): PolicyDecision {
  const { level, isPlanning, rules } = context;
  const { action, effect, paths } = request;
  if (effect === "deny") {
    return RULE_DENIAL;
  }
  if (action.kind === "command") {
    return evaluateCommand(request, action.command, context);
  }
  // In OpenCode, any user rule for `edit`, even "ask", overrides the deny rule that implements plan mode.
  if (isPlanning && action.kind === "edit") {
    return paths.every((path) => PLAN_FILE_PATTERN.test(path))
      ? { type: "ask", reason: t("Plan mode asks before it changes a file.") }
      : createDenial("policy", "Plan mode does not allow edits.");
  }
  if (effect === "allow") {
    return { type: "allow", reason: t("Your OpenCode config allows it."), isAllowedByConfig: true };
  }
  // An unknown tool can also change files, so plan mode requires approval at every `level`.
  if (isPlanning && action.kind === "other") {
    return { type: "ask", reason: t("Plan mode asks before a tool that may change files.") };
  }
  if (level === "auto") {
    return { type: "allow", reason: t("The approval level allows everything.") };
  }
  if (matchesSavedRule(rules, request)) {
    return { type: "allow", reason: t("A saved rule allows it.") };
  }
  if (level !== "ask" && isUnprotectedWorkspaceEdit(request)) {
    return { type: "allow", reason: t("The approval level allows edits in the workspace.") };
  }
  return { type: "ask", reason: describeMissingApproval(request) };
}

/** Returns why a call other than a command asks. The card's warnings already name a secret, protected or outside path. */
export function describeMissingApproval(request: ResolvedToolRequest): string {
  const { action, unconfirmedRules } = request;
  if (unconfirmedRules.length) {
    return t("The project's OpenCode config allows it, but you have not confirmed that rule.");
  }
  switch (action.kind) {
    case "edit":
      return isUnprotectedWorkspaceEdit(request)
        ? t("The approval level asks before each edit.")
        : t("Only ordinary files in the workspace are edited unasked.");
    case "read":
      return request.externalPaths.length
        ? t("Only files in the workspace are read unasked.")
        : t("The file may hold secrets, or one of your rules asks for it.");
    case "fetch":
      return t("No rule allows this web request.");
    case "command":
      return t("No rule allows “{0}”.", shortenText(action.command));
    default:
      return t("No rule allows “{0}”.", shortenText(action.name));
  }
}

/** Returns the level of a chat that has none of its own. */
export function getWorkspaceLevel(settingsLevel: ApprovalLevel, rules: SavedRule[]): ApprovalLevel {
  return settingsLevel !== "auto" && rules.some(({ kind }) => kind === "sandbox") ? "sandbox" : settingsLevel;
}

export function isUnprotectedWorkspaceEdit(request: ResolvedToolRequest): boolean {
  return request.action.kind === "edit" && !request.externalPaths.length && !request.protectedPaths.length;
}

export const RULE_DENIAL = createDenial(
  "rule",
  "A rule in the user's OpenCode config denies this. Do not try another way.",
);

const PLAN_FILE_PATTERN = /opencode[\\/]plans?[\\/][^\\/]+\.md$/;
