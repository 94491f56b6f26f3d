import { t } from "@vscode/l10n";
import { formatDuration } from "../../shared/text";
import { PillionError } from "../base/errors";
import type { LaunchConfig } from "./adapter";
import type { AgentHost } from "./agent";
import { AgentProcess } from "./agent-process";

/** The agent processes of one workspace: one for each launch config and `cwd`, started lazily. */
export class AgentPool {
  readonly #entries = new Map<string, PoolEntry>();
  readonly #crashes = new Map<string, Crash[]>();
  #isClosed = false;

  constructor(private readonly host: AgentHost) {}

  async getAgent(launch: LaunchConfig, cwd: string): Promise<AgentProcess> {
    if (this.#isClosed) {
      throw new PillionError("agent-exited", t("Pillion is shutting down."));
    }
    const key = getPoolKey(launch, cwd);
    const existing = this.#entries.get(key);
    if (existing && !existing.agent.isAlive) {
      await existing.agent.closed;
    }
    const { agent, ready } = this.#entries.get(key) ?? this.#startAgent(key, launch, cwd);
    await ready;
    return agent;
  }

  /** Stops all agents and resets the crash backoff. The next `getAgent` call starts a new process. */
  async restart(): Promise<void> {
    const entries = [...this.#entries.values()];
    this.#entries.clear();
    this.#crashes.clear();
    await Promise.all(entries.map(({ agent }) => agent.stop()));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.restart();
  }

  #startAgent(key: string, launch: LaunchConfig, cwd: string): PoolEntry {
    const crashes = (this.#crashes.get(key) ?? []).filter(({ timestamp }) => Date.now() - timestamp < CRASH_WINDOW_MS);
    const waitMs = getRemainingBackoffMs(crashes);
    if (waitMs > 0) {
      const message = t(
        "{0} keeps stopping. Pillion waits {1} before it starts it again.",
        launch.name,
        formatDuration(waitMs),
      );
      throw new PillionError("agent-exited", message, {
        detail: crashes.at(-1)?.error.detail,
        remedies: ["showLog", "restart"],
      });
    }
    const agent = new AgentProcess(launch, cwd, this.host);
    const entry = { agent, ready: agent.initialize() };
    this.#entries.set(key, entry);
    void agent.closed.then((error) => {
      if (this.#entries.get(key) !== entry) {
        return;
      }
      this.#entries.delete(key);
      if (error.code !== "bad-config") {
        this.#crashes.set(key, [...crashes, { timestamp: Date.now(), error }]);
      }
    });
    return entry;
  }
}

interface PoolEntry {
  agent: AgentProcess;
  ready: Promise<void>;
}

interface Crash {
  timestamp: number;
  error: PillionError;
}

const BACKOFF_CRASH_COUNT = 3;
const INITIAL_BACKOFF_MS = 2000;
const CRASH_WINDOW_MS = 60_000;

/** The backoff starts at `BACKOFF_CRASH_COUNT` crashes and doubles with each further one. */
function getRemainingBackoffMs(crashes: Crash[]): number {
  const lastCrash = crashes.at(-1);
  if (!lastCrash || crashes.length < BACKOFF_CRASH_COUNT) {
    return 0;
  }
  return lastCrash.timestamp + INITIAL_BACKOFF_MS * 2 ** (crashes.length - BACKOFF_CRASH_COUNT) - Date.now();
}

function getPoolKey({ command, args, env, adapter }: LaunchConfig, cwd: string): string {
  return JSON.stringify([command, args, env, adapter.id, cwd]);
}
