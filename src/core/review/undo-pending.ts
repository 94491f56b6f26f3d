import { isAbsentMode, isSameFileState } from "./file-state";
import { writeFileState } from "./file-writer";
import { restoreDirectories, restoreDirectoryModes, restoreFiles, selectParentSteps } from "./restore";
import type { RestoreItem, RestoreResult } from "./restore";
import type { PendingFile, ReviewStore } from "./review-store";
import type { ReviewTransaction } from "./review-transaction";
import { applyFileChange, hasConflictingHunk, revertHunks } from "./tracked-file";
import { formatUndoNote } from "./undo-notes";

export interface UndoSelection {
  /** The paths that `hunkId` applies to. */
  requestedPaths: Set<string>;
  /** `requestedPaths` and the other sides of their renames. */
  selectedPaths: string[];
  hunkId: string | undefined;
}

export interface UndoContext {
  store: ReviewStore;
  roots: string[];
  /** The files whose buffers could not be saved. They are not restored. */
  unsavedPaths: string[];
  findRenamePair(file: PendingFile): PendingFile | undefined;
}

/** Reverts the selected pending changes on disk and in `transaction`. */
export async function undoPendingFiles(
  transaction: ReviewTransaction,
  { requestedPaths, selectedPaths, hunkId }: UndoSelection,
  context: UndoContext,
): Promise<RestoreResult> {
  const { store, roots, unsavedPaths } = context;
  const { files, index } = transaction;
  const selectedFiles = selectedPaths.flatMap((path) => files.get(path) ?? []);
  const isWholeReview = hunkId === undefined && selectedFiles.length === files.size;
  // A deleted file whose path was reused is no longer paired, but its renamed file may be the only copy.
  const conflictingPathsByBaseHash = new Map(
    selectedFiles.filter(({ overlap }) => overlap).map((file) => [store.hashBaseText(file), file.path]),
  );
  const items = selectedFiles.map((pendingFile): RestoreItem => ({
    path: pendingFile.path,
    isCreated: isAbsentMode(pendingFile.modeBefore),
    renamedFrom: isAbsentMode(pendingFile.modeBefore)
      ? (context.findRenamePair(pendingFile)?.path ?? conflictingPathsByBaseHash.get(pendingFile.blob))
      : undefined,
    restore: async (current) => {
      const file = applyFileChange(store.readTrackedFile(pendingFile), current, "other");
      const selectedHunkId = requestedPaths.has(pendingFile.path) ? hunkId : undefined;
      const revertedFile = revertHunks(file, selectedHunkId);
      // The review's copy is stored first, so that a failure to store it leaves the file unchanged.
      transaction.updateFile(revertedFile, pendingFile);
      const isChanged = !isSameFileState(revertedFile, current);
      if (isChanged) {
        try {
          writeFileState(pendingFile.path, revertedFile, current, roots);
        } catch (error) {
          files.set(pendingFile.path, pendingFile);
          throw error;
        }
        index.notes.push(formatUndoNote(pendingFile.path, file, revertedFile));
      }
      const isHunkStillPending = revertedFile.hunks.some(({ id }) => id === selectedHunkId);
      return {
        isChanged,
        hasOverlap: selectedHunkId === undefined ? hasConflictingHunk(revertedFile) : isHunkStillPending,
      };
    },
  }));
  const pendingSteps = index.directories.filter(({ isPending }) => isPending);
  if (isWholeReview) {
    restoreDirectoryModes(pendingSteps, roots);
  }
  const result = await restoreFiles(items, roots, unsavedPaths);
  const steps = isWholeReview ? pendingSteps : selectParentSteps(pendingSteps, result.restored);
  const failedDirectories = restoreDirectories(steps, roots);
  if (!result.failed.length) {
    result.failed = failedDirectories;
  }
  if (!files.size && !result.failed.length) {
    transaction.clearDirectoriesAndUnrestorablePaths();
  }
  return result;
}
