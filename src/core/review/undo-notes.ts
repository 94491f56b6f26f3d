import { isAbsentMode } from "./file-state";
import type { TrackedFile } from "./tracked-file";

/** Returns the note that tells the agent that an undo changed `path` from `file` to `revertedFile`. */
export function formatUndoNote(path: string, file: TrackedFile, revertedFile: TrackedFile): string {
  if (isAbsentMode(revertedFile.mode)) {
    return `The user undid your creation of ${path}; it no longer exists.`;
  }
  if (!revertedFile.hunks.length) {
    return formatFileUndoNote(path);
  }
  const remainingIds = new Set(revertedFile.hunks.map(({ id }) => id));
  const lineNumbers = file.hunks.filter(({ id }) => !remainingIds.has(id)).map(({ start }) => start + 1);
  return `The user undid your change to ${path} at line ${lineNumbers.join(", ")}.`;
}

export function formatFileUndoNote(path: string): string {
  return `The user undid your pending changes to ${path}.`;
}
