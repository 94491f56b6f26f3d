import { t } from "@vscode/l10n";
import { join } from "node:path";
import { formatDisplayPath, formatPathList } from "../../shared/text";
import { getErrorMessage } from "../base/errors";
import { findRealPath, findStats, MAX_FILE_BYTES } from "./file-state";
import type { UnrestorablePath, UnrestorableReason } from "./review-store";
import type { SnapshotStore } from "./snapshot-store";

export function getEditWarnings(paths: string[], roots: string[]): string[] {
  return describeOversized(
    paths.filter((path) => (findStats(findRealPath(path))?.size ?? 0) > MAX_FILE_BYTES),
    roots,
  );
}

/** Returns warnings for the files of `root` that are not ignored but whose content is not in the snapshot. */
export function getSnapshotWarnings(store: SnapshotStore, root: string, roots: string[]): string[] {
  const oversizedPaths: string[] = [];
  const secretPaths: string[] = [];
  for (const [path, { skipReason }] of store.entries) {
    if (skipReason === "oversized") {
      oversizedPaths.push(join(root, path));
    } else if (skipReason === "secret") {
      secretPaths.push(join(root, path));
    }
  }
  const warnings = describeOversized(oversizedPaths, roots);
  if (secretPaths.length) {
    warnings.push(t("A command's changes to secret files cannot be undone: {0}", formatPaths(secretPaths, roots)));
  }
  return warnings;
}

export function describeSnapshotFailure(error: unknown, root: string, roots: string[]): string {
  return t(
    "What commands change in {0} cannot be undone: {1}.",
    formatDisplayPath(root, roots),
    getErrorMessage(error),
  );
}

export function describeUnrestorable({ path, reason }: UnrestorablePath, roots: string[]): string {
  return `${formatDisplayPath(path, roots)}: ${describeUnrestorableReason(reason)}`;
}

function describeUnrestorableReason(reason: UnrestorableReason): string {
  switch (reason) {
    case "ignored":
      return t("ignored by git, so it has no snapshot");
    case "oversized":
      return t("over {0} MB, so it has no snapshot", MAX_FILE_MEGABYTES);
    case "secret":
      return t("a secret file, so it has no snapshot");
    case "unreadable":
      return t("could not be read");
    case "moved":
      return t("may be the only copy of a file that has no snapshot");
    case "interrupted":
      return t("changed after the agent was interrupted");
  }
}

function describeOversized(paths: string[], roots: string[]): string[] {
  return paths.length
    ? [t("Changes to files over {0} MB cannot be undone: {1}", MAX_FILE_MEGABYTES, formatPaths(paths, roots))]
    : [];
}

function formatPaths(paths: string[], roots: string[]): string {
  return formatPathList(paths, roots, MAX_LISTED_PATHS);
}

const MAX_FILE_MEGABYTES = MAX_FILE_BYTES / 1024 ** 2;
const MAX_LISTED_PATHS = 3;
