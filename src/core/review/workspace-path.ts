import { join, relative } from "node:path";
import { resolveInRoots, resolveSymlinks } from "../base/paths";

/** Resolves the symlinks in `path`, and returns it under the element of `roots` that contains it, as reviews store paths. */
export async function resolveWorkspacePath(path: string, roots: string[]): Promise<string> {
  const { realPath, realRoot } = await resolveInRoots(path, roots);
  for (const root of roots) {
    if ((await resolveSymlinks(root)) === realRoot) {
      return join(root, relative(realRoot, realPath));
    }
  }
  return realPath;
}
