import { chmodSync, lstatSync, mkdirSync, readdirSync, rmdirSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { getErrorCode } from "../base/errors";
import { tryReadTextFile } from "../base/text-file";

/**
 * Creates an empty directory at `path`, over which the sandbox mounts a read-only one. Git lists no empty directory,
 * and snapshots skip it by its mode.
 */
export function createPlaceholder(path: string): void {
  mkdirSync(path, PLACEHOLDER_MODE);
}

export function isPlaceholder(stats: Stats | undefined): boolean {
  return !!stats?.isDirectory() && (stats.mode & PERMISSION_MASK) === PLACEHOLDER_MODE;
}

/** Whether `path` is a placeholder in which nobody has put a file. */
export function isUnusedPlaceholder(path: string, stats: Stats): boolean {
  try {
    return isPlaceholder(stats) && readdirSync(path).length === listGeneratedNames(path).length;
  } catch {
    // Its last command has ended in between.
    return true;
  }
}

/** Removes the placeholder at `path`. If someone has put a file in it, it becomes an ordinary directory. */
export function removePlaceholder(path: string): void {
  try {
    if (isPlaceholder(lstatSync(path))) {
      for (const name of listGeneratedNames(path)) {
        rmSync(join(path, name), { recursive: true, force: true });
      }
      rmdirSync(path);
    }
  } catch (error) {
    if (getErrorCode(error) === "ENOTEMPTY") {
      chmodSync(path, 0o755);
    }
  }
}

/**
 * An OpenCode that starts during a command installs its plugin package in `.opencode`, with a .gitignore that lists
 * itself. Returns the entries of the placeholder `path` if it has only those.
 */
function listGeneratedNames(path: string): string[] {
  const names = readdirSync(path);
  const isGenerated =
    path.endsWith("/.opencode") &&
    names.every((name) => GENERATED_NAMES.has(name)) &&
    tryReadTextFile(join(path, ".gitignore"))?.split("\n").includes(".gitignore");
  return isGenerated ? names : [];
}

const GENERATED_NAMES = new Set([".gitignore", "node_modules", "package.json", "package-lock.json", "bun.lock"]);
/** The sticky bit has no effect on a private directory, so no ordinary directory has this mode. */
const PLACEHOLDER_MODE = 0o1700;
/** Excludes the set-group-ID bit, which a directory inherits from its parent. */
const PERMISSION_MASK = 0o1777;
