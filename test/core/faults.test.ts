import fc from "fast-check";
import { connect } from "node:net";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, test } from "vitest";
import { CompanionServer } from "../../src/core/opencode/companion-server";
import { connectRpc } from "../../src/companion/protocol";
import { checkSetup, formatChecks } from "../../src/core/maintenance/doctor";
import { getReplyText } from "../../src/shared/transcript";
import { ALLOW, FAKE_AGENT, createFakeWorkspace, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";
import { assertProperty } from "../support/property";

const configureFakeAgent = (options) => ({ env: { FAKE: JSON.stringify(options) } });
const createMessageChunk = (text, overrides) => ({
  sessionUpdate: "agent_message_chunk",
  content: { type: "text", text },
  ...overrides,
});

describe("a faulty agent", () => {
  test("non-JSON output is logged, and unknown updates and invalid frames do not affect the turn", async () => {
    const { openChat, workspace } = createFakeWorkspace(
      configureFakeAgent({ noise: "Welcome! API_KEY=hunter2hunter2" }),
    );
    const driver = openChat();
    const invalidFrames = [
      '{"jsonrpc":"2.0","id":999,"result":{}}\n',
      '{"not":"rpc"}\n',
      "[1]\n",
      "{broken\n",
      '{"jsonrpc":"2.0","method":"x/y"}\n',
      "progress 50%",
    ];
    const turn = await driver.runTurn(
      buildFakeAgentPrompt(
        { say: "One " },
        ...invalidFrames.map((raw) => ({ raw })),
        { say: "two " },
        { update: { sessionUpdate: "novel" } },
        { say: "three." },
      ),
    );
    expect([getReplyText(turn), turn.end.outcome]).toEqual(["One two three.", "done"]);
    expect(workspace.options.logLines).toContain("stdout: Welcome! API_KEY=[redacted]");
  });

  test("an update before its tool_call creates the entry, and a late update is ignored", async () => {
    const driver = createFakeWorkspace().openChat();
    const createUpdateStep = (status, overrides) => ({
      update: { sessionUpdate: "tool_call_update", toolCallId: "t", status, ...overrides },
    });
    await driver.runTurn(
      buildFakeAgentPrompt(
        createUpdateStep("completed", { title: "Early", kind: "search" }),
        createUpdateStep("in_progress"),
      ),
    );
    expect(driver.getEntries("tool")).toMatchObject([{ target: "Early", status: "done" }]);
    await driver.runTurn(buildFakeAgentPrompt(createUpdateStep("failed"), { say: "Next." }));
    expect(driver.getEntries("tool")).toEqual([]);
  });

  test("fuzzed frames never end a turn or a connection", async () => {
    const driver = createFakeWorkspace().openChat();
    const updateKinds = [
      "agent_message_chunk",
      "tool_call",
      "tool_call_update",
      "plan",
      "usage_update",
      "config_option_update",
      "session_info_update",
      "compaction_update",
      "available_commands_update",
    ];
    const keyArbitrary = fc.constantFrom(
      "content",
      "toolCallId",
      "title",
      "kind",
      "status",
      "rawInput",
      "rawOutput",
      "locations",
      "entries",
      "used",
      "size",
      "_meta",
      "compactionId",
    );
    const valueArbitrary = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constant([{ type: "diff", path: "", newText: "" }]),
      fc.constant("edit"),
    );
    const updateArbitrary = fc
      .tuple(fc.constantFrom(...updateKinds), fc.dictionary(keyArbitrary, valueArbitrary))
      .map(([sessionUpdate, fields]) => ({
        update: { toolCallId: "t", title: "", compactionId: "c", ...fields, sessionUpdate },
      }));
    await driver.runTurn("Start");
    const pid = driver.getAgentPid();
    await assertProperty(
      fc.array(
        fc.oneof(
          updateArbitrary,
          fc.string().map((text) => ({ raw: `${text}\n` })),
        ),
        { maxLength: 15 },
      ),
      async (steps) => {
        const turn = await driver.runTurn(
          buildFakeAgentPrompt(
            { models: ["lab/alpha"] },
            ...steps,
            { models: ["lab/alpha"] },
            { update: createMessageChunk("END", { messageId: "last" }) },
          ),
        );
        expect([turn.end.outcome, turn.entries.at(-1).text]).toEqual(["done", "END"]);
      },
      { numRuns: 60 },
    );
    expect(driver.getAgentPid()).toBe(pid);
  });

  test("the phase stays stopping when the agent ignores session/cancel, until the pool restarts", async () => {
    const { openChat, workspace } = createFakeWorkspace();
    const driver = openChat();
    driver.send(buildFakeAgentPrompt({ drip: false }));
    await expect.poll(() => driver.getEntries("text").length).toBe(1);
    driver.chat.cancel();
    await expect
      .poll(() => driver.chat.state)
      .toMatchObject({ phase: "stopping", waitReason: { kind: "unstoppable" } });
    await workspace.pool.restart();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("stopped");
    expect(getReplyText(await driver.runTurn("Hello"))).toBe("Echo: Hello");
  });

  test("a crash loop backs off, reports an error and keeps the message queued", async () => {
    const driver = createFakeWorkspace().openChat();
    for (let crashCount = 0; crashCount < 3; crashCount++) {
      await driver.runTurn(buildFakeAgentPrompt({ exit: 7 }));
    }
    await driver.runTurn("Kept");
    expect(driver.chat.state).toMatchObject({
      problem: { message: expect.stringMatching(/keeps stopping/), detail: "exit code 7" },
      queue: [{ text: "Kept" }],
    });
    async function retryTurn() {
      driver.chat.retry();
      return getReplyText(await driver.waitUntilIdle());
    }
    await expect.poll(retryTurn, { interval: 500 }).toBe("Echo: Kept");
  });

  test("a delayed model list is awaited, and selected options are restored after a restart", async () => {
    const { workspace, openChat } = createFakeWorkspace(configureFakeAgent({ lateModels: ["mine/custom"] }));
    const driver = openChat(
      workspace,
      workspace.chats.create({ agent: "fake", session: { chosen: { model: "mine/custom" } } }),
    );
    expect(JSON.parse(getReplyText(await driver.runTurn(buildFakeAgentPrompt({ chosen: true })))).model).toBe(
      "mine/custom",
    );
    for (const [id, value] of Object.entries({ model: "lab/beta", mode: "plan", fast: "true" })) {
      await driver.chat.controller.selectOption(id, value);
    }
    await workspace.pool.restart();
    expect(JSON.parse(getReplyText(await driver.runTurn(buildFakeAgentPrompt({ chosen: true }))))).toEqual({
      model: "lab/beta",
      mode: "plan",
      fast: true,
    });
  });

  test("large output is truncated in the transcript and stored in full in a separate file", async () => {
    const driver = createFakeWorkspace().openChat();
    await driver.runTurn(buildFakeAgentPrompt({ output: 20_000_000 }, { patch: 2_000_000 }));
    const [{ output }, { diffs }] = driver.getEntries("tool");
    expect([
      output.text.length < 13_000,
      output.text.endsWith("LASTLINE"),
      driver.chat.files.readFile(output.whole).length,
    ]).toEqual([true, true, 20_000_008]);
    expect(diffs[0]).toMatchObject({ cut: true, lines: { length: 200 } });
    expect(driver.chat.transcript.log.size).toBeLessThan(50_000);
  });
});

describe("an unusable OpenCode installation", () => {
  const configureFakeOpenCode = (options) => ({
    settings: { opencode: { path: FAKE_AGENT.command, args: FAKE_AGENT.args, ...configureFakeAgent(options) } },
  });
  test.each([
    [
      "missing",
      { settings: { opencode: { path: "/nowhere/opencode", args: [], env: {} } } },
      /was not found/,
      "install",
    ],
    ["too old", configureFakeOpenCode({ version: "1.2.3" }), /too old/, "install"],
    [
      "too old for ACP",
      {
        settings: {
          opencode: {
            path: FAKE_AGENT.args[0],
            args: ["acp"],
            ...configureFakeAgent({ version: "0.9.0", exit: "unknown command" }),
          },
        },
      },
      /too old/,
      "install",
    ],
    [
      "exits on startup",
      configureFakeOpenCode({ exit: "bad config: token=hunter2hunter2" }),
      /exited as soon as it started/,
      "showLog",
    ],
    ["signed out", configureFakeOpenCode({ version: "2.2.5", needsAuth: true }), /not signed in/, "signIn"],
    ["without the companion", configureFakeOpenCode({ version: "2.2.5" }), /approvals cannot be enforced/, "restart"],
  ])(
    "%s: reports an error with a recovery action, and sends no prompt",
    async (_name, options, message, recoveryAction) => {
      const { workspace, openChat } = createFakeWorkspace(options);
      const driver = openChat(workspace, workspace.chats.create({}));
      // Concurrently, since both wait for the companion's timeout in the last case.
      const [result, checks] = await Promise.all([driver.runTurn("Hello"), checkSetup(workspace)]);
      expect(result).toEqual({ receivedRequests: [] });
      expect(driver.chat.state).toMatchObject({
        problem: { message: expect.stringMatching(message) },
        queue: [{ text: "Hello" }],
      });
      expect(driver.chat.state.problem.remedies[0]).toBe(recoveryAction);
      expect(checks.find(({ ok }) => !ok)).toMatchObject({ detail: expect.stringMatching(message) });
      expect(formatChecks(checks)).toContain("FAIL");
      expect(JSON.stringify([checks, driver.chat.state, workspace.options.logLines])).not.toContain("hunter2");
    },
  );

  test("the companion server rejects calls until the client authenticates with its token", async () => {
    const server = new CompanionServer();
    await server.listen({ tools: [] }, { getSystemPrompt: () => "served" });
    const connectClient = () => connectRpc(connect(server.address), {});
    await expect(connectClient().getSystemPrompt()).rejects.toThrow(/not found/);
    await expect(connectClient().authenticate("wrong")).rejects.toThrow(/invalid token/);
    const authenticatedClient = connectClient();
    await authenticatedClient.authenticate(server.token);
    await expect(authenticatedClient.missing()).rejects.toThrow(/not found/);
    expect(await authenticatedClient.getSystemPrompt()).toBe("served");
    server.close();
  });
});

describe("the message queue", () => {
  const getSentTexts = (driver) => driver.getTurns().map((turn) => turn.entries[0].text.replace(/^do .*/, "work"));

  test("sends each message once and in order, including one submitted from onDidEndTurn", async () => {
    const driver = createFakeWorkspace().openChat();
    const listener = driver.chat.onDidEndTurn(() => {
      listener.dispose();
      driver.send("third");
    });
    for (const text of [buildFakeAgentPrompt({ sleep: 100 }, { say: "." }), "first", "dropped", "second"]) {
      driver.send(text);
    }
    driver.chat.outbox.removeMessage(driver.chat.state.queue[2].id);
    await driver.waitUntilIdle();
    expect(getSentTexts(driver)).toEqual(["work", "first", "second", "third"]);
  });

  test("stays paused after an error and a restart, and an interrupting message is sent first", async () => {
    const { openChat, workspace, openAnotherWorkspace } = createFakeWorkspace();
    const initialDriver = openChat();
    for (const text of [buildFakeAgentPrompt({ fail: { message: "no" } }), "waiting"]) {
      initialDriver.send(text);
    }
    await initialDriver.waitUntilIdle();
    await workspace.close();
    const driver = openChat(openAnotherWorkspace(), initialDriver.chat.id);
    await driver.chat.preloadSession();
    driver.send(buildFakeAgentPrompt({ drip: true }));
    await expect.poll(() => driver.getEntries("text").length).toBe(1);
    driver.send("urgent", { interrupt: true });
    await driver.waitUntilIdle();
    expect([getSentTexts(driver), driver.chat.state.queue.length]).toEqual([["work", "work", "urgent"], 1]);
    driver.chat.resumeQueue();
    await driver.waitUntilIdle();
    expect(getSentTexts(driver).at(-1)).toBe("waiting");
  });
});

test("only one process holds a chat's lock, and releases it on requestTakeover", async () => {
  const { openChat, openAnotherWorkspace } = createFakeWorkspace();
  const firstDriver = openChat();
  await firstDriver.runTurn("One");
  firstDriver.chat.outbox.setDraft("my draft");
  firstDriver.send(buildFakeAgentPrompt({ ask: [buildPermissionRequest("t", { kind: "execute" })] }));
  const [request] = await firstDriver.waitForRequests();
  const secondDriver = openChat(openAnotherWorkspace(), firstDriver.chat.id);
  expect(secondDriver.chat.state).toMatchObject({ readOnly: true, problem: { remedies: ["takeOver", "newChat"] } });
  secondDriver.chat.requestTakeover();
  await expect.poll(() => [firstDriver.chat.isReadOnly, secondDriver.chat.isReadOnly]).toEqual([true, false]);
  expect(firstDriver.submitAnswer(request, ALLOW)).toMatch(/already answered/);
  await secondDriver.runTurn("Two");
  expect([secondDriver.getTurns().length, secondDriver.chat.record.draft]).toEqual([3, "my draft"]);
});

test("a closed chat is garbage-collected", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const { openChat, workspace } = createFakeWorkspace();
  async function runAndCloseChat() {
    const driver = openChat();
    await driver.runTurn(
      buildFakeAgentPrompt({ say: "Hello" }, { ask: [buildPermissionRequest("t", { kind: "execute" })] }),
      ALLOW,
    );
    await workspace.chats.close(driver.chat);
    return new WeakRef(driver.chat);
  }
  const chatReference = await runAndCloseChat();
  function isChatCollected() {
    collectGarbage();
    return !chatReference.deref();
  }
  await expect.poll(isChatCollected, { interval: 200 }).toBe(true);
});
