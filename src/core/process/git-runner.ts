import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { getAncestorPaths } from "../base/paths";
import { findExecutable, getHostPlatform } from "./find-executable";

export type GitRunner = (
  cwd: string,
  args: string[],
  options?: { input?: string; env?: NodeJS.ProcessEnv },
) => Promise<Buffer>;

/**
 * Runs read-only git commands with the user's config, which holds `core.excludesFile` and `safe.directory`. Inherited
 * variables that select another repository are removed. Returns `undefined` if git is not installed.
 */
export function createGitRunner(inheritedEnv: NodeJS.ProcessEnv, signal: AbortSignal): GitRunner | undefined {
  const executable = findExecutable("git", getHostPlatform(inheritedEnv));
  if (!executable) {
    return undefined;
  }
  const filteredEnv = Object.fromEntries(
    Object.entries(inheritedEnv).filter(([name]) => !/^GIT_(?!CONFIG_)/i.test(name)),
  );
  const envOverrides = { GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1" };
  return async (cwd, args, { input, env } = {}) => {
    const child = spawn(executable, ["-c", "core.fsmonitor=false", ...args], {
      cwd,
      env: { ...filteredEnv, ...envOverrides, ...env },
      signal,
      windowsHide: true,
    });
    // A write error on stdin is ignored, because the exit code reports the cause.
    child.stdin.on("error", () => undefined).end(input);
    const exitPromise = new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
    const [exitCode, stdout, stderr] = await Promise.all([exitPromise, buffer(child.stdout), text(child.stderr)]);
    if (exitCode !== 0) {
      const subcommand = args.find((arg) => /^[a-z-]+$/.test(arg) && arg !== "-c");
      throw new Error(`git ${subcommand}: ${stderr.trim()}`);
    }
    return stdout;
  };
}

/** Returns the nearest ancestor of `directory`, or `directory` itself, that has a `.git` entry. */
export function findRepository(directory: string): string | undefined {
  return getAncestorPaths(directory).find((ancestor) => existsSync(join(ancestor, ".git")));
}

export function splitNulTerminated(output: Buffer): string[] {
  return output.toString().split("\0").slice(0, -1);
}
