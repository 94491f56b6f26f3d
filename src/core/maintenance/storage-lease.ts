import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { join } from "node:path";
import { isChatLocked } from "../chat/chat-lock";
import { PillionError } from "../base/errors";
import { isProcessRunning } from "../process/process-status";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { listChatDirectories, listDirectoryEntries } from "./storage-contents";

export const LEASE_DIRECTORY = "leases";

/** Marks `storageDirectory` as in use until the returned function is called. Multiple processes can hold leases. */
export function acquireLease(storageDirectory: string): () => void {
  removeOrphanedLeases(storageDirectory);
  mkdirSync(join(storageDirectory, LEASE_DIRECTORY), PRIVATE_DIRECTORY_OPTIONS);
  const file = join(storageDirectory, LEASE_DIRECTORY, `${process.pid}-${randomUUID()}`);
  writeFileSync(file, "", PRIVATE_FILE_OPTIONS);
  // A renewal fails only if the data directory was deleted or is read-only, and then nothing can be moved either.
  const renewLease = () => void utimes(file, new Date(), new Date()).catch(() => undefined);
  const timer = setInterval(renewLease, LEASE_RENEWAL_INTERVAL_MS).unref();
  return () => {
    clearInterval(timer);
    rmSync(file, { force: true });
  };
}

export function assertNotInUse(storageDirectory: string): void {
  const isLeased = listLeases(storageDirectory).some(
    ({ isOwnerRunning, ageMs }) => isOwnerRunning && ageMs < LEASE_EXPIRY_MS,
  );
  // Earlier versions take no lease, but they lock the chats that they show.
  const isChatLockHeld = (chatDirectory: string) => isChatLocked(join(storageDirectory, chatDirectory));
  if (isLeased || listChatDirectories(storageDirectory).some(isChatLockHeld)) {
    throw new PillionError(
      "read-only",
      t("Another window or task still uses that data. Close it, then reload this one."),
    );
  }
}

/** Keeps an expired lease whose process is running, since it may resume from system sleep and renew it. */
function removeOrphanedLeases(storageDirectory: string): void {
  for (const { file } of listLeases(storageDirectory).filter(({ isOwnerRunning }) => !isOwnerRunning)) {
    rmSync(file, { force: true });
  }
}

function listLeases(storageDirectory: string): { file: string; isOwnerRunning: boolean; ageMs: number }[] {
  return listDirectoryEntries(join(storageDirectory, LEASE_DIRECTORY)).flatMap((name) => {
    const file = join(storageDirectory, LEASE_DIRECTORY, name);
    const stats = statSync(file, { throwIfNoEntry: false });
    const pid = Number.parseInt(name, 10);
    return stats && pid ? { file, isOwnerRunning: isProcessRunning(pid), ageMs: Date.now() - stats.mtimeMs } : [];
  });
}

const LEASE_RENEWAL_INTERVAL_MS = 20_000;
/** A pid can be reused, so a lease is valid only if it was also renewed within this time. */
const LEASE_EXPIRY_MS = 120_000;
