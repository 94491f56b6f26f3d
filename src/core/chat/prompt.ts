import type { ContentBlock } from "@agentclientprotocol/sdk";
import { formatCodeBlock } from "../../shared/text";
import type { Attachment } from "../../shared/transcript";
import type { ChatFiles } from "./chat-files";

/**
 * Converts an attachment to a prompt block. Text is sent as a text block, since OpenCode drops the end line number of a
 * resource block.
 */
export function buildAttachmentBlock(
  { id, kind, label, path, lines, mime }: Attachment,
  files: ChatFiles,
): ContentBlock {
  if (kind === "image") {
    return { type: "image", mimeType: mime ?? "image/png", data: files.readFile(id).toString("base64") };
  }
  if (kind === "link") {
    return { type: "text", text: `\n\nFor context (not attached): ${path}` };
  }
  const range = lines ? formatLineRange(lines) : "";
  return {
    type: "text",
    text: `\n\nAttached: ${path ?? label}${range}\n${formatCodeBlock(files.readFile(id).toString())}`,
  };
}

/** Builds the prompt block that tells the model which of its changes were undone since its last turn. */
export function buildNotesBlock(notes: readonly string[]): ContentBlock {
  const uniqueNotes = [...new Set(notes)];
  const lines = [
    ...uniqueNotes.slice(0, MAX_NOTES),
    ...(uniqueNotes.length > MAX_NOTES ? [`${uniqueNotes.length - MAX_NOTES} more files were undone.`] : []),
  ];
  return {
    type: "text",
    text: `\n\n${NOTES_TAG}\n${lines.join("\n")}\nRead a file again before you edit it.\n</pillion-note>`,
  };
}

function formatLineRange([startLine, endLine]: [number, number]): string {
  return startLine === endLine ? `, line ${startLine}` : `, lines ${startLine}-${endLine}`;
}

export const NOTES_TAG = "<pillion-note>";
const MAX_NOTES = 50;
