import { isAbsentMode, isSameFileState, SYMLINK_MODE, type FileState } from "./file-state";
import { splitNulTerminated, type GitRunner } from "../process/git-runner";
import { readGitObjects, toWorkingBytes } from "./git";
import { hasConflict, revertHunksInLines } from "./hunks";
import { splitLinesWithEndings } from "../tools/line-diff";
import { applyFileChange, revertHunks, createTrackedFile } from "./tracked-file";

/** How a pull, merge, rebase, checkout or reset changed one path between two commits. The modes are git's. */
export interface IncomingChange {
  from: FileState;
  to: FileState;
  /** `git reset` can move HEAD and leave the working tree as it is. */
  isReset: boolean;
}

/** Returns 0 if HEAD has no commit or no reflog. */
export async function getReflogLength(git: GitRunner, directory: string): Promise<number> {
  const output = await git(directory, ["rev-list", "--walk-reflogs", "--count", "HEAD", "--"]).catch(() => 0);
  return Number(output.toString());
}

/** Returns the changes that the last `entryCount` reflog entries made, except commits, by path relative to `directory`. */
export async function readIncomingChanges(
  git: GitRunner,
  directory: string,
  entryCount: number,
): Promise<Map<string, IncomingChange[]>> {
  const changes = new Map<string, IncomingChange[]>();
  for (const { from, to, isReset } of await readHeadMoves(git, directory, entryCount)) {
    const fields = splitNulTerminated(await git(directory, ["diff-tree", "-r", "-z", "--relative", from, to]));
    const rows = fields.filter((_, index) => index % 2 === 0).map((field) => field.slice(1).split(" "));
    const blobs = await readGitObjects(
      git,
      directory,
      rows.flatMap((row) => row.slice(2, 4)),
    );
    for (const [index, row] of rows.entries()) {
      const getFileState = (side: 0 | 1): FileState => ({
        bytes: blobs[2 * index + side] ?? "",
        mode: Number.parseInt(row[side] ?? "0", 8),
      });
      const path = fields[2 * index + 1] ?? "";
      changes.set(path, [...(changes.get(path) ?? []), { from: getFileState(0), to: getFileState(1), isReset }]);
    }
  }
  return changes;
}

/**
 * Returns `before` with the part of `incoming` that is present in `after`. The remaining difference to `after` is the
 * command's own change, including any uncommitted change that it discarded.
 */
export function applyIncomingChange(before: FileState, after: FileState, incoming: IncomingChange): FileState {
  const fromBytes = toWorkingBytes(incoming.from.bytes, before.bytes);
  const toBytes = toWorkingBytes(incoming.to.bytes, after.bytes);
  const from = { bytes: fromBytes, mode: toWorkingMode(incoming.from.mode, before.mode) };
  const isModeUnchanged = incoming.from.mode === incoming.to.mode;
  const to = { bytes: toBytes, mode: isModeUnchanged ? from.mode : toWorkingMode(incoming.to.mode, after.mode) };
  // A three-way merge: the hunks from `to` back to `from` are rebased onto `before`, then reverted.
  const expected = revertHunks(applyFileChange(applyFileChange(createTrackedFile(to), from, "agent"), before, "other"));
  if (isSameFileState(expected, after)) {
    return after;
  }
  const applied = applyFileChange(createTrackedFile(before), expected, "agent");
  const afterLines = splitLinesWithEndings(after.bytes);
  const presentHunks = applyFileChange(applied, after, "other").hunks.filter(
    (hunk) => !incoming.isReset || !hasConflict(hunk, afterLines),
  );
  if (!presentHunks.length) {
    return before;
  }
  const presentIds = new Set(presentHunks.map(({ id }) => id));
  const { text } = revertHunksInLines(
    splitLinesWithEndings(applied.bytes),
    applied.hunks,
    (hunk) => !presentIds.has(hunk.id),
  );
  return { bytes: text, mode: expected.mode };
}

/** Git stores the type and the executable bit. `workingMode` supplies the rest where it agrees with those. */
function toWorkingMode(gitMode: number, workingMode: number): number {
  const isRegularFile = (mode: number) => !isAbsentMode(mode) && mode !== SYMLINK_MODE;
  return isRegularFile(gitMode) && isRegularFile(workingMode) ? workingMode : gitMode;
}

/** Reads the moves of HEAD. Consecutive moves are merged, so leaving a branch and merging it back yields no change. */
async function readHeadMoves(git: GitRunner, directory: string, entryCount: number) {
  const args = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", `-${entryCount + 1}`, "HEAD", "--"];
  const entries = (await git(directory, args)).toString().trimEnd().split("\n").reverse();
  const moves: { from: string; to: string; isReset: boolean }[] = [];
  let previousCommit: string | undefined;
  let currentMove: (typeof moves)[number] | undefined;
  for (const entry of entries) {
    const [commit = "", operation = ""] = entry.split(/[ :]/, 2);
    if (previousCommit === undefined || operation === "commit") {
      currentMove = undefined;
    } else {
      if (!currentMove) {
        currentMove = { from: previousCommit, to: commit, isReset: false };
        moves.push(currentMove);
      }
      currentMove.to = commit;
      currentMove.isReset ||= operation === "reset" && commit !== previousCommit;
    }
    previousCommit = commit;
  }
  return moves.filter(({ from, to }) => from !== to);
}
