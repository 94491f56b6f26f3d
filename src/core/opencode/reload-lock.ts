import { mkdirSync, rmSync } from "node:fs";
import { CONFIG_FILE_NAMES } from "./config";
import type { ConfigScope } from "./config-sources";

/**
 * Keeps 2.x from reloading its config. It starts the MCP servers and plugins of a new `opencode.json` within 100 ms, and
 * Linux cannot stop a sandboxed command from creating that file. `path` is OpenCode's `OPENCODE_CONFIG`, and is normally
 * absent. While it is a directory, each reload fails and leaves the earlier config in force. Removing it starts a reload.
 */
export class ReloadLock {
  #holderCount = 0;

  constructor(
    readonly path: string,
    private readonly getScope: () => ConfigScope,
  ) {}

  get isLocked(): boolean {
    return this.#holderCount > 0;
  }

  /**
   * The files that need a placeholder, because the user's own `OPENCODE_CONFIG` leaves the lock without effect. That is
   * not the default, since no OpenCode can start in the workspace while such a placeholder exists.
   */
  get placeholderNames(): string[] {
    const { env, layout } = this.getScope();
    return layout === "2.x" && env.OPENCODE_CONFIG ? CONFIG_FILE_NAMES : [];
  }

  /** Returns a function that releases the lock. Call it when the workspace holds no unapproved config. */
  acquire(): () => void {
    if (this.getScope().layout !== "2.x") {
      return () => undefined;
    }
    mkdirSync(this.path, { recursive: true });
    this.#holderCount++;
    return () => void setTimeout(() => this.#release(), RELEASE_DELAY_MS).unref();
  }

  #release(): void {
    this.#holderCount--;
    if (!this.isLocked) {
      rmSync(this.path, { recursive: true, force: true });
    }
  }
}

/** A reload that has already read a removed file must still find the lock held. */
const RELEASE_DELAY_MS = 500;
