import { stat } from "node:fs/promises";
import type { PillionError } from "../base/errors";
import { createWriteError } from "../tools/text-file";

/** Records the version of each file that the agent last read or edited. */
export class ReadHistory {
  /** Maps a path to its `mtimeMs` at the agent's last read or edit. */
  readonly #mtimes = new Map<string, number | undefined>();

  hasRead(path: string): boolean {
    return this.#mtimes.has(path);
  }

  async recordRead(paths: string[]): Promise<void> {
    for (const path of paths) {
      this.#mtimes.set(path, await getMtime(path));
    }
  }

  /** Returns those of `paths` that exist, and that the agent has not read in their current version. */
  async findStalePaths(paths: string[]): Promise<string[]> {
    const mtimes = await Promise.all(paths.map((path) => getMtime(path)));
    return paths.filter((path, index) => mtimes[index] !== undefined && mtimes[index] !== this.#mtimes.get(path));
  }
}

export function createStaleFileError(): PillionError {
  return createWriteError("The file is unread, or has changed since you read it. Read it, then redo your edit.");
}

function getMtime(path: string): Promise<number | undefined> {
  return stat(path).then(
    ({ mtimeMs }) => mtimeMs,
    () => undefined,
  );
}
