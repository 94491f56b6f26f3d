import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { withFileLock } from "../storage/json-file";
import { hashContent } from "./file-state";

export type SkipReason = "ignored" | "oversized" | "secret" | "unreadable";

/** The metadata of a file, symlink or directory at the time of a scan. */
export interface TreeEntry {
  mode: number;
  size: number;
  mtimeMs: number;
  ctimeMs: number;
  ino: number;
  birthtimeMs: number;
  content?: ContentReference | undefined;
  /** Why the content, or a directory's entries, were not stored. */
  skipReason?: SkipReason | undefined;
}

export interface ContentReference {
  hash: string;
  offset: number;
  length: number;
}

/** The differences between one scan and the stored snapshot. Paths are relative to the root and use `/`. */
export interface SnapshotDelta {
  startedAt: number;
  /** `null` is a path that no longer exists. */
  entries: [string, TreeEntry | null][];
  /** The number of entries in the reflog of HEAD, by repository directory. */
  reflogLengths: Record<string, number>;
}

/**
 * The latest snapshot of one root, shared by all processes: an append-only journal of deltas, and an append-only pack of
 * contents. It is a cache, since a review copies the contents that it needs.
 */
export class SnapshotStore {
  readonly entries = new Map<string, TreeEntry>();
  /** When the scan of the stored snapshot started, if there is one. */
  startedAt: number | undefined;
  reflogLengths: Record<string, number> = {};
  readonly #contents = new Map<string, ContentReference>();
  #generation: string | undefined;
  #journalOffset = 0;

  constructor(readonly directory: string) {}

  /** Runs `job` under the inter-process lock, after reading what other processes have appended. */
  runTransaction<Result>(job: () => Promise<Result>): Promise<Result> {
    return withSnapshotLock(this.directory, () => {
      this.#loadJournal();
      return job();
    });
  }

  putContent(content: Buffer): ContentReference {
    const hash = hashContent(content);
    const existing = this.#contents.get(hash);
    if (existing) {
      return existing;
    }
    const compressed = deflateRawSync(content, { level: 1 });
    const descriptor = fs.openSync(this.#getPath("pack"), "a", PRIVATE_FILE_OPTIONS.mode);
    try {
      const reference = { hash, offset: fs.fstatSync(descriptor).size, length: compressed.length };
      fs.writeFileSync(descriptor, compressed);
      this.#contents.set(hash, reference);
      return reference;
    } finally {
      fs.closeSync(descriptor);
    }
  }

  getContent({ hash, offset, length }: ContentReference): Buffer {
    const content = inflateRawSync(readRange(this.#getPath("pack"), offset, length));
    if (hashContent(content) !== hash) {
      throw new Error(`The snapshot content ${hash} in ${this.directory} is corrupt.`);
    }
    return content;
  }

  commit(delta: SnapshotDelta): void {
    // The leading newline ends a record that a killed process or a full disk left incomplete.
    const record = Buffer.from(`\n${JSON.stringify(delta)}\n`);
    fs.appendFileSync(this.#getPath("journal"), record, PRIVATE_FILE_OPTIONS);
    this.#journalOffset += record.length;
    this.#applyDelta(delta);
    fs.utimesSync(this.directory, new Date(), new Date());
  }

  /** Starts an empty snapshot if most of the stored bytes are obsolete. No running command may depend on the store. */
  discardIfMostlyObsolete(): void {
    const storedBytes = getFileSize(this.#getPath("pack")) + this.#journalOffset;
    if (storedBytes < MIN_DISCARD_BYTES) {
      return;
    }
    let liveBytes = 0;
    for (const { content } of this.entries.values()) {
      liveBytes += (content?.length ?? 0) + JOURNAL_BYTES_PER_ENTRY;
    }
    if (storedBytes > MAX_STORED_TO_LIVE_RATIO * liveBytes) {
      removeSnapshot(this.directory);
      this.#loadJournal();
    }
  }

  #loadJournal(): void {
    let generation = fs
      .readdirSync(this.directory)
      .map((name) => /^(v1-[\w-]+)\.journal$/.exec(name)?.[1])
      .find(Boolean);
    if (!generation) {
      removeSnapshot(this.directory);
      generation = `v1-${randomUUID()}`;
      fs.writeFileSync(join(this.directory, `${generation}.journal`), "", PRIVATE_FILE_OPTIONS);
    }
    if (generation !== this.#generation) {
      this.#generation = generation;
      this.#journalOffset = 0;
      this.startedAt = undefined;
      this.reflogLengths = {};
      this.entries.clear();
      this.#contents.clear();
    }
    const journal = this.#getPath("journal");
    const appendedBytes = readRange(journal, this.#journalOffset, getFileSize(journal) - this.#journalOffset);
    this.#journalOffset += appendedBytes.length;
    for (const line of appendedBytes.toString().split("\n")) {
      const delta = parseDelta(line);
      if (delta) {
        this.#applyDelta(delta);
      }
    }
  }

  #applyDelta(delta: SnapshotDelta): void {
    this.startedAt = delta.startedAt;
    this.reflogLengths = delta.reflogLengths;
    for (const [path, entry] of delta.entries) {
      if (!entry) {
        this.entries.delete(path);
        continue;
      }
      this.entries.set(path, entry);
      if (entry.content) {
        this.#contents.set(entry.content.hash, entry.content);
      }
    }
  }

  #getPath(extension: "journal" | "pack"): string {
    return join(this.directory, `${this.#generation}.${extension}`);
  }
}

export function withSnapshotLock<Result>(directory: string, job: () => Promise<Result>): Promise<Result> {
  fs.mkdirSync(directory, PRIVATE_DIRECTORY_OPTIONS);
  return withFileLock(directory, job);
}

/** Empties a store's directory, whichever format it has. The caller holds its lock. */
export function removeSnapshot(directory: string): void {
  // Sorted so that the journal is deleted before the pack that it references.
  for (const name of fs.readdirSync(directory).sort()) {
    fs.rmSync(join(directory, name), { recursive: true, force: true });
  }
}

/** Returns `undefined` for an empty line or an incomplete record. */
function parseDelta(line: string): SnapshotDelta | undefined {
  try {
    return line ? (JSON.parse(line) as SnapshotDelta) : undefined;
  } catch {
    return undefined;
  }
}

function getFileSize(path: string): number {
  return fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function readRange(path: string, offset: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  const descriptor = fs.openSync(path, "r");
  try {
    return buffer.subarray(0, fs.readSync(descriptor, buffer, 0, length, offset));
  } finally {
    fs.closeSync(descriptor);
  }
}

const MIN_DISCARD_BYTES = 32 * 1024 ** 2;
const JOURNAL_BYTES_PER_ENTRY = 300;
const MAX_STORED_TO_LIVE_RATIO = 3;
