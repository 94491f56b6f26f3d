import { setTimeout as sleep } from "node:timers/promises";
import { isProtectedPath } from "../approval/protected-paths";
import { findStats } from "../review/file-state";
import { releasePlaceholders, type PlaceholderLease } from "./placeholder-lease";
import { isInside, isInsideAny } from "./profile";
import { quarantinePaths } from "./quarantine";

/** What a worker needs to clean up after a command if the host exits while it runs. */
export interface CommandCleanup {
  placeholderLease: PlaceholderLease;
  quarantineDirectory: string;
  /** The paths that the user has made writable. */
  allowedPaths: string[];
  startedAt: number;
}

/** Replaces the host's audit. It has no snapshot, so it finds only the protected paths among `writtenPaths`. */
export async function cleanUpOrphanedCommand(
  { placeholderLease, quarantineDirectory, allowedPaths, startedAt }: CommandCleanup,
  roots: string[],
  writtenPaths: ReadonlySet<string>,
): Promise<void> {
  await sleep(REAPER_DELAY_MS);
  releasePlaceholders(placeholderLease);
  const createdPaths = [...writtenPaths].filter(
    (path) => !isInsideAny(allowedPaths, path) && (findStats(path)?.birthtimeMs ?? 0) >= startedAt,
  );
  for (const root of roots) {
    const paths = createdPaths.filter((path) => isInside(root, path) && isProtectedPath(root, path));
    const outermostPaths = paths.filter((path) => !paths.some((other) => other !== path && isInside(other, path)));
    quarantinePaths(root, outermostPaths, quarantineDirectory);
  }
}

/** The time that the reaper takes to end the commands of a killed host. */
const REAPER_DELAY_MS = 2000;
