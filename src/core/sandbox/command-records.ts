import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  constants,
  existsSync,
  openSync,
  mkdirSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { ignoreNotFound } from "../base/errors";
import { tryReadTextFile } from "../base/text-file";
import { isProcessRunning } from "../process/process-status";
import { PRIVATE_DIRECTORY_OPTIONS, PRIVATE_FILE_OPTIONS } from "../storage/data-directory";

/** A list of paths for each running command of every Pillion process, one file each in `directory`. */
export class CommandRecords {
  constructor(readonly directory: string) {}

  /** Returns the id of the new record. */
  add(paths: string[]): string {
    const id = `${process.pid}-${randomUUID()}`;
    mkdirSync(this.directory, PRIVATE_DIRECTORY_OPTIONS);
    writeFileSync(join(this.directory, id), serializePaths(paths), PRIVATE_FILE_OPTIONS);
    return id;
  }

  read(id: string): string[] {
    return (tryReadTextFile(join(this.directory, id)) ?? "").split("\n").flatMap((line) => parsePath(line) ?? []);
  }

  readAll(): string[] {
    return this.#listIds().flatMap((id) => this.read(id));
  }

  appendToAll(paths: string[]): void {
    for (const id of this.#listIds()) {
      try {
        // Without O_CREAT, a record that was removed in between stays removed.
        const descriptor = openSync(join(this.directory, id), constants.O_WRONLY | constants.O_APPEND);
        try {
          appendFileSync(descriptor, serializePaths(paths));
        } finally {
          closeSync(descriptor);
        }
      } catch (error) {
        ignoreNotFound(error);
      }
    }
  }

  remove(id: string): void {
    rmSync(join(this.directory, id), { force: true });
  }

  /** Also removes the records of processes that have exited. */
  #listIds(): string[] {
    const ids = existsSync(this.directory) ? readdirSync(this.directory) : [];
    const staleIds = ids.filter((id) => !isProcessRunning(Number.parseInt(id, 10)));
    for (const id of staleIds) {
      this.remove(id);
    }
    return ids.filter((id) => !staleIds.includes(id));
  }
}

function serializePaths(paths: string[]): string {
  return paths.map((path) => `${JSON.stringify(path)}\n`).join("");
}

/** Returns `undefined` for an empty or incomplete line. */
function parsePath(line: string): string | undefined {
  try {
    return JSON.parse(line) as string;
  } catch {
    return undefined;
  }
}
