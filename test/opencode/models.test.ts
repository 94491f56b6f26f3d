import { describe, expect, test } from "vitest";
import { ModelService } from "../../src/core/language-model/model-service";
import { CONTINUE_BLOCK } from "../../src/core/session/turn-runner";
import { getReplyText } from "../../src/shared/transcript";
import { ALLOW, useOpenCode } from "../support/core";
import { GENERATIONS, getMessagesByRole, shellCall, SUMMARY_REPLY, getMessageText } from "../support/project";

const createRateLimitReply = (seconds) => ({ status: 429, headers: { "retry-after": String(seconds) } });
const QUOTA_EXCEEDED_REPLY = {
  status: 429,
  error: { message: "You exceeded your current quota", type: "insufficient_quota", code: "insufficient_quota" },
};
const CONTEXT_OVERFLOW_REPLY = {
  status: 400,
  error: { message: "This model's maximum context length is 16000 tokens.", code: "context_length_exceeded" },
};

describe.each(GENERATIONS)("models on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    config: ({ provider }) => ({
      enabled_providers: ["lab", "down"],
      // Nothing listens on the discard port.
      provider: {
        ...provider,
        down: {
          ...provider.lab,
          options: { baseURL: "http://127.0.0.1:9/v1", apiKey: "none" },
          models: { away: { name: "Away" } },
        },
      },
    }),
  });
  function setFailingModels(repliesByModel) {
    fixture.model.fallback = ({ model }) => repliesByModel[model] ?? { text: `From ${model}.` };
  }
  const getRequestedModels = () => fixture.model.requests.map(({ model }) => model);

  test("a model switch preserves the process, session and history", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("Before");
    const pid = driver.getAgentPid();
    const { sessionId } = driver.chat.record.session;
    await driver.chat.controller.selectOption("model", "lab/beta");
    expect(driver.getModelOption().label).toBe("Beta");
    expect(driver.chat.state.context.estimate).toBe(true);
    expect(driver.chat.controller.optionController.modelMetadata.get("lab/beta")).toMatchObject({
      context: 200_000,
      price: { input: 3, output: 15 },
      images: true,
    });
    await driver.runTurn("After");
    expect([fixture.getLastRequest().model, getMessagesByRole(fixture.getLastRequest(), "user")]).toEqual([
      "beta",
      ["Before", "After"],
    ]);
    expect([driver.getAgentPid(), driver.chat.record.session.sessionId]).toEqual([pid, sessionId]);
  });

  test("after consecutive model switches, the last selected model receives the request", async () => {
    const driver = fixture.createChat();
    for (let round = 0; round < 10; round++) {
      for (const name of ["beta", "gamma", "beta", "alpha", round % 2 ? "beta" : "gamma"]) {
        await driver.chat.controller.selectOption("model", `lab/${name}`);
      }
      await driver.runTurn("Which?");
    }
    expect(getRequestedModels()).toEqual(Array.from({ length: 5 }, () => ["gamma", "beta"]).flat());
  });

  test("during a turn, the displayed model is the one that receives requests", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(shellCall("exit 0"));
    driver.send("Go");
    const [request] = await driver.waitForRequests();
    await driver.chat.controller.selectOption("model", "lab/beta");
    const modelOption = driver.getModelOption();
    driver.submitAnswer(request, ALLOW);
    await driver.waitUntilIdle();
    expect(modelOption).toMatchObject(generation === "1.x" ? { label: "Alpha", pending: "Beta" } : { label: "Beta" });
    expect(fixture.getLastRequest().model).toBe(modelOption.label.toLowerCase());
    await driver.runTurn("Next");
    expect([fixture.getLastRequest().model, driver.getModelOption().pending]).toEqual(["beta", undefined]);
  });

  test("reports an unavailable model, and keeps the message queued until another is selected", async () => {
    const driver = fixture.createChat({ session: { chosen: { model: "lab/retired" } } });
    await driver.runTurn("Secret");
    expect(driver.chat.state.problem).toMatchObject({
      message: expect.stringContaining("lab/retired"),
      remedies: ["switchModel", "restart"],
    });
    expect([fixture.model.requests, driver.chat.state.queue.length]).toEqual([[], 1]);
    await driver.chat.controller.selectOption("model", "lab/beta");
    await driver.chat.preloadSession();
    driver.chat.resumeQueue();
    await driver.waitUntilIdle();
    expect(getRequestedModels()).toEqual(["beta"]);
  });

  test.each([
    ["429", { status: 429 }],
    ["429 with retry-after 5", createRateLimitReply(5)],
    ["429 with retry-after 3600", createRateLimitReply(3600)],
    ["429 with retry-after 15000", createRateLimitReply(15_000)],
    ["an exhausted quota", QUOTA_EXCEEDED_REPLY],
    ["402", { status: 402 }],
    ["500", { status: 500 }],
    ["529", { status: 529, error: { message: "Overloaded" } }],
  ])("%s falls back without duplicating a message or a tool call", async (_, failure) => {
    fixture.updateSettings({ fallbackModels: ["lab/missing", "lab/beta"] });
    fixture.write("count.txt", "");
    const driver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(shellCall("echo ran >> count.txt"));
    setFailingModels({ alpha: failure });
    const turn = await driver.runTurn("Once");
    expect([turn.end.outcome, turn.end.model, getReplyText(turn)]).toEqual(["done", "Beta", "From beta."]);
    expect(driver.getEntries("notice")).toMatchObject([
      { message: "Alpha failed. Continuing with Beta.", detail: expect.any(String) },
    ]);
    expect(
      fixture
        .getLastRequest()
        .messages.filter(({ role }) => role !== "system")
        .map(({ role }) => role),
    ).toEqual(["user", "assistant", "tool"]);
    expect(fixture.read("count.txt")).toBe("ran\n");
  });

  test("an unreachable provider falls back", async () => {
    fixture.updateSettings({ fallbackModels: ["lab/beta"] });
    const driver = fixture.createChat({ session: { chosen: { model: "down/away" } } });
    expect((await driver.runTurn("Hello")).end).toMatchObject({ outcome: "done", model: "Beta" });
    expect(getMessagesByRole(fixture.getLastRequest(), "user")).toEqual(["Hello"]);
  });

  test.each(["reset", "unfinished"])(
    "a stream with the ending %s falls back, and the history ends with a user message",
    async (end) => {
      fixture.updateSettings({ fallbackModels: ["lab/beta"] });
      const driver = fixture.createChat();
      setFailingModels({ alpha: { text: "Half", end } });
      expect((await driver.runTurn("Hello")).end).toMatchObject({ outcome: "done", model: "Beta" });
      expect(fixture.getLastRequest().messages.at(-1).role).toBe("user");
      expect(getMessagesByRole(fixture.getLastRequest(), "user").filter((text) => text === "Hello")).toHaveLength(1);
      expect(fixture.model.requests.length).toBeLessThan(12);
    },
  );

  test("without a fallback chain, unfinished streams cause a bounded number of requests", async () => {
    const driver = fixture.createChat();
    setFailingModels({ alpha: { text: "Again", end: "unfinished" } });
    driver.send("Hello");
    await expect
      .poll(() => driver.chat.state.waitReason?.kind ?? driver.chat.transcript.latestTurn?.end?.outcome)
      .toBe(generation === "1.x" ? "failed" : "retry");
    expect(fixture.model.requests.length).toBeLessThan(12);
  });

  test.each([
    [401, "signIn"],
    [403, "signIn"],
    [400, "retry"],
    [404, "retry"],
  ])("HTTP %d never falls back, and Retry does not duplicate the message", async (status, recoveryAction) => {
    fixture.updateSettings({ fallbackModels: ["lab/beta"] });
    const driver = fixture.createChat();
    fixture.queueReplies({ status });
    expect((await driver.runTurn("Hello")).end.outcome).toBe("failed");
    expect(driver.getEntries("notice")).toMatchObject([
      { level: "error", remedies: expect.arrayContaining([recoveryAction]) },
    ]);
    driver.chat.retry();
    expect(getReplyText(await driver.waitUntilIdle())).toBe("ok");
    expect(getRequestedModels()).toEqual(["alpha", "alpha"]);
    expect(getMessagesByRole(fixture.getLastRequest(), "user").join().match(/Hello/g)).toHaveLength(1);
  });

  test("a context overflow never falls back, and offers recovery actions", async () => {
    fixture.updateSettings({ fallbackModels: ["lab/beta"] });
    const driver = fixture.createChat();
    await driver.runTurn("Some history");
    setFailingModels({ alpha: CONTEXT_OVERFLOW_REPLY });
    expect((await driver.runTurn("Hello")).end.outcome).toBe("failed");
    expect(driver.getEntries("notice").at(-1)).toMatchObject({
      message: expect.stringMatching(/too long/),
      remedies: ["switchModel", "newChat"],
    });
    expect(getRequestedModels()).not.toContain("beta");
  });

  test("skips a failed model until its Retry-After cooldown expires", async () => {
    fixture.updateSettings({ fallbackModels: ["lab/beta"] });
    const driver = fixture.createChat();
    fixture.queueReplies(createRateLimitReply(3));
    await driver.runTurn("One");
    expect(driver.getModelOption()).toMatchObject({ label: "Beta", fallbackFrom: "Alpha" });
    await driver.runTurn("Two");
    await expect.poll(() => driver.getModelOption().label).toBe("Alpha");
    await driver.runTurn("Three");
    expect(getRequestedModels()).toEqual(["alpha", "beta", "beta", "alpha"]);
  });

  test("an exhausted fallback chain reports one error, and Retry uses the selected model", async () => {
    fixture.updateSettings({ fallbackModels: ["lab/beta", "lab/gamma"] });
    const driver = fixture.createChat();
    fixture.queueReplies(createRateLimitReply(600), { status: 500 }, { status: 402 });
    expect((await driver.runTurn("Hello")).end.outcome).toBe("failed");
    const errors = driver.getEntries("notice").filter(({ level }) => level === "error");
    expect(errors).toMatchObject([
      { detail: "Alpha: scripted 429\nBeta: scripted 500\nGamma: scripted 402", remedies: ["retry", "editFallback"] },
    ]);
    driver.chat.retry();
    expect((await driver.waitUntilIdle()).end).toMatchObject({ outcome: "done", model: "Alpha" });
  });

  test("without a fallback chain, shows the provider's message and retry time, and applies a model switch immediately", async () => {
    const driver = fixture.createChat();
    setFailingModels({ alpha: createRateLimitReply(600) });
    driver.send("Hello");
    await expect.poll(() => driver.chat.state.waitReason).toMatchObject({ kind: "retry", message: "scripted 429" });
    expect(driver.chat.state.waitReason.until).toBeGreaterThan(Date.now() + 500_000);
    await driver.chat.controller.selectOption("model", "lab/beta");
    expect(getReplyText(await driver.waitUntilIdle())).toBe("From beta.");
    expect(getMessagesByRole(fixture.getLastRequest(), "user")).toEqual(["Hello"]);
  });

  test("a stalled stream is detected and can be retried, and Stop never falls back", async () => {
    fixture.updateSettings({ stallSeconds: 0.5, fallbackModels: ["lab/beta"] });
    const driver = fixture.createChat();
    fixture.queueReplies({ text: "Half", end: "hang" }, { text: "Whole" }, { text: "Never ending", end: "hang" });
    driver.send("Hello");
    await expect
      .poll(() => driver.getEntries("text").length && driver.chat.state.waitReason)
      .toEqual({ kind: "stalled" });
    driver.chat.retry();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("done");
    expect(getMessageText(fixture.getLastRequest().messages.at(-1))).toBe(CONTINUE_BLOCK.text);
    driver.send("Again");
    await expect.poll(() => driver.getEntries("text")[0]?.text).toBe("Never ending");
    driver.chat.cancel();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("stopped");
    expect(getRequestedModels()).toEqual(["alpha", "alpha", "alpha"]);
  });

  test("an empty reply gets a notice with Retry and Switch", async () => {
    const driver = fixture.createChat();
    fixture.model.fallback = { text: "" };
    await driver.runTurn("Hello");
    expect(driver.getEntries("notice")).toMatchObject([
      { message: "The model sent an empty reply.", remedies: ["retry", "switchModel"] },
    ]);
  });

  test("a conversation too large for the new model is compacted on the previous one", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies({ text: "Big", usage: { input: 50_000 } }, SUMMARY_REPLY);
    await driver.runTurn("Fill");
    await driver.chat.controller.selectOption("model", "lab/tiny");
    expect(driver.chat.state.context).toMatchObject({ size: 16_000, estimate: true });
    driver.chat.compact();
    await driver.waitUntilIdle();
    await driver.runTurn("Now");
    expect(getRequestedModels()).toEqual(["alpha", "alpha", "tiny"]);
  });

  test("a chat opened during the default model's cooldown returns to that model afterwards", async () => {
    fixture.updateSettings({ fallbackModels: ["lab/gamma"] });
    fixture.queueReplies({ status: 429 });
    await fixture.createChat().runTurn("Fail");
    const driver = fixture.createChat();
    await driver.chat.preloadSession();
    await driver.runTurn("Meanwhile");
    expect([fixture.getLastRequest().model, driver.getModelOption().fallbackFrom]).toEqual(["gamma", "Alpha"]);
    fixture.workspace.cooldowns.clearCooldown("lab/alpha");
    await driver.runTurn("Afterwards");
    expect(fixture.getLastRequest().model).toBe("alpha");
  });

  // VS Code 1.114 does not pass one extension's cancellation on to another's provider, so this cannot be an editor test.
  test("cancelling another extension's request closes the provider's stream", async () => {
    const abortController = new AbortController();
    const messages = [{ role: "user", text: "Hello", images: [], calls: [], results: [] }];
    fixture.queueReplies({ text: "Endless", end: "hang" });
    await new ModelService(fixture.workspace).respond(
      { model: "lab/beta", messages, tools: [], requiresToolCall: false, agentLoop: false },
      () => abortController.abort(),
      abortController.signal,
    );
    await expect.poll(() => fixture.model.open).toBe(0);
    expect([getRequestedModels(), fixture.workspace.chats.openChats]).toEqual([["beta"], []]);
  });

  test("a failed compaction is reported and leaves the session usable", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("Some history");
    fixture.queueReplies({ status: 400 });
    await driver.runTurn("/compact");
    expect(driver.getEntries("compaction")).toMatchObject([{ status: "failed" }]);
    expect(driver.getEntries("notice")).toMatchObject([{ level: "error" }]);
    fixture.model.fallback = ({ tools }) => (tools?.length ? { text: "ok" } : SUMMARY_REPLY);
    expect(getReplyText(await driver.runTurn("Still there?"))).toBe("ok");
  });
});

describe.each(GENERATIONS)("OpenCode %s with an unusable model config", (generation) => {
  const fixture = useOpenCode(generation);

  test.each([
    ["an unknown default model", { model: "private/own" }, /private\/own/, "switchModel"],
    ["an empty model list", { model: undefined, small_model: undefined, provider: {} }, /has no models/, "signIn"],
  ])("%s is reported, and nothing is sent to another model", async (_, config, message, recoveryAction) => {
    fixture.configure(config);
    await fixture.reopen();
    const driver = fixture.createChat();
    await driver.runTurn("Secret");
    expect(driver.chat.state.problem).toMatchObject({
      message: expect.stringMatching(message),
      remedies: expect.arrayContaining([recoveryAction]),
    });
    expect([fixture.model.requests, driver.chat.state.queue.length]).toEqual([[], 1]);
  });
});
