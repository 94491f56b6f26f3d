import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkSync, lock, lockSync } from "proper-lockfile";
import { getErrorCode } from "../base/errors";

/**
 * Inter-process lock on a chat directory. Other processes poll every `POLL_INTERVAL_MS`, and request its release by
 * creating the `claim` file.
 */
export class ChatLock {
  #release: (() => void | Promise<void>) | undefined;
  #pollTimer: NodeJS.Timeout | undefined;
  #isClosed = false;
  #nextAttemptTime = 0;
  readonly #claimPath: string;

  constructor(
    private readonly directory: string,
    private readonly listener: { onAcquired(): void; onWillRelease(): Promise<void>; onLost(): void },
  ) {
    this.#claimPath = join(directory, "claim");
    try {
      this.#release = lockSync(this.#lockPath, this.#lockOptions);
    } catch (error) {
      // On a read-only file system the lock cannot be created, and no other process can write either.
      if (getErrorCode(error) !== "ELOCKED") {
        this.#release = () => {};
      }
    }
    if (this.isHeld) {
      this.#removeClaimFile();
    }
    this.#schedulePoll();
  }

  get isHeld(): boolean {
    return !!this.#release;
  }

  requestTakeover(): void {
    this.#nextAttemptTime = 0;
    if (!this.isHeld) {
      writeFileSync(this.#claimPath, "");
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#pollTimer);
    await this.#releaseLock();
  }

  get #lockPath(): string {
    return join(this.directory, LOCK_NAME);
  }

  get #lockOptions() {
    const onCompromised = () => {
      this.#release = undefined;
      this.listener.onLost();
      void this.listener.onWillRelease();
    };
    return { realpath: false, stale: STALE_TIMEOUT_MS, update: REFRESH_INTERVAL_MS, onCompromised };
  }

  #schedulePoll(): void {
    if (!this.#isClosed) {
      this.#pollTimer = setTimeout(
        () => void this.#pollLock().finally(() => this.#schedulePoll()),
        POLL_INTERVAL_MS,
      ).unref();
    }
  }

  async #pollLock(): Promise<void> {
    if (this.isHeld && existsSync(this.#claimPath)) {
      await this.listener.onWillRelease();
      await this.#releaseLock();
      this.#nextAttemptTime = Date.now() + STALE_TIMEOUT_MS;
      this.listener.onLost();
    } else if (!this.isHeld && Date.now() > this.#nextAttemptTime) {
      this.#release = await lock(this.#lockPath, this.#lockOptions).catch(() => undefined);
      if (this.#isClosed) {
        await this.#releaseLock();
      }
      if (!this.isHeld) {
        return;
      }
      this.#removeClaimFile();
      this.listener.onAcquired();
    }
  }

  #removeClaimFile(): void {
    if (existsSync(this.#claimPath)) {
      rmSync(this.#claimPath, { force: true });
    }
  }

  async #releaseLock(): Promise<void> {
    const release = this.#release;
    this.#release = undefined;
    try {
      await release?.();
    } catch {
      // The lock no longer exists: its directory was deleted, or another process removed it as stale.
    }
  }
}

export function isChatLocked(chatDirectory: string): boolean {
  return checkSync(join(chatDirectory, LOCK_NAME), { realpath: false, stale: STALE_TIMEOUT_MS });
}

const LOCK_NAME = "owner";
/** The age at which the lock of a killed process counts as stale. */
const STALE_TIMEOUT_MS = 5000;
const REFRESH_INTERVAL_MS = 1000;
const POLL_INTERVAL_MS = 300;
