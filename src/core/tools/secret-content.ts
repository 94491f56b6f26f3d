import { realpathSync } from "node:fs";
import type { FileDiff } from "../../shared/transcript";
import { isSecretFile } from "../base/secret-files";

/** Returns `true` if `path`, or the file that it links to, is a secret file. Synchronous, for the event stream. */
export function isSecretPath(path: string): boolean {
  if (isSecretFile(path)) {
    return true;
  }
  try {
    return isSecretFile(realpathSync.native(path));
  } catch {
    // A path that cannot be resolved cannot be read either.
    return false;
  }
}

/** Returns `diff` with its line counts and without its lines. */
export function omitDiffLines(diff: FileDiff): FileDiff {
  return { ...diff, lines: [], cut: true };
}
