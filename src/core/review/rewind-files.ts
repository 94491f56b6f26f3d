import { selectStepsSince, type Checkpoint } from "./checkpoint";
import { writeFileState } from "./file-writer";
import type { ChangeAuthor } from "./hunks";
import { restoreDirectories, restoreFiles, selectParentSteps, type RestoreResult } from "./restore";
import type { ReviewStore } from "./review-store";
import type { ReviewTransaction } from "./review-transaction";
import { createRestoreItem, replaySteps, toStepReferences } from "./step-history";

/** Reverts the steps of `paths` since `checkpoint`, and records each restore as a step of `author`. */
export async function rewindFiles(
  transaction: ReviewTransaction,
  { checkpoint, paths, author }: { checkpoint: Checkpoint; paths: string[]; author: Exclude<ChangeAuthor, "other"> },
  context: { store: ReviewStore; roots: string[]; unsavedPaths: string[]; turnId: string | undefined },
): Promise<RestoreResult> {
  const { store, roots, unsavedPaths, turnId } = context;
  const requestedPaths = new Set(paths);
  const steps = selectStepsSince(transaction.index.steps, checkpoint).filter(({ path }) => requestedPaths.has(path));
  const items = replaySteps(toStepReferences(steps, store)).map((history) =>
    createRestoreItem(history, async (change) => {
      writeFileState(change.path, change.after, change.before, roots);
      await transaction.addStep(change, { author, byCommand: history.byCommand, turnId });
    }),
  );
  const result = await restoreFiles(items, roots, unsavedPaths);
  const directorySteps = selectStepsSince(transaction.index.directories, checkpoint);
  result.failed.push(...restoreDirectories(selectParentSteps(directorySteps, result.restored), roots));
  return result;
}
