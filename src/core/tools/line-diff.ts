import { diffArrays } from "diff";

/** Replaces the old lines [`start`, `end`) with the new lines [`newStart`, `newEnd`). */
export interface LineEdit {
  start: number;
  end: number;
  newStart: number;
  newEnd: number;
}

/** Splits `text` into lines that keep their endings, so joining them restores `text`. Binary content is one line. */
export function splitLinesWithEndings(text: string): string[] {
  if (text.includes("\0")) {
    return [text];
  }
  const lines: string[] = [];
  let start = 0;
  while (start < text.length) {
    const newlineOffset = text.indexOf("\n", start);
    const end = newlineOffset < 0 ? text.length : newlineOffset + 1;
    lines.push(text.slice(start, end));
    start = end;
  }
  return lines;
}

/** Returns the edits that turn `oldLines` into `newLines`, in ascending order. */
export function diffLines(oldLines: string[], newLines: string[]): LineEdit[] {
  const minLineCount = Math.min(oldLines.length, newLines.length);
  let prefixLength = 0;
  while (prefixLength < minLineCount && oldLines[prefixLength] === newLines[prefixLength]) {
    prefixLength++;
  }
  let suffixLength = 0;
  while (
    suffixLength < minLineCount - prefixLength &&
    oldLines.at(-1 - suffixLength) === newLines.at(-1 - suffixLength)
  ) {
    suffixLength++;
  }

  // A line that occurs on only one side can never match. Excluding those keeps a rewrite from taking quadratic time.
  function findSharedLineIndexes(lines: string[], otherLines: string[]): number[] {
    const otherLineSet = new Set(otherLines.slice(prefixLength, otherLines.length - suffixLength));
    const indexes: number[] = [];
    for (let index = prefixLength; index < lines.length - suffixLength; index++) {
      if (otherLineSet.has(lines[index] ?? "")) {
        indexes.push(index);
      }
    }
    return indexes;
  }
  const oldIndexes = findSharedLineIndexes(oldLines, newLines);
  const newIndexes = findSharedLineIndexes(newLines, oldLines);
  const changes = diffArrays(
    oldIndexes.map((index) => oldLines[index]),
    newIndexes.map((index) => newLines[index]),
    { maxEditLength: MAX_MOVED_LINE_COUNT },
  );

  const edits: LineEdit[] = [];
  let start = prefixLength;
  let newStart = prefixLength;
  /** Records that old line `end` matches new line `newEnd`. The lines since the previous match form one edit. */
  function recordMatch(end = 0, newEnd = 0): void {
    if (end > start || newEnd > newStart) {
      edits.push({ start, end, newStart, newEnd });
    }
    start = end + 1;
    newStart = newEnd + 1;
  }
  let oldCursor = 0;
  let newCursor = 0;
  for (const { added, removed, count } of changes ?? []) {
    if (added) {
      newCursor += count;
    } else if (removed) {
      oldCursor += count;
    } else {
      for (let offset = 0; offset < count; offset++) {
        recordMatch(oldIndexes[oldCursor + offset], newIndexes[newCursor + offset]);
      }
      oldCursor += count;
      newCursor += count;
    }
  }
  recordMatch(oldLines.length - suffixLength, newLines.length - suffixLength);
  return edits;
}

/** Above this edit distance, the range from the first to the last difference is reported as one edit. */
const MAX_MOVED_LINE_COUNT = 1000;
