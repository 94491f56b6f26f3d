import { t } from "@vscode/l10n";
import { isUtf8 } from "node:buffer";
import { basename, extname } from "node:path";
import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import type { ChatFiles } from "../../core/chat/chat-files";
import { PillionError } from "../../core/base/errors";
import { validateAttachmentSize } from "../../shared/labels";
import { MAX_TEXT_BYTES } from "../../shared/protocol";
import { normalizeTerminalOutput } from "../../shared/text";
import type { Attachment } from "../../shared/transcript";
import { MAX_OUTPUT_LENGTH, type TerminalOutput } from "../terminal-output";

export function createTextAttachment(files: ChatFiles, label: string, text: string): Attachment {
  assertSizeLimit(label, Buffer.byteLength(text), "text");
  return { id: files.writeContent(text), kind: "text", label };
}

/** Attaches the buffer's text in `range`, or all of it, including unsaved edits. */
export function createRangeAttachment(
  files: ChatFiles,
  document: vscode.TextDocument,
  range?: vscode.Range,
): Attachment {
  const { uri } = document;
  const attachment = createTextAttachment(
    files,
    formatAttachmentLabel(uri, range),
    document.getText(range).replaceAll("\r\n", "\n"),
  );
  return { ...attachment, path: uri.scheme === "file" ? uri.fsPath : undefined, lines: range && getLineNumbers(range) };
}

export function createLinkAttachment(uri: vscode.Uri): Attachment {
  return { id: uri.fsPath, kind: "link", label: formatAttachmentLabel(uri), path: uri.fsPath };
}

export async function createFileAttachment(files: ChatFiles, uri: vscode.Uri): Promise<Attachment> {
  const { type, size } = await vscode.workspace.fs.stat(uri);
  if (type & vscode.FileType.Directory) {
    return createLinkAttachment(uri);
  }
  const mime = IMAGE_MIME_TYPES.get(extname(uri.path).toLowerCase());
  assertSizeLimit(formatAttachmentLabel(uri), size, mime ? "image" : "text");
  if (mime) {
    return {
      ...createDataAttachment(
        files,
        formatAttachmentLabel(uri),
        mime,
        Buffer.from(await vscode.workspace.fs.readFile(uri)),
      ),
      path: uri.fsPath,
    };
  }
  const document = await Promise.resolve(vscode.workspace.openTextDocument(uri)).catch(() =>
    Promise.reject(createUnsupportedTypeError(formatAttachmentLabel(uri))),
  );
  return createRangeAttachment(files, document);
}

/** Creates an image or text attachment from pasted or dropped `bytes`. */
export function createDataAttachment(files: ChatFiles, label: string, mime: string, bytes: Buffer): Attachment {
  const extension = [...IMAGE_MIME_TYPES].find(([, type]) => type === mime)?.[0];
  assertSizeLimit(label, bytes.length, extension ? "image" : "text");
  if (extension) {
    return { id: files.writeContent(bytes, extension.slice(1)), kind: "image", label, mime };
  }
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw createUnsupportedTypeError(label);
  }
  return createTextAttachment(files, label, new TextDecoder().decode(bytes));
}

export function createTerminalAttachment(files: ChatFiles, terminal: TerminalOutput): Attachment {
  const execution = terminal.lastExecution;
  if (!execution) {
    throw new PillionError("bad-input", t("No command has run yet in a terminal with shell integration."));
  }
  // VS Code drops the output of a command that ends in the instant that it starts, such as a shell's own `echo`.
  const output =
    stripVTControlCharacters(normalizeTerminalOutput(execution.output.slice(-MAX_OUTPUT_LENGTH))) ||
    "(The terminal reported no output.)";
  return createTextAttachment(files, t("Terminal"), `$ ${execution.command}\n${output.trimEnd()}`);
}

/** Formats at most `maxCount` errors and warnings, one per line. */
export function formatDiagnostics(
  entries: (readonly [vscode.Uri, readonly vscode.Diagnostic[]])[],
  maxCount = 200,
): string {
  const lines = entries.flatMap(([uri, diagnostics]) =>
    diagnostics
      .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
      .map(
        ({ range: { start }, severity, message }) =>
          `${uri.fsPath}:${start.line + 1}:${start.character + 1} ${severity ? "warning" : "error"}: ${message.slice(0, 1000)}`,
      ),
  );
  return [
    ...lines.slice(0, maxCount),
    ...(lines.length > maxCount ? [`and ${lines.length - maxCount} more`] : []),
  ].join("\n");
}

/** Returns one attachment with the errors and warnings in `range`, or an empty array if there are none. */
export function createDiagnosticAttachments(files: ChatFiles, uri: vscode.Uri, range?: vscode.Range): Attachment[] {
  const text = formatDiagnostics([
    [uri, vscode.languages.getDiagnostics(uri).filter((diagnostic) => !range || range.intersection(diagnostic.range))],
  ]);
  return text ? [createTextAttachment(files, t("Problems"), text)] : [];
}

export function formatAttachmentLabel(uri: vscode.Uri, range?: vscode.Range): string {
  const [firstLine, lastLine] = range ? getLineNumbers(range) : [];
  return basename(uri.path) + (range ? `:${firstLine}${firstLine === lastLine ? "" : `-${lastLine}`}` : "");
}

/** Returns the 1-based, inclusive line range. An `end` at column 0 excludes that line. */
export function getLineNumbers({ start, end }: vscode.Range): [number, number] {
  return [start.line + 1, Math.max(end.character ? end.line + 1 : end.line, start.line + 1)];
}

export function getFullLineRange(document: vscode.TextDocument, firstLine: number, lastLine: number): vscode.Range {
  return document.validateRange(new vscode.Range(Math.max(firstLine, 0), 0, Math.max(lastLine, 0), MAX_TEXT_BYTES));
}

const IMAGE_MIME_TYPES = new Map([
  [".png", "image/png"],
  [".jpg", "image/jpeg"],
  [".jpeg", "image/jpeg"],
  [".gif", "image/gif"],
  [".webp", "image/webp"],
]);

function assertSizeLimit(label: string, size: number, kind: "text" | "image"): void {
  const validationError = validateAttachmentSize(label, size, kind === "image");
  if (validationError) {
    throw new PillionError("bad-input", validationError);
  }
}

function createUnsupportedTypeError(label: string): PillionError {
  return new PillionError("bad-input", t("{0} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.", label));
}
