import type { ToolEvent } from "../../shared/transcript";

/** Merges what Pillion records about a turn's tool calls into the events that the agent reports for them. */
export class ToolRows {
  readonly #statuses = new Map<string, ToolEvent["status"]>();
  readonly #overrides = new Map<string, ToolEvent>();

  constructor(private readonly emit: (event: ToolEvent) => void) {}

  get hasRunningCall(): boolean {
    return [...this.#statuses.values()].includes("running");
  }

  /** Returns the index of the call `toolId` among the turn's tool calls, or `undefined` if it has no row yet. */
  getRowIndex(toolId: string): number | undefined {
    const index = [...this.#statuses.keys()].indexOf(toolId);
    return index < 0 ? undefined : index;
  }

  /** Sets fields of a row, now or when the row appears. They override those that the agent reports. */
  overrideFields(event: ToolEvent): void {
    this.#overrides.set(event.id, { ...this.#overrides.get(event.id), ...event });
    if (this.#statuses.has(event.id)) {
      this.emit(event);
    }
  }

  /** Returns the event to store for `agentEvent`. `isStopped` is whether the user has stopped the turn. */
  mergeEvent(agentEvent: ToolEvent, { isStopped }: { isStopped: boolean }): ToolEvent {
    const event = { ...agentEvent, ...this.#overrides.get(agentEvent.id) };
    if (event.status && isStopped && event.exit === undefined && !event.diffs) {
      event.status = "stopped";
    }
    if (event.status === "rejected") {
      delete event.output;
    }
    this.#statuses.set(event.id, event.status ?? "running");
    return event;
  }

  clear(): void {
    this.#statuses.clear();
    this.#overrides.clear();
  }
}
