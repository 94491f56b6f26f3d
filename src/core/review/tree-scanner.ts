import { t } from "@vscode/l10n";
import { readdirSync, type Stats } from "node:fs";
import { join, sep } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { isSecretFile } from "../base/secret-files";
import { getErrorCode } from "../base/errors";
import { ABSENT_MODE, findStats, isDirectoryMode, MAX_FILE_BYTES, readContent } from "./file-state";
import { findRepository, type GitRunner } from "../process/git-runner";
import { getReflogLength } from "./head-moves";
import { listIgnoredPaths } from "./ignore-rules";
import { isUnusedPlaceholder } from "./placeholder";
import type { SkipReason, SnapshotDelta, SnapshotStore, TreeEntry } from "./snapshot-store";

export interface ScanOptions {
  /** The real path of the root. */
  root: string;
  store: SnapshotStore;
  git: GitRunner;
  /** Set while a command runs: a file that the command adds to the ignore rules still needs its before and after content. */
  keepsNewlyIgnored: boolean;
}

/** File timestamps come from a clock that lags `Date.now()` by up to one kernel tick. */
export const CLOCK_TOLERANCE_MS = 20;

/** Compares the root with the stored snapshot, and stores the content of each file that differs. It follows no symlink. */
export async function scanTree(options: ScanOptions): Promise<SnapshotDelta> {
  const startedAt = Date.now();
  let walk = new TreeWalk(options);
  await walk.run();
  // An entry that appeared after git listed the ignored paths may be ignored too.
  for (let attempt = 1; walk.hasLateEntry && attempt < MAX_WALK_ATTEMPTS; attempt++) {
    walk = new TreeWalk(options);
    await walk.run();
  }
  await storeContents(options, walk.changedEntries);
  return {
    startedAt,
    entries: [...walk.changedEntries, ...walk.getRemovedPaths().map((path): [string, null] => [path, null])],
    reflogLengths: walk.reflogLengths,
  };
}

export function isSameStats(first: TreeEntry, second: Pick<Stats, keyof Stats & keyof TreeEntry>): boolean {
  if (first.mode !== second.mode || first.ino !== second.ino) {
    return false;
  }
  return (
    isDirectoryMode(first.mode) ||
    (first.size === second.size && first.mtimeMs === second.mtimeMs && first.ctimeMs === second.ctimeMs)
  );
}

/** The ignored paths of the repository that contains a directory, relative to `prefix`. */
interface IgnoreScope {
  prefix: string;
  paths: Set<string>;
}

class TreeWalk {
  readonly changedEntries = new Map<string, TreeEntry>();
  readonly reflogLengths: Record<string, number> = {};
  hasLateEntry = false;
  readonly #visitedPaths = new Set<string>();
  readonly #startedAt = Date.now();

  constructor(private readonly options: ScanOptions) {}

  async run(): Promise<void> {
    await this.#walkDirectory("", readdirSync(this.options.root), await this.#loadIgnoreScope(""));
  }

  getRemovedPaths(): string[] {
    return [...this.options.store.entries.keys()].filter((path) => !this.#visitedPaths.has(path));
  }

  async #loadIgnoreScope(prefix: string): Promise<IgnoreScope> {
    const { git, root, store } = this.options;
    const directory = join(root, prefix);
    const [paths, reflogLength] = await Promise.all([
      listIgnoredPaths(git, directory, join(store.directory, "empty-repository")),
      findRepository(directory) ? getReflogLength(git, directory) : 0,
    ]);
    this.reflogLengths[prefix] = reflogLength;
    return { prefix, paths };
  }

  /** `prefix` is empty or ends in `/`. Without a `scope`, the directory itself is ignored. */
  async #walkDirectory(prefix: string, names: string[], scope: IgnoreScope | undefined): Promise<void> {
    const { root, store, keepsNewlyIgnored } = this.options;
    for (const name of names) {
      const path = prefix + name;
      const absolutePath = root + sep + path;
      const previous = store.entries.get(path);
      const stats = readStats(absolutePath);
      if (stats === "missing" || (!prefix && stats !== "unreadable" && isUnusedPlaceholder(absolutePath, stats))) {
        continue;
      }
      this.#visitedPaths.add(path);
      if (this.#visitedPaths.size % ENTRIES_PER_TASK === 0) {
        await this.#checkLimitAndYield();
      }
      if (stats === "unreadable") {
        this.changedEntries.set(path, { ...UNKNOWN_ENTRY, ...previous, content: undefined, skipReason: "unreadable" });
        continue;
      }
      const isIgnored = !scope || name === ".git" || scope.paths.has(path.slice(scope.prefix.length));
      const isRetained = keepsNewlyIgnored && previous !== undefined && previous.skipReason !== "ignored";
      if (isIgnored && !isRetained) {
        this.#recordEntry(path, stats, "ignored");
        continue;
      }
      this.hasLateEntry ||= !previous && stats.birthtimeMs > this.#startedAt;
      if (!stats.isDirectory()) {
        this.#recordEntry(path, stats, getSkipReason(path, stats));
        continue;
      }
      const childNames = tryReadDirectory(absolutePath);
      this.#recordEntry(path, stats, childNames ? undefined : "unreadable");
      let childScope = isIgnored ? undefined : scope;
      if (childScope && childNames?.includes(".git")) {
        childScope = await this.#loadIgnoreScope(`${path}/`);
      }
      await this.#walkDirectory(`${path}/`, childNames ?? [], childScope);
    }
  }

  #recordEntry(path: string, stats: Stats, skipReason: SkipReason | undefined): void {
    const { entries, startedAt } = this.options.store;
    const previous = entries.get(path);
    const isUnchanged = previous && previous.skipReason === skipReason && isSameStats(previous, stats);
    if (isUnchanged && !(previous.content && isTimestampRacy(previous, startedAt ?? 0))) {
      return;
    }
    const { mode, size, mtimeMs, ctimeMs, ino, birthtimeMs } = stats;
    this.changedEntries.set(path, { mode, size, mtimeMs, ctimeMs, ino, birthtimeMs, skipReason });
  }

  async #checkLimitAndYield(): Promise<void> {
    if (this.#visitedPaths.size > MAX_ENTRY_COUNT) {
      throw new RangeError(t("it has more than {0} files", MAX_ENTRY_COUNT));
    }
    await yieldToEventLoop();
  }
}

async function storeContents({ root, store }: ScanOptions, changedEntries: Map<string, TreeEntry>): Promise<void> {
  const files = [...changedEntries].filter(([, entry]) => !entry.skipReason && !isDirectoryMode(entry.mode));
  if (files.reduce((total, [, entry]) => total + entry.size, 0) > MAX_TREE_BYTES) {
    throw new RangeError(t("it holds more than {0} GB", MAX_TREE_BYTES / 1024 ** 3));
  }
  let yieldedAt = Date.now();
  for (const [path, entry] of files) {
    let content: Buffer;
    try {
      content = readContent(join(root, path), entry);
    } catch {
      entry.skipReason = "unreadable";
      continue;
    }
    entry.content = store.putContent(content);
    if (Date.now() - yieldedAt > MAX_TASK_MS) {
      await yieldToEventLoop();
      yieldedAt = Date.now();
    }
  }
}

/** A second write within the resolution of the file system's timestamps leaves them unchanged. */
function isTimestampRacy({ ctimeMs }: TreeEntry, scannedAt: number): boolean {
  const resolutionMs = ctimeMs % 1000 === 0 ? COARSE_TIMESTAMP_RESOLUTION_MS : CLOCK_TOLERANCE_MS;
  return ctimeMs + resolutionMs >= scannedAt;
}

function getSkipReason(path: string, stats: Stats): SkipReason | undefined {
  if (stats.isSymbolicLink()) {
    return undefined;
  }
  if (!stats.isFile()) {
    return "unreadable";
  }
  if (isSecretFile(path)) {
    return "secret";
  }
  return stats.size > MAX_FILE_BYTES ? "oversized" : undefined;
}

function readStats(path: string): Stats | "missing" | "unreadable" {
  try {
    return findStats(path) ?? "missing";
  } catch {
    return "unreadable";
  }
}

/** Returns `undefined` if the directory cannot be listed. */
function tryReadDirectory(directory: string): string[] | undefined {
  try {
    return readdirSync(directory);
  } catch (error) {
    return getErrorCode(error) === "ENOENT" ? [] : undefined;
  }
}

const UNKNOWN_ENTRY = { mode: ABSENT_MODE, size: 0, mtimeMs: 0, ctimeMs: 0, ino: 0, birthtimeMs: 0 };
const MAX_ENTRY_COUNT = 300_000;
const MAX_TREE_BYTES = 2 * 1024 ** 3;
const MAX_WALK_ATTEMPTS = 3;
const ENTRIES_PER_TASK = 2000;
const MAX_TASK_MS = 10;
/** The resolution assumed for a timestamp in whole seconds. FAT has the coarsest. */
const COARSE_TIMESTAMP_RESOLUTION_MS = 2000;
