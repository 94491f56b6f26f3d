import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { removeTree } from "../base/read-only-directories";
import { quoteShellWord } from "../process/shell-quote";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { PRIVATE_DIRECTORY_OPTIONS, PRIVATE_FILE_OPTIONS } from "../storage/data-directory";
import { isInsideAny, type SandboxProfile } from "./profile";
import { WorkerProcess } from "./worker-process";
import { EMPTY_WRITE_REPORT } from "./worker-protocol";
import type { WorkerCommand, WorkerHostFunctions, WorkerOptions, WriteReport } from "./worker-protocol";

export interface RuntimeCommand extends Omit<WorkerCommand, "line"> {
  /** The variables to set inside the sandbox. */
  env: Record<string, string>;
  removedVariableNames: string[];
  /** Shell code that runs inside the sandbox before the command. */
  prelude?: string | undefined;
  /** Without it, the command has no network. */
  authorizeConnection?: WorkerHostFunctions["authorizeConnection"] | undefined;
}

export interface PreparedCommand {
  /** An sh script that takes the arguments `SHELL -c COMMAND`, and runs them in the sandbox. */
  scriptPath: string;
  /** The command's profile, with the runtime's own directories added. */
  profile: SandboxProfile;
  /** Call once, when the command has ended or will not start. */
  finish(): Promise<WriteReport>;
}

/**
 * Prepares commands on worker processes. The runtime does not say which command made a connection, so each command
 * with a network has a worker to itself. The others share one.
 */
export class SandboxRuntime {
  /** The commands' `TMPDIR`, which lasts until `close`. */
  readonly temporaryDirectory: string;
  /** Holds files that the host generates for commands. Commands cannot write to it. */
  readonly supportDirectory: string;
  readonly #baseDirectory: string;
  readonly #programs: WorkerOptions["programs"];
  readonly #workerEnv: NodeJS.ProcessEnv;
  readonly #workers = new Set<WorkerProcess>();
  readonly #sharedWorker: WorkerProcess;
  #idleWorker: WorkerProcess | undefined;

  /** Throws if a required program is missing. Programs are not taken from `roots`, where a command can replace them. */
  constructor(
    private readonly distDirectory: string,
    env: NodeJS.ProcessEnv,
    roots: string[],
  ) {
    const searchDirectories = (env.PATH ?? "").split(delimiter).filter((path) => !isInsideAny(roots, path));
    this.#workerEnv = { ...env, PATH: searchDirectories.join(delimiter) };
    this.#programs = process.platform === "linux" ? findLinuxPrograms(this.#workerEnv) : {};
    this.#baseDirectory = realpathSync.native(mkdtempSync(join(tmpdir(), "pillion-sandbox-")));
    this.temporaryDirectory = this.#createDirectory("tmp");
    this.supportDirectory = this.#createDirectory("support");
    this.#sharedWorker = this.#startWorker({ hasProxy: false, ownedDirectory: this.#baseDirectory });
  }

  get isAlive(): boolean {
    return this.#sharedWorker.isAlive;
  }

  async prepareCommand(command: RuntimeCommand): Promise<PreparedCommand> {
    const { roots, cleanup, authorizeConnection } = command;
    const worker = authorizeConnection ? this.#takeProxyWorker() : this.#sharedWorker;
    // A script holds the proxy's password, with which another command could use this one's approvals.
    const scriptDirectory = this.#createDirectory("scripts");
    const scriptPath = join(scriptDirectory, randomUUID());
    const profile = {
      ...command.profile,
      writablePaths: [...command.profile.writablePaths, this.#createDirectory("tmp")],
      hiddenPaths: [...command.profile.hiddenPaths, scriptDirectory],
    };
    const finish = async () => {
      worker.authorizeConnection = undefined;
      rmSync(scriptPath, { force: true });
      const report = await worker.functions.finishCommand().catch(() => EMPTY_WRITE_REPORT);
      this.#releaseWorker(worker);
      return report;
    };
    try {
      await worker.ready;
      worker.authorizeConnection = authorizeConnection;
      // zsh ignores TMPDIR, and needs a temporary file for each here-document.
      const temporaryEnv = { TMPDIR: this.temporaryDirectory, TMPPREFIX: join(this.temporaryDirectory, "zsh") };
      const line = buildInnerLine({ ...command.env, ...temporaryEnv }, command.prelude);
      const wrappedLine = await worker.functions.wrapCommand({ line, profile, roots, cleanup });
      writeFileSync(scriptPath, buildScript(wrappedLine, command.removedVariableNames), PRIVATE_FILE_OPTIONS);
    } catch (error) {
      await finish();
      throw error;
    }
    return { scriptPath, profile, finish };
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#workers, (worker) => worker.close()));
    // The shared worker removes it too, unless it was killed.
    removeTree(this.#baseDirectory);
  }

  #takeProxyWorker(): WorkerProcess {
    const idleWorker = this.#idleWorker;
    this.#idleWorker = undefined;
    return idleWorker?.isAlive ? idleWorker : this.#startWorker({ hasProxy: true });
  }

  #releaseWorker(worker: WorkerProcess): void {
    if (worker === this.#sharedWorker) {
      return;
    }
    if (this.#idleWorker) {
      void worker.close().then(() => this.#workers.delete(worker));
    } else {
      this.#idleWorker = worker;
    }
  }

  #startWorker(options: Omit<WorkerOptions, "programs">): WorkerProcess {
    const worker = new WorkerProcess({
      ...options,
      programs: this.#programs,
      distDirectory: this.distDirectory,
      cwd: this.#createDirectory("empty"),
      env: this.#workerEnv,
    });
    this.#workers.add(worker);
    return worker;
  }

  /** Also recreates a directory that the system's cleanup of temporary files has removed. */
  #createDirectory(name: string): string {
    const path = join(this.#baseDirectory, name);
    mkdirSync(path, PRIVATE_DIRECTORY_OPTIONS);
    return path;
  }
}

function findLinuxPrograms(env: NodeJS.ProcessEnv): WorkerOptions["programs"] {
  const bwrapPath = findExecutable("bwrap", getHostPlatform(env));
  const socatPath = findExecutable("socat", getHostPlatform(env));
  if (bwrapPath && socatPath) {
    return { bwrapPath, socatPath };
  }
  const missingPackages = [bwrapPath ? [] : "bubblewrap", socatPath ? [] : "socat"].flat().join(" ");
  throw new Error(t("A program is missing. Install it, for example with: sudo apt install {0}", missingPackages));
}

/** The command's text travels in a variable, so it is neither quoted nor changed. */
function buildInnerLine(env: Record<string, string>, prelude = ""): string {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${quoteShellWord(value)}`);
  return [
    `export ${assignments.join(" ")}`,
    prelude,
    'set -- "$PILLION_SHELL" -c "$PILLION_COMMAND"',
    "unset PILLION_SHELL PILLION_COMMAND",
    'exec "$@"',
  ].join("\n");
}

/** The variables are removed before the sandbox starts, since its first process would keep them in /proc. */
function buildScript(wrappedLine: string, removedVariableNames: string[]): string {
  const removals = removedVariableNames.map((name) => `-u ${quoteShellWord(name)}`);
  return [
    'if [ $# != 3 ] || [ "$2" != -c ]; then',
    '  echo "The sandbox expects the arguments SHELL -c COMMAND, so the command was not run." >&2',
    "  exit 126",
    "fi",
    'export PILLION_SHELL="$1" PILLION_COMMAND="$3"',
    `exec /usr/bin/env ${removals.join(" ")} ${wrappedLine}`,
  ].join("\n");
}
