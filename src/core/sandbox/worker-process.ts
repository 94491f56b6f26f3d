import { createBirpc, type BirpcReturn } from "birpc";
import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { WorkerFunctions, WorkerHostFunctions, WorkerOptions } from "./worker-protocol";

export interface WorkerLaunch extends WorkerOptions {
  distDirectory: string;
  /** An empty directory outside the workspace. */
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** The host's end of a worker process. The worker exits when the host does. */
export class WorkerProcess {
  /** Decides the connections of the command that this worker currently serves. */
  authorizeConnection: WorkerHostFunctions["authorizeConnection"] | undefined;
  readonly functions: BirpcReturn<WorkerFunctions, WorkerHostFunctions>;
  readonly ready: Promise<void>;
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown>;

  constructor({ distDirectory, cwd, env, ...options }: WorkerLaunch) {
    const child = fork(join(distDirectory, "sandbox", "worker.mjs"), {
      cwd,
      env: { ...env, ELECTRON_RUN_AS_NODE: "1" },
      execArgv: [],
      // Unlike JSON, this keeps the message of an `Error`.
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // Ctrl+C in a terminal must not reach it, since it cleans up after the host has exited.
      detached: true,
    });
    this.#child = child;
    this.functions = createBirpc<WorkerFunctions, WorkerHostFunctions>(
      { authorizeConnection: async (host, port) => (await this.authorizeConnection?.(host, port)) ?? false },
      {
        post: (message) => child.send(message, () => undefined),
        on: (receive) => child.on("message", receive),
        timeout: -1,
      },
    );
    this.#closed = once(child, "exit")
      .catch(() => undefined)
      .then(() => killProcessGroup(child.pid))
      .then(() => this.functions.$close(new Error("The sandbox's worker process has exited.")));
    this.ready = this.functions.initialize(options);
    // Whoever uses the worker awaits `ready` and gets the error.
    this.ready.catch(() => undefined);
  }

  get isAlive(): boolean {
    return this.#child.connected;
  }

  async close(): Promise<void> {
    if (this.#child.connected) {
      this.#child.disconnect();
    }
    await this.#closed;
  }
}

/** Ends the proxy's relay processes, which a killed worker leaves running. */
function killProcessGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) {
      process.kill(-pid, "SIGTERM");
    }
  } catch {
    // The group has no process left.
  }
}
