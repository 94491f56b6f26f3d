import { t } from "@vscode/l10n";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tryReadTextFile } from "../base/text-file";
import { PillionError } from "../base/errors";
import { isPathInside } from "../base/paths";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { SKILL_NAME } from "./intern-policy";

export interface Installation {
  dataDirectory: string;
  distDirectory: string;
  version: string;
  homeDirectory: string;
}

export function getSkillFile(baseDirectory: string): string {
  return join(baseDirectory, ".claude", "skills", SKILL_NAME, "SKILL.md");
}

/**
 * Writes the Claude Code skill under `baseDirectory`, a project or the home directory. Throws "file-exists" if a
 * different file is there and `overwrite` is false.
 */
export function installSkill(
  baseDirectory: string,
  installation: Installation,
  { overwrite }: { overwrite: boolean },
): string {
  const file = getSkillFile(baseDirectory);
  const launcher = copyCli(installation);
  const homeDirectory = installation.homeDirectory;
  const portablePath = isPathInside(homeDirectory, launcher)
    ? `$HOME${launcher.slice(homeDirectory.length)}`
    : launcher;
  const text = buildSkillText(portablePath.replaceAll("\\", "/"));
  const existingText = tryReadTextFile(file)?.replaceAll("\r\n", "\n");
  if (existingText === text) {
    return file;
  }
  if (existingText !== undefined && !overwrite) {
    throw new PillionError("file-exists", t("{0} already exists and differs from Pillion's.", file));
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

/** Updates the skill's copy of the CLI to this version, if a copy exists. */
export function refreshCli(installation: Installation): void {
  const installedStamp = tryReadTextFile(join(installation.dataDirectory, "cli", "installed"));
  if (installedStamp !== undefined && installedStamp !== getVersionStamp(installation)) {
    copyCli(installation);
  }
}

/**
 * Returns the launcher's path. The extension's directory changes with each update, so the skill runs a copy in the data
 * directory.
 */
function copyCli(installation: Installation): string {
  const cliDirectory = join(installation.dataDirectory, "cli");
  mkdirSync(cliDirectory, PRIVATE_DIRECTORY_OPTIONS);
  for (const name of ["cli.js", "reaper.js", "companion", "sandbox"]) {
    const sourcePath = join(installation.distDirectory, name);
    if (installation.distDirectory !== cliDirectory && existsSync(sourcePath)) {
      cpSync(sourcePath, join(cliDirectory, name), { recursive: true });
    }
  }
  const runtime = `'${process.execPath.replaceAll("\\", "/").replaceAll("'", "'\\''")}'`;
  const script = [
    "#!/bin/sh",
    `runtime=${runtime}`,
    '[ -x "$runtime" ] || runtime=node',
    'ELECTRON_RUN_AS_NODE=1 exec "$runtime" "$(dirname "$0")/cli.js" "$@"',
    "",
  ];
  writeFileSync(join(cliDirectory, "pillion"), script.join("\n"), { mode: 0o700 });
  writeFileSync(join(cliDirectory, "package.json"), '{"type":"commonjs"}\n');
  writeFileSync(join(cliDirectory, "installed"), getVersionStamp(installation));
  return join(cliDirectory, "pillion");
}

function getVersionStamp({ version }: Installation): string {
  return `${version} ${process.execPath}`;
}

function buildSkillText(launcher: string): string {
  return `---
name: ${SKILL_NAME}
description: Delegates one well-defined coding task to the intern, a second agent that runs in OpenCode. Use it when the user says to ask, use or delegate to the intern, for example to write tests, document or refactor.
---

# Delegating to the intern

The intern does exactly what it is told and sees nothing of this conversation. Give it the whole task: the files, the
wanted result, and what it must leave alone. It reads the project's AGENTS.md, or else CLAUDE.md.

\`\`\`sh
"${launcher}" intern . --json <<'TASK'
The task goes here.
TASK
\`\`\`

If that file is missing, call \`pillion\` from PATH in its place.

- It waits up to 300 seconds, so give your shell call longer than that. \`--timeout SECONDS\` changes the limit.
- It may edit the project and run read-only commands. \`--sandbox\` lets it run others, such as the tests, inside a
  sandbox. Where that is unavailable, allow one that it needs with \`--allow 'npm test *'\`. Pass
  \`--allow-all\` only if the user says so.
- It prints one JSON object. Read \`success\`, \`response\`, \`changedFiles\`, and \`errors\` for refusals and blockers.
- \`--background\` prints an \`id\` at once. Then \`tasks wait ID --json\`.
- Check the work with \`tasks diff ID\`, and take it back with \`tasks undo ID\`.
`;
}
