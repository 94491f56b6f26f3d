import { t } from "@vscode/l10n";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { lock, lockSync } from "proper-lockfile";
import * as z from "zod";
import { getErrorCode, PillionError, getErrorMessage } from "../base/errors";
import { writeFileAtomically } from "./atomic-file";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "./data-directory";

/** A stored format. Any change of `schema`, an added key included, needs a new entry in `migrations`. */
export interface FileFormat<Value> {
  schema: z.ZodType<Value>;
  /** The entry at index `n` converts version `n + 1` to version `n + 2`. */
  migrations: Migration[];
}

/** The migration to a version that only adds optional keys or allowed values. */
export const keepUnchanged: Migration = (json) => json;

export type Migration = (json: Record<string, unknown>) => Record<string, unknown>;

export function getFormatVersion(format: { migrations: Migration[] }): number {
  return format.migrations.length + 1;
}

/** A versioned JSON file. A newer format version throws, and a corrupt file is renamed. Neither is overwritten. */
export class JsonFile<Value extends object> {
  constructor(
    readonly file: string,
    private readonly format: FileFormat<Value>,
    private readonly warn: (message: string) => void,
  ) {}

  /** Returns the stored value, or the schema's defaults if the file is missing or corrupt. */
  read(): Value {
    return this.readIfExists() ?? this.format.schema.parse({});
  }

  readIfExists(): Value | undefined {
    const json = this.#readJson();
    if (!json) {
      return undefined;
    }
    const result = this.format.schema.safeParse(json);
    if (!result.success) {
      this.#quarantine(result.error);
    }
    return result.data;
  }

  /** Throws if the file, as it is on disk now, has a newer version or cannot be migrated. */
  assertSupported(): void {
    this.#readJson();
  }

  write(value: Value): void {
    try {
      this.assertSupported();
      mkdirSync(dirname(this.file), PRIVATE_DIRECTORY_OPTIONS);
      writeFileAtomically(
        this.file,
        JSON.stringify({ version: getFormatVersion(this.format), ...value }),
        PRIVATE_FILE_OPTIONS,
      );
    } catch (error) {
      throw toStorageError(error);
    }
  }

  remove(): void {
    this.assertSupported();
    rmSync(this.file, { force: true });
  }

  /** Reads the value, calls `mutate` on it and writes it if it changed, all under an inter-process lock. */
  async update<Result>(mutate: (value: Value) => Result | Promise<Result>): Promise<Result> {
    return withFileLock(this.file, async () => {
      const value = this.read();
      const originalJson = JSON.stringify(value);
      const result = await mutate(value);
      if (JSON.stringify(value) !== originalJson) {
        this.write(value);
      }
      return result;
    });
  }

  /** Returns the file's JSON, migrated to the current version but not yet validated. */
  #readJson(): Record<string, unknown> | undefined {
    if (!existsSync(this.file)) {
      return undefined;
    }
    const text = new TextDecoder().decode(readFileSync(this.file));
    let json: z.infer<typeof VERSIONED_OBJECT>;
    try {
      json = VERSIONED_OBJECT.parse(JSON.parse(text));
    } catch (error) {
      this.#quarantine(error);
      return undefined;
    }
    assertFormatVersion(json.version, getFormatVersion(this.format), this.file);
    return applyMigrations(json, this.format.migrations.slice(json.version - 1), this.file);
  }

  #quarantine(error: unknown): void {
    const quarantinePath = `${this.file}.damaged-${Date.now()}`;
    renameSync(this.file, quarantinePath);
    this.warn(
      t(
        "A stored file was damaged ({0}). Pillion renamed it to {1} and continues without it.",
        describeParseError(error),
        quarantinePath,
      ),
    );
  }
}

/** A migration that throws is a defect in Pillion, so `file` is left unchanged for a version that can convert it. */
export function applyMigrations(
  json: Record<string, unknown>,
  migrations: Migration[],
  file: string,
): Record<string, unknown> {
  try {
    return migrations.reduce((value, migrate) => migrate(value), json);
  } catch (cause) {
    const message = t("Pillion could not convert data from an older version, and left the file unchanged.");
    throw new PillionError("migration-failed", message, { detail: file, remedies: ["newChat"], cause });
  }
}

/** Returns `true` if `error` means that this version of Pillion must not modify the file. */
export function isFormatError(error: unknown): error is PillionError {
  return getErrorCode(error) === "newer-format" || getErrorCode(error) === "migration-failed";
}

export function assertFormatVersion(version: number, supportedVersion: number, file: string): void {
  if (version <= supportedVersion) {
    return;
  }
  throw new PillionError("newer-format", t("A newer Pillion wrote this data. Update Pillion to open it."), {
    detail: file,
    remedies: ["newChat"],
  });
}

export function toStorageError(cause: unknown): PillionError {
  if (isFormatError(cause)) {
    return cause;
  }
  const message = t("Pillion cannot write to its data folder. Free some space or check its permissions.");
  return new PillionError("storage", message, { detail: getErrorMessage(cause), remedies: ["showLog"], cause });
}

export async function withFileLock<Result>(path: string, job: () => Promise<Result>): Promise<Result> {
  mkdirSync(dirname(path), PRIVATE_DIRECTORY_OPTIONS);
  const retries = { retries: 600, factor: 1.3, minTimeout: 5, maxTimeout: 200 };
  // The lock is compromised only after a 10 s stall, such as system sleep. The atomic write in `job` is still safe
  // then.
  const release = await lock(path, { realpath: false, retries, onCompromised: () => undefined });
  try {
    return await job();
  } finally {
    await release().catch(() => undefined);
  }
}

/** Synchronous variant of `withFileLock`. Blocks the thread while another process holds the lock. */
export function withFileLockSync<Result>(path: string, job: () => Result): Result {
  mkdirSync(dirname(path), PRIVATE_DIRECTORY_OPTIONS);
  const deadline = Date.now() + LOCK_TIMEOUT_MS;
  let release: (() => void) | undefined;
  while (!release) {
    try {
      release = lockSync(path, { realpath: false, onCompromised: () => undefined });
    } catch (error) {
      if (getErrorCode(error) !== "ELOCKED" || Date.now() > deadline) {
        throw error;
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK_RETRY_INTERVAL_MS);
    }
  }
  try {
    return job();
  } finally {
    release();
  }
}

/** Omits the message of `JSON.parse`, which quotes the file and so may contain secrets. */
function describeParseError(error: unknown): string {
  return error instanceof z.ZodError
    ? z.prettifyError(error).replace(/\s+/g, " ").slice(0, MAX_ERROR_DESCRIPTION_LENGTH)
    : t("it is not plain JSON in UTF-8, without comments");
}

const LOCK_TIMEOUT_MS = 20_000;
const LOCK_RETRY_INTERVAL_MS = 10;
const MAX_ERROR_DESCRIPTION_LENGTH = 200;
const VERSIONED_OBJECT = z.looseObject({ version: z.int().min(1) });
