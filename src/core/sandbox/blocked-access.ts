import { basename, dirname } from "node:path";
import { getAncestorPaths } from "../base/paths";
import { findRealPath, findStats } from "../review/file-state";
import { isInside, isInsideAny, isWriteAllowed, type SandboxProfile } from "./profile";
import type { BlockedWrite } from "./worker-protocol";

/** Returns the distinct real paths of `writes`, without the attempts that programs make routinely and survive. */
export function findBlockedWritePaths(writes: BlockedWrite[], profile: SandboxProfile): string[] {
  const paths = writes
    .filter(({ path }) => !INCIDENTAL_PATH.test(path))
    .map(({ operation, path }) => ({ operation, path: findRealPath(path) }))
    .filter(({ operation, path }) => {
      const exists = findStats(path) !== undefined;
      const hadNoEffect = operation.startsWith("mkdir") ? exists : /^(?:unlink|rmdir)/.test(operation) && !exists;
      return !hadNoEffect && !isWriteAllowed(profile, path);
    })
    .map(({ path }) => path);
  return [...new Set(paths)];
}

/**
 * Returns the read-only and hidden paths that kept a directory from being renamed or removed. On Linux each directory
 * above such a path is a mount point, so the attempt is within the profile but fails with EBUSY.
 */
export function findPinningPaths(output: string, writtenPaths: string[], profile: SandboxProfile): string[] {
  const errorLines = output.split("\n").filter((line) => BUSY_ERROR.test(line));
  const directories = writtenPaths.filter((path) => errorLines.some((line) => includesName(line, basename(path))));
  const restrictedPaths = new Set([...profile.readOnlyPaths, ...profile.hiddenPaths]);
  return [...restrictedPaths].filter((path) => isInsideAny(directories, path));
}

/** Returns the hidden paths that an error message in `output` names. Linux does not report a blocked read. */
export function findBlockedReadPaths(output: string, profile: SandboxProfile, roots: string[]): string[] {
  const errorLines = output.split("\n").filter((line) => READ_ERROR.test(line));
  return [...new Set(profile.hiddenPaths)].filter((path) => {
    const name = isInsideAny(roots, path) ? basename(path) : path;
    return errorLines.some((line) => includesName(line, name));
  });
}

/** Like `findBlockedReadPaths`, without the paths that a recursive program skipped and that `command` does not name. */
export function findRequiredReadPaths(
  command: string,
  output: string,
  profile: SandboxProfile,
  roots: string[],
): string[] {
  const otherOutput = output.replace(TRAVERSAL_ERROR_LINE, "");
  const requiredPaths = findBlockedReadPaths(otherOutput, profile, roots);
  return findBlockedReadPaths(output, profile, roots).filter(
    (path) => requiredPaths.includes(path) || includesName(command, basename(path)),
  );
}

/** Whether `output` reports a failed connection that bypassed the proxy, and therefore raised no request. */
export function hasBlockedConnection(output: string): boolean {
  return CONNECTION_ERROR.test(output);
}

/**
 * Returns the narrowest path that must become writable for a write to `path`. Returns `undefined` if that would open git's
 * data, a hidden path, or a directory as wide as one of `wideDirectories` or an ancestor of them.
 */
export function findPathToAllow(path: string, profile: SandboxProfile, wideDirectories: string[]): string | undefined {
  if (isInsideAny(profile.hiddenPaths, path) || /\/\.git(?:\/|$)/.test(path)) {
    return undefined;
  }
  const readOnlyPath = profile.readOnlyPaths.find((candidate) => isInside(candidate, path));
  // Only an existing path can be mounted.
  const candidate = readOnlyPath ?? findExistingAncestor(path);
  const isWide = dirname(candidate) === candidate || wideDirectories.some((wide) => isInside(candidate, wide));
  return isWide ? undefined : candidate;
}

/** Returns `path` itself if it exists. */
export function findExistingAncestor(path: string): string {
  return getAncestorPaths(path).find((ancestor) => findStats(ancestor)) ?? "/";
}

/** Whether `text` has `name` other than as part of a longer name, such as `.env` in `.env.example` or `process.env`. */
function includesName(text: string, name: string): boolean {
  const parts = text.split(name);
  return parts.slice(1).some((after, index) => !/[\w.-]$/.test(parts[index] ?? "") && !/^\.?[\w-]/.test(after));
}

const BUSY_ERROR = /resource busy|EBUSY/i;
/** These report a file that they cannot read, and continue with the next one. */
const TRAVERSAL_ERROR_LINE = /^(?:\S*\/)?(?:[ef]?grep|rg|find|du|wc|diff|cp|tar|rsync): .*/gm;
const INCIDENTAL_PATH = /^\/(?:dev|proc|sys)\/|\/__pycache__(?:\/|$)/;
const READ_ERROR = /permission denied|not permitted|no such file|EACCES|EPERM|ENOENT/i;
const CONNECTION_ERROR =
  /ECONNREFUSED|ENETUNREACH|EAI_AGAIN|connection refused|network is unreachable|failed to connect to|failure in name resolution/i;
