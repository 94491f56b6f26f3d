import { t } from "@vscode/l10n";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { FileChange, ToolAction } from "../tools/action";
import { Emitter } from "../base/emitter";
import { normalizeText, readEditableText } from "../tools/text-file";
import { mergeText } from "../tools/text-merge";
import { getErrorMessage } from "../base/errors";
import { isPathInside, resolveSymlinks } from "../base/paths";
import { createSerialQueue, waitUntil, raceTimeout } from "../base/async";
import type { FileStateChange } from "./change-set";
import { CommandRecorder, isCommandOperation, type CommandRecorderOptions } from "./command-recorder";
import { prepareEdit, recordEdit } from "./edit-recorder";
import { findRealPath, isDirectoryMode } from "./file-state";
import type { GitTrace } from "./git-trace";
import type { EditOperation, Operation, RegisteredOperation } from "./operation-registry";
import type { Review } from "./review";
import { describeSnapshotFailure, getEditWarnings, getSnapshotWarnings } from "./undo-warnings";
import { resolveWorkspacePath } from "./workspace-path";
import type { TreeEntry } from "./snapshot-store";

export interface ChangeTrackerOptions extends CommandRecorderOptions {
  getRoots(): string[];
  /** Returns the loaded reviews that have pending changes. */
  getPendingReviews(): Review[];
  trace: GitTrace;
  warn(message: string): void;
}

export interface EditOutcome {
  /** The tool's write plan. */
  plannedChanges?: FileChange[] | undefined;
  /** The tool reported a failure, so it may have written only some files of its plan, or none. */
  hasFailed?: boolean;
}

/** Ends the tracking of a tool call, and returns an editing tool's changes. */
export type FinishToolCall = (outcome?: EditOutcome) => Promise<FileStateChange[]>;

/**
 * Attributes file changes to their authors, across processes. An editing tool, a save and an undo each lock their paths,
 * and are the author of changes to them until they finish. Any other change is attributed to the running command, or to
 * the user if no command is running.
 */
export class ChangeTracker {
  readonly #writeEmitter = new Emitter<string[]>();
  /** Fires with the real paths that an editing tool or the user is about to write in this process. */
  readonly onWillWrite = this.#writeEmitter.event;
  readonly #enqueue = createSerialQueue();
  readonly #recorder: CommandRecorder;
  /** The result of each root's latest snapshot. */
  readonly #rootStatuses = new Map<string, { hasSnapshot: boolean; warnings: string[] }>();
  /** The real paths of each editing tool that is about to start in this process. */
  readonly #waitingEditPaths = new Set<string[]>();
  #preloadPromise: Promise<unknown> | undefined;

  constructor(private readonly options: ChangeTrackerOptions) {
    this.#recorder = new CommandRecorder(options);
  }

  /** Takes the initial snapshots, which are slow, in the background. Later calls return the same promise. */
  preloadSnapshots(): Promise<unknown> {
    this.#preloadPromise ??= this.recoverAbandonedOperations().then(() => this.#takeSnapshots());
    return this.#preloadPromise;
  }

  /** Whether a command of any Pillion process may be changing this workspace. */
  get isCommandRunning(): boolean {
    return this.#listOperations().some(isCommandOperation);
  }

  /** Returns a predicate that is `true` for a path that an operation in progress may have changed without recording it yet. */
  getBusyPredicate(): (path: string) => boolean {
    const targets = this.options.registry.list().flatMap(({ operation }) => operation.targets);
    return (path) => targets.some((target) => isPathInside(target.path, path) || isPathInside(target.realPath, path));
  }

  /** Resolves when all queued recording jobs have finished. */
  waitUntilIdle(): Promise<void> {
    return this.#enqueue(async () => undefined);
  }

  /** Records the tool calls that were running in a process when it was killed. A failure is reported, not thrown. */
  async recoverAbandonedOperations(): Promise<void> {
    await this.#enqueue(() => this.#recordAbandonedOperations()).catch((error) =>
      this.options.warn(getErrorMessage(error)),
    );
  }

  /** Returns the files of `root` that are not ignored, or `undefined` if it has no snapshot. */
  async listFiles(root: string): Promise<string[] | undefined> {
    const store = await this.#recorder.takeSnapshot(findRealPath(root)).catch(() => undefined);
    return (
      store &&
      [...store.entries]
        .filter(([, entry]) => entry.skipReason !== "ignored" && !isDirectoryMode(entry.mode))
        .map(([path]) => path)
    );
  }

  /** Returns the entries of the latest snapshot of the real path `root`, or `undefined` if that snapshot failed. */
  getEntries(root: string): ReadonlyMap<string, TreeEntry> | undefined {
    const statuses = [...this.#rootStatuses].filter(([path]) => findRealPath(path) === root);
    return statuses.some(([, { hasSnapshot }]) => hasSnapshot) ? this.#recorder.getEntries(root) : undefined;
  }

  /** Whether every root has a snapshot. The first call waits for them. */
  async hasSnapshots(): Promise<boolean> {
    const roots = this.options.getRoots();
    await this.preloadSnapshots();
    if (roots.some((root) => !this.#rootStatuses.has(root))) {
      await this.#takeSnapshots();
    }
    return roots.every((root) => this.#rootStatuses.get(root)?.hasSnapshot);
  }

  /** Returns the reasons why `action` could not be undone, for display before it runs. */
  async getUndoWarnings(action: ToolAction): Promise<string[]> {
    const roots = this.options.getRoots();
    if (action.kind === "edit") {
      return getEditWarnings(action.paths, roots);
    }
    if (!mayChangeAnyPath(action)) {
      return [];
    }
    await this.hasSnapshots();
    return roots.flatMap((root) => this.#rootStatuses.get(root)?.warnings ?? []);
  }

  /**
   * Starts tracking `action` in `review`. Call the returned function after the tool has run. Throws if the previous
   * state cannot be stored and `getUndoWarnings` has not reported that.
   */
  async beginToolCall(review: Review, action: ToolAction): Promise<FinishToolCall> {
    if (action.kind === "edit") {
      const realPaths = [...new Set(await Promise.all(action.paths.map((path) => resolveSymlinks(path))))];
      this.#writeEmitter.fire(realPaths);
      this.#waitingEditPaths.add(realPaths);
      return this.#beginEdit(review, realPaths).finally(() => this.#waitingEditPaths.delete(realPaths));
    }
    return mayChangeAnyPath(action) ? this.#beginCommand(review, action) : async () => [];
  }

  /**
   * Attributes changes to `paths` to the user until the returned function is called. A caller that cannot delay its write passes
   * `timeoutMs`, after which `paths` are locked even though a running command's changes to them are not recorded yet.
   */
  async beginUserOperation(paths: string[], timeoutMs?: number): Promise<() => Promise<void>> {
    const { registry, warn } = this.options;
    // The user may save through a symlink, or move or delete the symlink itself.
    const targets = await Promise.all(
      paths.map(async (path) => [
        { path, realPath: await resolveSymlinks(path) },
        { path, realPath: join(await resolveSymlinks(dirname(path)), basename(path)) },
      ]),
    );
    const realPaths = targets.flat().map(({ realPath }) => realPath);
    this.#writeEmitter.fire(realPaths);
    const deadline = Date.now() + (timeoutMs ?? Infinity);
    const waitWithDeadline = (promise: Promise<unknown>) =>
      timeoutMs === undefined ? promise : raceTimeout(Math.max(deadline - Date.now(), 0), promise);
    const flushEarlierChanges = async () => {
      // Otherwise a series of auto saves would starve an editing tool.
      const hasWaitingEdit = () => [...this.#waitingEditPaths].flat().some((path) => realPaths.includes(path));
      await waitUntil(timeoutMs ?? 0, () => !hasWaitingEdit());
      await this.waitForEdits(paths);
      if (this.#listOperations().some((entry) => isCommandOperation(entry) || entry.abandonedAt !== undefined)) {
        await this.#enqueue(() => this.#recordAbandonedOperations().then(() => this.#flushCommands()));
      }
    };
    // The user's operation proceeds even if the data directory is full.
    try {
      await waitWithDeadline(flushEarlierChanges());
      const id = registry.add({ type: "user", targets: targets.flat() });
      // An editing tool may have started in between.
      await waitWithDeadline(this.waitForEdits(paths));
      for (const edit of this.#findLockOwners(realPaths, ({ type }) => type === "edit")) {
        registry.markContended(edit.id);
      }
      return () => this.#finishOperation(id, async () => undefined).catch((error) => warn(getErrorMessage(error)));
    } catch (error) {
      warn(getErrorMessage(error));
      return async () => undefined;
    }
  }

  /** Runs `job` so that its changes to `paths` are attributed to the user, also while a command runs. */
  async runUserOperation<Result>(paths: string[], job: () => Promise<Result>): Promise<Result> {
    const finishOperation = await this.beginUserOperation(paths);
    try {
      return await job();
    } finally {
      await finishOperation();
    }
  }

  /** Resolves when no editing tool is writing one of `paths`, or after a timeout. */
  async waitForEdits(paths: string[]): Promise<void> {
    const realPaths = await Promise.all(paths.map((path) => resolveSymlinks(path)));
    await waitUntil(PATH_LOCK_TIMEOUT_MS, () => !this.#findLockOwners(realPaths, ({ type }) => type === "edit").length);
  }

  async #beginEdit(review: Review, realPaths: string[]): Promise<FinishToolCall> {
    const { registry, getRoots } = this.options;
    const targets = await Promise.all(
      realPaths.map(async (realPath) => ({ realPath, path: await resolveWorkspacePath(realPath, getRoots()) })),
    );
    const deadline = Date.now() + PATH_LOCK_TIMEOUT_MS;
    // The tool authorizer already orders the edits of one chat.
    const isOtherAuthor = (operation: Operation) =>
      operation.type === "user" || (operation.type === "edit" && operation.review.id !== review.id);
    const isAvailable = () => Date.now() >= deadline || !this.#findLockOwners(realPaths, isOtherAuthor).length;
    for (;;) {
      await waitUntil(PATH_LOCK_TIMEOUT_MS, isAvailable);
      const startedEdit = await this.#enqueue(async () => {
        await this.#recordAbandonedOperations();
        await this.#flushCommands();
        await review.refresh(targets.map(({ path }) => path));
        return registry.runExclusively(async () => {
          if (!isAvailable()) {
            return undefined;
          }
          const operation = prepareEdit(review, targets, getRoots());
          return { id: registry.add(operation), operation };
        });
      });
      if (startedEdit) {
        return (outcome = {}) => this.#finishEdit(review, startedEdit, outcome);
      }
    }
  }

  /**
   * VS Code delays a save for 1.5 s at most, so a slow tool's file may also hold the user's typing. The tool's change is
   * then taken from `plannedChanges`, and the rest of the file is the user's.
   */
  async #finishEdit(
    review: Review,
    { id, operation }: { id: string; operation: EditOperation },
    { plannedChanges = [], hasFailed }: EditOutcome,
  ): Promise<FileStateChange[]> {
    const plannedTexts = new Map<string, string>();
    for (const { path, before, after } of plannedChanges) {
      if (after !== null) {
        const isUnwritten = hasFailed && before !== null && !(await containsChange(path, before, after));
        plannedTexts.set(await resolveSymlinks(path), isUnwritten ? before : after);
      }
    }
    let isContended = false;
    const changes = await this.#finishOperation(id, () => {
      isContended = this.options.registry.isContended(id);
      return recordEdit(review, operation, isContended ? { writtenTexts: plannedTexts } : {});
    });
    if (isContended) {
      await review.refresh(operation.targets.map(({ path }) => path));
    }
    return changes;
  }

  async #beginCommand(review: Review, action: ToolAction): Promise<FinishToolCall> {
    const { registry, trace, warn, getRoots, getPendingReviews } = this.options;
    await this.preloadSnapshots();
    const id = await this.#enqueue(async () => {
      await this.#recordAbandonedOperations();
      // Commits made before the command starts are the user's.
      await review.refresh();
      for (const otherReview of getPendingReviews().filter((candidate) => candidate !== review)) {
        await otherReview.checkCommits();
      }
      const roots = getRoots();
      const hasSnapshot = (root: string) => this.#rootStatuses.get(root)?.hasSnapshot;
      const expectedRoots = roots.filter(hasSnapshot);
      await this.#flushCommands(roots.map((root) => findRealPath(root)));
      await this.#takeSnapshots();
      const failedRoot = expectedRoots.find((root) => !hasSnapshot(root));
      if (failedRoot !== undefined) {
        const reason = this.#rootStatuses.get(failedRoot)?.warnings.join(" ") ?? "";
        throw new Error(t("The command was not run. {0}", reason));
      }
      const targets = roots.filter(hasSnapshot).map((path) => ({ path, realPath: findRealPath(path) }));
      if (!targets.length) {
        return undefined;
      }
      const gitTraceFile = trace.beginCommand(action);
      try {
        return registry.add({ type: "command", review: review.getReference(), targets, gitTraceFile });
      } catch (error) {
        trace.endCommand();
        throw error;
      }
    });
    return async () => {
      if (id !== undefined) {
        // Not awaited: the next tool call queues behind it. `reload` reads what other processes recorded.
        this.#finishOperation(id, async () => review.reload())
          .catch((error) => warn(getErrorMessage(error)))
          .finally(() => trace.endCommand());
      }
      return [];
    };
  }

  /** Runs `record`, updates the snapshots of running commands to include the operation's changes, and unlocks its paths. */
  #finishOperation<Result>(id: string, record: () => Promise<Result>): Promise<Result> {
    const { registry } = this.options;
    return this.#enqueue(async () => {
      try {
        const result = await record();
        await this.#flushCommands();
        registry.remove(id);
        return result;
      } catch (error) {
        registry.abandon(id);
        throw error;
      }
    });
  }

  async #recordAbandonedOperations(): Promise<void> {
    const { registry, getReview } = this.options;
    const listAbandoned = () => this.#listOperations().filter(({ abandonedAt }) => abandonedAt !== undefined);
    if (!listAbandoned().length) {
      return;
    }
    await registry.runExclusively(async () => {
      const abandonedOperations = listAbandoned();
      for (const { operation, abandonedAt } of abandonedOperations) {
        if (operation.type === "edit") {
          await recordEdit(getReview(operation.review), operation, { endedAt: abandonedAt });
        }
      }
      await this.#flushCommands();
      for (const { id } of abandonedOperations) {
        registry.remove(id);
      }
    });
  }

  /** Records the changes of the running commands so far, other than in `excludedRoots`. */
  async #flushCommands(excludedRoots: string[] = []): Promise<void> {
    const commands = this.#listOperations().filter(isCommandOperation);
    const roots = new Set(commands.flatMap(({ operation }) => operation.targets.map(({ realPath }) => realPath)));
    for (const root of roots) {
      if (!excludedRoots.includes(root) && existsSync(root)) {
        await this.#recorder.takeSnapshot(root);
      }
    }
  }

  async #takeSnapshots(): Promise<void> {
    const roots = this.options.getRoots();
    for (const root of roots) {
      try {
        const store = await this.#recorder.takeSnapshot(findRealPath(root));
        this.#rootStatuses.set(root, { hasSnapshot: true, warnings: getSnapshotWarnings(store, root, roots) });
      } catch (error) {
        this.#rootStatuses.set(root, { hasSnapshot: false, warnings: [describeSnapshotFailure(error, root, roots)] });
      }
    }
  }

  /** Returns the operations of any process whose paths overlap a root of this workspace. */
  #listOperations(): RegisteredOperation[] {
    const roots = this.options.getRoots().map((root) => findRealPath(root));
    return this.options.registry.list().filter(({ operation }) => {
      const paths = operation.targets.map(({ realPath }) => realPath);
      if (operation.type === "edit") {
        paths.push(...operation.roots.map((root) => findRealPath(root)));
      }
      return paths.some((path) => roots.some((root) => isPathInside(root, path) || isPathInside(path, root)));
    });
  }

  #findLockOwners(realPaths: string[], isCandidate: (operation: Operation) => boolean): RegisteredOperation[] {
    const paths = new Set(realPaths);
    return this.options.registry
      .list()
      .filter(({ operation, abandonedAt }) => abandonedAt === undefined && isCandidate(operation))
      .filter(({ operation }) => operation.targets.some(({ realPath }) => paths.has(realPath)));
  }
}

/** Whether the file at `path` has the change from `before` to `after`. An unreadable file counts as changed. */
async function containsChange(path: string, before: string, after: string): Promise<boolean> {
  const text = await readEditableText(path).catch(() => after);
  const { replacements } = mergeText(normalizeText(before), normalizeText(text), normalizeText(after));
  return !replacements.length;
}

function mayChangeAnyPath({ kind }: ToolAction): boolean {
  return kind === "command" || kind === "other";
}

/** How long an operation waits for another author's operation on the same path. */
const PATH_LOCK_TIMEOUT_MS = 10_000;
