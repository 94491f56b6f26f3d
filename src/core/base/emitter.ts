export class Emitter<Value = void> {
  readonly #listeners = new Set<(value: Value) => void>();

  /** Has the shape of a VS Code event, so the result can be registered as a disposable. */
  readonly event = (listener: (value: Value) => void): { dispose(): void } => {
    this.#listeners.add(listener);
    return { dispose: () => void this.#listeners.delete(listener) };
  };

  fire(value: Value): void {
    for (const listener of this.#listeners) {
      listener(value);
    }
  }
}
