import type { FileChange } from "./action";
import { diffLines, splitLinesWithEndings } from "./line-diff";
import { normalizeText } from "./text-file";

/** Returns `true` if both lists remove and add the same lines in the same files. Other lines may differ. */
export function haveSameChangedLines(approved: FileChange[], actual: FileChange[]): boolean {
  const getFingerprint = (changes: FileChange[]) =>
    JSON.stringify(changes.map((change) => [change.path, change.after === null, getChangedLines(change)]));
  return getFingerprint(approved) === getFingerprint(actual);
}

/** Returns `true` if `actual` is the change that an agent announced, as whole files or as an excerpt of each side. */
export function matchesAnnouncedChange(announced: FileChange[], actual: FileChange): boolean {
  const excerpts = announced.filter(({ path }) => path === actual.path);
  let expectedText = normalizeText(actual.before);
  for (const { before, after } of excerpts) {
    expectedText = before ? expectedText.split(normalizeText(before)).join(normalizeText(after)) : normalizeText(after);
  }
  return expectedText === normalizeText(actual.after) || haveSameChangedLines(excerpts, [actual]);
}

function getChangedLines({ before, after }: FileChange): string[][] {
  const oldLines = splitLinesWithEndings(normalizeText(before));
  const newLines = splitLinesWithEndings(normalizeText(after));
  const edits = diffLines(oldLines, newLines);
  return [
    edits.flatMap(({ start, end }) => oldLines.slice(start, end)),
    edits.flatMap(({ newStart, newEnd }) => newLines.slice(newStart, newEnd)),
  ];
}
