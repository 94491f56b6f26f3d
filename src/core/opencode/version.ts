import { t } from "@vscode/l10n";
import { execFile } from "node:child_process";
import { PillionError } from "../base/errors";
import type { OpenCodeDialect } from "./dialect";
import { OPENCODE_1_DIALECT } from "./dialect-1";
import { OPENCODE_2_DIALECT } from "./dialect-2";

/**
 * Returns the dialect for `version`, or throws `agent-too-old`. A development build has no version number and counts as
 * 2.x.
 */
export function selectDialect(version: string): OpenCodeDialect {
  const [major = 0, minor = 0] = /(\d+)\.(\d+)/.exec(version)?.slice(1).map(Number) ?? [];
  if (major >= 2 || major + minor === 0) {
    return OPENCODE_2_DIALECT;
  }
  if (major === 1 && minor >= 19) {
    return OPENCODE_1_DIALECT;
  }
  throw new PillionError("agent-too-old", t("This OpenCode is too old. Pillion needs 1.19 or later."), {
    detail: t("Found version {0}.", version.trim()),
    remedies: ["install", "locate"],
  });
}

/** Checks `command --version` after an exit before `initialize`, which is how a version without ACP fails. */
export async function assertSupportedVersion(command: string, env: NodeJS.ProcessEnv): Promise<void> {
  const versionOutput = await new Promise<string>((resolve) => {
    execFile(command, ["--version"], { env, timeout: VERSION_TIMEOUT_MS }, (error, stdout) =>
      resolve(error ? "" : stdout),
    );
  }).catch(() => "");
  selectDialect(versionOutput);
}

const VERSION_TIMEOUT_MS = 5000;
