/** The file access of one sandboxed command. All paths are absolute, and each covers its descendants. */
export interface SandboxProfile {
  writablePaths: string[];
  /** Exceptions to `writablePaths`. */
  readOnlyPaths: string[];
  /** Neither readable nor writable. Any other path is readable. */
  hiddenPaths: string[];
  /** Exceptions to `hiddenPaths`, as are the `writablePaths` inside a hidden directory. */
  readablePaths: string[];
}

export function isWriteAllowed(profile: SandboxProfile, path: string): boolean {
  if (isInsideAny(profile.readOnlyPaths, path)) {
    return false;
  }
  const hiddenPaths = profile.hiddenPaths.filter((hiddenPath) => isInside(hiddenPath, path));
  return profile.writablePaths.some(
    (writablePath) =>
      isInside(writablePath, path) && hiddenPaths.every((hiddenPath) => isInside(hiddenPath, writablePath)),
  );
}

export function isInsideAny(directories: readonly string[], path: string): boolean {
  return directories.some((directory) => isInside(directory, path));
}

/** `isPathInside` for normalized POSIX paths, fast enough to run for each system call of a command. */
export function isInside(directory: string, path: string): boolean {
  return path.startsWith(directory) && (path.length === directory.length || path[directory.length] === "/");
}
