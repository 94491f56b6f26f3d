import { existsSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { getKeyForRealPath } from "../storage/data-directory";
import { OperationRegistry, type Operation } from "./operation-registry";

export interface OperationRelocation {
  dataDirectory: string;
  /** The workspace's storage directory, before and after the move. */
  storage: { from: string; to: string };
  mapPath(path: string): string;
  warn(message: string): void;
}

/**
 * Rewrites the operations that a killed process left for a workspace that has since moved, and moves the snapshots that
 * they depend on. Otherwise recovery would compare whatever is now at the old path.
 */
export function relocateOperations({ dataDirectory, storage, mapPath, warn }: OperationRelocation): void {
  const registry = new OperationRegistry(join(dataDirectory, "operations"), warn);
  const roots = new Set<string>();
  const mapTarget = <Target extends Operation["targets"][number]>(target: Target): Target => ({
    ...target,
    path: mapPath(target.path),
    realPath: mapPath(target.realPath),
  });
  for (const { id, operation } of registry.list()) {
    if (operation.type === "user" || dirname(operation.review.directory) !== storage.from) {
      continue;
    }
    const review = {
      ...operation.review,
      directory: operation.review.directory.replace(storage.from, () => storage.to),
    };
    if (operation.type === "edit") {
      registry.replace(id, {
        ...operation,
        review,
        roots: operation.roots.map((root) => mapPath(root)),
        targets: operation.targets.map(mapTarget),
        missingDirectories: operation.missingDirectories.map((directory) => mapPath(directory)),
      });
      continue;
    }
    for (const { realPath } of operation.targets) {
      roots.add(realPath);
    }
    // Without a trace, recovery assumes that the command may have committed, so those commits accept no hunk.
    registry.replace(id, { type: "command", review, targets: operation.targets.map(mapTarget) });
  }
  const getSnapshotPath = (root: string) => join(dataDirectory, "snapshots", getKeyForRealPath(root));
  const moves = [...roots]
    .map((root) => ({ from: getSnapshotPath(root), to: getSnapshotPath(mapPath(root)) }))
    .filter(({ from, to }) => from !== to && existsSync(from));
  // In two passes, because one root may have taken the path of another.
  for (const { from, to } of moves) {
    renameSync(from, `${to}.moved`);
  }
  for (const { to } of moves) {
    rmSync(to, { recursive: true, force: true });
    renameSync(`${to}.moved`, to);
  }
}
