import type { FileState } from "./file-state";
import type { UnrestorableReason } from "./review-store";

export interface FileStateChange {
  path: string;
  before: FileState;
  after: FileState;
}

/** `modeBefore` or `mode` is `ABSENT_MODE` if the directory does not exist on that side. */
export interface DirectoryChange {
  path: string;
  modeBefore: number;
  mode: number;
}

/** The changes of one tool call. Each element of `files` reads its contents lazily, to bound memory use. */
export interface ChangeSet {
  files: (() => FileStateChange)[];
  directories: DirectoryChange[];
  unrestorable: { path: string; reason: UnrestorableReason }[];
}

export function createChangeSet(): ChangeSet {
  return { files: [], directories: [], unrestorable: [] };
}
