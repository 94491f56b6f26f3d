import fc from "fast-check";
import { PassThrough, Readable } from "node:stream";
import { expect, test } from "vitest";
import { UpdateTranslator } from "../../src/core/agent/translator";
import { TOOL_CATALOG } from "../../src/core/opencode/tools";
import { createAcpTransport } from "../../src/core/agent/transport";
import { replayEvents } from "../../src/shared/transcript";
import { assertProperty } from "../support/property";

const createTextBlock = (text) => ({ type: "text", text });

/** Writes `updates` to the transport in one chunk, and returns the updates that it emits. */
async function readThroughTransport(updates) {
  const frames = updates.map((update) => ({ jsonrpc: "2.0", method: "session/update", params: { update } }));
  const input = Readable.from([frames.map((frame) => `${JSON.stringify(frame)}\n`).join("")], { objectMode: false });
  const emittedUpdates = [];
  for await (const frame of createAcpTransport(input, new PassThrough(), console).readable) {
    emittedUpdates.push(frame.params.update);
  }
  return emittedUpdates;
}

function buildTranscript(updates, isOpenCode) {
  const events = [{ type: "turn", id: "turn", at: 0 }];
  const translator = new UpdateTranslator("/project", isOpenCode ? TOOL_CATALOG : undefined, (event) =>
    events.push(event),
  );
  for (const update of updates) {
    translator.translateUpdate(update);
  }
  return replayEvents(events);
}

const toolUpdateArbitrary = fc.record(
  {
    sessionUpdate: fc.constantFrom("tool_call", "tool_call_update"),
    toolCallId: fc.constantFrom("a", "a", "a", "b"),
    status: fc.constantFrom("pending", "pending", "pending", "in_progress", "completed", "failed", null),
    title: fc.constantFrom("bash", "grep"),
    rawInput: fc.constantFrom({ command: "ls" }, { pattern: "x" }, null),
    rawOutput: fc.constantFrom({ metadata: { exit: 1 } }, {}),
    content: fc.constantFrom(
      [{ type: "content", content: createTextBlock("Output") }],
      [{ type: "diff", path: "/project/a.ts", oldText: "a\n", newText: "b\n" }],
    ),
  },
  { requiredKeys: ["sessionUpdate", "toolCallId", "status"] },
);
const chunkArbitrary = fc.record({
  sessionUpdate: fc.constantFrom("agent_message_chunk", "agent_thought_chunk"),
  messageId: fc.constantFrom("m", "n"),
  content: fc.string({ maxLength: 3 }).map(createTextBlock),
});

test("a tool call and its result in the same chunk are merged into one update", async () => {
  const toolCall = { sessionUpdate: "tool_call", toolCallId: "a", title: "grep", status: "pending" };
  const result = { status: "completed", content: [{ type: "content", content: createTextBlock("Found") }] };
  expect(
    await readThroughTransport([toolCall, { sessionUpdate: "tool_call_update", toolCallId: "a", ...result }]),
  ).toEqual([{ ...toolCall, ...result }]);
});

test("merging the updates of a chunk does not change the transcript", () =>
  assertProperty(
    fc.array(fc.oneof(toolUpdateArbitrary, toolUpdateArbitrary, toolUpdateArbitrary, chunkArbitrary), { maxLength: 6 }),
    fc.boolean(),
    async (updates, isOpenCode) =>
      expect(buildTranscript(await readThroughTransport(updates), isOpenCode)).toEqual(
        buildTranscript(updates, isOpenCode),
      ),
    { numRuns: 2000 },
  ));
