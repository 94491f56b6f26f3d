import { t } from "@vscode/l10n";
import { readdir } from "node:fs/promises";
import { sep } from "node:path";
import { getErrorCode } from "../../base/errors";
import type { ReadScope } from "./read-scope";
import { rejectCommand } from "./rejection";

/** Describes how a recursive search traverses a directory. */
export interface WalkOptions {
  skipsFile?: (name: string) => boolean;
  skipsDirectory?: (name: string) => boolean;
  followsLinks?: boolean;
}

/** Rejects a recursive search of `operands` if it would reach a file that needs approval. */
export async function assertTreesReadable(operands: string[], scope: ReadScope, options: WalkOptions): Promise<void> {
  const pendingDirectories = await Promise.all(operands.map((operand) => scope.resolvePath(operand)));
  const linkTargets = new Set<string>();
  let entryCount = 0;
  async function visitDirectory(directory: string): Promise<void> {
    const entries = await readdir(directory, { withFileTypes: true }).catch((error: unknown) => {
      if (!["ENOENT", "ENOTDIR", "EACCES"].includes(String(getErrorCode(error)))) {
        throw error;
      }
      return [];
    });
    entryCount += entries.length;
    assertEntryCount(entryCount);
    for (const entry of entries) {
      const path = directory + sep + entry.name;
      if (entry.isSymbolicLink()) {
        await visitLink(path);
      } else if (!entry.isDirectory() && !options.skipsFile?.(entry.name)) {
        scope.assertReadable(path);
      } else if (entry.isDirectory() && !options.skipsDirectory?.(entry.name)) {
        // `resolvePath` rejects a name that is not UTF-8, which `readdir` could not open.
        pendingDirectories.push(entry.name.includes("\uFFFD") ? await scope.resolvePath(path) : path);
      }
    }
  }
  async function visitLink(path: string): Promise<void> {
    const target = options.followsLinks ? await scope.resolveReadablePath(path) : undefined;
    if (target !== undefined && !linkTargets.has(target)) {
      linkTargets.add(target);
      pendingDirectories.push(target);
    }
  }
  while (pendingDirectories.length) {
    scope.environment.signal.throwIfAborted();
    await Promise.all(pendingDirectories.splice(0, CONCURRENT_READ_COUNT).map(visitDirectory));
  }
}

export function assertEntryCount(entryCount: number): void {
  if (entryCount > MAX_ENTRY_COUNT) {
    rejectCommand(t("It searches over {0} files, too many to check for secrets.", MAX_ENTRY_COUNT.toLocaleString()));
  }
}

const MAX_ENTRY_COUNT = 100_000;
const CONCURRENT_READ_COUNT = 32;
