import * as nodePath from "node:path";
import { expandHome } from "../base/paths";

/** Resolves the tool argument `path` against `cwd`. On Windows it also converts `/c/`, `/mnt/c/` and `/cygdrive/c/`. */
export function resolveToolPath(
  path: string,
  cwd: string,
  homeDirectory?: string,
  platformPath: nodePath.PlatformPath = nodePath,
): string {
  const formatDriveRoot = (_match: string, letter: string) => `${letter.toUpperCase()}:/`;
  const nativePath =
    platformPath.sep === "/" ? path : path.replace(/^(?:\/cygdrive|\/mnt)?\/([a-z]):?(?:\/|$)/i, formatDriveRoot);
  return platformPath.resolve(cwd, expandHome(nativePath, homeDirectory));
}
