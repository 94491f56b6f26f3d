import type { Denial } from "../../companion/protocol";

/** `message` is sent to the model. */
export function createDenial(reason: Denial["reason"], message: string): Denial {
  return { type: "deny", reason, message };
}

export const STOPPED_DENIAL = createDenial("stopped", "The user stopped this turn.");
