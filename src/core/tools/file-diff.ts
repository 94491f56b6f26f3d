import type { FileDiff } from "../../shared/transcript";
import type { FileChange } from "./action";
import { splitBom } from "./text-file";
import { diffLines, splitLinesWithEndings } from "./line-diff";

/** Returns the truncated diff that a tool card displays. `added` and `removed` count the lines of the entire change. */
export function createFileDiff({ path, before, after }: FileChange): FileDiff {
  const diff: FileDiff = { path, added: 0, removed: 0, lines: [], cut: false };
  if (before?.includes("\0") || after?.includes("\0")) {
    return diff;
  }
  const oldLines = splitLinesWithEndings(splitBom(before ?? "").body);
  const newLines = splitLinesWithEndings(splitBom(after ?? "").body);
  const edits = diffLines(oldLines, newLines);
  let previousContextEnd: number | undefined;
  for (const [index, edit] of edits.entries()) {
    diff.added += edit.newEnd - edit.newStart;
    diff.removed += edit.end - edit.start;
    if (diff.cut && diff.lines.length === MAX_LINE_COUNT) {
      continue;
    }
    const contextStart = Math.max(edit.start - CONTEXT_LINE_COUNT, previousContextEnd ?? 0);
    const contextEnd = Math.min(edit.end + CONTEXT_LINE_COUNT, edits[index + 1]?.start ?? oldLines.length);
    if (contextStart !== previousContextEnd) {
      const newLineNumber = edit.newStart - (edit.start - contextStart) + 1;
      appendDiffLines(diff, "@", [String(newLineNumber)]);
    }
    appendDiffLines(diff, " ", oldLines.slice(contextStart, edit.start));
    appendDiffLines(diff, "-", oldLines.slice(edit.start, edit.end));
    appendDiffLines(diff, "+", newLines.slice(edit.newStart, edit.newEnd));
    appendDiffLines(diff, " ", oldLines.slice(edit.end, contextEnd));
    previousContextEnd = contextEnd;
  }
  return diff;
}

/** Appends `lines` to `diff` with `prefix`, and sets `diff.cut` if a limit truncates them. */
function appendDiffLines(diff: FileDiff, prefix: string, lines: string[]): void {
  const remainingLineCount = Math.max(MAX_LINE_COUNT - diff.lines.length, 0);
  diff.cut ||= lines.length > remainingLineCount;
  for (const line of lines.slice(0, remainingLineCount)) {
    const isTooLong = line.length > MAX_LINE_LENGTH;
    diff.cut ||= isTooLong;
    diff.lines.push(prefix + (isTooLong ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line.replace(/\r?\n$/, "")));
  }
}

const CONTEXT_LINE_COUNT = 2;
const MAX_LINE_COUNT = 200;
const MAX_LINE_LENGTH = 500;
