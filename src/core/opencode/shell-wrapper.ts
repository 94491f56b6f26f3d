import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { NO_SANDBOX, SANDBOX_ENV_VARIABLE } from "../../companion/protocol";
import { tryReadTextFile } from "../base/text-file";
import { quoteShellWord } from "../process/shell-quote";
import { hashContent } from "../review/file-state";
import { writeFileAtomically } from "../storage/atomic-file";
import { getDataDirectory, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { getShellArguments } from "./host-calls";

/**
 * Returns the path of a script that replaces `configuredShell`, and refuses a command that has no policy. It has the
 * shell's name, from which OpenCode derives the arguments and the tool's description.
 */
export function writeShellWrapper(configuredShell: string | undefined, env: NodeJS.ProcessEnv): string {
  const [shell = ""] = getShellArguments("", configuredShell, env);
  const quotedShell = quoteShellWord(shell);
  // dash drops the variables that hold Bash's exported functions.
  const interpreter = basename(shell) === "bash" && quotedShell === shell ? shell : "/bin/sh";
  const script = `#!${interpreter}
policy=$${SANDBOX_ENV_VARIABLE}
unset ${SANDBOX_ENV_VARIABLE}
case $policy in
  ${NO_SANDBOX}) exec ${quotedShell} "$@" ;;
  /*) exec ${interpreter} "$policy" ${quotedShell} "$@" ;;
esac
echo "Pillion cannot tell which call this command belongs to, so it was not run." >&2
exit 126
`;
  // The temporary directory may be mounted without permission to execute.
  const directory = join(getDataDirectory(env), "shells", hashContent(Buffer.from(script)).slice(0, HASH_LENGTH));
  const path = join(directory, basename(shell));
  if (tryReadTextFile(path) !== script) {
    mkdirSync(directory, PRIVATE_DIRECTORY_OPTIONS);
    writeFileAtomically(path, script, { mode: 0o700 });
  }
  return path;
}

const HASH_LENGTH = 16;
