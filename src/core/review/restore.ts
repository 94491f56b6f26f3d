import { t } from "@vscode/l10n";
import { chmodSync, constants, readdirSync, rmdirSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { getErrorMessage } from "../base/errors";
import { getAncestorPaths } from "../base/paths";
import { ABSENT_MODE, isAbsentMode, findStats, isDirectPath, readFileState, type FileState } from "./file-state";
import { createDirectory } from "./file-writer";
import type { DirectoryStep } from "./review-store";

/** The result of an undo or a rewind, or of its preview. */
export interface RestoreResult {
  restored: string[];
  /** The paths with hunks that were not reverted, because another author has changed the same lines. */
  overlapping: string[];
  failed: { path: string; reason: string }[];
}

export interface RestoreItem {
  path: string;
  /** The agent created the file, so restoring deletes it. */
  isCreated: boolean;
  /** The earlier name of a renamed file. The file is not deleted if that could not be restored. */
  renamedFrom?: string | undefined;
  restore(current: FileState): Promise<{ isChanged: boolean; hasOverlap: boolean }>;
}

/** Restores `items`. An item that cannot be read or written, or is in `unsavedPaths`, fails without blocking the others. */
export async function restoreFiles(
  items: RestoreItem[],
  roots: string[],
  unsavedPaths: string[],
): Promise<RestoreResult> {
  const result: RestoreResult = { restored: [], overlapping: [], failed: [] };
  const unrestoredPaths = new Set<string | undefined>();
  for (const item of sortForRestore(items)) {
    try {
      if (unsavedPaths.includes(item.path)) {
        throw new Error(t("It has unsaved changes that could not be saved."));
      }
      if (unrestoredPaths.has(item.renamedFrom)) {
        throw new Error(t("It stays until its earlier name can be restored."));
      }
      const { isChanged, hasOverlap } = await item.restore(readFileState(item.path, roots));
      if (isChanged) {
        result.restored.push(item.path);
      }
      if (hasOverlap) {
        result.overlapping.push(item.path);
        unrestoredPaths.add(item.path);
      }
    } catch (error) {
      unrestoredPaths.add(item.path);
      result.failed.push({ path: item.path, reason: getErrorMessage(error) });
    }
    await yieldToEventLoop();
  }
  return result;
}

/** Created files are deleted last, unless one occupies the path of a file to restore, or a path above or below it. */
function sortForRestore(items: RestoreItem[]): RestoreItem[] {
  // In lower case, because on macOS and Windows a rename may change nothing but the case.
  const listAncestors = ({ path }: RestoreItem) => getAncestorPaths(path.toLowerCase());
  const existingItems = items.filter(({ isCreated }) => !isCreated);
  const existingPaths = new Set(existingItems.map(({ path }) => path.toLowerCase()));
  const requiredPaths = new Set(existingItems.flatMap(listAncestors));
  const isBlocking = (item: RestoreItem) =>
    requiredPaths.has(item.path.toLowerCase()) || listAncestors(item).some((path) => existingPaths.has(path));
  const createdItems = items.filter(({ isCreated }) => isCreated);
  return [...createdItems.filter(isBlocking), ...existingItems, ...createdItems.filter((item) => !isBlocking(item))];
}

/** Returns the steps for the directories that contain one of `paths`. */
export function selectParentSteps(steps: DirectoryStep[], paths: string[]): DirectoryStep[] {
  const parents = new Set(paths.flatMap((path) => getAncestorPaths(dirname(path))));
  return steps.filter(({ path }) => parents.has(path));
}

/** Reverts mode changes alone. It precedes `restoreFiles`, which cannot write into a directory made read-only. */
export function restoreDirectoryModes(steps: DirectoryStep[], roots: string[]): void {
  restoreDirectories(
    mergeStepsByPath(steps).filter(({ mode, modeBefore }) => !isAbsentMode(mode) && !isAbsentMode(modeBefore)),
    roots,
  );
}

/** Removes created directories that are empty, and recreates removed ones. Returns the failures. */
export function restoreDirectories(steps: DirectoryStep[], roots: string[]): RestoreResult["failed"] {
  const failed: RestoreResult["failed"] = [];
  for (const step of mergeStepsByPath(steps).sort((first, second) => second.path.length - first.path.length)) {
    try {
      restoreDirectory(step, roots);
    } catch (error) {
      failed.push({ path: step.path, reason: getErrorMessage(error) });
    }
  }
  return failed;
}

/**
 * Returns one step for each directory that undoing the reviews sequentially can leave in the wrong state: one that several
 * reviews changed, or a created one, which another review's restored file may occupy temporarily.
 */
export function mergeSharedDirectorySteps(stepsByReview: DirectoryStep[][]): DirectoryStep[] {
  const reviewCounts = new Map<string, number>();
  for (const { path } of stepsByReview.flatMap((steps) => mergeStepsByPath(steps))) {
    reviewCounts.set(path, (reviewCounts.get(path) ?? 0) + 1);
  }
  const steps = mergeStepsByPath(stepsByReview.flat().sort((first, second) => first.at - second.at));
  return (
    steps
      .filter(({ path, modeBefore }) => isAbsentMode(modeBefore) || (reviewCounts.get(path) ?? 0) > 1)
      // The directory may or may not exist by then, so `mode` is set to the state that needs restoring.
      .map((step) => ({ ...step, mode: isAbsentMode(step.modeBefore) ? constants.S_IFDIR : ABSENT_MODE }))
  );
}

function restoreDirectory({ path, mode, modeBefore }: DirectoryStep, roots: string[]): void {
  const existedBefore = !isAbsentMode(modeBefore);
  if (existedBefore && isAbsentMode(mode)) {
    createDirectory(path, roots);
    chmodSync(path, modeBefore);
    return;
  }
  const stats = findStats(path);
  if (isAbsentMode(mode) || !stats?.isDirectory() || !isDirectPath(path, roots)) {
    return;
  }
  if (!existedBefore && !readdirSync(path).length) {
    rmdirSync(path);
  } else if (existedBefore && stats.mode === mode && mode !== modeBefore) {
    chmodSync(path, modeBefore);
  }
}

/** Returns one step for each path, from its first mode to its last. */
function mergeStepsByPath(steps: DirectoryStep[]): DirectoryStep[] {
  const stepsByPath = new Map<string, DirectoryStep>();
  for (const step of steps) {
    stepsByPath.set(step.path, { ...step, modeBefore: stepsByPath.get(step.path)?.modeBefore ?? step.modeBefore });
  }
  return [...stepsByPath.values()];
}
