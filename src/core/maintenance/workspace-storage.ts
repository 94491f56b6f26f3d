import { t } from "@vscode/l10n";
import { existsSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PillionError, getErrorMessage } from "../base/errors";
import { getKeyForRealPath, getWorkspaceStorageDirectory } from "../storage/data-directory";
import {
  countSharedRoots,
  findRootMoves,
  identifyRoot,
  isSameWorkspace,
  LOCATION_FILE,
  openLocationFile,
  type WorkspaceAssociation,
  type StorageLocation,
  type RootIdentity,
} from "../storage/location";
import { completeRelocation, relocateStorage } from "./relocation";
import { hasUserData, inferRoot, listDirectoryEntries } from "./storage-contents";
import { acquireLease, LEASE_DIRECTORY } from "./storage-lease";
import { isFormatError, toStorageError, withFileLockSync } from "../storage/json-file";

export interface WorkspaceStorageOptions {
  dataDirectory: string;
  getRoots(): string[];
  getWorkspaceFile(): string | undefined;
  /** Overrides the lookup, for a caller that already knows where its data is. */
  directory: string | undefined;
  warn(message: string): void;
}

/** Stored data that may belong to the open workspace, though its location record does not confirm that. */
export interface DetachedData {
  id: string;
  /** Absent for data of an earlier version that contains no path. */
  root: string | undefined;
  /**
   * `orphaned`: none of its roots exists, so it is moved to this workspace. `related`: it stays in place and is shared.
   */
  kind: "orphaned" | "related";
  isOfferDismissed: boolean;
}

interface StorageEntry {
  directory: string;
  location: StorageLocation;
}

/** Finds a workspace's storage directory, also after its roots were reordered, removed, renamed or moved. */
export class WorkspaceStorage {
  readonly directory: string;
  /** The real path of the first root at the time of opening. */
  readonly realRoot: string;
  readonly #root: RootIdentity;
  readonly #parentDirectory: string;
  readonly #defaultDirectory: string;
  readonly #warn: (message: string) => void;
  #location: StorageLocation | undefined;
  #releaseLease: (() => void) | undefined;
  /** While `true`, the location record keeps the old paths, so that a later relocation can rewrite them. */
  #hasPendingMove = false;

  constructor(private readonly options: WorkspaceStorageOptions) {
    const [path = ""] = options.getRoots();
    this.#defaultDirectory = getWorkspaceStorageDirectory(options.dataDirectory, path);
    this.#parentDirectory = dirname(this.#defaultDirectory);
    this.#root = identifyRoot(path) ?? { path, realPath: path };
    this.#warn = (message) => options.warn(message);
    this.realRoot = this.#root.realPath;
    let directory = options.directory ?? this.#defaultDirectory;
    this.#tryWithLock(() => {
      if (!options.directory) {
        this.#relocateMovedRoots();
        directory = this.#selectDirectory();
      }
      this.#releaseLease = acquireLease(directory);
      this.#location = options.directory
        ? openLocationFile(directory, this.#warn).read()
        : this.#recordAssociation(directory);
    });
    this.directory = directory;
  }

  /** The project's name on a memory server, which stays the same after a move. */
  get projectId(): string {
    return this.#location?.projectId ?? basename(this.directory);
  }

  /** The working directory of the sessions that were stored without one. */
  get defaultSessionDirectory(): string {
    return this.#location?.root?.realPath ?? this.realRoot;
  }

  /** Call when roots were added, removed or reordered. */
  recordRoots(): void {
    this.#tryWithLock(() => this.#recordAssociation(this.directory));
  }

  /** Returns the undismissed detached data to suggest for reattachment, if this workspace has no data itself. */
  findReattachSuggestions(): DetachedData[] {
    return this.#hasData(this.directory) ? [] : this.findDetachedData().filter((data) => !data.isOfferDismissed);
  }

  findDetachedData(): DetachedData[] {
    const { roots } = this.#getAssociation();
    const isEmpty = !this.#hasData(this.directory);
    return this.#listEntries().flatMap((entry): DetachedData[] => {
      const { directory, location } = entry;
      if (directory === this.directory) {
        return [];
      }
      const root = this.#findRoot(entry);
      const recordedRoots = [
        ...(root ? [root] : []),
        ...location.associations.flatMap((association) => association.roots),
      ];
      const kind = recordedRoots.some(({ realPath }) => existsSync(realPath)) ? "related" : "orphaned";
      const isCandidate = kind === "orphaned" || (isEmpty && countSharedRoots(recordedRoots, roots) > 0);
      const { isOfferDismissed } = location;
      return isCandidate && this.#hasData(directory)
        ? [{ id: basename(directory), root: root?.path, kind, isOfferDismissed }]
        : [];
    });
  }

  /** Orphaned data is usable at once. Related data is used from the next time that the workspace is opened. */
  reattach(id: string): DetachedData {
    return withFileLockSync(this.#parentDirectory, () => {
      const data = this.findDetachedData().find((candidate) => candidate.id === id);
      if (!data) {
        throw new PillionError("bad-input", t("There is no data “{0}” to reattach here.", id));
      }
      const directory = join(this.#parentDirectory, id);
      const location = openLocationFile(directory, this.#warn).read();
      // If the root is unknown, no stored path matches, but the sessions must still record a different working
      // directory.
      const from = this.#findRoot({ directory, location }) ?? { path: directory, realPath: directory };
      if (data.kind === "orphaned") {
        relocateStorage(directory, { ...location, root: from }, [{ from, to: this.#root }], this.#warn);
        this.#location = openLocationFile(this.directory, this.#warn).read();
      } else {
        openLocationFile(directory, this.#warn).write({ ...location, root: from });
        this.#recordAssociation(directory);
      }
      return data;
    });
  }

  dismissReattachSuggestions(offers: DetachedData[]): void {
    this.#tryWithLock(() => {
      for (const { directory, location } of this.#listEntries()) {
        if (offers.some(({ id }) => id === basename(directory))) {
          openLocationFile(directory, this.#warn).write({ ...location, isOfferDismissed: true });
        }
      }
    });
  }

  close(): void {
    const releaseLease = this.#releaseLease;
    this.#releaseLease = undefined;
    if (releaseLease && existsSync(this.directory)) {
      this.#tryWithLock(() => {
        releaseLease();
        this.#removeIfUnused();
      });
    } else {
      releaseLease?.();
    }
  }

  /** Commands such as `pillion usage` open a workspace in any directory, and store nothing. */
  #removeIfUnused(): void {
    const isEmpty = listDirectoryEntries(this.directory).every(
      (name) => name === LOCATION_FILE || name === LEASE_DIRECTORY,
    );
    if (isEmpty && !listDirectoryEntries(join(this.directory, LEASE_DIRECTORY)).length) {
      openLocationFile(this.directory, this.#warn).assertSupported();
      rmSync(this.directory, { recursive: true });
    }
  }

  #relocateMovedRoots(): void {
    for (const name of listDirectoryEntries(this.#parentDirectory)) {
      this.#tryMove(name, () => completeRelocation(join(this.#parentDirectory, name), this.#warn));
    }
    const entries = this.#listEntries();
    const currentRoots = [...this.#getAssociation().roots, ...this.#findDisplacedRoots(entries)];
    for (const { directory, location } of entries) {
      const moves = findRootMoves(location, currentRoots).filter(({ from, to }) => {
        // Two projects that swapped paths must not have their data merged.
        const target = join(this.#parentDirectory, getKeyForRealPath(to.realPath));
        return !existsSync(from.realPath) || !this.#hasData(target);
      });
      const [move] = moves;
      if (move) {
        this.#tryMove(move.from.path, () => relocateStorage(directory, location, moves, this.#warn));
      }
    }
  }

  #tryMove(source: string, move: () => void): void {
    try {
      move();
    } catch (error) {
      this.#hasPendingMove = true;
      this.#warn(
        t("The chats and pending changes of {0} have not been moved yet. {1}", source, getErrorMessage(error)),
      );
    }
  }

  /** After `mv project old && cp -r old project`, the data belongs to the original, which is now a sibling. */
  #findDisplacedRoots(entries: StorageEntry[]): RootIdentity[] {
    const fileId = entries.find(({ directory }) => directory === this.#defaultDirectory)?.location.root?.fileId;
    if (!fileId || fileId === this.#root.fileId) {
      return [];
    }
    const parent = dirname(this.realRoot);
    return listDirectoryEntries(parent)
      .flatMap((name) => identifyRoot(join(parent, name)) ?? [])
      .filter((sibling) => sibling.fileId === fileId);
  }

  #selectDirectory(): string {
    const currentAssociation = this.#getAssociation();
    const entries = this.#listEntries();
    const findDirectory = (matches: (association: WorkspaceAssociation) => boolean) =>
      entries.find(({ location }) => location.associations.some(matches))?.directory;
    const hasSameRoots = ({ roots }: WorkspaceAssociation) =>
      roots.length > 1 && roots.map(getRealPath).join("\0") === currentAssociation.roots.map(getRealPath).join("\0");
    const associatedDirectory =
      findDirectory((association) => isSameWorkspace(association, currentAssociation)) ??
      // "Save Workspace As" changes only the workspace file.
      findDirectory(hasSameRoots);
    if (associatedDirectory || this.#hasData(this.#defaultDirectory)) {
      return associatedDirectory ?? this.#defaultDirectory;
    }
    // The CLI, run in a workspace's first root, shares that workspace's data.
    return findDirectory(({ roots }) => roots[0]?.realPath === this.realRoot) ?? this.#defaultDirectory;
  }

  /** Makes `directory` the only storage directory that is associated with the open workspace. */
  #recordAssociation(directory: string): StorageLocation {
    const locationFile = openLocationFile(directory, this.#warn);
    const location = locationFile.read();
    const originalJson = JSON.stringify(location);
    const currentAssociation = this.#getAssociation();
    const isOtherWorkspace = (association: WorkspaceAssociation) => !isSameWorkspace(association, currentAssociation);
    const isDefault = directory === this.#defaultDirectory;
    const updatedLocation = { ...location, root: isDefault ? this.#root : location.root };
    if (this.#hasPendingMove && location.root) {
      return location;
    }
    if (!isDefault || currentAssociation.workspaceFile || currentAssociation.roots.length > 1) {
      updatedLocation.associations = [...location.associations.filter(isOtherWorkspace), currentAssociation];
    }
    if (JSON.stringify(updatedLocation) !== originalJson) {
      locationFile.write(updatedLocation);
      for (const otherEntry of this.#listEntries()) {
        const associations = otherEntry.location.associations.filter(isOtherWorkspace);
        if (otherEntry.directory !== directory && associations.length < otherEntry.location.associations.length) {
          openLocationFile(otherEntry.directory, this.#warn).write({ ...otherEntry.location, associations });
        }
      }
    }
    return updatedLocation;
  }

  #getAssociation(): WorkspaceAssociation {
    const roots = this.options.getRoots().flatMap((root) => identifyRoot(root) ?? []);
    return { workspaceFile: this.options.getWorkspaceFile(), roots };
  }

  #findRoot({ directory, location }: StorageEntry): RootIdentity | undefined {
    const { roots } = this.#getAssociation();
    return (
      location.root ??
      roots.find(({ realPath }) => getKeyForRealPath(realPath) === basename(directory)) ??
      ignoreFormatError(() => inferRoot(directory, this.realRoot, this.#warn))
    );
  }

  #hasData(directory: string): boolean {
    return ignoreFormatError(() => hasUserData(directory, this.#warn)) ?? true;
  }

  #listEntries(): StorageEntry[] {
    return listDirectoryEntries(this.#parentDirectory).flatMap((name) => {
      const directory = join(this.#parentDirectory, name);
      const location =
        /-[\da-f]{12}$/.test(name) && ignoreFormatError(() => openLocationFile(directory, this.#warn).read());
      return location ? { directory, location } : [];
    });
  }

  /**
   * Runs `job` under the lock and reports an error as a warning, so a workspace opens even if storage is not writable.
   */
  #tryWithLock(job: () => void): void {
    try {
      withFileLockSync(this.#parentDirectory, job);
    } catch (error) {
      this.#warn(getErrorMessage(toStorageError(error)));
    }
  }
}

function getRealPath({ realPath }: RootIdentity): string {
  return realPath;
}

/** Returns `undefined` on a format error, so that another workspace's data cannot prevent this one from opening. */
function ignoreFormatError<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (isFormatError(error)) {
      return undefined;
    }
    throw error;
  }
}
