import { existsSync } from "node:fs";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { Emitter } from "../base/emitter";
import type { ChangeSet } from "./change-set";
import { CommitReader } from "./commit-reader";
import { isAbsentMode, isSameFileState, tryReadFileState } from "./file-state";
import { writeFileState } from "./file-writer";
import type { GitRunner } from "../process/git-runner";
import type { ChangeAuthor } from "./hunks";
import type { ReviewReference } from "./operation-registry";
import { findRenamePairs } from "./rename-pairs";
import { restoreFiles, type RestoreResult } from "./restore";
import {
  areSamePendingFiles,
  type DirectoryStep,
  type PendingFile,
  type ReviewIndex,
  type ReviewStore,
  type UnrestorablePath,
} from "./review-store";
import { ReviewTransaction, type StepOrigin } from "./review-transaction";
import { rewindFiles } from "./rewind-files";
import {
  createRestoreItem,
  dropSteps,
  findStepsOfSnapshot,
  replaySteps,
  toStepReferences,
  type StepReference,
} from "./step-history";
import { formatFileUndoNote } from "./undo-notes";
import { undoPendingFiles } from "./undo-pending";
import { selectStepsSince, type Checkpoint } from "./checkpoint";

/** The workspace services that a review depends on. */
export interface ReviewOptions {
  git: GitRunner | undefined;
  getRoots(): string[];
  /** Saves the editor's unsaved changes to these files, and returns the paths that it could not save. */
  saveBuffers(paths: string[]): Promise<string[]>;
  /** Runs `job` so that its changes to `paths` are attributed to the user, not to a running command. */
  runUserOperation<Result>(paths: string[], job: () => Promise<Result>): Promise<Result>;
  /** Returns a predicate for the paths that a tool may be writing. Changes to those are not attributed to another author. */
  getBusyPredicate(): (path: string) => boolean;
}

/** The changes of one chat or task that the user has not accepted or undone. Each operation rereads the stored index. */
export class Review {
  readonly #changeEmitter = new Emitter();
  readonly onDidChange = this.#changeEmitter.event;
  #index: ReviewIndex;
  #renamePairs: Map<string, PendingFile> | undefined;
  /** Returns the title to store with the next write of the index. */
  getTitle = () => this.#index.name;
  /** The turn to which new steps belong. */
  turnId: string | undefined;

  constructor(
    readonly id: string,
    readonly store: ReviewStore,
    private readonly options: ReviewOptions,
  ) {
    this.#index = store.indexFile.read();
  }

  get files(): readonly PendingFile[] {
    return this.#index.files;
  }

  /** The pending files for display. A renamed file appears once, under its new path and with no changed lines. */
  get visibleFiles(): PendingFile[] {
    return this.files.flatMap((file) => {
      if (!this.findRenamePair(file)) {
        return file;
      }
      return isAbsentMode(file.mode) ? [] : { ...file, added: 0 };
    });
  }

  /** The paths of the pending files and the shelved files. */
  get trackedPaths(): string[] {
    return [...new Set([...this.files, ...this.#index.shelved].map(({ path }) => path))];
  }

  /** The paths that the agent changed and Undo cannot restore. */
  get unrestorablePaths(): readonly UnrestorablePath[] {
    return this.#index.unrestorable;
  }

  get pendingDirectories(): DirectoryStep[] {
    return this.#index.directories.filter(({ isPending }) => isPending);
  }

  get notes(): readonly string[] {
    return this.#index.notes;
  }

  getReference(): ReviewReference {
    return { directory: this.store.directory, id: this.id, title: this.getTitle(), turnId: this.turnId };
  }

  /** Returns `true` if no step at or after `timestamp` has expired. */
  canRewindTo(timestamp: number): boolean {
    return timestamp > 0 && timestamp >= this.#index.expiredBefore;
  }

  /** Returns the other side of the rename that `path` belongs to, if any. */
  findRenamePair({ path }: Pick<PendingFile, "path">): PendingFile | undefined {
    this.#renamePairs ??= findRenamePairs(this.files);
    return this.#renamePairs.get(path);
  }

  /** Rereads the index, which another process may have written. */
  reload(): void {
    this.#setIndex(this.store.indexFile.read());
  }

  /** Adds `changes` to the review. `title` is used if the review has none, as when its chat is not open in this process. */
  async recordChanges(
    changes: ChangeSet,
    { byCommand, title, turnId, snapshotTime }: ReviewReference & Omit<StepOrigin, "author" | "turnId">,
  ): Promise<void> {
    if (!changes.files.length && !changes.directories.length && !changes.unrestorable.length) {
      return;
    }
    await this.#runTransaction(async (transaction) => {
      transaction.index.name ||= title;
      // If the next snapshot could not be committed, the same comparison recurs and continues from its earlier steps.
      const earlierSteps = snapshotTime ? findStepsOfSnapshot(transaction.index, snapshotTime) : [];
      const recordedStates = new Map(earlierSteps.map(({ path, after }) => [path, after]));
      for (const readChange of changes.files) {
        const change = readChange();
        const recordedState = recordedStates.get(change.path);
        if (recordedState) {
          change.before = this.store.readState(recordedState);
        }
        if (!isSameFileState(change.before, change.after)) {
          await transaction.addStep(change, { author: "agent", byCommand, turnId, snapshotTime });
        }
        await yieldToEventLoop();
      }
      const timestamp = Date.now();
      for (const change of changes.directories) {
        transaction.index.directories.push({ ...change, at: timestamp, isPending: true, turnId });
      }
      for (const entry of changes.unrestorable) {
        transaction.addUnrestorable({ ...entry, at: timestamp });
      }
    });
  }

  /** Sets each file's `head` to the current HEAD without accepting hunks, because the agent may have made the commits. */
  async ignoreCurrentCommits(): Promise<void> {
    if (!this.trackedPaths.length) {
      return;
    }
    await this.#runTransaction(async ({ files, shelved, commitReader }) => {
      for (const file of [[...files.values()], ...shelved.values()].flat()) {
        file.head = await commitReader.getHeadCommit(file.path);
      }
    });
  }

  /** Applies other authors' changes to `paths` (default: all), and accepts the hunks that the user has committed. */
  async refresh(paths?: string[]): Promise<void> {
    const requestedPaths = paths && new Set(paths);
    const selectedPaths = this.trackedPaths.filter((path) => requestedPaths?.has(path) ?? true);
    if (!selectedPaths.length) {
      return;
    }
    await this.#runTransaction(async (transaction) => {
      const isBusy = this.options.getBusyPredicate();
      const roots = this.options.getRoots();
      for (const path of selectedPaths) {
        const state = isBusy(path) ? undefined : tryReadFileState(path, roots);
        if (state) {
          await transaction.reconcileFile(path, state);
          await yieldToEventLoop();
        }
      }
    });
  }

  /** Refreshes only the files whose HEAD commit has changed. It is cheap enough to call frequently. */
  async checkCommits(): Promise<void> {
    const commitReader = new CommitReader(this.options.git);
    const stalePaths = await Promise.all(
      this.files.map(async ({ path, head }) => ((await commitReader.getHeadCommit(path)) === head ? [] : [path])),
    );
    await this.refresh(stalePaths.flat());
  }

  async keep(paths: string[], hunkId?: string): Promise<void> {
    const requestedPaths = new Set(paths);
    const selectedPaths = this.#includeRenamePairs(paths);
    await this.#runTransaction(async (transaction) => {
      for (const pendingFile of selectedPaths.flatMap((path) => transaction.files.get(path) ?? [])) {
        transaction.acceptChanges(pendingFile, requestedPaths.has(pendingFile.path) ? hunkId : undefined);
      }
    });
  }

  /** Reverts the hunk `hunkId`, or all of `paths`. If that is every pending file, directory changes are reverted too. */
  async undo(paths: string[], hunkId?: string): Promise<RestoreResult> {
    const selectedPaths = this.#includeRenamePairs(paths);
    const unsavedPaths = await this.options.saveBuffers(selectedPaths);
    await this.refresh(selectedPaths);
    const selection = { requestedPaths: new Set(paths), selectedPaths, hunkId };
    return this.#runRestore(selectedPaths, (transaction) =>
      undoPendingFiles(transaction, selection, {
        store: this.store,
        roots: this.options.getRoots(),
        unsavedPaths,
        findRenamePair: (file) => this.findRenamePair(file),
      }),
    );
  }

  /** Returns the steps that produced the pending or shelved changes of `path`, or `undefined` if they no longer match. */
  getPendingSteps(path: string): StepReference[] | undefined {
    const versions = [...this.#index.shelved, ...this.files].filter((file) => file.path === path);
    const firstChangeTime = Math.min(...versions.map((file) => file.since));
    if (versions.some(({ hasKeptHunks }) => hasKeptHunks) || !this.canRewindTo(firstChangeTime)) {
      return undefined;
    }
    const steps = this.#index.steps.filter((step) => step.path === path && step.at >= firstChangeTime);
    return toStepReferences(steps, this.store);
  }

  /** Reverts `steps`, which may belong to several reviews. Call `markUndone` on each of them afterwards. */
  async undoSteps(steps: StepReference[]): Promise<RestoreResult> {
    const histories = replaySteps(steps);
    const roots = this.options.getRoots();
    const paths = histories.map(({ path }) => path);
    const unsavedPaths = await this.options.saveBuffers(paths);
    const items = histories.map((history) =>
      createRestoreItem(history, async ({ path, before, after }) => writeFileState(path, after, before, roots)),
    );
    return this.options.runUserOperation(paths, () => restoreFiles(items, roots, unsavedPaths));
  }

  /** Removes the pending changes of `paths`, which are already reverted on disk, and adds a note for the agent. */
  async markUndone(paths: string[]): Promise<void> {
    await this.#runTransaction(async ({ files, shelved, index }) => {
      for (const path of paths) {
        shelved.delete(path);
        if (files.delete(path)) {
          index.notes.push(formatFileUndoNote(path));
        }
      }
    });
  }

  /** Returns the result that a rewind to `checkpoint` would have, without restoring any file. */
  async previewRewind(checkpoint: Checkpoint): Promise<RestoreResult & { byCommand: string[] }> {
    const histories = replaySteps(toStepReferences(selectStepsSince(this.#index.steps, checkpoint), this.store));
    const unsavedPaths = await this.options.saveBuffers(histories.map(({ path }) => path));
    const items = histories.map((history) => createRestoreItem(history));
    const result = await restoreFiles(items, this.options.getRoots(), unsavedPaths);
    return { ...result, byCommand: histories.filter(({ byCommand }) => byCommand).map(({ path }) => path) };
  }

  /**
   * Reverts the agent's changes to `paths` since `checkpoint`, accepted or not. The rewind is recorded as steps, so
   * rewinding those with `author` "agent" makes the changes pending again.
   */
  async rewind(
    checkpoint: Checkpoint,
    paths: string[],
    author: Exclude<ChangeAuthor, "other">,
  ): Promise<RestoreResult> {
    const unsavedPaths = await this.options.saveBuffers(paths);
    const context = { store: this.store, roots: this.options.getRoots(), unsavedPaths, turnId: this.turnId };
    return this.#runRestore(paths, (transaction) => rewindFiles(transaction, { checkpoint, paths, author }, context));
  }

  /** Queues `text` for the agent's next turn. */
  async addNote(text: string): Promise<void> {
    await this.#runTransaction(async ({ index }) => {
      index.notes.push(text);
    });
  }

  /** Removes the first `count` notes, after they have been sent to the agent. */
  async clearNotes(count: number): Promise<void> {
    if (count) {
      await this.#runTransaction(async ({ index }) => {
        index.notes.splice(0, count);
      });
    }
  }

  /** Deletes the steps and shelved files from before `cutoffTime`. Pending changes are retained. */
  async expireHistory(cutoffTime: number): Promise<void> {
    if (!existsSync(this.store.indexFile.file)) {
      return;
    }
    await this.#runTransaction(async (transaction) => {
      const { index, shelved } = transaction;
      dropSteps(index, index.steps.findLastIndex((step) => step.at < cutoffTime) + 1);
      index.directories = index.directories.filter(({ at, isPending }) => isPending || at >= cutoffTime);
      for (const [path, versions] of shelved) {
        shelved.set(
          path,
          versions.filter(({ since }) => since >= cutoffTime),
        );
      }
      transaction.commit();
      this.store.removeUnreferencedBlobs(index);
    });
  }

  #includeRenamePairs(paths: string[]): string[] {
    return [...new Set([...paths, ...paths.flatMap((path) => this.findRenamePair({ path })?.path ?? [])])];
  }

  #runRestore(
    paths: string[],
    job: (transaction: ReviewTransaction) => Promise<RestoreResult>,
  ): Promise<RestoreResult> {
    return this.options.runUserOperation(paths, () =>
      this.#runTransaction((transaction) => {
        // Fails before any file is restored if the disk has no space for the index that records the restore.
        this.store.indexFile.write(transaction.index);
        return job(transaction);
      }),
    );
  }

  async #runTransaction<Result>(job: (transaction: ReviewTransaction) => Promise<Result>): Promise<Result> {
    let updatedIndex = this.#index;
    const jobResult = await this.store.indexFile.update(async (index) => {
      const transaction = new ReviewTransaction(index, this.store, new CommitReader(this.options.git));
      const value = await job(transaction);
      transaction.commit();
      dropSteps(index, index.steps.length - MAX_STEP_COUNT);
      index.name = this.getTitle() || index.name;
      updatedIndex = index;
      return value;
    });
    this.#setIndex(updatedIndex);
    return jobResult;
  }

  #setIndex(index: ReviewIndex): void {
    const hasChanged = !areSamePendingFiles(index.files, this.#index.files);
    this.#index = index;
    this.#renamePairs = undefined;
    if (hasChanged) {
      this.#changeEmitter.fire();
    }
  }
}

const MAX_STEP_COUNT = 10_000;
