import { t } from "@vscode/l10n";
import { resolve } from "node:path";
import { getErrorMessage } from "../../base/errors";
import { splitNulTerminated } from "../../process/git-runner";
import type { GitRepository } from "./git-repository";
import { getGitOperands, type GitQuery } from "./git-syntax";
import { hasOption } from "./options";
import { assertFilesReadable } from "./program-check";
import type { ReadScope } from "./read-scope";
import { rejectArgument, rejectCommand, shortenText } from "./rejection";

const PATCH_OPTIONS = "m p u U W G S patch unified function-context word-diff color-words check".split(" ");
const SUMMARY_OPTIONS = "s no-patch quiet stat shortstat numstat name-only name-status raw".split(" ");

/** Whether `query` can print or search the lines of a file. */
export function readsContent(query: GitQuery): boolean {
  switch (query.subcommand) {
    case "log":
      return hasOption(query, ...PATCH_OPTIONS);
    case "diff":
      return !showsOnlySummary(query);
    default:
      return ["show", "stash show", "blame", "grep"].includes(query.subcommand);
  }
}

/** Whether `query` may need the objects of files, which a partial clone would download. */
export function readsObjects(query: GitQuery): boolean {
  return (
    readsContent(query) ||
    ["diff", "ls-tree"].includes(query.subcommand) ||
    hasOption(query, ...SUMMARY_OPTIONS, "follow")
  );
}

/** Rejects `query` if it could print a file that needs approval, from the work tree, the index or the history. */
export async function assertContentReadable(
  query: GitQuery,
  repository: GitRepository,
  scope: ReadScope,
): Promise<void> {
  const { subcommand } = query;
  const assertName = (name: string) => {
    const path = resolve(repository.topLevel, name);
    if (!scope.containsPath(path)) {
      rejectCommand(t("It could print {0}, which is outside the workspace.", shortenText(name)));
    }
    scope.assertReadable(path);
  };
  const { revisions, blobNames, pathspecs } = await classifyOperands(query, repository);
  // The last operand of `git blame` is a file even if it also names a commit.
  const paths = subcommand === "blame" ? [...revisions.slice(-1), ...pathspecs] : pathspecs;
  await assertFilesReadable(
    paths.map((value) => ({ value })),
    scope,
  );
  for (const blobName of blobNames) {
    const path = blobName.slice(blobName.indexOf(":") + 1);
    assertName(/^\.\.?\//.test(path) ? scope.getAbsolutePath(path) : path);
  }
  if (subcommand === "grep") {
    if (revisions[0] !== undefined) {
      rejectArgument("git grep", revisions[0]);
    }
    (await listTrackedFiles(pathspecs, repository)).forEach(assertName);
    return;
  }
  const showsOnlyBlobs = blobNames.length > 0 && !revisions.length && !pathspecs.length;
  if (subcommand === "blame" || showsOnlyBlobs || showsOnlySummary(query)) {
    return;
  }
  const [trackedNames, patchedNames] = await Promise.all([
    listTrackedFiles(pathspecs.length ? pathspecs : [":/"], repository),
    listPatchedFiles(query, blobNames, repository),
  ]);
  patchedNames.forEach(assertName);
  // A tracked secret file may change before the command runs, so it counts even if it has no changes now.
  for (const name of trackedNames) {
    scope.assertUnrestricted(resolve(repository.topLevel, name));
  }
}

function showsOnlySummary(query: GitQuery): boolean {
  return hasOption(query, ...SUMMARY_OPTIONS) && !hasOption(query, ...PATCH_OPTIONS);
}

async function classifyOperands(query: GitQuery, repository: GitRepository) {
  const operands = getGitOperands(query);
  const patternCount = query.operands.length - operands.length;
  const names = operands.slice(0, query.separatorIndex - patternCount);
  const blobNames = query.subcommand === "show" ? names.filter((name) => BLOB_NAME.test(name)) : [];
  // The path in `tree:path` would start from an unknown directory.
  await findRevisions(
    blobNames.map((name) => name.slice(0, name.indexOf(":"))),
    query,
    repository,
  );
  const otherNames = names.filter((name) => !blobNames.includes(name));
  const revisions = await findRevisions(otherNames, query, repository);
  const pathspecs = [...otherNames.filter((name) => !revisions.includes(name)), ...operands.slice(names.length)];
  return { revisions, blobNames, pathspecs };
}

async function listTrackedFiles(pathspecs: string[], { runGit }: GitRepository): Promise<string[]> {
  return splitNulTerminated(await runGit(["ls-files", "-z", "--full-name", "--", ...pathspecs]));
}

/** `revision:path`. A `..` that does not start the path makes it a range, and git prints the blob before it. */
const BLOB_NAME = /^[\w./~^@-]*:(?![/!^(])(?:\.\.\/)*(?!.*\.\.)[^:]*$/s;

/** Returns those of `names` that name commits or a range. Rejects a blob or a tree, whose path is unknown. */
async function findRevisions(names: string[], { subcommand }: GitQuery, { runGit }: GitRepository): Promise<string[]> {
  const program = `git ${subcommand}`;
  const endpoints = names.flatMap((name) => {
    // A pathspec may start with magic, as in `:!dist`.
    if (/[:\n]/.test(name) && !/^:[!^(][^\n]*$/.test(name)) {
      rejectArgument(program, name);
    }
    const revisions = name.replace(/^\^|\^(?:[!@]|-\d*)$/g, "").split(/\.{2,3}/);
    return revisions.map((revision) => ({ name, revision }));
  });
  if (!endpoints.length) {
    return [];
  }
  const input = endpoints.map(({ revision }) => `${revision}^{}\n`).join("");
  const types = (await runGit(["cat-file", "--batch-check=%(objecttype)"], input)).toString().split("\n");
  const unknownObject = endpoints.find((_, index) => !/^commit$| missing$/.test(types[index] ?? ""));
  if (unknownObject) {
    rejectArgument(program, unknownObject.name);
  }
  return [...new Set(endpoints.filter((_, index) => types[index] === "commit").map(({ name }) => name))];
}

/** Runs `query` with `--name-status`, which also finds a file that exists only in the history. */
async function listPatchedFiles(query: GitQuery, blobNames: string[], { runGit }: GitRepository): Promise<string[]> {
  const program = `git ${query.subcommand}`;
  const glob = query.args.find((argument) => argument.glob !== undefined)?.glob;
  // `args` has a superset of a glob's matches, which can select other commits than the shell's matches do.
  if (glob !== undefined && query.subcommand !== "diff") {
    rejectArgument(program, glob);
  }
  // In newer versions of git, `-s` cancels an earlier `--name-status`, and a later `-p` still prints the patch.
  if (hasOption(query, "s", "no-patch")) {
    rejectArgument(program, "--no-patch");
  }
  const blobOperands = query.operands.slice(0, query.separatorIndex).filter(({ value }) => blobNames.includes(value));
  const args = query.args
    .filter((argument) => !blobOperands.includes(argument))
    .map(({ value }) => (value === "--graph" ? "--topo-order" : value))
    .filter((value) => !/^--(?:oneline$|pretty|format=|exit-code$|check$)/.test(value));
  const config = ["-c", "diff.relative=false", "-c", "diff.autoRefreshIndex=false"];
  const format = ["log", "show"].includes(query.subcommand) ? ["--format=%x00", "--no-notes"] : [];
  try {
    const output = await runGit([...config, ...query.subcommand.split(" "), ...format, "--name-status", "-z", ...args]);
    // A status such as `M` precedes each name, or each pair of names.
    return splitNulTerminated(output).filter((field) => !/^\n?(?:[A-Z]{1,2}\d*)?$/.test(field));
  } catch (error) {
    // With the same arguments, the command itself fails in the same way before it prints anything.
    if (
      glob === undefined &&
      /fatal: (?:ambiguous argument|bad revision|your current branch)/.test(getErrorMessage(error))
    ) {
      return [];
    }
    throw error;
  }
}
