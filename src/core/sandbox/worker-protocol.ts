import type { CommandCleanup } from "./orphaned-command";
import type { SandboxProfile } from "./profile";

/** The functions of a worker process, which holds the sandbox runtime's global state. */
export interface WorkerFunctions {
  initialize(options: WorkerOptions): Promise<void>;
  /** Returns a shell line that runs `line` under `profile`. A worker with a proxy serves one command at a time. */
  wrapCommand(command: WorkerCommand): Promise<string>;
  /** Call once after each `wrapCommand`, when the command has ended. */
  finishCommand(): Promise<WriteReport>;
}

export interface WorkerHostFunctions {
  authorizeConnection(host: string, port: number | undefined): Promise<boolean>;
}

export interface WorkerOptions {
  /** Without a proxy, commands have no network and their writes are not observed. */
  hasProxy: boolean;
  /** The absolute paths of the programs that the runtime needs on Linux. */
  programs: { bwrapPath?: string; socatPath?: string };
  /** A directory that the worker removes when it exits. */
  ownedDirectory?: string | undefined;
}

export interface WorkerCommand {
  line: string;
  profile: SandboxProfile;
  /** The real paths of the workspace's roots. */
  roots: string[];
  /** Absent if the command cannot write to the workspace. */
  cleanup?: CommandCleanup | undefined;
}

/** What a command tried to write. The command can falsify it, so it never suffices to allow anything. */
export interface WriteReport {
  blockedWrites: BlockedWrite[];
  /** Whether it wrote to a protected path that did not exist, and therefore was not read-only. */
  hasProtectedWrite: boolean;
  /** The paths in the roots that it wrote to, outside `node_modules`. Only Linux reports them. */
  writtenPaths: string[];
}

export const EMPTY_WRITE_REPORT: WriteReport = { blockedWrites: [], hasProtectedWrite: false, writtenPaths: [] };

export interface BlockedWrite {
  /** A system call on Linux, or a Seatbelt operation on macOS. */
  operation: string;
  path: string;
}
