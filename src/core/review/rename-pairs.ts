import { isAbsentMode, hashContent } from "./file-state";
import type { PendingFile } from "./review-store";

/**
 * Pairs each created file with at most one deleted file of the same content, and maps each path to its counterpart.
 * Empty files are never paired: their equal content is no evidence of a rename.
 */
export function findRenamePairs(files: readonly PendingFile[]): Map<string, PendingFile> {
  const deletedByHash = new Map<string, PendingFile[]>();
  for (const file of files.toReversed()) {
    const deletedContentHash = file.held;
    if (deletedContentHash !== undefined && deletedContentHash !== EMPTY_HASH) {
      const candidates = deletedByHash.get(deletedContentHash) ?? [];
      candidates.push(file);
      deletedByHash.set(deletedContentHash, candidates);
    }
  }
  const pairs = new Map<string, PendingFile>();
  for (const created of files.filter(({ mode, modeBefore }) => !isAbsentMode(mode) && isAbsentMode(modeBefore))) {
    const deleted = deletedByHash.get(created.blob)?.pop();
    if (deleted) {
      pairs.set(created.path, deleted);
      pairs.set(deleted.path, created);
    }
  }
  return pairs;
}

const EMPTY_HASH = hashContent(Buffer.alloc(0));
