/** Tracks the cooldown of each model that failed recently. All sessions of a workspace share it. */
export class ModelCooldowns {
  readonly #expiryTimes = new Map<string, number>();

  startCooldown(model: string, durationMs = DEFAULT_COOLDOWN_MS): void {
    this.#expiryTimes.set(model, Date.now() + durationMs);
  }

  clearCooldown(model: string): void {
    this.#expiryTimes.delete(model);
  }

  /** Returns the remaining cooldown of `model` in milliseconds, or 0 if it has none. */
  getRemainingMs(model: string): number {
    return Math.max((this.#expiryTimes.get(model) ?? 0) - Date.now(), 0);
  }

  /** Returns the first of `models` that has no cooldown and is not in `failedModels`. */
  findAvailableModel(models: string[], failedModels: ReadonlyMap<string, unknown> = new Map()): string | undefined {
    return models.find((model) => !failedModels.has(model) && !this.getRemainingMs(model));
  }
}

const DEFAULT_COOLDOWN_MS = 60_000;
