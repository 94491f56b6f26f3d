import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { JsonFile, type FileFormat } from "../storage/json-file";
import { isAbsentMode, hashContent, type FileState } from "./file-state";
import type { Hunk } from "./hunks";
import { splitLinesWithEndings } from "../tools/line-diff";
import { getBaseText, hasConflictingHunk, type TrackedFile } from "./tracked-file";

const STORED_STATE = z.object({ blob: z.string().regex(/^[\da-f]{64}$/), mode: z.number() });
const PENDING_FILE = STORED_STATE.extend({
  path: z.string(),
  /** The hash of the blob that contains the hunks as JSON. */
  hunks: STORED_STATE.shape.blob,
  modeBefore: z.number(),
  added: z.number(),
  removed: z.number(),
  binary: z.boolean(),
  overlap: z.boolean(),
  /** The file changed while a command ran, so another program may be the author. */
  byCommand: z.boolean(),
  /** For a deleted file, the hash of its previous content. A created file with the same hash is treated as its rename. */
  held: z.string().optional(),
  /** The HEAD commit at the last reconciliation, or `NO_COMMIT`. */
  head: z.string(),
  /** The time of the first step that is still pending. */
  since: z.number(),
  /** Some changes after `since` were accepted, so the steps no longer match the pending hunks. */
  hasKeptHunks: z.boolean().optional(),
});
const UNRESTORABLE_PATH = z.object({
  at: z.number(),
  path: z.string(),
  reason: z.enum(["ignored", "oversized", "secret", "unreadable", "moved", "interrupted"]),
});
const DIRECTORY_STEP = z.object({
  at: z.number(),
  path: z.string(),
  modeBefore: z.number(),
  mode: z.number(),
  isPending: z.boolean(),
  turnId: z.string().optional(),
});
const REVIEW_INDEX = z.object({
  name: z.string().default(""),
  files: z.array(PENDING_FILE).default([]),
  /** Earlier versions of pending files whose hunks another author removed, as `git stash` does. Restored if they reappear. */
  shelved: z.array(PENDING_FILE).default([]),
  /** Directories that were created or removed, or whose mode changed, in order. */
  directories: z.array(DIRECTORY_STEP).default([]),
  /** Paths that a tool call changed and Undo cannot restore. */
  unrestorable: z.array(UNRESTORABLE_PATH).default([]),
  /** Every change in chronological order, accepted or not, for rewinding. */
  steps: z
    .array(
      z.object({
        at: z.number(),
        path: z.string(),
        before: STORED_STATE,
        after: STORED_STATE,
        byCommand: z.boolean(),
        turnId: z.string().optional(),
        /** For a command's change, the `startedAt` of the snapshot that it was compared with. */
        snapshotTime: z.number().optional(),
      }),
    )
    .default([]),
  /** Steps before this time have expired. */
  expiredBefore: z.number().default(0),
  /** Messages to send to the agent with its next turn. */
  notes: z.array(z.string()).default([]),
});
export const REVIEW_FORMAT: FileFormat<ReviewIndex> = {
  schema: REVIEW_INDEX,
  migrations: [(json) => ({ ...json, shelved: [], directories: [], unrestorable: [] })],
};

export type PendingFile = z.infer<typeof PENDING_FILE>;
export type FileMetadata = Pick<PendingFile, "path" | "byCommand" | "head" | "since" | "hasKeptHunks">;
export type UnrestorablePath = z.infer<typeof UNRESTORABLE_PATH>;
export type UnrestorableReason = UnrestorablePath["reason"];
export type DirectoryStep = z.infer<typeof DIRECTORY_STEP>;
export type ReviewIndex = z.infer<typeof REVIEW_INDEX>;

/** One review on disk: `<id>.json`, and the contents that it refers to in `<id>.blobs`. */
export class ReviewStore {
  readonly indexFile: JsonFile<ReviewIndex>;
  readonly blobDirectory: string;

  constructor(
    readonly directory: string,
    id: string,
    warn: (message: string) => void,
  ) {
    this.indexFile = new JsonFile(join(directory, `${id}.json`), REVIEW_FORMAT, warn);
    this.blobDirectory = join(directory, `${id}.blobs`);
  }

  writeState({ bytes, mode }: FileState): z.infer<typeof STORED_STATE> {
    return { blob: this.#writeBlob(Buffer.from(bytes, "latin1")), mode };
  }

  readState({ blob, mode }: z.infer<typeof STORED_STATE>): FileState {
    return { bytes: readFileSync(join(this.blobDirectory, blob), "latin1"), mode };
  }

  writeTrackedFile(file: TrackedFile, { path, byCommand, head, since, hasKeptHunks }: FileMetadata): PendingFile {
    const binary = file.bytes.includes("\0") || file.hunks.some((hunk) => hunk.before.includes("\0"));
    const sumLineCounts = (getLineCount: (hunk: Hunk) => number) =>
      binary ? 0 : file.hunks.reduce((total, hunk) => total + getLineCount(hunk), 0);
    return {
      path,
      byCommand,
      head,
      since,
      hasKeptHunks,
      ...this.writeState(file),
      hunks: this.#writeBlob(Buffer.from(JSON.stringify(file.hunks))),
      modeBefore: file.modeBefore,
      added: sumLineCounts((hunk) => hunk.end - hunk.start),
      removed: sumLineCounts((hunk) => splitLinesWithEndings(hunk.before).length),
      binary,
      overlap: hasConflictingHunk(file),
      held: isAbsentMode(file.mode) ? hashBaseContent(file) : undefined,
    };
  }

  readTrackedFile(file: PendingFile): TrackedFile {
    const hunks = JSON.parse(readFileSync(join(this.blobDirectory, file.hunks), "utf8")) as Hunk[];
    return { ...this.readState(file), hunks, modeBefore: file.modeBefore };
  }

  /** Returns the hash that the file's blob would have without the agent's hunks. */
  hashBaseText(file: PendingFile): string {
    return hashBaseContent(this.readTrackedFile(file));
  }

  /** Deletes the blobs that the index does not reference. The caller must hold the lock of `indexFile`. */
  removeUnreferencedBlobs({ files, shelved, steps }: ReviewIndex): void {
    const referencedHashes = new Set([
      ...[...files, ...shelved].flatMap((file) => [file.blob, file.hunks]),
      ...steps.flatMap((step) => [step.before.blob, step.after.blob]),
    ]);
    for (const hash of existsSync(this.blobDirectory) ? readdirSync(this.blobDirectory) : []) {
      if (!referencedHashes.has(hash)) {
        rmSync(join(this.blobDirectory, hash), { force: true });
      }
    }
  }

  #writeBlob(content: Buffer): string {
    const hash = hashContent(content);
    const file = join(this.blobDirectory, hash);
    if (existsSync(file)) {
      return hash;
    }
    mkdirSync(this.blobDirectory, PRIVATE_DIRECTORY_OPTIONS);
    writeFileSync(`${file}.part`, content, PRIVATE_FILE_OPTIONS);
    renameSync(`${file}.part`, file);
    return hash;
  }
}

/** Compares the stored fields. A parsed file differs from a written one in key order and in `undefined` values. */
export function areSamePendingFiles(left: PendingFile[], right: PendingFile[]): boolean {
  const keys = Object.keys(PENDING_FILE.shape);
  return JSON.stringify(left, keys) === JSON.stringify(right, keys);
}

function hashBaseContent(file: TrackedFile): string {
  return hashContent(Buffer.from(getBaseText(file), "latin1"));
}
