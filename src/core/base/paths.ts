import { readlink, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import * as nodePath from "node:path";

/** Returns `true` if `path` is `directory` or a descendant of it. Does not resolve symlinks. */
export function isPathInside(directory: string, path: string, platformPath: nodePath.PlatformPath = nodePath): boolean {
  const relativePath = platformPath.relative(directory, path);
  return (
    relativePath !== ".." && !relativePath.startsWith(`..${platformPath.sep}`) && !platformPath.isAbsolute(relativePath)
  );
}

export function expandHome(path: string, homeDirectory = homedir()): string {
  return /^~($|[\\/])/.test(path) ? homeDirectory + path.slice(1) : path;
}

/** Returns the real path that a write to `path` would modify. Unlike `realpath`, it also follows dangling symlinks. */
export async function resolveSymlinks(path: string, symlinkDepth = 0): Promise<string> {
  const realPath = await realpath(path).catch(() => undefined);
  if (realPath !== undefined) {
    return realPath;
  }
  const parent = nodePath.dirname(path);
  if (parent === path || symlinkDepth > MAX_SYMLINK_DEPTH) {
    return path;
  }
  const realParent = await resolveSymlinks(parent, symlinkDepth);
  const entryPath = nodePath.join(realParent, nodePath.basename(path));
  const target = await readlink(entryPath).catch(() => undefined);
  if (target === undefined) {
    return entryPath;
  }
  // `path.resolve` would collapse a `..` in `target` before the symlinks that precede it are resolved.
  const targetPath = nodePath.isAbsolute(target) ? target : realParent + nodePath.sep + target;
  return resolveSymlinks(targetPath, symlinkDepth + 1);
}

/** Resolves the symlinks in `path` and `roots`. `realRoot` is the first root that contains `realPath`, if any. */
export async function resolveInRoots(
  path: string,
  roots: readonly string[],
): Promise<{ realPath: string; realRoot: string | undefined }> {
  const realPath = await resolveSymlinks(path);
  const realRoots = await Promise.all(roots.map((root) => resolveSymlinks(root)));
  return { realPath, realRoot: realRoots.find((root) => isPathInside(root, realPath)) };
}

/**
 * Returns the form in which rules compare a path or a pattern whose symlinks are resolved. macOS and Windows ignore
 * letter case, and macOS also Unicode normalization. The result is for comparison only, never for opening a file.
 */
export function foldPath(path: string): string {
  if (process.platform === "darwin") {
    return path.toLowerCase().normalize("NFC");
  }
  return process.platform === "win32" ? path.toLowerCase() : path;
}

/** Returns `directory` and all its ancestors, nearest first. */
export function getAncestorPaths(directory: string): string[] {
  const parent = nodePath.dirname(directory);
  return parent === directory ? [directory] : [directory, ...getAncestorPaths(parent)];
}

const MAX_SYMLINK_DEPTH = 40;

/** Returns a form of `path` that is equal for every spelling of the same file. */
export async function canonicalizePath(path: string): Promise<string> {
  return foldPath(await resolveSymlinks(path));
}
