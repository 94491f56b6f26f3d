import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { ignoreNotFound, PillionError } from "../base/errors";

/** Returns the text of the dirty editor buffer for `path`, or `undefined` if there is none. */
export type UnsavedTextReader = (path: string) => string | undefined;

const BOM = "\uFEFF";

/**
 * Returns the exact text of a file that a tool is about to rewrite, with its BOM, or `null` if it does not exist.
 * Throws if decoding as UTF-8 and encoding again would change its bytes.
 */
export async function readEditableText(path: string, getUnsavedText?: UnsavedTextReader): Promise<string | null> {
  const size = await getFileSize(path);
  if (size === undefined) {
    return getUnsavedText?.(path) ?? null;
  }
  if (size > MAX_TEXT_BYTES) {
    throw createWriteError(`${path} is larger than ${MAX_TEXT_BYTES / 1024 ** 2} MB. Change it with a command.`);
  }
  const bytes = await readFile(path);
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw createWriteError(
      `${path} is not UTF-8 text: it has another encoding, such as Latin-1 or UTF-16, or is binary. This tool writes UTF-8 and would corrupt it. Use a command that preserves the encoding, or ask the user to convert the file.`,
    );
  }
  const text = bytes.toString();
  const unsavedText = getUnsavedText?.(path);
  return unsavedText === undefined ? text : splitBom(text).bom + unsavedText;
}

/** Returns the text to display for a file that a tool deletes, or `null` if it does not exist. */
export async function readDisplayText(path: string, getUnsavedText?: UnsavedTextReader): Promise<string | null> {
  const size = await getFileSize(path);
  if (size === undefined) {
    return null;
  }
  return size > MAX_TEXT_BYTES ? `[${size} bytes, not shown]\n` : (getUnsavedText?.(path) ?? readFile(path, "utf8"));
}

/** Splits off the leading U+FEFF characters. `bom` is one of them, or the empty string. */
export function splitBom(text: string): { bom: string; body: string } {
  return { bom: text.startsWith(BOM) ? BOM : "", body: text.replace(/^\uFEFF+/, "") };
}

export function convertToLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** Returns `text` without BOM and with LF endings, for comparison with an editor buffer, which keeps neither. */
export function normalizeText(text: string | null): string {
  return convertToLf(splitBom(text ?? "").body);
}

/** Returns the distinct line endings in `text`. */
export function getLineEndings(text: string): string[] {
  return [...(text.includes("\r\n") ? ["\r\n"] : []), ...(/(?<!\r)\n/.test(text) ? ["\n"] : [])];
}

/** Returns the more frequent line ending in `text`, and LF for a tie. */
export function getDominantLineEnding(text: string): string {
  const crlfCount = text.split("\r\n").length - 1;
  const lineCount = text.split("\n").length - 1;
  return crlfCount * 2 > lineCount ? "\r\n" : "\n";
}

/**
 * Returns `content` with the BOM of `previousText`, and with CRLF endings if `previousText` has only those. The model
 * sees neither.
 */
export function preserveEncoding(content: string, previousText: string | null): string {
  const { bom, body } = splitBom(content);
  const previous = splitBom(previousText ?? "");
  const isCrlf = getLineEndings(previous.body).join("") === "\r\n";
  return (previous.bom || bom) + (isCrlf ? body.replace(/\r?\n/g, "\r\n") : body);
}

/** Throws unless `text` is written as it is: UTF-8 cannot encode a lone surrogate, and OpenCode drops a second BOM. */
export function assertWritable(path: string, text: string): void {
  if (/\p{Surrogate}|^\uFEFF{2}/u.test(text)) {
    throw createWriteError(`The new text of ${path} has an unpaired surrogate or a repeated byte order mark.`);
  }
}

/** Creates the error that rejects a write. `reason` is sent to the model, and must not quote file content. */
export function createWriteError(reason: string): PillionError {
  return new PillionError("bad-input", `Nothing was written. ${reason}`);
}

const MAX_TEXT_BYTES = 64 * 1024 ** 2;

async function getFileSize(path: string): Promise<number | undefined> {
  const stats = await stat(path).catch(ignoreNotFound);
  if (stats && !stats.isFile()) {
    throw createWriteError(`${path} is not a regular file.`);
  }
  return stats?.size;
}
