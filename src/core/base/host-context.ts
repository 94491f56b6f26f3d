import type { Log } from "./log";
import type { Settings } from "./settings";

/** The services that the editor or the CLI supplies to the core. None depends on a working directory. */
export interface HostContext {
  readonly env: NodeJS.ProcessEnv;
  readonly version: string;
  /** The directory of Pillion's built files. */
  readonly distDirectory: string;
  /** Shared by the editor and the CLI, for all workspaces. */
  readonly dataDirectory: string;
  /** Redacts each line. */
  readonly log: Log;
  /** Shows `message` once. For errors that no single user action caused. */
  readonly warn: (message: string) => void;
  getSettings(): Settings;
}
