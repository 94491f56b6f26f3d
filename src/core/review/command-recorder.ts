import { t } from "@vscode/l10n";
import { homedir } from "node:os";
import { join } from "node:path";
import { getAncestorPaths, isPathInside } from "../base/paths";
import { getProjectKey } from "../storage/data-directory";
import { findRealPath } from "./file-state";
import type { GitRunner } from "../process/git-runner";
import { mayHaveCommitted } from "./git-trace";
import { readIncomingChanges, type IncomingChange } from "./head-moves";
import type { CommandOperation, OperationRegistry, RegisteredOperation, ReviewReference } from "./operation-registry";
import type { Review } from "./review";
import { SnapshotDiff } from "./snapshot-diff";
import { SnapshotStore, type SnapshotDelta, type TreeEntry } from "./snapshot-store";
import { scanTree } from "./tree-scanner";

export interface CommandRecorderOptions {
  snapshotDirectory: string;
  git: GitRunner | undefined;
  registry: OperationRegistry;
  getReview(reference: ReviewReference): Review;
  /** Returns every review of the workspace that `reference` belongs to. */
  listReviews(reference: ReviewReference): Review[];
}

/** Updates the snapshot of a root, and records the differences in the review of the command that is running there. */
export class CommandRecorder {
  readonly #stores = new Map<string, SnapshotStore>();

  constructor(private readonly options: CommandRecorderOptions) {}

  getEntries(root: string): ReadonlyMap<string, TreeEntry> | undefined {
    return this.#stores.get(root)?.entries;
  }

  /** `root` is a real path. Returns the store, which holds the new snapshot. */
  async takeSnapshot(root: string): Promise<SnapshotStore> {
    const { git, snapshotDirectory, registry } = this.options;
    if (!git) {
      throw new Error(t("git is not installed"));
    }
    if (isPathInside(root, findRealPath(homedir())) || isPathInside(root, findRealPath(snapshotDirectory))) {
      throw new Error(t("it is a home or root folder"));
    }
    const store = this.#stores.get(root) ?? new SnapshotStore(join(snapshotDirectory, getProjectKey(root)));
    this.#stores.set(root, store);
    await store.runTransaction(async () => {
      const operationsBefore = registry.list();
      const hasCommand = operationsBefore.some((entry) => isCommandOperation(entry) && findTarget(entry, root));
      if (!hasCommand) {
        store.discardIfMostlyObsolete();
      }
      const delta = await scanTree({ root, store, git, keepsNewlyIgnored: hasCommand });
      if (hasCommand && store.startedAt !== undefined) {
        // The paths of an edit or a save that began during the scan are excluded too.
        const existingIds = new Set(operationsBefore.map(({ id }) => id));
        const operations = [...operationsBefore, ...registry.list().filter(({ id }) => !existingIds.has(id))];
        await this.#recordChanges(git, root, store, delta, operations);
      }
      // Commit after recording, so that a kill between the two writes repeats the recording instead of losing it.
      store.commit(delta);
    });
    return store;
  }

  async #recordChanges(
    git: GitRunner,
    root: string,
    store: SnapshotStore,
    delta: SnapshotDelta,
    operations: RegisteredOperation[],
  ): Promise<void> {
    const commands = operations.filter(isCommandOperation);
    const lockedTargets = operations
      .filter((entry) => !isCommandOperation(entry))
      .flatMap(({ operation }) => operation.targets);
    const lockedPaths = new Set(lockedTargets.map(({ realPath }) => realPath));
    const movedRepositories = Object.entries(delta.reflogLengths).filter(
      ([prefix, length]) => length !== store.reflogLengths[prefix],
    );
    const incomingChanges = new Map<string, IncomingChange[]>();
    for (const [prefix, length] of movedRepositories) {
      const entryCount = length - (store.reflogLengths[prefix] ?? length);
      if (entryCount <= 0) {
        continue;
      }
      for (const [path, changes] of await readIncomingChanges(git, join(root, prefix), entryCount)) {
        incomingChanges.set(prefix + path, changes);
      }
    }
    const diff = new SnapshotDiff(store, delta, incomingChanges);
    for (const command of commands) {
      const target = findTarget(command, root);
      if (!target) {
        continue;
      }
      // Where roots are nested, each has a snapshot of the path. The innermost root of the newest command records it.
      const isOwner = (path: string) => {
        const realPath = join(root, path);
        const isLocked = getAncestorPaths(realPath).some((ancestor) => lockedPaths.has(ancestor));
        const owner = commands.findLast((candidate) => findInnermostRoot(candidate, realPath) !== undefined);
        return !isLocked && owner === command && findInnermostRoot(command, realPath) === root;
      };
      const { review, gitTraceFile } = command.operation;
      const changes = diff.collectChanges(target.path, isOwner, command.abandonedAt);
      await this.options
        .getReview(review)
        .recordChanges(changes, { ...review, byCommand: true, snapshotTime: store.startedAt });
      const hasReflog = Object.values(delta.reflogLengths).every((length) => length > 0);
      if ((movedRepositories.length || !hasReflog) && mayHaveCommitted(gitTraceFile)) {
        for (const workspaceReview of this.options.listReviews(review)) {
          await workspaceReview.ignoreCurrentCommits();
        }
      }
    }
  }
}

export function isCommandOperation(entry: RegisteredOperation): entry is RegisteredOperation<CommandOperation> {
  return entry.operation.type === "command";
}

function findTarget({ operation }: RegisteredOperation, root: string) {
  return operation.targets.find(({ realPath }) => realPath === root);
}

function findInnermostRoot({ operation }: RegisteredOperation, path: string): string | undefined {
  return operation.targets
    .map(({ realPath }) => realPath)
    .filter((root) => isPathInside(root, path))
    .sort((first, second) => second.length - first.length)[0];
}
