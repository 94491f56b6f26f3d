import { randomBytes } from "node:crypto";
import { diffLines, splitLinesWithEndings, type LineEdit } from "../tools/line-diff";

/** The line range [`start`, `end`) of the current file, in which the agent replaced `before` with `after`. */
export interface Hunk {
  id: string;
  start: number;
  end: number;
  before: string;
  /** `null` if the agent edited the hunk after another author did, so that their changes cannot be separated. */
  after: string | null;
}

/** A "rewind" change updates existing hunks as an "agent" change does, but creates no hunk elsewhere. */
export type ChangeAuthor = "agent" | "other" | "rewind";

/** Returns `true` if another author has changed the range of `hunk` in `lines`. Reverting it would lose that change. */
export function hasConflict(hunk: Hunk, lines: string[]): boolean {
  return hunk.after !== lines.slice(hunk.start, hunk.end).join("");
}

/** Rebases `hunks` over the change from `oldLines` to `newLines` that `author` made. */
export function rebaseHunks(hunks: Hunk[], oldLines: string[], newLines: string[], author: ChangeAuthor): Hunk[] {
  const rebasedHunks: Hunk[] = [];
  const shouldMerge = (hunk: Hunk) => author !== "other" && !hasConflict(hunk, oldLines);
  let lineOffset = 0;
  for (const group of groupOverlappingRanges(hunks, diffLines(oldLines, newLines), shouldMerge)) {
    const start = group.start + lineOffset;
    for (const edit of group.edits) {
      lineOffset += edit.newEnd - edit.newStart - (edit.end - edit.start);
    }
    const end = group.end + lineOffset;
    const [firstHunk] = group.hunks;
    if (!group.edits.length && firstHunk) {
      rebasedHunks.push({ ...firstHunk, start, end });
    }
    if (!group.edits.length || (!firstHunk && author !== "agent")) {
      continue;
    }
    const getGroupText = (getReplacement: (hunk: Hunk) => string) =>
      replaceHunkRanges(oldLines, group.hunks, getReplacement, group.start, group.end).join("");
    const before = getGroupText((hunk) => hunk.before);
    if (before === newLines.slice(start, end).join("")) {
      continue;
    }
    if (author === "other") {
      const after = group.hunks.some((hunk) => hunk.after === null) ? null : getGroupText((hunk) => hunk.after ?? "");
      rebasedHunks.push({ id: firstHunk?.id ?? createHunkId(), start, end, before, after });
    } else if (group.hunks.some((hunk) => hasConflict(hunk, oldLines))) {
      rebasedHunks.push({ id: createHunkId(), start, end, before, after: null });
    } else {
      const beforeLines = splitLinesWithEndings(before);
      const afterLines = newLines.slice(start, end);
      for (const edit of diffLines(beforeLines, afterLines)) {
        rebasedHunks.push({
          id: createHunkId(),
          start: start + edit.newStart,
          end: start + edit.newEnd,
          before: beforeLines.slice(edit.start, edit.end).join(""),
          after: afterLines.slice(edit.newStart, edit.newEnd).join(""),
        });
      }
    }
  }
  return rebasedHunks;
}

/** Reverts the hunks that match `isSelected`. Returns the new text, and the other hunks with their ranges in it. */
export function revertHunksInLines(
  lines: string[],
  hunks: Hunk[],
  isSelected: (hunk: Hunk) => boolean,
): { text: string; hunks: Hunk[] } {
  const remainingHunks: Hunk[] = [];
  let lineOffset = 0;
  for (const hunk of hunks) {
    if (isSelected(hunk)) {
      lineOffset += splitLinesWithEndings(hunk.before).length - (hunk.end - hunk.start);
    } else {
      remainingHunks.push({ ...hunk, start: hunk.start + lineOffset, end: hunk.end + lineOffset });
    }
  }
  const selectedHunks = hunks.filter(isSelected);
  const segments = replaceHunkRanges(lines, selectedHunks, (hunk) => hunk.before, 0, lines.length).filter(Boolean);
  // The former last line may have no line ending. It needs one if lines have since been appended.
  const lineEnding = lines[0]?.endsWith("\r\n") ? "\r\n" : "\n";
  const text = segments
    .map((segment, index) => (index < segments.length - 1 && !segment.endsWith("\n") ? segment + lineEnding : segment))
    .join("");
  return { text, hunks: remainingHunks };
}

interface RangeGroup {
  start: number;
  end: number;
  hunks: Hunk[];
  edits: LineEdit[];
}

/** Groups the `hunks` and `edits` whose ranges overlap. An edit also joins an adjacent hunk that matches `shouldMerge`. */
function groupOverlappingRanges(hunks: Hunk[], edits: LineEdit[], shouldMerge: (hunk: Hunk) => boolean): RangeGroup[] {
  const ranges = [
    ...hunks.map((hunk): RangeGroup => ({ start: hunk.start, end: hunk.end, hunks: [hunk], edits: [] })),
    ...edits.map((edit): RangeGroup => ({ start: edit.start, end: edit.end, hunks: [], edits: [edit] })),
  ].sort((first, second) => first.start - second.start || first.end - second.end);
  const groups: RangeGroup[] = [];
  for (const range of ranges) {
    const lastGroup = groups.at(-1);
    const isAdjacent = lastGroup?.end === range.start && lastGroup.edits.length + range.edits.length > 0;
    const isSamePosition = lastGroup?.start === range.end;
    if (
      lastGroup &&
      (range.start < lastGroup.end ||
        (isAdjacent && (isSamePosition || [...lastGroup.hunks.slice(-1), ...range.hunks].every(shouldMerge))))
    ) {
      lastGroup.end = Math.max(lastGroup.end, range.end);
      lastGroup.hunks.push(...range.hunks);
      lastGroup.edits.push(...range.edits);
    } else {
      groups.push(range);
    }
  }
  return groups;
}

/** Returns the range [`start`, `end`) of `lines` as text segments, with each hunk replaced by `getReplacement(hunk)`. */
function replaceHunkRanges(
  lines: string[],
  hunks: Hunk[],
  getReplacement: (hunk: Hunk) => string,
  start: number,
  end: number,
): string[] {
  const segments: string[] = [];
  let lineIndex = start;
  for (const hunk of hunks) {
    segments.push(lines.slice(lineIndex, hunk.start).join(""), getReplacement(hunk));
    lineIndex = hunk.end;
  }
  return [...segments, lines.slice(lineIndex, end).join("")];
}

function createHunkId(): string {
  return randomBytes(HUNK_ID_BYTES).toString("base64url");
}

const HUNK_ID_BYTES = 6;
