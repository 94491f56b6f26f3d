import crossSpawn from "cross-spawn";
import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from "node:child_process";
import { join, win32 } from "node:path";
import { raceTimeout } from "../base/async";
import { createProcessMarker, killMarkedProcesses } from "./process-marker";

export interface SpawnConfig {
  /** An absolute path. It is never passed to a shell, except for a .cmd shim on Windows. */
  command: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** A child process and its descendants. All are killed by `stop`, or when the current process exits. */
export class ProcessTree {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves with the exit code, signal or spawn error of `child`, as text. */
  readonly exited: Promise<string>;
  readonly #marker = createProcessMarker();
  readonly #watchdog: ChildProcess | undefined;
  #stopPromise: Promise<void> | undefined;

  /** `distDirectory` contains the reaper, which also removes `temporaryDirectory` if the current process is killed. */
  constructor({ command, args, cwd, env }: SpawnConfig, distDirectory: string, temporaryDirectory?: string) {
    const isPosix = process.platform !== "win32";
    this.child = crossSpawn(command, args, {
      cwd,
      env: { ...env, [this.#marker]: "1", ...(isPosix ? {} : { NoDefaultCurrentDirectoryInExePath: "1" }) },
      detached: isPosix,
      windowsHide: true,
    }) as ChildProcessWithoutNullStreams;
    this.exited = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
    });
    // Writing to an exited process fails, and `exited` already reports the exit.
    this.child.stdin.on("error", () => undefined);
    if (!isPosix) {
      return;
    }
    // The shell's stdin closes when the current process exits for any reason. Only then does it start a Node process.
    const reaperCommand = [process.execPath, join(distDirectory, "reaper.js"), this.#marker];
    if (temporaryDirectory) {
      reaperCommand.push(temporaryDirectory);
    }
    this.#watchdog = spawn("/bin/sh", ["-c", 'read -r _; exec "$@"', "sh", ...reaperCommand], {
      env: { ELECTRON_RUN_AS_NODE: "1" },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
  }

  /** Closes stdin, waits up to `gracePeriodMs` for `child` to exit, then kills the tree. Idempotent. */
  stop(gracePeriodMs: number): Promise<void> {
    this.#stopPromise ??= this.#terminate(gracePeriodMs);
    return this.#stopPromise;
  }

  async #terminate(gracePeriodMs: number): Promise<void> {
    const { pid, exitCode } = this.child;
    if (this.#watchdog) {
      this.child.stdin.end();
      await raceTimeout(gracePeriodMs, this.exited);
      await killMarkedProcesses(this.#marker);
      this.child.kill("SIGKILL");
      this.#watchdog.kill();
    } else if (pid && exitCode === null) {
      // taskkill finds children through their parent, so the parent must not exit first.
      const [command, ...args] = buildTreeKillCommand(pid, process.env);
      await new Promise((resolve) =>
        spawn(command, args, { windowsHide: true }).on("close", resolve).on("error", resolve),
      );
    }
    await this.exited;
  }
}

export function buildTreeKillCommand(pid: number, env: NodeJS.ProcessEnv): [string, ...string[]] {
  return [win32.join(env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe"), "/pid", String(pid), "/T", "/F"];
}
