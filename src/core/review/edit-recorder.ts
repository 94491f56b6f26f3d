import { dirname } from "node:path";
import { getAncestorPaths } from "../base/paths";
import { createChangeSet, type FileStateChange } from "./change-set";
import { ABSENT_MODE, findStats, isAbsentMode, isSameFileState, tryReadFileState } from "./file-state";
import type { EditOperation } from "./operation-registry";
import type { Review } from "./review";

/** Reads the earlier state of the files that an editing tool is about to write. */
export function prepareEdit(review: Review, targets: EditOperation["targets"], roots: string[]): EditOperation {
  const parents = new Set(targets.flatMap(({ path }) => getAncestorPaths(dirname(path))));
  return {
    type: "edit",
    review: review.getReference(),
    roots,
    targets: targets.map((target) => ({ ...target, before: tryReadFileState(target.path, roots) })),
    missingDirectories: [...parents].filter((directory) => !findStats(directory)),
  };
}

export interface RecordEditOptions {
  /** A file that changed after this time is recorded as unrestorable. */
  endedAt?: number;
  /** Maps a real path to the text that the tool wrote, for a file that another author may have written since. */
  writtenTexts?: Map<string, string>;
}

/** Records and returns the changes of `operation`. */
export async function recordEdit(
  review: Review,
  operation: EditOperation,
  { endedAt = Infinity, writtenTexts }: RecordEditOptions,
): Promise<FileStateChange[]> {
  const changeSet = createChangeSet();
  const changes: FileStateChange[] = [];
  for (const { path, realPath, before } of operation.targets) {
    let after = tryReadFileState(path, operation.roots);
    const writtenText = writtenTexts?.get(realPath);
    if (after && !isAbsentMode(after.mode) && writtenText !== undefined) {
      after = { ...after, bytes: Buffer.from(writtenText).toString("latin1") };
    }
    if (!before || !after) {
      changeSet.unrestorable.push({ path, reason: "unreadable" });
    } else if (isSameFileState(before, after)) {
      continue;
    } else if ((findStats(path)?.ctimeMs ?? 0) > endedAt) {
      changeSet.unrestorable.push({ path, reason: "interrupted" });
    } else {
      changes.push({ path, before, after });
    }
  }
  changeSet.files = changes.map((change) => () => change);
  for (const path of operation.missingDirectories) {
    const stats = findStats(path);
    if (stats?.isDirectory()) {
      changeSet.directories.push({ path, modeBefore: ABSENT_MODE, mode: stats.mode });
    }
  }
  await review.recordChanges(changeSet, { ...operation.review, byCommand: false });
  return changes;
}
