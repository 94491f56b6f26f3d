import fc from "fast-check";
import { expect, test } from "vitest";
import { reduceTurnState, TurnStateMachine } from "../../src/core/session/turn-state";
import { assertProperty } from "../support/property";

const STALLED = { kind: "stalled" };
const createEvent = (type) => (type === "wait" ? { type, wait: STALLED } : { type });
const reduceEvents = (types) => types.map(createEvent).reduce(reduceTurnState, { type: "idle" });

test.each([
  ["submit", { type: "starting", isCancelled: false }],
  ["submit run", { type: "running", wait: null }],
  ["submit run wait", { type: "running", wait: STALLED }],
  ["submit run wait cancel", { type: "stopping", wait: null }],
  ["submit run cancel wait", { type: "stopping", wait: STALLED }],
  ["submit run cancel end", { type: "finishing" }],
  ["submit run end cancel wait", { type: "finishing" }],
  ["submit run end release", { type: "idle" }],
  ["submit cancel run", { type: "starting", isCancelled: true }],
  ["submit run submit", { type: "running", wait: null }],
  ["submit run release", { type: "idle" }],
  ["cancel wait run end", { type: "idle" }],
])("the events %s produce the state %j", (types, expected) => {
  expect(reduceEvents(types.split(" "))).toEqual(expected);
});

test("a turn's signal is aborted exactly when cancel is dispatched between submit and end", () =>
  assertProperty(
    fc.array(fc.constantFrom("submit", "run", "wait", "cancel", "end", "release"), { maxLength: 30 }),
    (types) => {
      const machine = new TurnStateMachine(() => {});
      let isReserved = false;
      let hasRun = false;
      let hasEnded = false;
      let isCancelled = false;
      for (const type of types) {
        machine.dispatch(createEvent(type));
        if (type === "submit" && !isReserved) {
          hasRun = false;
          hasEnded = false;
          isCancelled = false;
        }
        isReserved = type === "submit" || (isReserved && type !== "release");
        hasRun ||= type === "run" && isReserved && !isCancelled;
        hasEnded ||= type === "end" && hasRun;
        isCancelled ||= type === "cancel" && isReserved && !hasEnded;
        expect({ isAborted: machine.signal.aborted, isActive: machine.isActive }).toEqual({
          isAborted: isCancelled,
          isActive: isReserved && hasRun && !hasEnded,
        });
      }
    },
  ));
