import { ABSENT_MODE, isAbsentMode, isSameFileState, SYMLINK_MODE, type FileState } from "./file-state";
import { rebaseHunks, hasConflict, revertHunksInLines, type ChangeAuthor, type Hunk } from "./hunks";
import { splitLinesWithEndings } from "../tools/line-diff";

/** The last recorded state of a file, and the agent's pending hunks in it. */
export interface TrackedFile extends FileState {
  hunks: Hunk[];
  /** The mode that an undo restores. It is `ABSENT_MODE` if the agent created the file. */
  modeBefore: number;
}

/** Returns a tracked file in `state` that has no pending changes. */
export function createTrackedFile(state: FileState): TrackedFile {
  return { ...state, hunks: [], modeBefore: state.mode };
}

export function hasPendingChanges({ hunks, mode, modeBefore, bytes }: TrackedFile): boolean {
  // A created file without hunks is pending only if it is empty. Otherwise its content is accepted, or the user's.
  return hunks.length > 0 || (mode !== modeBefore && (!isAbsentMode(modeBefore) || !bytes));
}

/** Returns `file` after `author` has changed it to `newState`, with its hunks rebased. */
export function applyFileChange(file: TrackedFile, newState: FileState, author: ChangeAuthor): TrackedFile {
  if (isSameFileState(file, newState)) {
    return file;
  }
  const hunks = rebaseHunks(
    file.hunks,
    splitLinesWithEndings(file.bytes),
    splitLinesWithEndings(newState.bytes),
    author,
  );
  const isExternalModeChange =
    author !== "agent" &&
    newState.mode !== file.mode &&
    (!isAbsentMode(file.modeBefore) || isAbsentMode(newState.mode));
  return { ...newState, hunks, modeBefore: isExternalModeChange ? newState.mode : file.modeBefore };
}

/** Reverts the hunk `hunkId`, or all hunks if it is omitted. A hunk that has a conflict is never reverted. */
export function revertHunks(file: TrackedFile, hunkId?: string): TrackedFile {
  const lines = splitLinesWithEndings(file.bytes);
  // A symlink target cannot be merged with file content, so such a change is reverted atomically.
  const isAtomic = file.mode === SYMLINK_MODE || file.modeBefore === SYMLINK_MODE;
  if (isAtomic && hasConflictingHunk(file)) {
    return file;
  }
  const isSelected = (hunk: Hunk) => (isAtomic || !hunkId || hunk.id === hunkId) && !hasConflict(hunk, lines);
  const { text, hunks } = revertHunksInLines(lines, file.hunks, isSelected);
  if (hunks.length) {
    return { ...file, bytes: text, hunks, mode: selectMode(text, file.mode, file.modeBefore) };
  }
  return createTrackedFile({ bytes: text, mode: selectMode(text, file.modeBefore, file.mode) });
}

/** Returns `file` without the hunks that match `isAccepted`. Its content is unchanged. */
export function acceptHunks(file: TrackedFile, isAccepted: (hunk: Hunk) => boolean): TrackedFile {
  const hunks = file.hunks.filter((hunk) => !isAccepted(hunk));
  return hunks.length ? { ...file, hunks } : createTrackedFile(file);
}

export function hasConflictingHunk(file: TrackedFile): boolean {
  const lines = splitLinesWithEndings(file.bytes);
  return file.hunks.some((hunk) => hasConflict(hunk, lines));
}

/** Returns the content of `file` with all hunks reverted, which is the left side of its diff. */
export function getBaseText(file: TrackedFile): string {
  return revertHunksInLines(splitLinesWithEndings(file.bytes), file.hunks, () => true).text;
}

/** Returns `preferredMode`, or `fallbackMode` if `preferredMode` would delete a file whose `text` is not empty. */
function selectMode(text: string, preferredMode: number, fallbackMode: number): number {
  if (!isAbsentMode(preferredMode)) {
    return preferredMode;
  }
  return text ? fallbackMode : ABSENT_MODE;
}
