import { chmodSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/** A recursive `rmSync` that also removes read-only directories, which only root can empty as they are. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    makeTreeWritable(path);
    rmSync(path, { recursive: true, force: true });
  }
}

/** Runs `job` while the owner can add and remove the entries of `directory`. */
export function withWritableDirectory(directory: string, job: () => void): void {
  const { mode } = lstatSync(directory);
  if ((mode & OWNER_PERMISSIONS) === OWNER_PERMISSIONS) {
    job();
    return;
  }
  chmodSync(directory, mode | OWNER_PERMISSIONS);
  try {
    job();
  } finally {
    chmodSync(directory, mode);
  }
}

/** Follows no symlink. */
function makeTreeWritable(path: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    chmodSync(path, OWNER_PERMISSIONS);
    for (const name of readdirSync(path)) {
      makeTreeWritable(join(path, name));
    }
  }
}

const OWNER_PERMISSIONS = 0o700;
