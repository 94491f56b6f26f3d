import { t } from "@vscode/l10n";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { getErrorCode } from "../base/errors";
import { getAncestorPaths } from "../base/paths";
import { replacePath, writeFileAtomically } from "../storage/atomic-file";
import { isAbsentMode, findStats, isDirectPath, isOversized, SYMLINK_MODE, type FileState } from "./file-state";

/** Changes `path` from the state `current` to `target`. If it throws, the file is unchanged. */
export function writeFileState(path: string, target: FileState, current: FileState, roots: string[]): void {
  if (isAbsentMode(target.mode)) {
    fs.unlinkSync(path);
    return;
  }
  if (isOversized(target)) {
    throw new Error(t("Its earlier content was over the size limit, and was not stored."));
  }
  createDirectory(dirname(path), roots);
  const stats = findStats(path);
  if (stats && isAbsentMode(current.mode)) {
    if (!stats.isDirectory() || !containsOnlyDirectories(path)) {
      throw new Error(t("Something else now exists at this path."));
    }
    fs.rmSync(path, { recursive: true });
  }
  const content = Buffer.from(target.bytes, "latin1");
  const existingFile = stats?.isFile() ? stats : undefined;
  if (target.mode === SYMLINK_MODE) {
    replacePath(path, (temporaryPath) => fs.symlinkSync(content, temporaryPath));
  } else if (existingFile && target.bytes === current.bytes) {
    fs.chmodSync(path, target.mode);
  } else if (existingFile && existingFile.nlink > 1) {
    overwriteInPlace(path, content, target.mode, existingFile);
  } else {
    try {
      writeFileAtomically(path, content, { mode: target.mode, owner: existingFile });
    } catch (error) {
      // A writable file may have another owner, lie in a read-only directory, or be a mount point.
      if (!existingFile || !["EACCES", "EPERM", "EBUSY"].includes(getErrorCode(error) ?? "")) {
        throw error;
      }
      overwriteInPlace(path, content, target.mode, existingFile);
    }
  }
}

/** Creates `directory` and its missing ancestors. Throws if a symlink or a file has replaced one of them. */
export function createDirectory(directory: string, roots: string[]): void {
  const existingAncestor = getAncestorPaths(directory).find((ancestor) => findStats(ancestor)) ?? directory;
  if (
    !fs.statSync(existingAncestor, { throwIfNoEntry: false })?.isDirectory() ||
    !isDirectPath(existingAncestor, roots)
  ) {
    throw new Error(t("{0} is no longer a directory. Undo that change first.", existingAncestor));
  }
  fs.mkdirSync(directory, { recursive: true });
}

function containsOnlyDirectories(directory: string): boolean {
  return fs
    .readdirSync(directory, { withFileTypes: true })
    .every((entry) => entry.isDirectory() && containsOnlyDirectories(join(directory, entry.name)));
}

/** Keeps the inode, and with it the hard links. The file grows first, so a full disk fails before any byte is replaced. */
function overwriteInPlace(path: string, content: Buffer, mode: number, stats: fs.Stats): void {
  const isReadOnly = !(stats.mode & OWNER_WRITE_BIT);
  if (isReadOnly) {
    fs.chmodSync(path, stats.mode | OWNER_WRITE_BIT);
  }
  const originalContent = Buffer.alloc(Math.min(stats.size, content.length));
  const descriptor = fs.openSync(path, "r+");
  try {
    fs.readSync(descriptor, originalContent, 0, originalContent.length, 0);
    try {
      writeRange(descriptor, content, originalContent.length, content.length);
      writeRange(descriptor, content, 0, originalContent.length);
    } catch (error) {
      fs.ftruncateSync(descriptor, stats.size);
      writeRange(descriptor, originalContent, 0, originalContent.length);
      throw error;
    }
    fs.ftruncateSync(descriptor, content.length);
  } finally {
    fs.closeSync(descriptor);
    if (isReadOnly) {
      fs.chmodSync(path, stats.mode);
    }
  }
  if (mode !== stats.mode) {
    fs.chmodSync(path, mode);
  }
}

function writeRange(descriptor: number, content: Buffer, start: number, end: number): void {
  let offset = start;
  while (offset < end) {
    offset += fs.writeSync(descriptor, content, offset, end - offset, offset);
  }
}

const OWNER_WRITE_BIT = 0o200;
