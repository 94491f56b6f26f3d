import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { ignoreNotFound } from "../base/errors";
import { removeTree } from "../base/read-only-directories";
import { removeSnapshot, withSnapshotLock } from "../review/snapshot-store";
import type { HostContext } from "../base/host-context";
import { getChatTraits } from "../chat/chat-kinds";
import type { HistoryContext } from "../chat/history";
import type { ReviewRegistry } from "../review/review-registry";
import { getProjectKey } from "../storage/data-directory";

export interface CleanupContext extends HistoryContext {
  host: HostContext;
  reviews: ReviewRegistry;
}

export const DEFAULT_RETENTION_LIMITS = { maxAgeDays: 30, historyBytes: 512 * 1024 ** 2, snapshotBytes: 4 * 1024 ** 3 };

/**
 * Deletes the snapshots and rewind history that exceed `limits`, and abandoned transient chats. Never deletes other
 * chats, notes or changes that are pending review.
 */
export async function pruneExpiredData(context: CleanupContext, limits = DEFAULT_RETENTION_LIMITS): Promise<void> {
  const cutoffTime = Date.now() - limits.maxAgeDays * DAY_MS;
  await context.tree.tracker.recoverAbandonedOperations();
  await pruneReviewHistory(context, cutoffTime, limits.historyBytes);
  await pruneSnapshots(context, cutoffTime, limits.snapshotBytes);
  await pruneSandboxData(context, cutoffTime);
  await pruneTransientChats(context);
}

async function pruneReviewHistory(context: CleanupContext, cutoffTime: number, maxBytes: number): Promise<void> {
  const entries = context.reviews.loadAll().map((review) => ({ review, path: review.store.blobDirectory }));
  for (const { review, cumulativeBytes } of await measureDiskUsage(entries)) {
    await review.expireHistory(cumulativeBytes > maxBytes ? Date.now() : cutoffTime);
  }
}

async function pruneSnapshots(context: CleanupContext, cutoffTime: number, maxBytes: number): Promise<void> {
  const snapshotsDirectory = join(context.host.dataDirectory, "snapshots");
  const names = (await readdir(snapshotsDirectory).catch(ignoreNotFound)) ?? [];
  const entries = names
    .filter((name) => !name.endsWith(".lock"))
    .map((name) => ({ name, path: join(snapshotsDirectory, name) }));
  const openProjectKeys = context.tree.getRoots().map((root) => getProjectKey(root));
  for (const { name, path, mtimeMs, cumulativeBytes } of await measureDiskUsage(entries)) {
    // A snapshot that was used in the last hour may be the baseline of a command that is still running.
    const isRecent = Date.now() - mtimeMs <= HOUR_MS;
    const hasRunningCommand = openProjectKeys.includes(name) && context.tree.tracker.isCommandRunning;
    const exceedsLimits = mtimeMs <= cutoffTime || cumulativeBytes > maxBytes;
    if (exceedsLimits && !isRecent && !hasRunningCommand) {
      await withSnapshotLock(path, async () => removeSnapshot(path));
    }
  }
}

/** Deletes the caches and quarantined files of each workspace that has not used the sandbox since `cutoffTime`. */
async function pruneSandboxData({ host }: CleanupContext, cutoffTime: number): Promise<void> {
  const directory = join(host.dataDirectory, "sandbox");
  for (const name of (await readdir(directory).catch(ignoreNotFound)) ?? []) {
    const stats = await stat(join(directory, name)).catch(ignoreNotFound);
    if (stats && stats.mtimeMs <= cutoffTime) {
      // A toolchain's cache can hold read-only directories.
      await rm(join(directory, name), { recursive: true, force: true }).catch(() => removeTree(join(directory, name)));
    }
  }
}

async function pruneTransientChats(context: CleanupContext): Promise<void> {
  for (const { id, record } of context.chats.list()) {
    const isAbandoned = getChatTraits(record).isTransient && record.updatedAt < Date.now() - DAY_MS;
    if (!isAbandoned || context.chats.openChats.some((chat) => chat.id === id)) {
      continue;
    }
    const { sessionId } = record.session;
    if (sessionId) {
      await context.state.update(({ hiddenSessions }) => {
        hiddenSessions.push(sessionId);
      });
    }
    context.chats.removeDirectory(id);
  }
}

/** Returns `entries` newest first. `cumulativeBytes` is the size of an entry and of all newer ones. */
async function measureDiskUsage<Entry extends { path: string }>(
  entries: Entry[],
): Promise<(Entry & { mtimeMs: number; cumulativeBytes: number })[]> {
  const measurements = [];
  for (const entry of entries) {
    let byteCount = 0;
    for (const name of (await readdir(entry.path, { recursive: true }).catch(ignoreNotFound)) ?? []) {
      byteCount += (await stat(join(entry.path, name)).catch(ignoreNotFound))?.size ?? 0;
    }
    const stats = await stat(entry.path).catch(ignoreNotFound);
    measurements.push({ entry, byteCount, mtimeMs: stats?.mtimeMs ?? 0 });
  }
  measurements.sort((left, right) => right.mtimeMs - left.mtimeMs);
  let cumulativeBytes = 0;
  return measurements.map(({ entry, byteCount, mtimeMs }) => {
    cumulativeBytes += byteCount;
    return { ...entry, mtimeMs, cumulativeBytes };
  });
}

const HOUR_MS = 60 * 60 * 1000;
const DAY_MS = 24 * HOUR_MS;
