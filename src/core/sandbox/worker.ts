// The entry point of a worker process. The runtime keeps its proxy in module state, installs signal handlers, and
// creates mount points under the working directory, so it cannot run inside the editor's extension host.
import { SandboxManager, type SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { createBirpc } from "birpc";
import { accessSync, chmodSync, constants, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { isProtectedPath } from "../approval/protected-paths";
import { removeTree } from "../base/read-only-directories";
import { cleanUpOrphanedCommand } from "./orphaned-command";
import { isInside, isInsideAny, isWriteAllowed } from "./profile";
import type { WorkerCommand, WorkerFunctions, WorkerHostFunctions, WorkerOptions } from "./worker-protocol";
import type { BlockedWrite } from "./worker-protocol";

/** `deny openat /path` on Linux, and `node(12) deny(1) file-write-create /path` on macOS. */
const WRITE_VIOLATION = /^(?:deny (\w+)|.*? deny\(\d+\) (file-write\S*)) (\/.*)$/;
const MAX_BLOCKED_WRITE_COUNT = 1000;
const MAX_WRITTEN_PATH_COUNT = 20_000;
const WORKER_DIRECTORY = dirname(process.argv[1] ?? "");

let workerOptions: WorkerOptions | undefined;
let observedCommand: WorkerCommand | undefined;
/** Wrapping starts two processes, and its result does not depend on the command's text. */
let latestWrap: { key: string | undefined; line: string } | undefined;
let hasProtectedWrite = false;
const blockedWrites = new Map<string, BlockedWrite>();
const writtenPaths = new Set<string>();

const functions: WorkerFunctions = {
  async initialize(options) {
    workerOptions = options;
    const config = createConfig(options);
    if (!options.hasProxy) {
      SandboxManager.updateConfig(config);
      return;
    }
    // The monitor's own filter is fixed here. With no writable path, it reports every write.
    const enableMonitor = true;
    await SandboxManager.initialize(config, ({ host, port }) => rpc.authorizeConnection(host, port), enableMonitor);
    SandboxManager.getSandboxViolationStore().subscribe((violations) => recordViolation(violations.at(-1)?.line));
  },

  async wrapCommand(command) {
    const { writablePaths, readOnlyPaths, hiddenPaths, readablePaths } = command.profile;
    observedCommand = command;
    hasProtectedWrite = false;
    blockedWrites.clear();
    writtenPaths.clear();
    const filesystem = {
      allowWrite: toLiteralEntries(writablePaths),
      denyWrite: toLiteralEntries(readOnlyPaths),
      denyRead: toLiteralEntries(hiddenPaths),
      allowRead: toLiteralEntries([...readablePaths, WORKER_DIRECTORY]),
    };
    const key = getWrapKey(command);
    if (key !== undefined && key === latestWrap?.key) {
      return latestWrap.line;
    }
    // The id appears in every proxy variable. It is encoded as base64, and this one needs no padding.
    const options = { commandId: "cmd" };
    const line = await SandboxManager.wrapWithSandbox(command.line, "bash", { filesystem }, undefined, options);
    // A long profile is passed through a file descriptor, which is closed after the command.
    latestWrap = line.includes("srt-args") ? undefined : { key, line };
    return line;
  },

  async finishCommand() {
    observedCommand = undefined;
    SandboxManager.cleanupAfterCommand();
    return { blockedWrites: [...blockedWrites.values()], hasProtectedWrite, writtenPaths: [...writtenPaths] };
  },
};

const rpc = createBirpc<WorkerHostFunctions, WorkerFunctions>(functions, {
  post: (message) => process.connected && process.send?.(message),
  on: (receive) => process.on("message", receive),
  timeout: -1,
});

process.on("disconnect", () => void exitWorker());

function createConfig({ programs }: WorkerOptions): SandboxRuntimeConfig {
  return {
    ...programs,
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { allowWrite: [], denyWrite: [], denyRead: [] },
    // The runtime searches the working directory for files to protect. It is empty, so ripgrep need not be installed.
    ripgrep: { command: "true" },
    javaAgentJarPath: join(WORKER_DIRECTORY, "srt-proxy-agent.jar"),
    ...(process.platform === "linux" && { seccomp: { applyPath: prepareSeccompHelper() } }),
  };
}

/** Throws on an architecture that has no helper. Without one, a command could connect to any Unix socket. */
function prepareSeccompHelper(): string {
  const path = join(WORKER_DIRECTORY, `apply-seccomp-${process.arch}`);
  try {
    accessSync(path, constants.X_OK);
  } catch {
    // A .vsix that was packaged on Windows has no file modes.
    chmodSync(path, 0o755);
  }
  return path;
}

/** Returns everything that a wrapped line depends on, or `undefined` if a path is missing and may get a mount point. */
function getWrapKey({ line, profile }: WorkerCommand): string | undefined {
  try {
    const paths = Object.values(profile).flat();
    const targets = paths.map((path) => [realpathSync.native(path), statSync(path).isDirectory()]);
    return JSON.stringify([line, profile, targets]);
  } catch {
    return undefined;
  }
}

/** The runtime reads a plain string as a glob, which would misread a path such as `app/[id]`. */
function toLiteralEntries(paths: string[]) {
  return paths.map((path) => ({ path, literal: true as const }));
}

function recordViolation(line = ""): void {
  const [, systemCall, seatbeltOperation, path] = WRITE_VIOLATION.exec(line) ?? [];
  if (!observedCommand || !path) {
    return;
  }
  const { profile, roots } = observedCommand;
  if (isWriteAllowed(profile, path)) {
    hasProtectedWrite ||= roots.some((root) => isInside(root, path) && isProtectedPath(root, path));
    if (writtenPaths.size < MAX_WRITTEN_PATH_COUNT && isInsideAny(roots, path) && !path.includes("/node_modules/")) {
      writtenPaths.add(path);
    }
  } else if (blockedWrites.size < MAX_BLOCKED_WRITE_COUNT) {
    const operation = systemCall ?? seatbeltOperation ?? "";
    blockedWrites.set(`${operation} ${path}`, { operation, path });
  }
}

async function exitWorker(): Promise<void> {
  if (observedCommand?.cleanup) {
    // There is no host left to report a failure to.
    await cleanUpOrphanedCommand(observedCommand.cleanup, observedCommand.roots, writtenPaths).catch(() => undefined);
  }
  await SandboxManager.reset().catch(() => undefined);
  if (workerOptions?.ownedDirectory) {
    removeTree(workerOptions.ownedDirectory);
  }
  process.exit(0);
}
