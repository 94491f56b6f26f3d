import type { ChatPhase, WaitReason } from "../../shared/protocol";

/** The state of a chat's current turn. A chat has one turn at a time. */
export type TurnState =
  | { type: "idle" }
  /** The agent and its session are being prepared. The message is still in the queue. */
  | { type: "starting"; isCancelled: boolean }
  | { type: "running"; wait: WaitReason | null }
  /** The user has cancelled, and the agent has not ended its prompt yet. */
  | { type: "stopping"; wait: WaitReason | null }
  /** The transcript has the turn's end. The chat's record is being updated. */
  | { type: "finishing" };

export type TurnEvent =
  | { type: "submit" }
  | { type: "run" }
  | { type: "wait"; wait: WaitReason | null }
  | { type: "cancel" }
  | { type: "end" }
  /** Valid in every state, since an error can leave any of them. */
  | { type: "release" };

/** Returns `state` itself if `event` does not apply to it. */
export function reduceTurnState(state: TurnState, event: TurnEvent): TurnState {
  switch (event.type) {
    case "submit":
      return state.type === "idle" ? { type: "starting", isCancelled: false } : state;
    case "run":
      return state.type === "starting" && !state.isCancelled ? { type: "running", wait: null } : state;
    case "wait":
      return isActive(state) && state.wait !== event.wait ? { ...state, wait: event.wait } : state;
    case "cancel":
      if (state.type === "starting") {
        return { type: "starting", isCancelled: true };
      }
      return isActive(state) ? { type: "stopping", wait: null } : state;
    case "end":
      return isActive(state) ? { type: "finishing" } : state;
    case "release":
      return { type: "idle" };
  }
}

/** Holds a chat's `TurnState` and the abort signal of its current turn. */
export class TurnStateMachine {
  #state: TurnState = { type: "idle" };
  #abortController = new AbortController();

  constructor(private readonly onDidChange: () => void) {}

  get state(): TurnState {
    return this.#state;
  }

  /** Aborts when the current turn is cancelled. Each turn has its own. */
  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  /** Whether the turn is in the transcript and has not ended. */
  get isActive(): boolean {
    return isActive(this.#state);
  }

  get wait(): WaitReason | null {
    return isActive(this.#state) ? this.#state.wait : null;
  }

  /** The state as the panel shows it. */
  get phase(): ChatPhase {
    return PHASES[this.#state.type];
  }

  dispatch(event: TurnEvent): void {
    const state = reduceTurnState(this.#state, event);
    if (state === this.#state) {
      return;
    }
    this.#state = state;
    if (event.type === "submit") {
      this.#abortController = new AbortController();
    } else if (event.type === "cancel") {
      this.#abortController.abort();
    }
    this.onDidChange();
  }
}

function isActive(state: TurnState): state is Extract<TurnState, { type: "running" | "stopping" }> {
  return state.type === "running" || state.type === "stopping";
}

const PHASES: Record<TurnState["type"], ChatPhase> = {
  idle: "idle",
  starting: "starting",
  running: "working",
  stopping: "stopping",
  finishing: "starting",
};
