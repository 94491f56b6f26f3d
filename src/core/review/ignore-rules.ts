import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { findRepository, splitNulTerminated, type GitRunner } from "../process/git-runner";

/**
 * Lists the untracked entries under `directory` that the user's git ignores, relative to it. An ignored directory is one
 * entry. `emptyRepository` is the GIT_DIR to use if no usable repository contains `directory`.
 */
export async function listIgnoredPaths(
  git: GitRunner,
  directory: string,
  emptyRepository: string,
): Promise<Set<string>> {
  if (findRepository(directory)) {
    // Git fails if `safe.directory` rejects the repository, and fails or lists "./" if the repository ignores `directory` itself.
    const ignoredPaths = await runIgnoredFilesQuery(git, directory, {}).catch(() => undefined);
    if (ignoredPaths && !ignoredPaths.has(".")) {
      return ignoredPaths;
    }
  }
  createEmptyRepository(emptyRepository);
  return runIgnoredFilesQuery(git, directory, { GIT_DIR: emptyRepository, GIT_WORK_TREE: directory });
}

async function runIgnoredFilesQuery(git: GitRunner, directory: string, env: NodeJS.ProcessEnv): Promise<Set<string>> {
  const excludes = DEPENDENCY_DIRECTORIES.map((name) => `--exclude=${name}/`);
  const args = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z", ...excludes];
  const paths = splitNulTerminated(await git(directory, args, { env })).map((path) => path.replace(/\/$/, ""));
  const ignoredPaths = new Set(paths);
  // Git also lists a directory that no rule matches if all its entries are ignored. Those entries are then listed too.
  for (const path of paths.filter((entry) => entry !== ".")) {
    ignoredPaths.delete(posix.dirname(path));
  }
  return ignoredPaths;
}

/** The minimum that git accepts as a repository: https://git-scm.com/docs/gitrepository-layout */
function createEmptyRepository(directory: string): void {
  if (!existsSync(join(directory, "HEAD"))) {
    mkdirSync(join(directory, "objects"), PRIVATE_DIRECTORY_OPTIONS);
    mkdirSync(join(directory, "refs"), PRIVATE_DIRECTORY_OPTIONS);
    writeFileSync(join(directory, "HEAD"), "ref: refs/heads/main\n");
  }
}

/** Untracked files in these directories are excluded even if no ignore rule matches them. */
const DEPENDENCY_DIRECTORIES = ["node_modules", ".venv", "__pycache__"];
