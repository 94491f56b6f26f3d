import { t } from "@vscode/l10n";
import type { ChatMessage } from "../../shared/protocol";
import type { Session } from "../agent/session";
import { PillionError } from "../base/errors";
import type { TurnInput } from "../session/turn-runner";
import type { Review } from "../review/review";
import type { SessionController } from "../session/session-controller";
import type { ChatFiles } from "./chat-files";
import { getChatTraits } from "./chat-kinds";
import type { ChatRecord } from "./chat-record";
import { buildAttachmentBlock, buildNotesBlock } from "./prompt";

export interface TurnInputContext {
  controller: SessionController;
  review: Review;
  record: ChatRecord;
  files: ChatFiles;
  agentName: string;
}

/** Builds the input of a chat's next turn. If `message` is `undefined`, the turn continues the previous one. */
export async function buildTurnInput(
  { controller, review, record, files, agentName }: TurnInputContext,
  session: Session,
  message: ChatMessage | "compact" | undefined,
): Promise<{ turnInput: TurnInput; isCommand: boolean }> {
  if (message === "compact" || (message?.text.trim() === "/compact" && !getChatTraits(record).isTransient)) {
    const command = (await session.findSlashCommand("/compact")) ?? session.compactCommand;
    if (!command) {
      throw new PillionError("bad-input", t("{0} cannot compact a conversation.", agentName), {
        remedies: ["newChat"],
      });
    }
    // The summary request contains the whole history. If that nearly fills the context window, use the model that last
    // held it.
    const { used = 0, size = 0 } = controller.optionController.getContextUsage({ isRunning: false }) ?? {};
    const model = used > size * NEARLY_FULL_RATIO ? record.session.context?.model : undefined;
    return {
      turnInput: {
        blocks: [{ type: "text", text: `/${command.name}` }],
        command: { name: command.name, argumentText: "" },
        isCompaction: true,
        model,
      },
      isCommand: true,
    };
  }
  if (!message) {
    return { turnInput: { blocks: [] }, isCommand: true };
  }
  const { block, command } = await controller.buildTextBlock(session, message.text);
  const attachmentBlocks = message.attachments.map((attachment) => buildAttachmentBlock(attachment, files));
  const noteBlocks = review.notes.length && !command ? [buildNotesBlock(review.notes)] : [];
  const blocks = [...(message.text ? [block] : []), ...attachmentBlocks, ...noteBlocks];
  if (!command) {
    return { turnInput: { blocks }, isCommand: false };
  }
  const argumentText = message.text.trim().slice(`/${command}`.length).trimStart();
  return { turnInput: { blocks, command: { name: command, argumentText } }, isCommand: true };
}

const NEARLY_FULL_RATIO = 0.8;
