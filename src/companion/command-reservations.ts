import type { Authorization } from "./protocol";

/**
 * Passes each shell call's authorization to the `create.before` hook of 2.x, which receives the command's text
 * but no call id. Calls with equal text therefore proceed to that hook one at a time.
 */
export class CommandReservations {
  readonly #reservations = new Map<unknown, Reservation>();

  /** Resolves when `command` maps to `authorization`. */
  async reserve(command: unknown, callKey: string, authorization: Authorization): Promise<void> {
    while (this.#reservations.has(command)) {
      await this.#reservations.get(command)?.released;
    }
    let resolveReleased = () => {};
    const released = new Promise<void>((resolve) => {
      resolveReleased = resolve;
    });
    // An interrupted call reaches neither `take` nor `cancel`.
    const timer = setTimeout(() => release(), RESERVATION_TIMEOUT_MS);
    const release = () => {
      clearTimeout(timer);
      this.#reservations.delete(command);
      resolveReleased();
    };
    this.#reservations.set(command, { callKey, authorization, released, release });
  }

  take(command: string): Authorization | undefined {
    const reservation = this.#reservations.get(command);
    reservation?.release();
    return reservation?.authorization;
  }

  /** Releases the reservation of a call that ended without starting its command. */
  cancel(command: unknown, callKey: string): void {
    const reservation = this.#reservations.get(command);
    if (reservation?.callKey === callKey) {
      reservation.release();
    }
  }
}

interface Reservation {
  callKey: string;
  authorization: Authorization;
  released: Promise<void>;
  release(): void;
}

const RESERVATION_TIMEOUT_MS = 10_000;
