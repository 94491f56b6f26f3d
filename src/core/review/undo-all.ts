import { mergeSharedDirectorySteps, restoreDirectories, type RestoreResult } from "./restore";
import type { Review } from "./review";

/** Undoes the changes of all `reviews` to `paths`, also where one review's change builds on another's. */
export async function undoReviews(reviews: Review[], paths: string[], roots: string[]): Promise<RestoreResult> {
  const sharedDirectories = mergeSharedDirectorySteps(reviews.map(({ pendingDirectories }) => pendingDirectories));
  const allRestoredPaths = new Set(reviews.length > 1 ? await undoSharedFiles(reviews, paths) : []);
  let results: RestoreResult[] = [];
  // Undoing one review can resolve a conflict in another, or reapply a change that it had reverted.
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    results = [];
    for (const review of reviews) {
      results.push(await review.undo(paths));
    }
    const restoredPaths = results.flatMap((result) => result.restored);
    for (const path of restoredPaths) {
      allRestoredPaths.add(path);
    }
    if (reviews.length === 1 || !restoredPaths.length) {
      break;
    }
  }
  const isComplete = reviews.every(({ files }) => !files.length);
  const failedDirectories = isComplete ? restoreDirectories(sharedDirectories, roots) : [];
  return {
    restored: [...allRestoredPaths],
    overlapping: [...new Set(results.flatMap(({ overlapping }) => overlapping))],
    failed: [...results.flatMap(({ failed }) => failed), ...failedDirectories],
  };
}

/**
 * Reviews that alternated on one file can overlap each other in any order, but their steps together describe the
 * change. Returns the paths that it restored.
 */
async function undoSharedFiles(reviews: Review[], paths: string[]): Promise<string[]> {
  const owners = new Map<string, Review[]>(paths.map((path) => [path, []]));
  for (const review of reviews) {
    await review.refresh(paths);
    for (const path of review.trackedPaths) {
      owners.get(path)?.push(review);
    }
  }
  const steps = [...owners]
    .filter(([, pathOwners]) => pathOwners.length > 1)
    .flatMap(([path, pathOwners]) => {
      const histories = pathOwners.map((review) => review.getPendingSteps(path));
      return histories.includes(undefined) ? [] : histories.flatMap((history) => history ?? []);
    });
  const [firstReview] = reviews;
  if (!firstReview || !steps.length) {
    return [];
  }
  // Fails before any file is restored if the disk has no space for the indexes that record the restore.
  for (const { indexFile } of new Set(steps.map(({ store }) => store))) {
    await indexFile.update((index) => indexFile.write(index));
  }
  const result = await firstReview.undoSteps(steps.sort((first, second) => first.step.at - second.step.at));
  for (const review of reviews) {
    await review.markUndone(result.restored.filter((path) => !result.overlapping.includes(path)));
  }
  return result.restored;
}

const MAX_PASSES = 50;
