import { diffLines, type LineEdit } from "./line-diff";

/** Replaces the characters from offset `start` up to offset `end` with `text`. */
export interface Replacement {
  start: number;
  end: number;
  text: string;
}

export interface MergeResult {
  /** Offsets refer to `buffer`, in ascending order. */
  replacements: Replacement[];
  hasConflict: boolean;
}

/**
 * Three-way merge of the changes from `base` to `disk` into `buffer`. All three use LF. Where the changes overlap, both
 * versions are kept between git's conflict markers. No replacement covers text that was typed into `buffer`.
 */
export function mergeText(base: string, buffer: string, disk: string): MergeResult {
  const baseLines = splitLines(base);
  const bufferLines = splitLines(buffer);
  const diskLines = splitLines(disk);
  const result: MergeResult = { replacements: [], hasConflict: false };
  let bufferIndex = 0;
  let bufferOffset = 0;
  let bufferShift = 0;
  let diskShift = 0;
  for (const region of groupEdits(diffLines(baseLines, bufferLines), diffLines(baseLines, diskLines))) {
    const bufferStart = region.start + bufferShift;
    const diskStart = region.start + diskShift;
    bufferShift += countAddedLines(region.bufferEdits);
    diskShift += countAddedLines(region.diskEdits);
    bufferOffset += bufferLines.slice(bufferIndex, bufferStart).join("").length;
    bufferIndex = bufferStart;
    const { replacements, hasConflict } = mergeRegion(
      baseLines.slice(region.start, region.end).join(""),
      bufferLines.slice(bufferStart, region.end + bufferShift).join(""),
      diskLines.slice(diskStart, region.end + diskShift).join(""),
    );
    for (const { start, end, text } of replacements) {
      result.replacements.push({ start: start + bufferOffset, end: end + bufferOffset, text });
    }
    result.hasConflict ||= hasConflict;
  }
  return result;
}

export function applyReplacements(text: string, replacements: Replacement[]): string {
  let result = "";
  let offset = 0;
  for (const replacement of replacements) {
    result += text.slice(offset, replacement.start) + replacement.text;
    offset = replacement.end;
  }
  return result + text.slice(offset);
}

/** Returns a function that maps an offset in `oldText` to `newText`. An offset inside replaced text maps to its end. */
export function createOffsetMapper(oldText: string, newText: string): (offset: number) => number {
  const oldLines = splitLines(oldText);
  const newLines = splitLines(newText);
  let lineIndex = 0;
  let lineOffset = 0;
  const edits = diffLines(oldLines, newLines).flatMap(splitIntoLineEdits);
  const changes = edits.map(({ start, end, newStart, newEnd }) => {
    lineOffset += oldLines.slice(lineIndex, start).join("").length;
    lineIndex = start;
    const change = findReplacement(oldLines.slice(start, end).join(""), newLines.slice(newStart, newEnd).join(""));
    return { ...change, start: lineOffset + change.start, end: lineOffset + change.end, insertsLines: start === end };
  });
  return (offset) => {
    let shift = 0;
    for (const { start, end, text, insertsLines } of changes) {
      // Lines that are inserted above `offset` move it, and text that is inserted at it does not.
      if (offset < start || (offset === start && !insertsLines)) {
        break;
      }
      if (offset < end) {
        return start + shift + text.length;
      }
      shift += text.length - (end - start);
    }
    return offset + shift;
  };
}

/** Splits an edit that keeps the number of lines into one edit for each line. */
function splitIntoLineEdits(edit: LineEdit): LineEdit[] {
  const { start, end, newStart, newEnd } = edit;
  if (end - start !== newEnd - newStart) {
    return [edit];
  }
  return Array.from({ length: end - start }, (_, index) => ({
    start: start + index,
    end: start + index + 1,
    newStart: newStart + index,
    newEnd: newStart + index + 1,
  }));
}

/** A range of base lines, and the edits of each side that lie in it. */
interface Region {
  start: number;
  end: number;
  bufferEdits: LineEdit[];
  diskEdits: LineEdit[];
}

/** Groups edits that share a base line or insert at the same index. Edits of adjacent lines stay independent. */
function groupEdits(bufferEdits: LineEdit[], diskEdits: LineEdit[]): Region[] {
  const sortedEdits = [
    ...bufferEdits.map((edit) => ({ edit, side: "bufferEdits" as const })),
    ...diskEdits.map((edit) => ({ edit, side: "diskEdits" as const })),
  ].sort((left, right) => left.edit.start - right.edit.start || left.edit.end - right.edit.end);
  const regions: Region[] = [];
  for (const { edit, side } of sortedEdits) {
    let region = regions.at(-1);
    if (!region || (edit.start >= region.end && edit.end !== region.start)) {
      region = { start: edit.start, end: edit.end, bufferEdits: [], diskEdits: [] };
      regions.push(region);
    }
    region.end = Math.max(region.end, edit.end);
    region[side].push(edit);
  }
  return regions;
}

function mergeRegion(base: string, buffer: string, disk: string): MergeResult {
  if (disk === base || disk === buffer) {
    return { replacements: [], hasConflict: false };
  }
  const diskChange = findReplacement(base, disk);
  const bufferChange = findReplacement(base, buffer);
  if (buffer === base || diskChange.end < bufferChange.start) {
    return { replacements: [diskChange], hasConflict: false };
  }
  if (bufferChange.end < diskChange.start) {
    const shift = buffer.length - base.length;
    const shiftedChange = { ...diskChange, start: diskChange.start + shift, end: diskChange.end + shift };
    return { replacements: [shiftedChange], hasConflict: false };
  }
  const conflictSuffix = `${getMissingNewline(buffer)}=======\n${disk}${getMissingNewline(disk)}>>>>>>> disk\n`;
  return {
    replacements: [
      { start: 0, end: 0, text: "<<<<<<< editor\n" },
      { start: buffer.length, end: buffer.length, text: conflictSuffix },
    ],
    hasConflict: true,
  };
}

/** Returns the smallest single replacement that turns `oldText` into `newText` without splitting a surrogate pair. */
function findReplacement(oldText: string, newText: string): Replacement {
  const maxLength = Math.min(oldText.length, newText.length);
  let start = 0;
  while (start < maxLength && oldText[start] === newText[start]) {
    start++;
  }
  if (isInsideSurrogatePair(oldText, start)) {
    start--;
  }
  let suffixLength = 0;
  while (suffixLength < maxLength - start && oldText.at(-1 - suffixLength) === newText.at(-1 - suffixLength)) {
    suffixLength++;
  }
  if (isInsideSurrogatePair(oldText, oldText.length - suffixLength)) {
    suffixLength--;
  }
  return { start, end: oldText.length - suffixLength, text: newText.slice(start, newText.length - suffixLength) };
}

function isInsideSurrogatePair(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}

function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function countAddedLines(edits: LineEdit[]): number {
  return edits.reduce((sum, { start, end, newStart, newEnd }) => sum + (newEnd - newStart) - (end - start), 0);
}

function getMissingNewline(text: string): string {
  return text === "" || text.endsWith("\n") ? "" : "\n";
}
