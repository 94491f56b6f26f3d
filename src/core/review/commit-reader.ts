import { dirname, relative } from "node:path";
import { isAbsentMode } from "./file-state";
import { findRepository, type GitRunner } from "../process/git-runner";
import { readGitObjects, toWorkingBytes } from "./git";
import type { Hunk } from "./hunks";
import { diffLines, splitLinesWithEndings } from "../tools/line-diff";
import type { TrackedFile } from "./tracked-file";

/** The stored `head` of a file that is outside a repository, or in one whose HEAD has no commit. */
const NO_COMMIT = "";
const NULL_OBJECT_ID = "0".repeat(40);

export interface CommittedChanges {
  hunks: Set<Hunk>;
  /** The commits created or deleted the file, and the working tree agrees with the result. */
  includesCreationOrDeletion: boolean;
}

export function hasCommit(head: string): boolean {
  return head !== NO_COMMIT;
}

/** Read-only access to the user's repositories. It caches each HEAD, so use an instance for one pass over a review. */
export class CommitReader {
  readonly #repositoriesByDirectory = new Map<string, string | undefined>();
  readonly #headsByRepository = new Map<string, Promise<string>>();

  constructor(private readonly git: GitRunner | undefined) {}

  /** Returns the HEAD commit of the repository that contains `path`, or `NO_COMMIT`. */
  getHeadCommit(path: string): Promise<string> {
    const repository = this.#findRepository(path);
    if (!repository || !this.git) {
      return Promise.resolve(NO_COMMIT);
    }
    const head =
      this.#headsByRepository.get(repository) ??
      this.git(repository, ["rev-parse", "--verify", "HEAD"]).then(
        (output) => output.toString().trim(),
        () => NO_COMMIT,
      );
    this.#headsByRepository.set(repository, head);
    return head;
  }

  /** Returns the changes of `file` that `newCommit` contains and `oldCommit` does not. */
  async findCommittedHunks(
    path: string,
    file: TrackedFile,
    oldCommit: string,
    newCommit: string,
  ): Promise<CommittedChanges> {
    const repository = this.#findRepository(path);
    if (!repository || !this.git || path.includes("\n")) {
      return { hunks: new Set(), includesCreationOrDeletion: false };
    }
    const relativePath = relative(repository, path).replaceAll("\\", "/");
    const [oldBlob, newBlob] = await readGitObjects(this.git, repository, [
      `${hasCommit(oldCommit) ? oldCommit : NULL_OBJECT_ID}:${relativePath}`,
      `${newCommit}:${relativePath}`,
    ]);
    const oldHunks = findHunksInBlob(oldBlob ?? "", file);
    const hunks = new Set([...findHunksInBlob(newBlob ?? "", file)].filter((hunk) => !oldHunks.has(hunk)));
    const wasAbsent = oldBlob === undefined;
    const isAbsent = newBlob === undefined;
    return { hunks, includesCreationOrDeletion: wasAbsent !== isAbsent && isAbsent === isAbsentMode(file.mode) };
  }

  #findRepository(path: string): string | undefined {
    const directory = dirname(path);
    if (!this.#repositoriesByDirectory.has(directory)) {
      this.#repositoriesByDirectory.set(directory, findRepository(directory));
    }
    return this.#repositoriesByDirectory.get(directory);
  }
}

/** Returns the `hunks` whose lines are the same in `blob` as in `bytes`. */
function findHunksInBlob(blob: string, { bytes, hunks }: TrackedFile): Set<Hunk> {
  // The blob and the working file may have different line endings.
  const splitNormalizedLines = (text: string) => splitLinesWithEndings(text).map((line) => line.replace(/\r\n$/, "\n"));
  const edits = diffLines(splitNormalizedLines(bytes), splitNormalizedLines(toWorkingBytes(blob, bytes)));
  const intersectsEdit = ({ start, end }: Hunk) =>
    edits.some((edit) =>
      start === end ? edit.start <= end && start <= edit.end : edit.start < end && start < edit.end,
    );
  return new Set(hunks.filter((hunk) => !intersectsEdit(hunk)));
}
