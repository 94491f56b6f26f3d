import { t } from "@vscode/l10n";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { getErrorMessage } from "../../base/errors";
import { isPathInside, resolveSymlinks } from "../../base/paths";
import { createGitRunner, splitNulTerminated } from "../../process/git-runner";
import type { ReadScope } from "./read-scope";
import { rejectCommand, shortenText } from "./rejection";

export interface GitRepository {
  /** The real path of the work tree. */
  topLevel: string;
  /** Each config entry as `key=value`, with the key in lower case. */
  configEntries: string[];
  /** Runs git in the command's working directory. */
  runGit(args: string[], input?: string): Promise<Buffer>;
}

/**
 * Returns the repository that git would use in `scope`, or `undefined` if there is none. Rejects one in which a query
 * could start another program.
 */
export async function openRepository(scope: ReadScope): Promise<GitRepository | undefined> {
  const { cwd, environment } = scope;
  const variable = Object.keys(environment.env).find((name) => REDIRECTING_VARIABLE.test(name));
  if (variable) {
    rejectCommand(t("The variable {0} changes what git reads or runs.", variable));
  }
  const git = createGitRunner(environment.env, environment.signal);
  if (!git || !existsSync(cwd)) {
    return undefined;
  }
  const runGit = (args: string[], input = "") => git(cwd, args, { input, env: { LC_ALL: "C" } });
  const [locations, config] = await Promise.all([
    runGit(["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-path", "hooks/post-index-change"]).catch(
      (error: unknown) => {
        if (!getErrorMessage(error).startsWith("git rev-parse: fatal: not a git repository")) {
          throw error;
        }
      },
    ),
    runGit(["config", "--list", "-z"]),
  ]);
  if (!locations) {
    return undefined;
  }
  const paths = locations.toString().trimEnd().split("\n");
  const [topLevel = "", gitDirectory = "", indexHook = ""] = await Promise.all(
    paths.map((path) => resolveSymlinks(resolve(cwd, path))),
  );
  // Edits outside `.git` are not protected, and could have created a repository with any config.
  const isEditable = scope.containsPath(gitDirectory) && !gitDirectory.split(/[\\/]/).includes(".git");
  if (paths.length !== 3 || isEditable || !isPathInside(topLevel, cwd)) {
    rejectCommand(t("Git would use a repository that is not in a .git directory."));
  }
  if (existsSync(indexHook)) {
    rejectCommand(t("Git could run the hook post-index-change."));
  }
  const configEntries = splitNulTerminated(config).map((entry) => {
    const [key = "", ...valueLines] = entry.split("\n");
    return `${key.toLowerCase()}=${valueLines.length ? valueLines.join("\n") : "true"}`;
  });
  const repository = { topLevel, configEntries, runGit };
  assertConfigAbsent(repository, PROGRAM_SETTING);
  return repository;
}

/** Rejects the command if an enabled config entry matches `pattern`. */
export function assertConfigAbsent({ configEntries }: GitRepository, pattern: RegExp): void {
  const entry = configEntries.find((candidate) => pattern.test(candidate) && !HARMLESS_SETTING.test(candidate));
  if (entry) {
    rejectCommand(
      t("The git setting {0} could run a program or read other files.", shortenText(entry.replace(/=.*/s, ""))),
    );
  }
}

const REDIRECTING_VARIABLE =
  /^GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|CONFIG|EXTERNAL_DIFF|CEILING_DIRECTORIES|\w*OBJECT\w*|\w+_PATHSPECS)$/i;
const PROGRAM_SETTING =
  /^(?:core\.fsmonitor|filter\..+\.(?:clean|smudge|process)|log\.showsignature|hook\..+\.event)=|^(?:format\.pretty|pretty\.[^=]+)=.*%G/s;
/** A disabled setting, git's own file system monitor, Git LFS, and the text converter of Git for Windows. */
const HARMLESS_SETTING =
  /^[^=]+=(?:false|no|off|0|)$|^core\.fsmonitor=true$|^filter\.lfs\.\w+=git-lfs (?:clean|smudge|filter-process)(?: --skip)?(?: -- %f)?$|^diff\.astextplain\.textconv=astextplain$/;
