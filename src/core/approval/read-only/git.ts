import { t } from "@vscode/l10n";
import { isAbsolute } from "node:path";
import { isPathInside } from "../../base/paths";
import { assertContentReadable, readsContent, readsObjects } from "./git-content";
import { assertConfigAbsent, openRepository } from "./git-repository";
import { getGitOperands, parseGitQuery } from "./git-syntax";
import type { ProgramCheck } from "./program-check";
import { ReadScope } from "./read-scope";
import { rejectCommand, shortenText } from "./rejection";

export const checkGit: ProgramCheck = async (call) => {
  const query = parseGitQuery(call.args);
  let { scope } = call;
  for (const directory of query.directories) {
    scope = new ReadScope(scope.environment, await scope.resolvePath(directory));
  }
  const repository = await openRepository(scope);
  for (const operand of getGitOperands(query)) {
    const realPath = await scope.resolvePath(operand);
    const paths = isAbsolute(operand) ? [realPath] : [realPath, scope.getAbsolutePath(operand)];
    // For a path outside the repository, `git diff` compares the files on disk.
    if (query.subcommand === "diff" && !paths.every((path) => repository && isPathInside(repository.topLevel, path))) {
      rejectCommand(t("“{0}” is outside the git repository.", shortenText(operand)));
    }
  }
  if (repository && readsObjects(query)) {
    assertConfigAbsent(repository, PARTIAL_CLONE_SETTING);
  }
  if (repository && readsContent(query)) {
    assertConfigAbsent(repository, CONTENT_SETTING);
    await assertContentReadable(query, repository, scope);
  }
};

const PARTIAL_CLONE_SETTING = /^(?:remote\..+\.promisor|extensions\.partialclone)=/;
/** External diff programs, and content from submodules. */
const CONTENT_SETTING =
  /^(?:diff\.external|diff\..+\.(?:command|textconv)|submodule\.recurse|grep\.recursesubmodules)=|^diff\.submodule=diff/;
