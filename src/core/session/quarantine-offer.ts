import { t } from "@vscode/l10n";
import type { TranscriptEvent } from "../../shared/transcript";
import { findRealPath } from "../review/file-state";
import type { Review } from "../review/review";
import type { QuarantinedPath } from "../sandbox/quarantine";
import type { ToolRequest } from "../tools/action";
import type { ApprovalPrompter } from "./approval-prompter";
import { formatPaths, formatRefusal } from "./sandbox-notes";
import type { WorkingTree } from "./working-tree";

export interface QuarantineOfferOptions {
  tree: WorkingTree;
  review: Review;
  /** Absent if no user can be prompted. */
  prompter: ApprovalPrompter | undefined;
  emit(event: TranscriptEvent): void;
}

/** Offers to restore `entries`, which appeared during the command `line`. Returns the notes for the model. */
export async function offerQuarantinedPaths(
  { tree, review, prompter, emit }: QuarantineOfferOptions,
  { request, line, signal }: { request: ToolRequest; line: string; signal: AbortSignal },
  entries: QuarantinedPath[],
): Promise<string[]> {
  if (!entries.length) {
    return [];
  }
  const roots = tree.getRoots().map((root) => findRealPath(root));
  const names = formatPaths(
    entries.map(({ path }) => path),
    roots,
  );
  await review.refresh();
  const answer = await prompter?.prompt(
    {
      toolId: request.toolId,
      subagent: request.subagent,
      kind: "edit",
      actionDescription: t("keep new protected files"),
      subject: names,
      reason: t("Tools run code from these, so the sandbox has set them aside. They appeared during: {0}", line),
      allowLabel: t("Put back"),
      scopes: [],
    },
    signal,
  );
  if (answer?.type !== "allow") {
    emit({
      type: "notice",
      level: "warning",
      message: t("Protected files that appeared during a command were moved out of the workspace: {0}", names),
      detail: entries.map(({ storedPath }) => storedPath).join("\n"),
    });
    return [`The sandbox removed ${names}, because a command may not create protected files.`, formatRefusal(answer)];
  }
  const endTracking = await tree.tracker.beginToolCall(review, request.action);
  try {
    tree.sandbox.restoreQuarantinedPaths(entries);
  } finally {
    await endTracking();
  }
  return [];
}
