import { diffLines, type LineEdit } from "./line-diff";
import { LineIndex, LOOSE_LINE_KEYS } from "./line-index";
import type { PatchHunk } from "./patch-parser";
import { createWriteError, getDominantLineEnding } from "./text-file";

/**
 * Applies `hunks` to `text`. Context lines keep their bytes, and added lines take the file's line ending. The result
 * ends with a line ending, since the patch tool cannot write a file without one.
 */
export function applyHunks(path: string, text: string, hunks: PatchHunk[]): string {
  const ending = getDominantLineEnding(text);
  const lines = splitLines(!text || text.endsWith("\n") ? text : text + ending);
  const lineIndexes = [(line: string) => line.replace(/\r$/, ""), ...LOOSE_LINE_KEYS].map(
    (getKey) => new LineIndex(lines, getKey),
  );
  const findLines = (pattern: string[], fromIndex: number) => {
    for (const lineIndex of lineIndexes) {
      const start = lineIndex.findLines(pattern, fromIndex);
      if (start !== undefined) {
        return start;
      }
    }
    return undefined;
  };
  const output: string[] = [];
  const appendedLines: string[] = [];
  let copiedCount = 0;
  let searchIndex = 0;
  for (const [hunkIndex, hunk] of hunks.entries()) {
    const createMismatchError = () =>
      createWriteError(
        `The lines of hunk ${hunkIndex + 1} were not found in ${path}. The file may have changed since you read it. Read it, then redo your patch.`,
      );
    if (hunk.anchor) {
      const anchorIndex = findLines([hunk.anchor], searchIndex);
      if (anchorIndex === undefined) {
        throw createMismatchError();
      }
      searchIndex = anchorIndex + 1;
    }
    const findHunk = (hunkLines: string[]) => {
      const pattern = hunkLines.filter((line) => !line.startsWith("+")).map((line) => line.slice(1));
      const fromIndex = hunk.isAtEnd ? Math.max(lines.length - pattern.length, searchIndex) : searchIndex;
      return pattern.length ? findLines(pattern, fromIndex) : undefined;
    };
    let hunkLines = hunk.lines;
    let start = findHunk(hunkLines);
    // A final blank line often only separates two sections.
    if (start === undefined && hunkLines.at(-1) === " ") {
      hunkLines = hunkLines.slice(0, -1);
      start = findHunk(hunkLines);
    }
    if (hunkLines.every((line) => line.startsWith("+"))) {
      appendedLines.push(hunkLines.map((line) => line.slice(1) + ending).join(""));
      continue;
    }
    if (start === undefined) {
      throw createMismatchError();
    }
    output.push(joinLines(lines.slice(copiedCount, start)));
    copiedCount = start;
    for (const line of hunkLines) {
      if (line.startsWith("+")) {
        output.push(line.slice(1) + ending);
        continue;
      }
      if (line.startsWith(" ")) {
        output.push(`${lines[copiedCount]}\n`);
      }
      copiedCount++;
    }
    searchIndex = copiedCount;
  }
  return output.join("") + joinLines(lines.slice(copiedCount)) + appendedLines.join("");
}

/**
 * Returns the hunk lines with which OpenCode turns `before` into exactly `after`: the first verbatim match of each hunk
 * is the intended one. Lines for which `isQuoted` is false are context only where the position requires them.
 */
export function formatHunks(before: string, after: string, isQuoted: (line: string) => boolean): string[] {
  const oldLines = splitLines(before);
  const newLines = splitOutputLines(after);
  const lineIndex = new LineIndex(oldLines, (line) => line);
  const output: string[][] = [];
  let previousEnd = 0;
  for (const edit of mergeLeadingEdits(diffLines(oldLines, newLines))) {
    // A hunk without old lines appends, so an insertion at the start needs the line after it.
    const end = edit.end === 0 && oldLines.length ? 1 : edit.end;
    let start = edit.start;
    while (start > Math.max(previousEnd, edit.start - CONTEXT_LINE_COUNT) && isQuoted(oldLines[start - 1] ?? "")) {
      start--;
    }
    const isUnambiguous = () =>
      start === end
        ? end === oldLines.length && oldLines.at(-1) !== ""
        : lineIndex.findLines(oldLines.slice(start, end), previousEnd) === start;
    for (let step = 1; start > previousEnd && !isUnambiguous(); step *= 2) {
      start = Math.max(start - step, previousEnd);
    }
    output.push(
      ["@@"],
      oldLines.slice(start, edit.start).flatMap((line) => formatContextLine(line)),
      oldLines.slice(edit.start, edit.end).map((line) => `-${line}`),
      newLines.slice(edit.newStart, edit.newEnd).map((line) => `+${line}`),
      oldLines.slice(edit.end, end).flatMap((line) => formatContextLine(line)),
    );
    previousEnd = end;
  }
  return output.flat();
}

/** 1.x would parse an indented `*** End Patch` as the end of the patch. */
export function formatContextLine(line: string): string[] {
  return line.trimStart().startsWith("***") ? [`-${line}`, `+${line}`] : [` ${line}`];
}

/** Splits at LF as OpenCode does, so a line keeps its CR. */
export function splitLines(text: string): string[] {
  return text ? text.replace(/\n$/, "").split("\n") : [];
}

/** Returns the lines from which OpenCode writes `text`. It treats a final blank line as the final line ending. */
export function splitOutputLines(text: string): string[] {
  const lines = splitLines(text);
  return lines.at(-1) === "" ? [...lines, ""] : lines;
}

const CONTEXT_LINE_COUNT = 3;

function joinLines(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}

/** Joins an insertion at the start with an edit after the first line, since both would need that line as context. */
function mergeLeadingEdits(edits: LineEdit[]): LineEdit[] {
  const [first, second] = edits;
  if (first?.end === 0 && second?.start === 1) {
    return [{ ...first, end: second.end, newEnd: second.newEnd }, ...edits.slice(2)];
  }
  return edits;
}
