import { t } from "@vscode/l10n";
import type { TranscriptEvent } from "../../shared/transcript";
import type { AgentProcess } from "../agent/agent-process";
import { getErrorCode, PillionError } from "../base/errors";
import type { SessionRecord } from "./session-record";

/** Returns if a new session can replace the one that failed to reopen. Otherwise throws, to preserve its history. */
export function handleResumeFailure(
  error: unknown,
  agent: AgentProcess,
  { record, emit }: { record: SessionRecord; emit: (event: TranscriptEvent) => void },
): void {
  const code = getErrorCode(error);
  if (!agent.isAlive || code === "bad-config") {
    throw error;
  }
  if (!record.used) {
    return;
  }
  const { name } = agent.launch;
  if (code === "session-missing") {
    const message = t("{0} cannot reopen a session, so the model does not remember the messages above.", name);
    emit({ type: "notice", level: "warning", message });
    return;
  }
  if (code !== "agent-failed") {
    throw error;
  }
  const message = t("{0} could not reopen this chat's session. It may have been deleted.", name);
  throw new PillionError("session-missing", message, {
    detail: (error as PillionError).detail,
    remedies: ["restart", "newChat"],
  });
}
