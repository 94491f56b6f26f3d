import type { ContentBlock } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { formatCodeBlock } from "../../shared/text";
import type { NoticeEntry } from "../../shared/transcript";
import type { TranscriptWriter } from "./transcript-writer";
import type { ChatRecord } from "./chat-record";
import { exportChat } from "./export";
import { NOTES_TAG } from "./prompt";

/**
 * Call before opening a session. A session is bound to its original working directory: in another, OpenCode 2 refuses
 * to resume or fork it, and 1.19 resumes it but fails its prompts. So a new session replaces it. Until the new session
 * has received the transcript, the original stays in `previousSession`, and is reused if `realCwd` is its directory
 * again.
 */
export function selectSession(record: ChatRecord, realCwd: string, defaultDirectory: string): void {
  const { session } = record;
  const directory = record.sessionDirectory ?? defaultDirectory;
  record.sessionDirectory = realCwd;
  if (directory !== realCwd) {
    if (session.used && session.sessionId) {
      record.previousSession ??= { id: session.sessionId, directory };
    }
    session.sessionId = undefined;
  }
  if (record.previousSession?.directory === realCwd) {
    session.sessionId = record.previousSession.id;
    record.previousSession = undefined;
  } else if (record.previousSession) {
    session.sessionId = undefined;
  }
}

/** Builds the prompt block and the notice for the first turn of the session that replaces `previousSession`. */
export function createHandover(
  chat: { title: string; agentName: string; transcript: TranscriptWriter },
  roots: string[],
): { block: ContentBlock; notice: NoticeEntry } {
  chat.transcript.flush();
  const markdown = exportChat(chat.title, chat.transcript.log, roots).slice(-MAX_TRANSCRIPT_LENGTH);
  const introduction = `This conversation began in another working directory. The working directory is now ${roots[0]}. This is the transcript so far, or its end:`;
  const message = t(
    "{0} cannot continue a session in another directory, so a new one was started. The model gets this chat's last {1} characters as text, without earlier attachments and file contents.",
    chat.agentName,
    MAX_TRANSCRIPT_LENGTH.toLocaleString("en"),
  );
  return {
    block: { type: "text", text: `\n\n${NOTES_TAG}\n${introduction}\n${formatCodeBlock(markdown)}\n</pillion-note>` },
    notice: { type: "notice", level: "warning", message },
  };
}

const MAX_TRANSCRIPT_LENGTH = 40_000;
