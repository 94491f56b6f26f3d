import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { getErrorCode, ignoreNotFound } from "../base/errors";
import { isProcessRunning } from "../process/process-status";
import { JsonFile, withFileLock } from "../storage/json-file";

const REVIEW_REFERENCE = z.object({
  directory: z.string(),
  id: z.string(),
  title: z.string(),
  turnId: z.string().optional(),
});
/** `path` is under the owning workspace's root as it was opened. `realPath` has its symlinks resolved. */
const PATH_PAIR = z.object({ path: z.string(), realPath: z.string() });
const OPERATION = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("command"),
    review: REVIEW_REFERENCE,
    /** The roots that had a snapshot when the command started. */
    targets: z.array(PATH_PAIR),
    /** Lists the git commands that ran. Absent if one could run without being listed. */
    gitTraceFile: z.string().optional(),
  }),
  z.object({
    type: z.literal("edit"),
    review: REVIEW_REFERENCE,
    roots: z.array(z.string()),
    targets: z.array(PATH_PAIR.extend({ before: z.object({ bytes: z.string(), mode: z.number() }).optional() })),
    missingDirectories: z.array(z.string()),
  }),
  z.object({ type: z.literal("user"), targets: z.array(PATH_PAIR) }),
]);
const OPERATION_RECORD = z.object({ pid: z.number(), startedAt: z.number(), operation: OPERATION });
export const OPERATION_FORMAT = { schema: OPERATION_RECORD, migrations: [] };

export type ReviewReference = z.infer<typeof REVIEW_REFERENCE>;
export type Operation = z.infer<typeof OPERATION>;
export type CommandOperation = Extract<Operation, { type: "command" }>;
export type EditOperation = Extract<Operation, { type: "edit" }>;

export interface RegisteredOperation<Type = Operation> {
  id: string;
  startedAt: number;
  operation: Type;
  /** Set if the operation ended without being recorded: the latest time at which it can have changed a file. */
  abandonedAt: number | undefined;
}

/** The commands, edits and saves in progress in every Pillion process, one file each. The file persists if its process is killed. */
export class OperationRegistry {
  readonly #records = new Map<string, z.infer<typeof OPERATION_RECORD>>();
  readonly #heartbeatTimers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly directory: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Returns the operations, oldest first. */
  list(): RegisteredOperation[] {
    const fileNames = existsSync(this.directory) ? readdirSync(this.directory) : [];
    const operations = fileNames.flatMap((name) => this.#readOperation(name) ?? []);
    const ids = new Set(operations.map(({ id }) => id));
    for (const id of this.#records.keys()) {
      if (!ids.has(id)) {
        this.#records.delete(id);
      }
    }
    return operations.sort((first, second) => first.startedAt - second.startedAt);
  }

  /** Stores `operation` and returns its id. */
  add(operation: Operation): string {
    const id = randomUUID();
    const file = this.#getFilePath(id, "json");
    const record = { pid: process.pid, startedAt: performance.timeOrigin + performance.now(), operation };
    new JsonFile(file, OPERATION_FORMAT, this.warn).write(record);
    this.#records.set(id, record);
    this.#heartbeatTimers.set(id, setInterval(() => touchIfExists(file), HEARTBEAT_INTERVAL_MS).unref());
    return id;
  }

  /** Rewrites a listed operation whose process has ended. It keeps the time of its last heartbeat. */
  replace(id: string, operation: Operation): void {
    const record = this.#records.get(id);
    const file = [this.#getFilePath(id, "json"), this.#getFilePath(id, "ended")].find((path) => existsSync(path));
    if (!record || !file) {
      return;
    }
    const { atime, mtime } = statSync(file);
    new JsonFile(file, OPERATION_FORMAT, this.warn).write({ ...record, operation });
    utimesSync(file, atime, mtime);
    this.#records.delete(id);
  }

  remove(id: string): void {
    this.#stopHeartbeat(id);
    rmSync(this.#getFilePath(id, "json"), { force: true });
    rmSync(this.#getFilePath(id, "ended"), { force: true });
    rmSync(this.#getFilePath(id, "contended"), { force: true });
  }

  /** Records that another author writes the paths of the operation without having waited for it to finish. */
  markContended(id: string): void {
    writeFileSync(this.#getFilePath(id, "contended"), "");
    // The operation may have been removed in between.
    if (!existsSync(this.#getFilePath(id, "json"))) {
      rmSync(this.#getFilePath(id, "contended"), { force: true });
    }
  }

  isContended(id: string): boolean {
    return existsSync(this.#getFilePath(id, "contended"));
  }

  /** Marks an operation that could not be recorded for later recovery. It renames the file, which works on a full disk. */
  abandon(id: string): void {
    this.#stopHeartbeat(id);
    const file = this.#getFilePath(id, "json");
    if (existsSync(file)) {
      touchIfExists(file);
      renameSync(file, this.#getFilePath(id, "ended"));
    }
  }

  /** Runs `job` under the inter-process lock of the registry directory. */
  runExclusively<Result>(job: () => Promise<Result>): Promise<Result> {
    return withFileLock(this.directory, job);
  }

  #readOperation(name: string): RegisteredOperation | undefined {
    const [, id, extension] = /^([\w-]+)\.(json|ended)$/.exec(name) ?? [];
    if (!id) {
      return undefined;
    }
    const file = join(this.directory, name);
    try {
      const record = this.#records.get(id) ?? new JsonFile(file, OPERATION_FORMAT, this.warn).readIfExists();
      if (!record) {
        return undefined;
      }
      this.#records.set(id, record);
      const { startedAt, operation, pid } = record;
      const heartbeatTime = statSync(file).mtimeMs;
      let abandonedAt: number | undefined;
      if (extension === "ended") {
        abandonedAt = heartbeatTime + 1;
      } else if (
        !this.#heartbeatTimers.has(id) &&
        (!isProcessRunning(pid) || Date.now() - heartbeatTime > HEARTBEAT_TIMEOUT_MS)
      ) {
        abandonedAt = heartbeatTime + SHUTDOWN_GRACE_MS;
      }
      return { id, startedAt, operation, abandonedAt };
    } catch (error) {
      return getErrorCode(error) === "newer-format" ? undefined : ignoreNotFound(error);
    }
  }

  #stopHeartbeat(id: string): void {
    clearInterval(this.#heartbeatTimers.get(id));
    this.#heartbeatTimers.delete(id);
  }

  #getFilePath(id: string, extension: "json" | "ended" | "contended"): string {
    return join(this.directory, `${id}.${extension}`);
  }
}

function touchIfExists(file: string): void {
  try {
    utimesSync(file, new Date(), new Date());
  } catch {
    // Another process has recovered the operation, or the data directory is gone.
  }
}

const HEARTBEAT_INTERVAL_MS = 500;
/** One heartbeat, and the time that the reaper takes to end the commands of a killed process. */
const SHUTDOWN_GRACE_MS = 2000;
/** After this long without a heartbeat, a running process with the same pid is another program. */
const HEARTBEAT_TIMEOUT_MS = 10 * 60_000;
