import fc from "fast-check";
import { expect, test } from "vitest";
import { coalesceEvent, reduceTurn, replayEvents } from "../../src/shared/transcript";
import { splitIntoChunks, assertProperty, chunkSizesArbitrary } from "../support/property";

const idArbitrary = fc.constantFrom("a", "b", "c");
const eventArbitrary = fc.oneof(
  fc.record({ type: fc.constant("turn"), id: fc.uuid(), at: fc.nat() }),
  fc.record(
    {
      type: fc.constantFrom("text", "thought"),
      id: idArbitrary,
      text: fc.string({ minLength: 1 }),
      parent: idArbitrary,
    },
    { requiredKeys: ["type", "id", "text"] },
  ),
  fc.record(
    { type: fc.constant("tool"), id: idArbitrary, status: fc.constantFrom("done", "failed"), target: fc.string() },
    { requiredKeys: ["type", "id"] },
  ),
  fc.record({ type: fc.constant("compaction"), id: idArbitrary, more: fc.string() }),
  fc.constant({ type: "plan", items: [] }),
  fc.constant({ type: "end", outcome: "done", at: 1 }),
);
const eventsArbitrary = fc.array(eventArbitrary, { maxLength: 40, size: "max" });

test("the transcript is independent of chunking and batching", () =>
  assertProperty(eventsArbitrary, chunkSizesArbitrary(5), (events, chunkSizes) => {
    const chunkedEvents = events.flatMap((event) =>
      "text" in event ? splitIntoChunks(event.text, chunkSizes).map((text) => ({ ...event, text })) : event,
    );
    const batch = [];
    for (const event of chunkedEvents) {
      coalesceEvent(batch, event);
    }
    expect(replayEvents(chunkedEvents)).toEqual(replayEvents(events));
    expect(replayEvents(batch)).toEqual(replayEvents(events));
  }));

test("replaying later events onto a snapshot equals a full replay", () =>
  assertProperty(eventsArbitrary, fc.nat(40), (events, index) => {
    const snapshot = JSON.parse(JSON.stringify(replayEvents(events.slice(0, index))));
    expect(replayEvents(events.slice(index), snapshot)).toEqual(replayEvents(events));
  }));

test("reduceTurn does not mutate its input, and preserves the identity of unaffected entries", () => {
  const [turn] = replayEvents([
    { type: "tool", id: "t" },
    { type: "text", id: "m", text: "a" },
  ]);
  const nextTurn = reduceTurn(turn, { type: "text", id: "m", text: "b" });
  expect(nextTurn.entries[0]).toBe(turn.entries[0]);
  expect([turn.entries[1].text, nextTurn.entries[1].text]).toEqual(["a", "ab"]);
});

test("an end event finalizes running entries, and an unknown event is ignored", () => {
  const [turn] = replayEvents([
    { type: "tool", id: "t" },
    { type: "compaction", id: "c" },
    { type: "end", outcome: "stopped", at: 1 },
  ]);
  expect(turn.entries.map(({ status }) => status)).toEqual(["stopped", "failed"]);
  expect(reduceTurn(turn, { type: "from-the-future" })).toBe(turn);
});
