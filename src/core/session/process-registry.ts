import { createProcessMarker, killMarkedProcesses } from "../process/process-marker";

export interface RegisteredCommand {
  toolId: string;
  command: string;
  /** The environment variable that marks the command's processes. */
  marker: string;
}

/** Tracks the running shell commands of one chat. */
export class ProcessRegistry {
  readonly #commands = new Set<RegisteredCommand>();

  register(toolId: string, command: string): RegisteredCommand {
    const entry = { toolId, command, marker: createProcessMarker() };
    this.#commands.add(entry);
    return entry;
  }

  /** Removes `entry`. Its background processes keep running until the agent stops. */
  unregister(entry: RegisteredCommand): void {
    this.#commands.delete(entry);
  }

  /** Kills every process of `entry`, unless it has been unregistered. */
  async kill(entry: RegisteredCommand): Promise<void> {
    if (this.#commands.delete(entry)) {
      await killMarkedProcesses(entry.marker);
    }
  }
}
