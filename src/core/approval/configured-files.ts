import { execFile } from "node:child_process";
import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { findRepository } from "../process/git-runner";
import { canonicalizePath, foldPath, isPathInside, resolveSymlinks } from "../base/paths";

/** Returns those of `realPaths` that git runs as a hook. */
export async function findGitHooks(realPaths: string[], roots: string[], env: NodeJS.ProcessEnv): Promise<string[]> {
  // A file may be in a nested repository that has its own hooks.
  const repositories = findRepositories([...roots, ...realPaths]);
  const predicates = await Promise.all(Array.from(repositories, (repository) => createHookPredicate(repository, env)));
  return realPaths.filter((path) => predicates.some((predicate) => predicate(foldPath(path))));
}

/** Returns the real paths of the hooks directories of `roots`' repositories, and of the scripts that they link to. */
export async function listGitHookPaths(roots: string[], env: NodeJS.ProcessEnv): Promise<string[]> {
  const paths: string[] = [];
  for (const repository of findRepositories(roots)) {
    const hooksDirectory = await getHooksDirectory(repository, env);
    if (!hooksDirectory) {
      continue;
    }
    const realDirectory = await resolveSymlinks(hooksDirectory);
    const hookNames = (await readdir(hooksDirectory).catch(() => [])).filter((name) => HOOK_NAME.test(name));
    paths.push(...(await Promise.all(hookNames.map((name) => resolveSymlinks(join(hooksDirectory, name))))));
    if (!isPathInside(realDirectory, await resolveSymlinks(repository))) {
      paths.push(realDirectory);
    }
  }
  return paths;
}

const HOOK_NAME = /^[a-z\d]+(?:-[a-z]+)+$|^update$/;

function findRepositories(paths: string[]): Set<string> {
  return new Set(paths.flatMap((path) => findRepository(path) ?? []));
}

/** Takes a path that has passed `canonicalizePath`. */
type PathPredicate = (path: string) => boolean;

async function createHookPredicate(repository: string, env: NodeJS.ProcessEnv): Promise<PathPredicate> {
  const hooksDirectory = await getHooksDirectory(repository, env);
  if (!hooksDirectory) {
    return () => false;
  }
  const realDirectory = await canonicalizePath(hooksDirectory);
  if (isPathInside(realDirectory, await canonicalizePath(repository))) {
    // With `core.hooksPath=.` the whole work tree would count. A hook's name has no extension.
    return (path) => dirname(path) === realDirectory && !basename(path).includes(".");
  }
  // A hook is often a symlink to a script in the work tree.
  const hookNames = await readdir(hooksDirectory).catch(() => []);
  const hookTargets = await Promise.all(hookNames.map((name) => canonicalizePath(join(hooksDirectory, name))));
  return (path) => isPathInside(realDirectory, path) || hookTargets.includes(path);
}

/** Runs git with the user's config, where `core.hooksPath` may be set. A git that fails here runs no hooks either. */
async function getHooksDirectory(repository: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const gitPath = findExecutable("git", getHostPlatform(env));
  if (!gitPath) {
    return undefined;
  }
  const options = { cwd: repository, env, windowsHide: true };
  const result = await promisify(execFile)(gitPath, ["rev-parse", "--git-path", "hooks"], options).catch(
    () => undefined,
  );
  return result && resolve(repository, result.stdout.replace(/\r?\n$/, ""));
}
