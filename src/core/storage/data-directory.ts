import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, posix, win32 } from "node:path";

/** Returns the directory in which the editor and the CLI store all their data. */
export function getDataDirectory(
  env: NodeJS.ProcessEnv,
  platform = process.platform,
  homeDirectory = homedir(),
): string {
  const platformPath = platform === "win32" ? win32 : posix;
  const getBaseDirectory = (configuredPath: string | undefined, defaultSubdirectory: string) =>
    configuredPath && platformPath.isAbsolute(configuredPath)
      ? configuredPath
      : platformPath.join(homeDirectory, defaultSubdirectory);
  if (env.PILLION_HOME) {
    return platformPath.resolve(homeDirectory, env.PILLION_HOME);
  }
  if (platform === "win32") {
    return platformPath.join(getBaseDirectory(env.LOCALAPPDATA, "AppData/Local"), "Pillion");
  }
  if (platform === "darwin") {
    return platformPath.join(homeDirectory, "Library/Application Support/Pillion");
  }
  return platformPath.join(getBaseDirectory(env.XDG_DATA_HOME, ".local/share"), "pillion");
}

/** Returns a key that is equal for all paths that resolve to `root`, and differs for directories of the same name. */
export function getProjectKey(root: string): string {
  return getKeyForRealPath(realpathSync.native(root));
}

/** Like `getProjectKey`, for a `realPath` that may no longer exist. */
export function getKeyForRealPath(realPath: string): string {
  const name = basename(realPath)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, MAX_KEY_NAME_LENGTH);
  const hash = createHash("sha256").update(realPath).digest("hex").slice(0, KEY_HASH_LENGTH);
  return `${name}-${hash}`;
}

export function getWorkspaceStorageDirectory(dataDirectory: string, root: string): string {
  return join(dataDirectory, "workspaces", getProjectKey(root));
}

export const PRIVATE_DIRECTORY_OPTIONS = { recursive: true, mode: 0o700 } as const;
export const PRIVATE_FILE_OPTIONS = { mode: 0o600 } as const;

const MAX_KEY_NAME_LENGTH = 40;
const KEY_HASH_LENGTH = 12;
