import { t } from "@vscode/l10n";
import { accessSync, constants, existsSync, mkdirSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { SandboxMode } from "../../shared/transcript";
import { getErrorMessage, PillionError } from "../base/errors";
import type { HostContext } from "../base/host-context";
import { isSecretFile } from "../base/secret-files";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { quoteShellWord } from "../process/shell-quote";
import type { ChangeTracker } from "../review/change-tracker";
import { findRealPath } from "../review/file-state";
import type { GitRunner } from "../process/git-runner";
import { getProjectKey, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { withFileLockSync } from "../storage/json-file";
import type { AgentRestrictions, ShellTool } from "../tools/action";
import { CommandRecords } from "./command-records";
import { listCredentialPaths } from "./credential-stores";
import {
  copyNpmConfig,
  createCacheVariables,
  createCargoPrelude,
  findSecretVariables,
  NETWORK_VARIABLES,
} from "./environment";
import { writeGitShim } from "./git-shim";
import {
  acquirePlaceholders,
  listIntactPlaceholders,
  listPlaceholderPaths,
  releasePlaceholders,
} from "./placeholder-lease";
import { createForwardingPrelude } from "./port-forwarding";
import { restoreQuarantinedPaths, type QuarantinedPath } from "./quarantine";
import { SandboxRuntime, type PreparedCommand, type RuntimeCommand } from "./runtime";
import { runSelfTest } from "./self-test";
import type { WriteReport } from "./worker-protocol";
import { WorkspaceGuard, type WorkspaceAccess } from "./workspace-guard";

export interface SandboxOptions {
  host: HostContext;
  tracker: ChangeTracker;
  git: GitRunner | undefined;
  getRoots(): string[];
}

export interface CommandOptions {
  mode: SandboxMode;
  restrictions: AgentRestrictions;
  /** The absolute paths that the user has made writable. */
  allowedPaths: string[];
  /** The ports of this computer that the command may ask to connect to. */
  loopbackPorts: number[];
  authorizeConnection: NonNullable<RuntimeCommand["authorizeConnection"]>;
}

export interface SandboxedCommand extends PreparedCommand {
  /** Call after `finish` and after the command's tracking has ended. Quarantines the protected paths that it created. */
  audit(report: WriteReport): Promise<QuarantinedPath[]>;
}

/** Runs the commands of one working tree in the OS sandbox. It starts no process until it is first used. */
export class Sandbox {
  readonly #guard: WorkspaceGuard;
  readonly #pendingAudits = new Set<Promise<unknown>>();
  #runtimePromise: Promise<SandboxRuntime> | undefined;
  #isWithinLimits = false;
  #isCargoLinked = false;
  #isClosed = false;

  constructor(private readonly options: SandboxOptions) {
    const { host, tracker, git } = options;
    const getQuarantineDirectory = () => this.#createDataDirectory("quarantine");
    const otherWrites = new CommandRecords(join(host.dataDirectory, "sandbox", "other-writes"));
    const warn = (message: string) => host.warn(message);
    this.#guard = new WorkspaceGuard({ env: host.env, tracker, git, otherWrites, getQuarantineDirectory, warn });
  }

  /** Returns the cause and the fix if the sandbox is unavailable. The first call runs the self-test. */
  async getProblem(): Promise<string | undefined> {
    try {
      await this.#getRuntime();
      return undefined;
    } catch (error) {
      return t("The sandbox is unavailable. {0}", getErrorMessage(error));
    }
  }

  /** Like `getProblem`, but repeats a self-test that has failed. */
  async recheck(): Promise<string | undefined> {
    const previousPromise = this.#runtimePromise;
    if (previousPromise && (await this.getProblem()) && this.#runtimePromise === previousPromise) {
      this.#runtimePromise = undefined;
    }
    return this.getProblem();
  }

  /**
   * Returns why this workspace cannot be made writable. Once it has been within the limits, only `prepareCommand` scans
   * it again.
   */
  async getWorkspaceProblem(allowedPaths: string[], shellTool?: ShellTool): Promise<string | undefined> {
    const roots = this.#getRealRoots();
    if (this.#isWithinLimits) {
      this.#guard.prefetchHookPaths(roots);
      return undefined;
    }
    const realPaths = allowedPaths.map((path) => findRealPath(path));
    const isReadRestricted = (await shellTool?.getRestrictions())?.isReadRestricted ?? isSecretFile;
    const problem = describeExcessPaths(await this.#guard.getAccess(roots, realPaths, isReadRestricted));
    this.#isWithinLimits = problem === undefined;
    return problem;
  }

  /** Call after the command's first snapshot has been taken. Throws if the command cannot be confined. */
  async prepareCommand(options: CommandOptions): Promise<SandboxedCommand> {
    const { mode, restrictions } = options;
    const runtime = await this.#getRuntime();
    const roots = this.#getRealRoots();
    const allowedPaths = options.allowedPaths.map((path) => findRealPath(path));
    const access = await this.#guard.getAccess(roots, allowedPaths, restrictions.isReadRestricted);
    const problem = describeExcessPaths(access);
    if (problem) {
      this.#isWithinLimits = false;
      throw new PillionError("bad-input", t("The command was not run. Repeat it to ask the user. {0}", problem));
    }
    const home = restrictions.env.HOME ?? homedir();
    const hiddenPaths = [this.options.host.dataDirectory, ...restrictions.hiddenPaths]
      .concat(listCredentialPaths(home, roots, restrictions.env))
      .filter((path) => existsSync(path))
      .map((path) => findRealPath(path));
    // A workspace can lie inside a hidden directory, and stays readable there.
    const readablePaths = [...roots, ...restrictions.readablePaths.filter((path) => existsSync(path))];
    const commonOptions = {
      roots,
      // Git's trace file is in the hidden data directory, and its optional index refresh would count as blocked.
      env: { GIT_OPTIONAL_LOCKS: "0" },
      removedVariableNames: [
        ...findSecretVariables(restrictions.env),
        ...restrictions.secretVariableNames,
        "GIT_TRACE2",
      ],
    };
    if (mode === "read-only") {
      // The policy has ruled out printing a tracked one, and hiding it would falsify `git status`.
      hiddenPaths.push(...access.restrictedFiles.filter(({ isIgnored }) => isIgnored).map(({ path }) => path));
      const profile = { writablePaths: [], readOnlyPaths: listRuntimePaths(home), hiddenPaths, readablePaths };
      const prepared = await runtime.prepareCommand({ ...commonOptions, profile });
      return { ...prepared, audit: async () => [] };
    }
    const cacheDirectory = this.#createDataDirectory("cache");
    const quarantineDirectory = this.#createDataDirectory("quarantine");
    const trackedPaths = access.restrictedFiles.filter(({ isIgnored }) => !isIgnored).map(({ path }) => path);
    // A placeholder cannot be created in a root that is missing or read-only.
    const writableRoots = roots.filter(isWritable);
    const placeholderPaths = listPlaceholderPaths(writableRoots, restrictions.placeholderNames).filter(
      (path) => !allowedPaths.includes(path),
    );
    const leaseDirectory = join(this.options.host.dataDirectory, "sandbox", "placeholders");
    const placeholderLease = withFileLockSync(leaseDirectory, () =>
      acquirePlaceholders(leaseDirectory, placeholderPaths),
    );
    const releaseLease = () => withFileLockSync(leaseDirectory, () => releasePlaceholders(placeholderLease));
    try {
      const prepared = await runtime.prepareCommand({
        ...commonOptions,
        profile: {
          writablePaths: [...writableRoots, cacheDirectory, ...allowedPaths],
          readOnlyPaths: [...access.readOnlyPaths, ...placeholderPaths, ...listRuntimePaths(home)],
          hiddenPaths: [...hiddenPaths, ...access.restrictedFiles.map(({ path }) => path)],
          readablePaths,
        },
        cleanup: { placeholderLease, quarantineDirectory, allowedPaths, startedAt: Date.now() },
        env: {
          ...commonOptions.env,
          ...createCacheVariables(cacheDirectory, home, restrictions.env),
          ...NETWORK_VARIABLES,
          npm_config_userconfig: copyNpmConfig(runtime.supportDirectory, home, restrictions.env),
        },
        prelude: [
          this.#createPrelude(runtime, home, restrictions.env, trackedPaths),
          createForwardingPrelude(options.loopbackPorts),
        ].join("\n"),
        authorizeConnection: options.authorizeConnection,
      });
      const runAudit = access.beginAudit();
      return {
        ...prepared,
        finish: () => prepared.finish().finally(releaseLease),
        audit: (report) => this.#trackAudit(runAudit(report, listIntactPlaceholders(placeholderLease))),
      };
    } catch (error) {
      releaseLease();
      throw error;
    }
  }

  /** Moves `entries` back into the workspace, where no running command's audit takes them again. */
  restoreQuarantinedPaths(entries: QuarantinedPath[]): void {
    this.#guard.exemptPaths(entries.map(({ path }) => path));
    restoreQuarantinedPaths(entries);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#pendingAudits);
    const runtime = await this.#runtimePromise?.catch(() => undefined);
    await runtime?.close();
  }

  #trackAudit(audit: Promise<QuarantinedPath[]>): Promise<QuarantinedPath[]> {
    this.#pendingAudits.add(audit);
    return audit.finally(() => this.#pendingAudits.delete(audit));
  }

  #createPrelude(runtime: SandboxRuntime, home: string, env: NodeJS.ProcessEnv, hiddenTrackedPaths: string[]): string {
    const lines: string[] = [];
    const gitPath = hiddenTrackedPaths.length ? findExecutable("git", getHostPlatform(env)) : undefined;
    if (gitPath) {
      lines.push(`PATH=${quoteShellWord(writeGitShim(runtime.supportDirectory, gitPath, hiddenTrackedPaths))}:$PATH`);
    }
    if (!this.#isCargoLinked && this.#hasCargoProject()) {
      this.#isCargoLinked = true;
      lines.push(createCargoPrelude(home, env));
    }
    return lines.join("\n");
  }

  #hasCargoProject(): boolean {
    const paths = this.#getRealRoots().flatMap((root) => [...(this.options.tracker.getEntries(root)?.keys() ?? [])]);
    return paths.some((path) => path.endsWith("Cargo.toml"));
  }

  async #getRuntime(): Promise<SandboxRuntime> {
    if (this.#isClosed) {
      throw new Error(t("This workspace was closed."));
    }
    this.#runtimePromise ??= this.#startRuntime();
    const runtimePromise = this.#runtimePromise;
    const runtime = await runtimePromise;
    if (!runtime.isAlive && this.#runtimePromise === runtimePromise) {
      this.#runtimePromise = runtime.close().then(() => this.#startRuntime());
    }
    return this.#runtimePromise;
  }

  async #startRuntime(): Promise<SandboxRuntime> {
    if (process.platform !== "linux" && process.platform !== "darwin") {
      throw new Error(t("It needs Linux or macOS. On Windows, open the project in WSL 2."));
    }
    const { distDirectory, env } = this.options.host;
    const runtime = new SandboxRuntime(distDirectory, env, this.#getRealRoots());
    try {
      await runSelfTest(runtime, env);
    } catch (error) {
      await runtime.close();
      throw error;
    }
    return runtime;
  }

  /** The parent's modification time tells the cleanup that this workspace still uses the sandbox. */
  #createDataDirectory(name: string): string {
    const { host, getRoots } = this.options;
    const path = join(host.dataDirectory, "sandbox", getProjectKey(getRoots()[0] ?? ""), name);
    mkdirSync(path, PRIVATE_DIRECTORY_OPTIONS);
    utimesSync(dirname(path), new Date(), new Date());
    return findRealPath(path);
  }

  #getRealRoots(): string[] {
    return this.options.getRoots().map((root) => findRealPath(root));
  }
}

function describeExcessPaths({ readOnlyPaths, restrictedFiles }: WorkspaceAccess): string | undefined {
  const pathCount = new Set([...readOnlyPaths, ...restrictedFiles.map(({ path }) => path)]).size;
  if (pathCount <= MAX_READ_ONLY_PATH_COUNT) {
    return undefined;
  }
  return t(
    "The sandbox can protect {0} ignored, protected or read-denied paths, and this workspace has {1}. Add generated ones to pillion.sandbox.writablePaths.",
    MAX_READ_ONLY_PATH_COUNT,
    pathCount,
  );
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Returns the directories that the runtime would make writable by default. */
function listRuntimePaths(home: string): string[] {
  const paths = ["/tmp/claude", join(home, ".npm/_logs"), join(home, ".claude/debug")];
  return paths.filter((path) => existsSync(path));
}

/** Each is a mount on Linux, and bubblewrap's start-up time grows with the square of their number. */
const MAX_READ_ONLY_PATH_COUNT = 500;
