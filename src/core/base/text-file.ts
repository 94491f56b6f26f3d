import { t } from "@vscode/l10n";
import { PillionError } from "./errors";
import { appendFileSync, existsSync, readFileSync } from "node:fs";

/** Returns the text of `file` without its byte order mark, or `undefined` if it cannot be read. */
export function tryReadTextFile(file: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(file));
  } catch {
    return undefined;
  }
}

/** Appends `block` as a paragraph or list item, with the line endings of `file`. Existing bytes are unchanged. */
export function appendTextBlock(file: string, block: string): void {
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (text.includes("\0")) {
    throw new PillionError("bad-input", t("{0} is UTF-16 or binary. Save it as UTF-8 and try again.", file));
  }
  const lineEnding = text.includes("\r\n") ? "\r\n" : "\n";
  appendFileSync(file, `${getBlockSeparator(text, block)}${block.trimEnd()}\n`.replace(/\r?\n/g, lineEnding));
}

/** Returns the newlines to insert between `text` and `block`: a blank line, unless `block` continues a list. */
function getBlockSeparator(text: string, block: string): string {
  if (!text) {
    return "";
  }
  const missingNewline = text.endsWith("\n") ? "" : "\n";
  const continuesList = block.startsWith("- ") && /(^|\n)- .*(\r?\n)?$/.test(text.slice(-MAX_LIST_ITEM_LENGTH));
  return continuesList ? missingNewline : `${missingNewline}\n`;
}

const MAX_LIST_ITEM_LENGTH = 2000;
