import { t } from "@vscode/l10n";
import type { TranscriptEvent } from "../../shared/transcript";
import type { Session } from "../agent/session";
import { getErrorMessage } from "../base/errors";
import type { HostContext } from "../base/host-context";
import type { Review } from "../review/review";
import { describeUnrestorable } from "../review/undo-warnings";
import type { ToolCallTracker } from "./tool-call-tracker";
import type { WorkingTree } from "./working-tree";

export interface TurnChangesOptions {
  host: HostContext;
  tree: WorkingTree;
  review: Review;
  session: Session;
  callTracker: ToolCallTracker;
  emit(event: TranscriptEvent): void;
}

/** Calls `runTurn`, and resolves once all file changes of its tool calls are recorded in `review`. */
export async function trackTurnChanges<Result>(
  { host, tree, review, session, callTracker, emit }: TurnChangesOptions,
  runTurn: () => Promise<Result>,
): Promise<Result> {
  const startTime = Date.now();
  // An agent without a pre-tool hook does not announce its tool calls, so the whole turn is tracked as one command.
  const endTracking = session.agent.hasPreToolHook
    ? undefined
    : await tree.tracker.beginToolCall(review, WHOLE_TURN_ACTION).catch((error) => host.warn(getErrorMessage(error)));
  const result = await runTurn();
  await callTracker.completeAllCalls();
  await endTracking?.();
  await tree.tracker.waitUntilIdle();
  // Most builds change ignored files, so those are listed only before an undo.
  const unrestorable = review.unrestorablePaths.filter((entry) => entry.at >= startTime && entry.reason !== "ignored");
  if (unrestorable.length) {
    const lines = unrestorable.slice(0, MAX_LISTED_PATHS).map((entry) => describeUnrestorable(entry, tree.getRoots()));
    const message = t("Some of this turn's changes cannot be undone.");
    emit({ type: "notice", level: "warning", message, detail: lines.join("\n") });
  }
  return result;
}

const WHOLE_TURN_ACTION = { kind: "other", name: "", detail: "" } as const;
const MAX_LISTED_PATHS = 20;
