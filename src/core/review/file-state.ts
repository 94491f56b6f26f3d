import { createHash } from "node:crypto";
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { getErrorCode, ignoreNotFound } from "../base/errors";
import { getAncestorPaths, isPathInside } from "../base/paths";

/** A file's mode and exact bytes, as a latin1 string. The `bytes` of a symlink are its target. */
export interface FileState {
  bytes: string;
  mode: number;
}

/** The stored mode of a file or directory that does not exist. */
export const ABSENT_MODE = 0;
export const ABSENT_STATE: FileState = { bytes: "", mode: ABSENT_MODE };
export const SYMLINK_MODE = 0o120000;
export const MAX_FILE_BYTES = 10 * 1024 * 1024;

/**
 * Reads the file or symlink at `path` itself. A path behind a symlink, or one that exists only in another letter case,
 * is absent: its content belongs to another path. The `roots` themselves may be reached through symlinks.
 */
export function readFileState(path: string, roots: string[]): FileState {
  const stats = findStats(path);
  if (stats?.isSymbolicLink() && isDirectPath(dirname(path), roots)) {
    return { bytes: readContent(path, stats).toString("latin1"), mode: SYMLINK_MODE };
  }
  if (!stats?.isFile() || !isDirectPath(path, roots)) {
    return ABSENT_STATE;
  }
  if (stats.size > MAX_FILE_BYTES) {
    return createOversizedState(stats);
  }
  return { bytes: readContent(path, stats).toString("latin1"), mode: stats.mode };
}

export function tryReadFileState(path: string, roots: string[]): FileState | undefined {
  try {
    return readFileState(path, roots);
  } catch {
    return undefined;
  }
}

/** Returns the bytes of a regular file, or the target of a symlink. */
export function readContent(path: string, stats: Pick<Stats, "mode">): Buffer {
  if (isSymlinkMode(stats.mode)) {
    return readlinkSync(path, "buffer");
  }
  // The flags matter if `path` has been replaced by a symlink or a named pipe since `stats` were read.
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Returns the `lstat` result, or `undefined` if `path` does not exist. */
export function findStats(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return getErrorCode(error) === "ELOOP" ? undefined : ignoreNotFound(error);
  }
}

/** Returns `true` if the existing `path` is reached without a symlink below its root, and in its own letter case. */
export function isDirectPath(path: string, roots: string[]): boolean {
  const realPath = realpathSync.native(path);
  if (realPath === path) {
    return true;
  }
  const realRoots = roots.map((root) => findRealPath(root));
  // Another process may have recorded `path` under another spelling of a root.
  const root =
    roots.find((candidate) => isPathInside(candidate, path)) ??
    getAncestorPaths(path).findLast((ancestor) => realRoots.includes(findRealPath(ancestor)));
  return root !== undefined && realPath === join(findRealPath(root), relative(root, path));
}

/** Returns the real path of `path`, or `path` if it does not exist. */
export function findRealPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

/** A file over `MAX_FILE_BYTES` is represented by a fingerprint. It can be compared and replaced, but not restored. */
export function createOversizedState({ size, mtimeMs, mode }: Pick<Stats, "size" | "mtimeMs" | "mode">): FileState {
  return { bytes: `${OVERSIZED_PREFIX}${size} ${mtimeMs}`, mode };
}

export function isOversized({ bytes }: FileState): boolean {
  return bytes.includes(OVERSIZED_PREFIX);
}

export function isAbsentMode(mode: number): boolean {
  return mode === ABSENT_MODE;
}

export function isSymlinkMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFLNK;
}

export function isDirectoryMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFDIR;
}

export function isSameFileState(first: FileState, second: FileState): boolean {
  return first.mode === second.mode && first.bytes === second.bytes;
}

export function hashContent(content: Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Decodes the latin1 string `bytes` as UTF-8, for display. */
export function decodeUtf8(bytes: string): string {
  return new TextDecoder().decode(Buffer.from(bytes, "latin1"));
}

/** The NUL makes the fingerprint binary, so that it is one hunk and is never shown. */
const OVERSIZED_PREFIX = "\0pillion-oversized-file\0";
