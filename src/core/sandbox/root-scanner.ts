import { dirname, join } from "node:path";
import { isProtectedPath } from "../approval/protected-paths";
import { tryReadDirectory } from "../base/directory-entries";
import { findStats, isDirectoryMode, isSymlinkMode } from "../review/file-state";
import type { TreeEntry } from "../review/snapshot-store";
import { isBuildOutput } from "./build-output";
import { isInsideAny } from "./profile";

/** The paths of one root that a sandboxed command must not write or read. All are absolute. */
export interface RootScan {
  /** The outermost protected paths. Each maps to its inode if it is a symlink, which no mount can keep in place. */
  protectedPaths: Map<string, number | undefined>;
  /** The paths that have no snapshot and that a build cannot regenerate, each with the time of its newest change. */
  unrestorablePaths: Map<string, number>;
  /** `isIgnored` is `false` for a file that git may track. */
  restrictedFiles: { path: string; isIgnored: boolean }[];
}

export interface ScanOptions {
  /** The root's latest snapshot. Without one, the root is listed up to `MAX_LISTED_ENTRY_COUNT` entries. */
  entries: ReadonlyMap<string, TreeEntry> | undefined;
  hookPaths: string[];
  isReadRestricted(realPath: string): boolean;
}

/** Classifies the paths of the real directory `root`. */
export class RootScanner {
  /** Caches what depends only on a relative path's name. */
  readonly #descriptions = new Map<string, PathDescription>();

  constructor(readonly root: string) {}

  scan({ entries, hookPaths, isReadRestricted }: ScanOptions): RootScan {
    const scan: RootScan = { protectedPaths: new Map(), unrestorablePaths: new Map(), restrictedFiles: [] };
    const budget = { remainingCount: MAX_LISTED_ENTRY_COUNT };
    const protectedPaths = new Map<string, number | undefined>();
    for (const [relativePath, { mode, ino, ctimeMs, skipReason }] of entries ?? listEntries(this.root, budget)) {
      const isDirectory = isDirectoryMode(mode);
      const { path, isProtected } = this.#describePath(relativePath, isDirectory);
      if (isProtected || isInsideAny(hookPaths, path)) {
        protectedPaths.set(path, isSymlinkMode(mode) ? ino : undefined);
      }
      if (!isDirectory && isReadRestricted(path)) {
        scan.restrictedFiles.push({ path, isIgnored: skipReason === "ignored" });
      }
      if (!skipReason || isSymlinkMode(mode) || path.endsWith("/.git")) {
        continue;
      }
      const isRebuildable = skipReason === "ignored" && isBuildOutput(path, mode);
      let changedAt = ctimeMs;
      if (isDirectory && isRebuildable) {
        const files = tryReadDirectory(path).filter((child) => !child.isDirectory());
        const paths = files.map(({ name }) => join(path, name)).filter(isReadRestricted);
        scan.restrictedFiles.push(...paths.map((childPath) => ({ path: childPath, isIgnored: true })));
      } else if (isDirectory) {
        for (const [childPath, child] of listEntries(path, budget)) {
          changedAt = Math.max(changedAt, child.ctimeMs);
          if (!isDirectoryMode(child.mode) && isReadRestricted(join(path, childPath))) {
            scan.restrictedFiles.push({ path: join(path, childPath), isIgnored: true });
          }
        }
      }
      if (!isRebuildable && !isProtected) {
        scan.unrestorablePaths.set(path, isDirectory && budget.remainingCount <= 0 ? Infinity : changedAt);
      }
    }
    scan.protectedPaths = new Map([...protectedPaths].filter(([path]) => !protectedPaths.has(dirname(path))));
    return scan;
  }

  #describePath(relativePath: string, isDirectory: boolean): PathDescription {
    let description = this.#descriptions.get(relativePath);
    if (description?.isDirectory !== isDirectory) {
      const path = join(this.root, relativePath);
      // A directory is protected if any file in it would be.
      description = {
        path,
        isDirectory,
        isProtected: isProtectedPath(this.root, isDirectory ? join(path, "_") : path),
      };
      this.#descriptions.set(relativePath, description);
    }
    return description;
  }
}

interface PathDescription {
  path: string;
  isDirectory: boolean;
  isProtected: boolean;
}

type ListedEntry = [relativePath: string, entry: Pick<TreeEntry, "mode" | "ino" | "ctimeMs" | "skipReason">];

/** Lists the descendants of `directory`, shallowest first, until `budget` is spent. It enters no dependency directory. */
function listEntries(directory: string, budget: { remainingCount: number }): ListedEntry[] {
  const entries: ListedEntry[] = [];
  const prefixes = [""];
  for (const prefix of prefixes) {
    for (const { name } of tryReadDirectory(join(directory, prefix))) {
      budget.remainingCount--;
      if (budget.remainingCount < 0) {
        return entries;
      }
      const path = join(directory, prefix, name);
      const stats = findStats(path);
      if (stats) {
        entries.push([prefix + name, stats]);
      }
      if (stats?.isDirectory() && name !== ".git" && !isBuildOutput(path, stats.mode)) {
        prefixes.push(`${prefix}${name}/`);
      }
    }
  }
  return entries;
}

/** The total for the directories of one root that have no snapshot. */
const MAX_LISTED_ENTRY_COUNT = 10_000;
