import { getReplyText, type Turn } from "../../shared/transcript";
import type { Chat } from "../chat/chat";
import type { TaskRecord } from "./task-record";

/** Builds the record fields of a task that has run. `turn` is `undefined` if the run started no turn. */
export function buildTaskResult(
  chat: Chat,
  turn: Turn | undefined,
  { errors, isBlocked }: { errors: string[]; isBlocked: boolean },
): Partial<TaskRecord> {
  const entries = turn?.entries ?? [];
  const chatError = chat.state.problem;
  const failureNotices = entries.flatMap((entry) => (entry.type === "notice" && entry.remedies?.length ? entry : []));
  const failureMessages = [...(chatError ? [chatError] : []), ...failureNotices].map(({ message, detail }) =>
    `${message} ${detail ?? ""}`.trim(),
  );
  const response = turn ? getReplyText(turn) : "";
  const blockerLines = isBlocked ? [] : (response.match(/^\W*Blocked:.*/gm) ?? []);
  const outcome = turn?.end?.outcome;
  let state: TaskRecord["state"] = "failed";
  if (outcome === "stopped") {
    state = "cancelled";
  } else if (outcome === "done" && !isBlocked && !blockerLines.length && !failureMessages.length) {
    state = "done";
  }
  return {
    state,
    response,
    tools: entries.flatMap((entry) =>
      entry.type === "tool" ? { name: entry.name, status: TOOL_STATUSES[entry.status] } : [],
    ),
    errors: [...errors, ...blockerLines, ...failureMessages],
    changedFiles: chat.review.files.map(({ path }) => path),
    model: chat.controller.optionController.activeModel,
    usage: chat.record.session.total,
  };
}

/** Maps the status of a transcript's tool entry to the status in a task's result. */
const TOOL_STATUSES = {
  done: "completed",
  running: "failed",
  stopped: "cancelled",
  failed: "failed",
  rejected: "refused",
};
