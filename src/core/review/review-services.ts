import { join } from "node:path";
import type { GitRunner } from "../process/git-runner";
import { GitTrace } from "./git-trace";
import { OperationRegistry } from "./operation-registry";
import type { ReviewOptions } from "./review";
import { ReviewRegistry } from "./review-registry";
import { ChangeTracker } from "./change-tracker";

export interface ReviewServicesOptions {
  getRoots(): string[];
  dataDirectory: string;
  storageDirectory: string;
  git: GitRunner | undefined;
  /** Saves the editor's unsaved changes to these files. Throws if one cannot be saved. */
  saveBuffers(paths: string[]): Promise<void>;
  warn(message: string): void;
}

/** Connects the change tracker and the reviews of one workspace, which depend on each other. */
export function createReviewServices(options: ReviewServicesOptions) {
  const { git, warn, getRoots, dataDirectory, storageDirectory } = options;
  const trace = new GitTrace(join(storageDirectory, `git-trace-${process.pid}`));
  const reviewOptions: ReviewOptions = {
    git,
    getRoots,
    saveBuffers: (paths) => findUnsavedPaths(paths, options),
    runUserOperation: (paths, job) => tracker.runUserOperation(paths, job),
    getBusyPredicate: () => tracker.getBusyPredicate(),
  };
  const reviewDirectory = join(storageDirectory, "reviews");
  const reviews = new ReviewRegistry(reviewDirectory, reviewOptions, warn);
  // A command of a workspace that is nested in this one, or contains it, records into that workspace's reviews.
  const getReviews = (directory: string) =>
    directory === reviewDirectory ? reviews : new ReviewRegistry(directory, reviewOptions, warn);
  const tracker: ChangeTracker = new ChangeTracker({
    git,
    warn,
    getRoots,
    trace,
    snapshotDirectory: join(dataDirectory, "snapshots"),
    registry: new OperationRegistry(join(dataDirectory, "operations"), warn),
    getPendingReviews: () => reviews.listPending(),
    getReview: ({ directory, id }) => getReviews(directory).getReview(id),
    listReviews: ({ directory }) => getReviews(directory).loadAll(),
  });
  return { tracker, reviews, shellEnv: trace.env };
}

/** Saves the buffers of `paths`, and returns the paths whose buffers could not be saved. */
async function findUnsavedPaths(paths: string[], options: ReviewServicesOptions): Promise<string[]> {
  try {
    await options.saveBuffers(paths);
    return [];
  } catch {
    const results = await Promise.allSettled(paths.map((path) => options.saveBuffers([path])));
    return paths.filter((_, index) => results[index]?.status === "rejected");
  }
}
