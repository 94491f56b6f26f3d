import { dirname } from "node:path";
import { getAncestorPaths } from "../base/paths";
import type { FileStateChange } from "./change-set";
import { hasCommit, type CommitReader } from "./commit-reader";
import { ABSENT_MODE, isAbsentMode, isOversized, isSameFileState, type FileState } from "./file-state";
import { hasConflict, type ChangeAuthor, type Hunk } from "./hunks";
import { splitLinesWithEndings } from "../tools/line-diff";
import type { FileMetadata, PendingFile, ReviewIndex, ReviewStore, UnrestorablePath } from "./review-store";
import { applyFileChange, hasPendingChanges, acceptHunks, createTrackedFile, type TrackedFile } from "./tracked-file";

export interface StepOrigin {
  author: ChangeAuthor;
  byCommand: boolean;
  turnId: string | undefined;
  snapshotTime?: number | undefined;
}

/** The changes to a review's index while its lock is held. It never writes to the working tree. */
export class ReviewTransaction {
  readonly files: Map<string, PendingFile>;
  /** The shelved versions of each path, oldest first. */
  readonly shelved = new Map<string, PendingFile[]>();
  readonly #unrestorableByPath: Map<string, UnrestorablePath>;
  readonly #acceptedPaths: string[] = [];

  constructor(
    readonly index: ReviewIndex,
    private readonly store: ReviewStore,
    readonly commitReader: CommitReader,
  ) {
    this.files = new Map(index.files.map((file) => [file.path, file]));
    this.#unrestorableByPath = new Map(index.unrestorable.map((entry) => [entry.path, entry]));
    for (const file of index.shelved) {
      this.#shelveFile(file);
    }
  }

  updateFile(file: TrackedFile, metadata: FileMetadata): void {
    if (hasPendingChanges(file)) {
      this.files.set(metadata.path, this.store.writeTrackedFile(file, metadata));
    } else {
      this.files.delete(metadata.path);
    }
  }

  /** Accepts the hunk `hunkId`, or the whole file if it is omitted. */
  acceptChanges(pendingFile: PendingFile, hunkId?: string): void {
    this.#acceptedPaths.push(pendingFile.path);
    this.shelved.delete(pendingFile.path);
    if (hunkId === undefined) {
      this.files.delete(pendingFile.path);
    } else {
      const file = acceptHunks(this.store.readTrackedFile(pendingFile), (hunk) => hunk.id === hunkId);
      this.updateFile(file, { ...pendingFile, hasKeptHunks: true });
    }
  }

  async addStep({ path, before, after }: FileStateChange, origin: StepOrigin): Promise<void> {
    const { author, byCommand, turnId, snapshotTime } = origin;
    const timestamp = Date.now();
    const previous = this.#applyExternalChange(path, before);
    const file = applyFileChange(previous?.file ?? createTrackedFile(before), after, author);
    // An oversized file can be restored only to a smaller version that the review has already stored.
    if (
      isOversized(before) &&
      (!previous || file.hunks.some((hunk) => isOversized({ bytes: hunk.before, mode: ABSENT_MODE })))
    ) {
      this.addUnrestorable({ at: timestamp, path, reason: "oversized" });
      return;
    }
    const metadata = previous?.metadata;
    this.updateFile(file, {
      ...metadata,
      path,
      head: metadata?.head ?? (await this.commitReader.getHeadCommit(path)),
      since: metadata?.since ?? timestamp,
      byCommand: byCommand || (metadata?.byCommand ?? false),
    });
    const storedStates = { before: this.store.writeState(before), after: this.store.writeState(after) };
    this.index.steps.push({ at: timestamp, path, ...storedStates, byCommand, turnId, snapshotTime });
  }

  addUnrestorable(entry: UnrestorablePath): void {
    this.#unrestorableByPath.delete(entry.path);
    this.#unrestorableByPath.set(entry.path, entry);
  }

  /** Applies another author's change of `path` to `state`, and accepts the hunks that the user has committed. */
  async reconcileFile(path: string, state: FileState): Promise<void> {
    const pendingFile = this.files.get(path);
    const head = await this.commitReader.getHeadCommit(path);
    if (pendingFile?.head === head && isSameFileState(this.store.readState(pendingFile), state)) {
      return;
    }
    const current = this.#applyExternalChange(path, state);
    if (!current) {
      this.files.delete(path);
      return;
    }
    let { file, metadata } = current;
    if (hasCommit(head) && head !== metadata.head) {
      const committed = await this.commitReader.findCommittedHunks(path, file, metadata.head, head);
      if (committed.hunks.size || (committed.includesCreationOrDeletion && !file.hunks.length)) {
        file = acceptHunks(file, (hunk) => committed.hunks.has(hunk));
        metadata = { ...metadata, hasKeptHunks: true };
        this.#acceptedPaths.push(path);
      }
    }
    this.updateFile(file, { ...metadata, head });
  }

  /** Clears the pending directory changes and the unrestorable paths. Call it when no pending file remains. */
  clearDirectoriesAndUnrestorablePaths(): void {
    this.#unrestorableByPath.clear();
    for (const step of this.index.directories) {
      step.isPending = false;
    }
  }

  /** Writes the changes back into the index. */
  commit(): void {
    const { index } = this;
    const acceptedDirectories = new Set(this.#acceptedPaths.flatMap((path) => getAncestorPaths(dirname(path))));
    for (const step of index.directories) {
      step.isPending &&= !acceptedDirectories.has(step.path);
    }
    if (this.#acceptedPaths.length && !this.files.size) {
      this.clearDirectoriesAndUnrestorablePaths();
    }
    index.files = [...this.files.values()];
    index.shelved = [...this.shelved.values()].flat();
    index.unrestorable = [...this.#unrestorableByPath.values()].slice(-MAX_UNRESTORABLE_PATHS);
  }

  /** Returns the pending changes of `path` rebased onto `state`, if any remain. Hunks that disappear are shelved. */
  #applyExternalChange(path: string, state: FileState): { file: TrackedFile; metadata: FileMetadata } | undefined {
    const pendingFile = this.files.get(path);
    const previous = pendingFile ? this.store.readTrackedFile(pendingFile) : createTrackedFile(state);
    if (pendingFile && isSameFileState(previous, state)) {
      return { file: previous, metadata: pendingFile };
    }
    let file = applyFileChange(previous, state, "other");
    let metadata: FileMetadata | undefined = pendingFile;
    const hasLostChanges = file.hunks.length < previous.hunks.length || file.modeBefore !== previous.modeBefore;
    for (const candidate of this.shelved.get(path)?.toReversed() ?? []) {
      const restored = restoreShelvedHunks(file, this.store.readTrackedFile(candidate));
      if (restored) {
        file = restored;
        metadata = {
          ...candidate,
          byCommand: candidate.byCommand || (metadata?.byCommand ?? false),
          hasKeptHunks: candidate.hasKeptHunks ?? metadata?.hasKeptHunks,
        };
        this.shelved.set(path, this.shelved.get(path)?.filter((other) => other !== candidate) ?? []);
      }
    }
    if (pendingFile && (hasLostChanges || !hasPendingChanges(file))) {
      this.#shelveFile(pendingFile);
    }
    return metadata && hasPendingChanges(file) ? { file, metadata } : undefined;
  }

  #shelveFile(file: PendingFile): void {
    this.shelved.set(file.path, [...(this.shelved.get(file.path) ?? []), file].slice(-MAX_SHELVED_VERSIONS));
  }
}

/** Returns `file` with the hunks of `shelved` that have reappeared in its content, or `undefined` if it has none. */
function restoreShelvedHunks(file: TrackedFile, shelved: TrackedFile): TrackedFile | undefined {
  if (isSameFileState(file, shelved)) {
    return shelved;
  }
  const lines = splitLinesWithEndings(file.bytes);
  const rebased = applyFileChange(shelved, file, "other");
  const intersects = (first: Hunk, second: Hunk) =>
    first.start === second.start || (first.start < second.end && second.start < first.end);
  const reappearedHunks = rebased.hunks.filter(
    (hunk) => !hasConflict(hunk, lines) && !file.hunks.some((other) => intersects(hunk, other)),
  );
  if (!reappearedHunks.length || isAbsentMode(file.mode)) {
    return undefined;
  }
  const hunks = [...file.hunks, ...reappearedHunks].sort((first, second) => first.start - second.start);
  return { ...file, hunks, modeBefore: hasPendingChanges(file) ? file.modeBefore : rebased.modeBefore };
}

const MAX_SHELVED_VERSIONS = 5;
const MAX_UNRESTORABLE_PATHS = 1000;
