import { realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { JsonFile } from "./json-file";

const ROOT_IDENTITY = z.object({
  /** The path that the user opened, which may contain symlinks. */
  path: z.string(),
  realPath: z.string(),
  /** Device, inode and birth time: a rename keeps them and a copy does not. Absent if the file system lacks one. */
  fileId: z.string().optional(),
});
const ASSOCIATION = z.object({ workspaceFile: z.string().optional(), roots: z.array(ROOT_IDENTITY) });
const LOCATION = z.object({
  /** The root whose key names the storage directory. */
  root: ROOT_IDENTITY.optional(),
  /** The key under which the data was first stored. It names the project on a memory server. */
  projectId: z.string().optional(),
  /** The workspaces, other than `root` opened alone, that use this storage directory. */
  associations: z.array(ASSOCIATION).default([]),
  isOfferDismissed: z.boolean().default(false),
});
export const LOCATION_FORMAT = { schema: LOCATION, migrations: [] };
export const LOCATION_FILE = "location.json";

export type RootIdentity = z.infer<typeof ROOT_IDENTITY>;
export type WorkspaceAssociation = z.infer<typeof ASSOCIATION>;
/** Records which project directories a storage directory belongs to. */
export type StorageLocation = z.infer<typeof LOCATION>;

export interface RootMove {
  from: RootIdentity;
  to: RootIdentity;
}

export function openLocationFile(storageDirectory: string, warn: (message: string) => void): JsonFile<StorageLocation> {
  return new JsonFile(join(storageDirectory, LOCATION_FILE), LOCATION_FORMAT, warn);
}

/** Returns `undefined` unless `path` is an accessible directory. */
export function identifyRoot(path: string): RootIdentity | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    // The birth time is needed because a deleted directory's inode is reused at once.
    const fileId = stats.ino && stats.birthtimeNs ? `${stats.dev}:${stats.ino}:${stats.birthtimeNs}` : undefined;
    return stats.isDirectory() ? { path, realPath: realpathSync.native(path), fileId } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns a move for each root in the location record whose `fileId` now belongs to one of `currentRoots` at another
 * path.
 */
export function findRootMoves({ root, associations }: StorageLocation, currentRoots: RootIdentity[]): RootMove[] {
  const recordedRoots = [...(root ? [root] : []), ...associations.flatMap(({ roots }) => roots)];
  return recordedRoots.flatMap((from) => {
    const to = currentRoots.find(({ fileId, realPath }) => fileId === from.fileId && realPath !== from.realPath);
    if (!to || !from.fileId) {
      return [];
    }
    // A bind mount shows one directory at two real paths.
    const rootAtOldPath = identifyRoot(from.realPath);
    return rootAtOldPath?.realPath === from.realPath && rootAtOldPath.fileId === from.fileId ? [] : [{ from, to }];
  });
}

export function countSharedRoots(first: RootIdentity[], second: RootIdentity[]): number {
  const realPaths = new Set(first.map(({ realPath }) => realPath));
  return second.filter(({ realPath }) => realPaths.has(realPath)).length;
}

/** With a `workspaceFile`, two associations match if they share any root. Without one, all roots must be equal. */
export function isSameWorkspace(first: WorkspaceAssociation, second: WorkspaceAssociation): boolean {
  if (first.workspaceFile !== second.workspaceFile) {
    return false;
  }
  const sharedCount = countSharedRoots(first.roots, second.roots);
  return first.workspaceFile ? sharedCount > 0 : sharedCount === Math.max(first.roots.length, second.roots.length);
}
