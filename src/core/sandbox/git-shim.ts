import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quoteShellWord } from "../process/shell-quote";
import { hashContent } from "../review/file-state";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";

/**
 * Git reports a hidden file that it tracks as modified, and fails to diff it. This writes a `git` script that runs
 * queries on a copy of the read-only index in which `hiddenPaths` are assumed unchanged. Returns the script's directory.
 */
export function writeGitShim(supportDirectory: string, gitPath: string, hiddenPaths: string[]): string {
  const git = quoteShellWord(gitPath);
  const script = `#!/bin/sh
case " $* " in
  *" -C "* | *" --git-dir"*) ;;
  *" status "* | *" diff "* | *" describe "* | *" ls-files "*)
    index=$(${git} rev-parse --git-path index 2>/dev/null)
    if [ -f "$index" ] && [ ! -w "$index" ] && copy=$(mktemp) && cp -p "$index" "$copy"; then
      trap 'rm -f "$copy"' EXIT
      export GIT_INDEX_FILE="$copy"
      for path in ${hiddenPaths.map(quoteShellWord).join(" ")}; do
        ${git} update-index --assume-unchanged -- "$path" 2>/dev/null
      done
    fi
esac
${git} "$@"
`;
  const directory = join(supportDirectory, hashContent(Buffer.from(script)));
  if (!existsSync(join(directory, "git"))) {
    mkdirSync(directory, PRIVATE_DIRECTORY_OPTIONS);
    writeFileSync(join(directory, "git"), script, { mode: 0o700 });
  }
  return directory;
}
