import * as vscode from "vscode";
import { applyReplacements, mergeText } from "../../core/tools/text-merge";

/**
 * Applies the changes from `baseText` to `diskText` to the buffer of `document`. VS Code rejects an edit that was
 * computed for an older version of the buffer, so the merge is repeated until the version is unchanged or `timeoutMs`
 * has elapsed.
 */
export async function mergeIntoBuffer(
  document: vscode.TextDocument,
  baseText: string,
  diskText: string,
  timeoutMs: number,
): Promise<"merged" | "conflict" | "rejected"> {
  const deadline = Date.now() + timeoutMs;
  const diskEol = detectEol(diskText);
  const newEol = diskEol === (detectEol(baseText) ?? document.eol) ? undefined : diskEol;
  let attemptedVersion: number | undefined;
  while (!document.isClosed && document.version !== attemptedVersion && Date.now() < deadline) {
    attemptedVersion = document.version;
    const bufferText = normalizeEol(document.getText());
    const { replacements, hasConflict } = mergeText(normalizeEol(baseText), bufferText, normalizeEol(diskText));
    const getPosition = createPositionScanner(bufferText);
    const edits = replacements.map(({ start, end, text }) =>
      vscode.TextEdit.replace(new vscode.Range(getPosition(start), getPosition(end)), text),
    );
    if (await applyEdits(document, edits, newEol)) {
      return hasConflict ? "conflict" : "merged";
    }
  }
  return "rejected";
}

/** Returns `diskText` with the changes from `baseText` to `bufferText`, or `undefined` if the two conflict. */
export function mergeIntoDiskText(baseText: string, bufferText: string, diskText: string): string | undefined {
  const text = normalizeEol(bufferText);
  const { replacements, hasConflict } = mergeText(normalizeEol(baseText), text, normalizeEol(diskText));
  if (hasConflict) {
    return undefined;
  }
  const mergedText = applyReplacements(text, replacements);
  return detectEol(diskText) === vscode.EndOfLine.CRLF ? mergedText.replaceAll("\n", "\r\n") : mergedText;
}

export function normalizeEol(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

async function applyEdits(
  document: vscode.TextDocument,
  edits: vscode.TextEdit[],
  eol: vscode.EndOfLine | undefined,
): Promise<boolean> {
  // A workspace edit waits for a worker between its two version checks, so continuous typing can starve it.
  const editor = vscode.window.visibleTextEditors.find((candidate) => candidate.document === document);
  if (!editor) {
    const workspaceEdit = new vscode.WorkspaceEdit();
    workspaceEdit.set(document.uri, eol ? [...edits, vscode.TextEdit.setEndOfLine(eol)] : edits);
    return vscode.workspace.applyEdit(workspaceEdit);
  }
  return editor.edit((builder) => {
    for (const { range, newText } of edits) {
      // `replace` at the cursor would select the new text, and the next keystroke would delete it.
      if (!range.isEmpty) {
        builder.delete(range);
      }
      builder.insert(range.end, newText);
    }
    if (eol) {
      builder.setEndOfLine(eol);
    }
  });
}

/** The line ending of most lines, or `undefined` if `text` has none. */
function detectEol(text: string): vscode.EndOfLine | undefined {
  const endings = text.match(/\r?\n/g);
  if (!endings) {
    return undefined;
  }
  const crlfCount = endings.filter((ending) => ending === "\r\n").length;
  return crlfCount > endings.length / 2 ? vscode.EndOfLine.CRLF : vscode.EndOfLine.LF;
}

/** Returns a function that converts ascending offsets in `text` to positions. */
function createPositionScanner(text: string): (offset: number) => vscode.Position {
  let line = 0;
  let lineStart = 0;
  let lineEnd = text.indexOf("\n");
  return (offset) => {
    while (lineEnd >= 0 && lineEnd < offset) {
      line++;
      lineStart = lineEnd + 1;
      lineEnd = text.indexOf("\n", lineStart);
    }
    return new vscode.Position(line, offset - lineStart);
  };
}
