import crossSpawn from "cross-spawn";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { findExecutable, getHostPlatform } from "../core/process/find-executable";
import { getErrorCode, PillionError, getErrorMessage } from "../core/base/errors";
import { checkSetup, formatChecks } from "../core/maintenance/doctor";
import { getDataDirectory } from "../core/storage/data-directory";
import { fetchGoUsage } from "../core/opencode/go-usage";
import {
  EXIT_CODES,
  expectArguments,
  resolveDirectory,
  formatTable,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";

export async function runDoctorCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  const [projectPath = "."] = expectArguments(args, "[project]");
  const checks = await withWorkspace(resolveDirectory(projectPath), flags, checkSetup);
  const success = checks.every(({ ok }) => ok);
  const isExecutableMissing = checks.some(({ name, ok }) => name === "Program" && !ok);
  const failureExitCode = isExecutableMissing ? EXIT_CODES.agentMissing : EXIT_CODES.failure;
  return {
    json: { success, checks },
    text: formatChecks(checks),
    exitCode: success ? EXIT_CODES.success : failureExitCode,
  };
}

export async function runUsageCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  const [agentId = "opencode"] = expectArguments(args, "[agent]");
  const usage = await withWorkspace(process.cwd(), flags, async ({ root, pool, agents }) => {
    const launchConfig = agents.getLaunchConfig(agentId);
    if (!launchConfig.providerUsage) {
      throw new PillionError("bad-input", `${agentId} is not set to have OpenCode Go usage (providerUsage).`);
    }
    const { env, dialect } = await pool.getAgent(launchConfig, root);
    return fetchGoUsage(env, dialect, PILLION_VERSION);
  });
  if (usage.state !== "ok") {
    return { json: usage, text: "", errors: [usage.message], exitCode: EXIT_CODES.failure };
  }
  return {
    json: usage,
    text: formatTable(
      usage.windows.map(({ name, percent, resetsAt }) => [name, `${percent}% used`, `resets ${resetsAt}`]),
    ),
  };
}

export async function runSkillCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  const [projectPath = "."] = flags.user ? expectArguments(args) : expectArguments(args, "[project]");
  const installation = {
    dataDirectory: getDataDirectory(process.env),
    distDirectory: __dirname,
    version: PILLION_VERSION,
    homeDirectory: homedir(),
  };
  try {
    const baseDirectory = flags.user ? homedir() : resolveDirectory(projectPath);
    const file = await withWorkspace(baseDirectory, flags, ({ userWrites }) =>
      userWrites.installSkill(baseDirectory, installation, { overwrite: !!flags.force }),
    );
    return { json: { success: true, file }, text: `Installed ${file}` };
  } catch (error) {
    throw getErrorCode(error) === "file-exists"
      ? new PillionError("file-exists", `${getErrorMessage(error)} Add --force to replace it.`)
      : error;
  }
}

export async function runInstallCommand(args: string[]): Promise<CommandOutput> {
  expectArguments(args);
  const vsixPath = join(__dirname, "..", "pillion.vsix");
  if (!existsSync(vsixPath)) {
    throw new Error("This copy of the CLI has no pillion.vsix beside it. Build one with: npm run package");
  }
  const hostPlatform = getHostPlatform(process.env);
  const editors = EDITORS.flatMap(({ name, macAppName }) => {
    const command =
      findExecutable(name, hostPlatform) ??
      (macAppName &&
        findExecutable(`/Applications/${macAppName}.app/Contents/Resources/app/bin/${name}`, hostPlatform));
    if (!command) {
      return [];
    }
    const { status, stderr, stdout } = crossSpawn.sync(command, ["--install-extension", vsixPath, "--force"], {
      encoding: "utf8",
    });
    return { name, installed: status === 0, detail: (status === 0 ? command : stderr || stdout || "").trim() };
  });
  if (!editors.length) {
    throw new Error(`No editor was found. In your editor, run "Extensions: Install from VSIX" and choose ${vsixPath}`);
  }
  const success = editors.every(({ installed }) => installed);
  const text = formatTable(
    editors.map(({ name, installed, detail }) => [name, installed ? "installed" : "failed", detail]),
  );
  return { json: { success, editors }, text, exitCode: success ? EXIT_CODES.success : EXIT_CODES.failure };
}

/** `name` is the editor's CLI command. On macOS it is often not on PATH, so the bundle `macAppName` is searched too. */
const EDITORS: { name: string; macAppName?: string }[] = [
  { name: "code", macAppName: "Visual Studio Code" },
  { name: "code-insiders", macAppName: "Visual Studio Code - Insiders" },
  { name: "codium", macAppName: "VSCodium" },
  { name: "cursor", macAppName: "Cursor" },
  { name: "windsurf", macAppName: "Windsurf" },
  { name: "code-server" },
];
