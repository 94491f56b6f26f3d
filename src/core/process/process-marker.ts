import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** Returns a unique environment variable name. Set to 1, it marks a process and all its descendants. */
export function createProcessMarker(): string {
  return `PILLION_RUN_${randomBytes(8).toString("hex")}`;
}

/**
 * Kills every process that has the variable `marker` in its environment. OpenCode starts commands in separate process
 * groups that outlive it, so neither a group signal nor a traversal of the process tree finds them all.
 */
export async function killMarkedProcesses(marker: string): Promise<void> {
  for (const signal of SIGNAL_SEQUENCE) {
    const pids = await findMarkedPids(marker);
    if (!pids.length) {
      return;
    }
    for (const pid of pids) {
      try {
        process.kill(pid, signal);
      } catch {
        // The process exited after it was listed.
      }
    }
    await sleep(SIGNAL_INTERVAL_MS);
  }
}

/** Returns the pids with `marker` in the output of `ps -E`, which is used on macOS because it has no /proc. */
export function parseMarkedPids(psOutput: string, marker: string): number[] {
  return psOutput.split("\n").flatMap((line) => (line.includes(` ${marker}=1`) ? [Number.parseInt(line, 10)] : []));
}

async function findMarkedPids(marker: string): Promise<number[]> {
  // Windows does not expose another process's environment.
  if (process.platform === "win32") {
    return [];
  }
  if (process.platform !== "linux") {
    const { stdout } = await promisify(execFile)("/bin/ps", ["-xEww", "-o", "pid=,command="], {
      maxBuffer: MAX_PS_OUTPUT_BYTES,
    });
    return parseMarkedPids(stdout, marker);
  }
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      try {
        return pid > 0 && readFileSync(`/proc/${pid}/environ`).includes(`${marker}=1\0`);
      } catch {
        return false;
      }
    });
}

/** Signal 0 has no effect, so those steps are the grace period between SIGTERM and SIGKILL. */
const SIGNAL_SEQUENCE = ["SIGTERM", 0, 0, 0, 0, "SIGKILL", "SIGKILL"] as const;
const SIGNAL_INTERVAL_MS = 100;
const MAX_PS_OUTPUT_BYTES = 256 * 1024 ** 2;
