import { chmodSync, chownSync, renameSync, rmSync, statSync, writeFileSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";

/**
 * Atomically replaces the file at `path`. `mode` and `owner` default to those of the existing file. The package
 * `atomically` is unsuitable: it treats a short write on a full disk as success, and commits the truncated file.
 */
export function writeFileAtomically(
  path: string,
  content: string | Buffer,
  options: { mode?: number; owner?: Pick<Stats, "uid" | "gid"> | undefined } = {},
): void {
  const existingStats = options.mode === undefined ? statSync(path, { throwIfNoEntry: false }) : undefined;
  const { mode = existingStats?.mode, owner = existingStats } = options;
  replacePath(path, (temporaryPath) => {
    writeFileSync(temporaryPath, content, { flag: "wx", mode: mode === undefined ? 0o666 : 0o600 });
    const temporaryStats = statSync(temporaryPath);
    if (owner && (temporaryStats.uid !== owner.uid || temporaryStats.gid !== owner.gid)) {
      chownSync(temporaryPath, owner.uid, owner.gid);
    }
    if (mode !== undefined) {
      chmodSync(temporaryPath, mode);
    }
  });
}

/** Calls `create` with a temporary path, then renames that path to `path`. */
export function replacePath(path: string, create: (temporaryPath: string) => void): void {
  const namePrefix = basename(path).slice(0, MAX_NAME_PREFIX_LENGTH);
  const temporaryPath = join(dirname(path), `.${namePrefix}.${process.pid}.tmp`);
  rmSync(temporaryPath, { force: true });
  try {
    create(temporaryPath);
    renameSync(temporaryPath, path);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw error;
  }
}

/** Keeps the temporary name within the file name limit of the file system. */
const MAX_NAME_PREFIX_LENGTH = 50;
