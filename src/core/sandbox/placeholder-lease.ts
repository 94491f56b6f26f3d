import { join } from "node:path";
import { findStats } from "../review/file-state";
import { createPlaceholder, isPlaceholder, removePlaceholder } from "../review/placeholder";
import { CommandRecords } from "./command-records";

// The agent and VS Code load some paths the moment they appear. Linux can make only an existing path read-only, so each
// gets a placeholder. Removing one detaches its mount in every sandbox, so it stays until the last command of any
// process has released it.

/** One command's hold on its placeholders: a record in `directory`. */
export interface PlaceholderLease {
  directory: string;
  id: string;
  /** Maps each path to the identity of its directory. */
  identities: Map<string, string | undefined>;
}

/** Returns the paths of `agentNames` and of the editor's settings in `roots` that do not exist, placeholders aside. */
export function listPlaceholderPaths(roots: string[], agentNames: string[]): string[] {
  const paths = roots.flatMap((root) => [...agentNames, ".vscode"].map((name) => join(root, name)));
  return paths.filter((path) => !findStats(path) || isPlaceholder(findStats(path)));
}

export function acquirePlaceholders(directory: string, paths: string[]): PlaceholderLease {
  const lease = {
    directory,
    id: new CommandRecords(directory).add(paths),
    identities: new Map<string, string | undefined>(),
  };
  try {
    for (const path of paths) {
      if (process.platform === "linux" && !findStats(path)) {
        createPlaceholder(path);
      }
      lease.identities.set(path, findIdentity(path));
    }
  } catch (error) {
    releasePlaceholders(lease);
    throw error;
  }
  return lease;
}

/** Returns the placeholders that nobody has removed or replaced. Their content cannot come from the lease's command. */
export function listIntactPlaceholders({ identities }: PlaceholderLease): string[] {
  return [...identities]
    .filter(([path, identity]) => identity && identity === findIdentity(path))
    .map(([path]) => path);
}

export function releasePlaceholders({ directory, id, identities }: PlaceholderLease): void {
  const records = new CommandRecords(directory);
  records.remove(id);
  const heldPaths = records.readAll();
  for (const path of [...identities.keys()].filter((candidate) => !heldPaths.includes(candidate))) {
    removePlaceholder(path);
  }
}

/** File systems reuse inode numbers at once, so there is no identity without a birth time. */
function findIdentity(path: string): string | undefined {
  const stats = findStats(path);
  return stats?.birthtimeMs ? `${stats.ino} ${stats.birthtimeMs}` : undefined;
}
