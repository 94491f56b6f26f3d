export interface PromptTicket {
  /** Resolves when every earlier ticket has been released. */
  ready: Promise<unknown>;
  /** Call once the tool call has been decided, or shows its request. May be called repeatedly. */
  release(): void;
}

/** Makes parallel tool calls show their requests in arrival order, although their evaluation times differ. */
export class PromptQueue {
  #tail: Promise<unknown> = Promise.resolve();

  takeTicket(): PromptTicket {
    const ready = this.#tail;
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#tail = ready.then(() => released);
    return { ready, release };
  }
}
