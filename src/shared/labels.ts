import { t } from "@vscode/l10n";
import { MAX_IMAGE_BYTES, MAX_TEXT_BYTES, type ApprovalLevel, type ContextUsage } from "./protocol";
import type { PendingRequest, PermissionRequest } from "./requests";
import { formatCost, formatTokens, truncateLine } from "./text";
import type { RecoveryAction, TokenUsage, ToolEntry } from "./transcript";

const MAX_REQUESTER_NAME_LENGTH = 80;
const CONTEXT_WARNING_RATIO = 0.8;

export function getRecoveryActionLabel(action: RecoveryAction): string {
  return {
    install: t("Install"),
    locate: t("Locate"),
    signIn: t("Sign In"),
    showLog: t("Show Log"),
    retry: t("Retry"),
    switchModel: t("Switch Model"),
    editFallback: t("Edit Fallback Models"),
    restart: t("Restart Agent"),
    newChat: t("New Chat"),
    takeOver: t("Continue Here"),
    undoRewind: t("Undo Rewind"),
  }[action];
}

export function getApprovalLevelLabel(level: ApprovalLevel): string {
  return { ask: t("Ask first"), acceptEdits: t("Accept edits"), sandbox: t("Sandbox"), auto: t("Auto") }[level];
}

export function formatRequestTitle(request: PendingRequest): string {
  const requesterName = truncateLine(request.requesterName, MAX_REQUESTER_NAME_LENGTH);
  return request.type === "question"
    ? t("{0} has a question", requesterName)
    : t("{0} wants to {1}", requesterName, request.actionDescription);
}

export function getRequestSubject(request: PendingRequest): string {
  return request.type === "question" ? (request.fields[0]?.question ?? "") : request.subject;
}

export function getDetailsLabel({ diffs }: PermissionRequest): string {
  return diffs.length ? t("Show Diff") : t("Details");
}

export function getAllowLabel({ allowLabel }: PermissionRequest): string {
  return allowLabel ?? t("Allow once");
}

/** Returns the texts of the button that selects the `sandbox` level for the workspace. */
export function getSandboxOffer(): { label: string; description: string } {
  return {
    label: t("Use sandbox"),
    description: t("With the sandbox, edits and commands in this workspace run without asking, and Undo covers them."),
  };
}

export function getRuleSyntaxHint(): string {
  return t("One command per line. End it with * to allow any arguments.");
}

/** Says where a requested command runs once it is approved. */
export function getPlannedLocationLabel(sandbox: NonNullable<ToolEntry["sandbox"]>): string {
  return {
    "read-only": t("Runs in the read-only sandbox."),
    workspace: t("Runs in the sandbox."),
    outside: t("Runs outside the sandbox."),
  }[sandbox];
}

/** Says where a started command runs or ran. */
export function getLocationLabel(sandbox: NonNullable<ToolEntry["sandbox"]>): string {
  return {
    "read-only": t("in the read-only sandbox"),
    workspace: t("in the sandbox"),
    outside: t("outside the sandbox"),
  }[sandbox];
}

export function sumLineCounts(files: readonly { added: number; removed: number }[]): {
  added: number;
  removed: number;
} {
  const sumLines = (key: "added" | "removed") => files.reduce((total, file) => total + file[key], 0);
  return { added: sumLines("added"), removed: sumLines("removed") };
}

export function formatContextPercent({ used, size, estimate }: ContextUsage): string {
  const percent = (used / size) * 100;
  return `${estimate ? "~" : ""}${percent < 1 && !estimate ? "<1" : Math.round(percent)}%`;
}

export function formatContextUsage({ used, size, estimate }: ContextUsage): string {
  const usedTokens = formatTokens(used);
  const maxTokens = formatTokens(size);
  return estimate
    ? t("About {0} of {1} tokens, estimated from another model's count", usedTokens, maxTokens)
    : t("{0} of {1} tokens", usedTokens, maxTokens);
}

export function isContextNearLimit({ used, size }: ContextUsage): boolean {
  return used >= size * CONTEXT_WARNING_RATIO;
}

/** Returns an error message if `byteCount` exceeds the size limit for an image or a text attachment. */
export function validateAttachmentSize(name: string, byteCount: number, isImage: boolean): string | undefined {
  const maxBytes = isImage ? MAX_IMAGE_BYTES : MAX_TEXT_BYTES;
  return byteCount > maxBytes
    ? t("{0} is too large to attach: the limit is {1} MB.", name, maxBytes / 1024 ** 2)
    : undefined;
}

export function formatTokenUsage({ input, output, cost }: TokenUsage): string {
  const tokenLabel = t("{0} in, {1} out", formatTokens(input), formatTokens(output));
  return cost ? `${tokenLabel} · ${formatCost(cost)}` : tokenLabel;
}

/** Returns why a call was rejected, if the user gave a reason or was not asked. */
export function describeRejection({ rejectionReason, deniedBy }: ToolEntry): string | undefined {
  if (rejectionReason) {
    return t("You said: {0}", rejectionReason);
  }
  if (deniedBy === "rule") {
    return t("A rule in OpenCode's config denies this.");
  }
  return deniedBy && t("This mode or task does not allow it.");
}
