import type { FileStateChange } from "./change-set";
import { isAbsentMode, isSameFileState } from "./file-state";
import type { RestoreItem } from "./restore";
import type { ReviewIndex, ReviewStore } from "./review-store";
import { applyFileChange, hasConflictingHunk, revertHunks, createTrackedFile, type TrackedFile } from "./tracked-file";

export interface StepReference {
  step: ReviewIndex["steps"][number];
  /** Holds the step's contents. */
  store: ReviewStore;
}

/** The combined effect of several steps on one file. */
export interface FileHistory {
  path: string;
  file: TrackedFile;
  byCommand: boolean;
}

export function toStepReferences(steps: ReviewIndex["steps"], store: ReviewStore): StepReference[] {
  return steps.map((step) => ({ step, store }));
}

/** Applies `steps` in order as one author's. A difference between two consecutive steps is another author's. */
export function replaySteps(steps: StepReference[]): FileHistory[] {
  const histories = new Map<string, FileHistory>();
  for (const { step, store } of steps) {
    const { path } = step;
    const history = histories.get(path);
    const before = store.readState(step.before);
    const rebased = applyFileChange(history?.file ?? createTrackedFile(before), before, "other");
    const file = applyFileChange(rebased, store.readState(step.after), "agent");
    histories.set(path, { path, file, byCommand: step.byCommand || (history?.byCommand ?? false) });
  }
  return [...histories.values()];
}

/** Returns an item that reverts `file` by calling `applyChange`. Without `applyChange` it is a dry run. */
export function createRestoreItem(
  { path, file }: FileHistory,
  applyChange?: (change: FileStateChange) => Promise<void>,
): RestoreItem {
  return {
    path,
    isCreated: isAbsentMode(file.modeBefore),
    async restore(before) {
      const after = revertHunks(applyFileChange(file, before, "other"));
      const isChanged = !isSameFileState(after, before);
      if (isChanged) {
        await applyChange?.({ path, before, after });
      }
      return { isChanged, hasOverlap: hasConflictingHunk(after) };
    },
  };
}

/** Returns the steps that compared the tree with the snapshot taken at `snapshotTime`. It reads no older step. */
export function findStepsOfSnapshot({ steps }: ReviewIndex, snapshotTime: number): ReviewIndex["steps"] {
  const firstIndex = steps.findLastIndex((step) => step.at < snapshotTime) + 1;
  return steps.slice(firstIndex).filter((step) => step.snapshotTime === snapshotTime);
}

/** Removes the oldest `count` steps. */
export function dropSteps(index: ReviewIndex, count: number): void {
  const lastDroppedStep = index.steps.splice(0, Math.max(count, 0)).at(-1);
  if (lastDroppedStep) {
    index.expiredBefore = lastDroppedStep.at + 1;
  }
}
