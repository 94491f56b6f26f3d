import { join, posix } from "node:path";
import { createChangeSet, type ChangeSet } from "./change-set";
import {
  ABSENT_MODE,
  ABSENT_STATE,
  createOversizedState,
  isDirectoryMode,
  isSameFileState,
  isSymlinkMode,
  SYMLINK_MODE,
} from "./file-state";
import type { FileState } from "./file-state";
import { applyIncomingChange, type IncomingChange } from "./head-moves";
import type { UnrestorableReason } from "./review-store";
import type { SnapshotDelta, SnapshotStore, TreeEntry } from "./snapshot-store";
import { CLOCK_TOLERANCE_MS, isSameStats } from "./tree-scanner";

/** Turns the difference between a stored snapshot and the next scan into a command's changes. Paths are relative. */
export class SnapshotDiff {
  readonly #scannedEntries: Map<string, TreeEntry | null>;
  /** The previous entries of the paths that were removed or replaced, by file identity. */
  readonly #displacedEntries = new Map<string, { path: string; entry: TreeEntry }>();
  readonly #scannedIdentities = new Set<string>();
  readonly #hasLostUnstoredFile: boolean;
  #previousHashes: Set<string | undefined> | undefined;

  constructor(
    private readonly store: SnapshotStore,
    delta: SnapshotDelta,
    private readonly incoming: Map<string, IncomingChange[]>,
  ) {
    this.#scannedEntries = new Map(delta.entries);
    for (const [path, entry] of delta.entries) {
      const previous = store.entries.get(path);
      if (entry) {
        this.#scannedIdentities.add(getIdentity(entry));
      }
      if (previous && (!entry || getIdentity(entry) !== getIdentity(previous))) {
        this.#displacedEntries.set(getIdentity(previous), { path, entry: previous });
      }
    }
    this.#hasLostUnstoredFile = [...this.#displacedEntries].some(
      ([identity, { path, entry }]) =>
        isUnstoredFile(entry) &&
        entry.size > 0 &&
        !this.#scannedEntries.get(path) &&
        !this.#scannedIdentities.has(identity),
    );
  }

  /** Returns the changes to the paths that `isSelected` accepts. Changes after `endedAt` are not the command's. */
  collectChanges(root: string, isSelected: (path: string) => boolean, endedAt = Infinity): ChangeSet {
    const changes = createChangeSet();
    const incomingDirectories = new Set([...this.incoming.keys()].flatMap((path) => listParents(path)));
    const recoveredPaths = new Set<string>();
    const addUnrestorable = (path: string, reason: UnrestorableReason) => {
      changes.unrestorable.push({ path: join(root, path), reason });
    };
    for (const [path, scanned] of this.#scannedEntries) {
      const previous = this.store.entries.get(path);
      const current = scanned ?? undefined;
      if (!isSelected(path) || isUnchanged(previous, current)) {
        continue;
      }
      const reason = this.#findUnrestorableReason(path, previous, current);
      if (reason === "previouslyUnscanned") {
        continue;
      }
      if (reason || (current && !isDirectoryMode(current.mode) && current.ctimeMs > endedAt)) {
        if (!this.incoming.has(path)) {
          addUnrestorable(path, reason ?? "interrupted");
        }
        continue;
      }
      const modeBefore = getDirectoryMode(previous);
      const mode = getDirectoryMode(current);
      if (modeBefore !== mode && !incomingDirectories.has(path)) {
        changes.directories.push({ path: join(root, path), modeBefore, mode });
      }
      if (isFile(previous) || isFile(current)) {
        changes.files.push(() => ({ path: join(root, path), ...this.#readBeforeAndAfter(path, previous, current) }));
      }
      // A file that was not stored has been renamed to `path`, which reveals its earlier content.
      const source = current?.content && this.#findUnstoredSource(current);
      if (source) {
        const isOccupied = this.#getCurrentEntry(source.path) !== undefined;
        const restorePath = join(root, isOccupied ? `${source.path}.recovered` : source.path);
        changes.files.push(() => ({ path: restorePath, before: this.#readEntryState(current), after: ABSENT_STATE }));
        if (source.entry.mtimeMs === current.mtimeMs && source.entry.mode === current.mode) {
          recoveredPaths.add(restorePath);
        }
      }
    }
    changes.unrestorable = changes.unrestorable.filter(({ path }) => !recoveredPaths.has(path));
    return changes;
  }

  /** "previouslyUnscanned" is an unchanged entry of a directory that the previous scan did not enter. */
  #findUnrestorableReason(
    path: string,
    previous: TreeEntry | undefined,
    current: TreeEntry | undefined,
  ): UnrestorableReason | "previouslyUnscanned" | undefined {
    const previousSkipReason =
      previous?.skipReason ?? findParentSkipReason(path, (parent) => this.store.entries.get(parent));
    if (previousSkipReason === "oversized") {
      // The review may hold an earlier, smaller version, so `addStep` decides whether it is restorable.
      return undefined;
    }
    if (previousSkipReason) {
      const wasUnscanned = !previous && current && current.ctimeMs < this.#getPreviousScanTime();
      return wasUnscanned ? "previouslyUnscanned" : previousSkipReason;
    }
    const currentSkipReason =
      current?.skipReason ?? findParentSkipReason(path, (parent) => this.#getCurrentEntry(parent));
    if (currentSkipReason && currentSkipReason !== "oversized") {
      return currentSkipReason;
    }
    return !isFile(previous) && isFile(current) && this.#mayBeOnlyCopy(current) ? "moved" : undefined;
  }

  /** Returns `true` if a file at a new path may have been moved there from a path that has no snapshot. */
  #mayBeOnlyCopy(entry: TreeEntry): boolean {
    const source = this.#displacedEntries.get(getIdentity(entry));
    if (source) {
      return !source.entry.content && !entry.content;
    }
    // A birth time can prove that a file existed before the scan, but not that it is new.
    const existedBefore = entry.birthtimeMs > 0 && entry.birthtimeMs < this.#getPreviousScanTime();
    if (entry.size === 0 || !(existedBefore || this.#hasLostUnstoredFile)) {
      return false;
    }
    this.#previousHashes ??= new Set(Array.from(this.store.entries.values(), ({ content }) => content?.hash));
    return !entry.content || !this.#previousHashes.has(entry.content.hash);
  }

  #findUnstoredSource(entry: TreeEntry): { path: string; entry: TreeEntry } | undefined {
    const source = this.#displacedEntries.get(getIdentity(entry));
    return source && isUnstoredFile(source.entry) ? source : undefined;
  }

  #readBeforeAndAfter(path: string, previous: TreeEntry | undefined, current: TreeEntry | undefined) {
    const after = this.#readEntryState(current);
    let before = this.#readEntryState(previous);
    for (const change of this.incoming.get(path) ?? []) {
      if (!isSameFileState(before, after)) {
        before = applyIncomingChange(before, after, change);
      }
    }
    return { before, after };
  }

  #readEntryState(entry: TreeEntry | undefined): FileState {
    if (!isFile(entry)) {
      return ABSENT_STATE;
    }
    if (!entry.content) {
      return createOversizedState(entry);
    }
    const bytes = this.store.getContent(entry.content).toString("latin1");
    return { bytes, mode: isSymlinkMode(entry.mode) ? SYMLINK_MODE : entry.mode };
  }

  #getCurrentEntry(path: string): TreeEntry | undefined {
    return this.#scannedEntries.has(path)
      ? (this.#scannedEntries.get(path) ?? undefined)
      : this.store.entries.get(path);
  }

  #getPreviousScanTime(): number {
    return (this.store.startedAt ?? 0) - CLOCK_TOLERANCE_MS;
  }
}

function isUnchanged(previous: TreeEntry | undefined, current: TreeEntry | undefined): boolean {
  if (!previous || !current) {
    return false;
  }
  if (previous.content && current.content) {
    return previous.mode === current.mode && previous.content.hash === current.content.hash;
  }
  return isSameStats(previous, current) && (current.skipReason !== "unreadable" || previous.skipReason !== undefined);
}

/** Returns why a directory above `path` was not entered, if one was not. */
function findParentSkipReason(path: string, getEntry: (path: string) => TreeEntry | undefined) {
  return listParents(path)
    .map((parent) => getEntry(parent))
    .find((entry) => entry?.skipReason && isDirectoryMode(entry.mode))?.skipReason;
}

function listParents(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === "." ? [] : [parent, ...listParents(parent)];
}

/** File systems reuse inode numbers at once, so the birth time is part of the identity. */
function getIdentity({ ino, birthtimeMs }: TreeEntry): string {
  return `${ino} ${birthtimeMs}`;
}

function getDirectoryMode(entry: TreeEntry | undefined): number {
  return entry && isDirectoryMode(entry.mode) ? entry.mode : ABSENT_MODE;
}

function isFile(entry: TreeEntry | undefined): entry is TreeEntry & { mode: number } {
  return entry !== undefined && !isDirectoryMode(entry.mode);
}

function isUnstoredFile(entry: TreeEntry): boolean {
  return !isDirectoryMode(entry.mode) && !entry.content;
}
