import { randomUUID } from "node:crypto";
import { cpSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { removeTree, withWritableDirectory } from "../base/read-only-directories";
import { findStats } from "../review/file-state";
import { splitNulTerminated, type GitRunner } from "../process/git-runner";

/** A protected path that a sandboxed command created, and that was moved out of the workspace. */
export interface QuarantinedPath {
  path: string;
  storedPath: string;
}

export function quarantinePaths(root: string, paths: string[], quarantineDirectory: string): QuarantinedPath[] {
  const directory = join(quarantineDirectory, randomUUID());
  return paths
    .filter((path) => findStats(path))
    .map((path) => {
      const storedPath = join(directory, relative(root, path));
      mkdirSync(dirname(storedPath), { recursive: true });
      withWritableDirectory(dirname(path), () => movePath(path, storedPath));
      return { path, storedPath };
    });
}

/** Moves each of `entries` back, unless its path has been used again. */
export function restoreQuarantinedPaths(entries: QuarantinedPath[]): void {
  for (const { path, storedPath } of entries.filter((entry) => !findStats(entry.path))) {
    mkdirSync(dirname(path), { recursive: true });
    // The review takes a renamed file for the only copy of an older one, and would report that Undo cannot remove it.
    withWritableDirectory(dirname(path), () => copyAndRemove(storedPath, path));
  }
}

/**
 * Whether git's index has `path` with its present content. A sandboxed command cannot write to the index, so the file
 * came from the user's checkout, merge or `git add`.
 */
export async function matchesGitIndex(git: GitRunner, root: string, path: string): Promise<boolean> {
  const listFiles = async (...flags: string[]) =>
    splitNulTerminated(await git(root, ["--literal-pathspecs", "ls-files", "-z", ...flags, "--", path]));
  try {
    const [trackedFiles, changedFiles] = await Promise.all([listFiles(), listFiles("--modified", "--others")]);
    return trackedFiles.length > 0 && changedFiles.length === 0;
  } catch {
    // `root` is not in a repository.
    return false;
  }
}

/** A rename keeps the writes of a program that still has a file open. */
function movePath(source: string, destination: string): void {
  try {
    renameSync(source, destination);
  } catch {
    // The data directory can be on another file system than the workspace.
    copyAndRemove(source, destination);
  }
}

function copyAndRemove(source: string, destination: string): void {
  cpSync(source, destination, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
  removeTree(source);
}
