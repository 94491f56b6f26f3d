import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { killMarkedProcesses } from "./process-marker";

// Entry point that the watchdog of `ProcessTree` runs when the host has exited without stopping its agent.

/** Gives the agent time to detect its closed stdin and save its state. */
const GRACE_PERIOD_MS = 500;

const [marker, temporaryDirectory] = process.argv.slice(2);
if (temporaryDirectory) {
  rmSync(temporaryDirectory, { recursive: true, force: true });
}
if (marker) {
  void sleep(GRACE_PERIOD_MS).then(() => killMarkedProcesses(marker));
}
