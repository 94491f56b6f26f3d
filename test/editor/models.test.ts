import { beforeEach, describe, expect, test } from "vitest";
import { expectText, useEditor } from "../support/editor";
import { GENERATIONS, getMessagesByRole, shellCall } from "../support/project";

const RATE_LIMIT_REPLY = { status: 429, headers: { "retry-after": "600" }, error: { message: "Rate limit reached" } };

/** Runs in the probe extension. The usage URL is not configurable, so this replaces the extension host's `fetch`. */
function mockFetch(_vscode, status, body) {
  globalThis.fetch = async (url, { headers }) => {
    globalThis.lastFetchRequest = [url, headers.authorization];
    return Response.json(body, { status });
  };
}

describe.each(GENERATIONS)("models in the editor, on OpenCode %s", (generation) => {
  const ui = useEditor(generation);
  beforeEach(() => ui.resetChat());

  test("a rate limit shows a countdown, and fallback follows the edited chain", async () => {
    // The chain is edited through the UI below. This restores it after the test.
    await ui.updateSettings({ "pillion.fallbackModels": null });
    ui.queueReplies(RATE_LIMIT_REPLY, { text: "From the other one." });
    await ui.send("Hello");
    await expectText(ui.frame.locator(".chat-footer .notice")).toMatch(/Trying again in 10 min.*Rate limit reached/s);
    await ui.saveScreenshot(`countdown ${generation}`);
    await ui.getButton("Switch model now").click();
    await ui.pick("Beta");
    await ui.waitForReply("From the other one.");
    await ui.command("Pillion: Edit Fallback Models");
    for (const name of ["Gamma", "Alpha"]) {
      await ui.pick(/Add a model/);
      await ui.pick(name);
    }
    await ui.row("2. lab/alpha").hover();
    await ui.row("2. lab/alpha").getByRole("button", { name: "Move up" }).click();
    await ui.row("1. lab/alpha").waitFor();
    await ui.page.keyboard.press("Escape");
    await ui.runTurn("Again", RATE_LIMIT_REPLY);
    await ui.frame.getByText("Beta failed. Continuing with Alpha.").waitFor();
    await expectText(ui.getModelStatusItem()).toContain("Alpha");
  });

  test("an exhausted fallback chain shows one error, a stalled stream shows a notice, and Retry resumes both", async () => {
    await ui.updateSettings({ "pillion.fallbackModels": ["lab/alpha", "lab/gamma"] });
    await ui.selectModel("Beta");
    ui.queueReplies(
      RATE_LIMIT_REPLY,
      RATE_LIMIT_REPLY,
      RATE_LIMIT_REPLY,
      { text: "Slowly", end: "hang" },
      { text: "Back at last." },
    );
    await ui.send("Once more");
    await expectText(ui.frame.locator(".notice.error")).toMatch(/^No model in the fallback chain.*Gamma: Rate limit/s);
    await ui.saveScreenshot(`exhausted ${generation}`);
    await ui.updateSettings({ "pillion.stallSeconds": 1 });
    await ui.getButton("Retry").click();
    const stallNotice = ui.frame.locator(".chat-footer .notice").filter({ hasText: "has sent nothing for a while" });
    await stallNotice.waitFor();
    await ui.saveScreenshot(`stalled ${generation}`);
    await ui.getButton("Retry", stallNotice).click();
    await ui.waitForReply("Back at last.");
    expect(getMessagesByRole(ui.getLastRequest(), "user").filter((text) => text === "Once more")).toHaveLength(1);
  });

  test("the status bar shows the model that is sent to the provider, and its menu sets the reasoning effort", async () => {
    await ui.selectModel("Beta");
    ui.queueReplies(shellCall("touch switched"), { text: "Switched." });
    await ui.send("Run");
    await ui.getCard().waitFor();
    await ui.command("Pillion: Switch Model");
    await ui.pick("Thinker");
    await expectText(ui.getModelStatusItem()).toMatch(generation === "1.x" ? /Beta → Thinker/ : /· Thinker/);
    await ui.getButton("Allow once", ui.getCard()).click();
    await ui.waitForReply("Switched.");
    expect(ui.getLastRequest().model).toBe(generation === "1.x" ? "beta" : "thinker");
    await ui.runTurn("Next");
    await ui.getModelStatusItem().click();
    await ui.pick(/Effort/);
    await ui.pick(/high/i);
    await ui.runTurn("Harder");
    expect(ui.getLastRequest()).toMatchObject({ model: "thinker", reasoning_effort: "high" });
  });

  test("Show Usage lists the chat's cost and each state of the Go plan, requested from the official host", async () => {
    async function showUsage(status, body) {
      await ui.api(mockFetch, status, body);
      await ui.page.keyboard.press("Escape");
      await ui.command("Pillion: Show Usage");
    }
    await ui.runTurn("Hello");
    await showUsage(500, {});
    await ui.row(/Not signed in to OpenCode Go/).waitFor();
    await expectText(ui.row("This chat")).toMatch(/K in, \d+ out · \$0\.\d+/);
    await ui.updateSettings({ "pillion.opencode.env": { OPENCODE_API_KEY: "go-key" } });
    for (const [status, body, expectedLabel] of [
      [401, {}, /has expired/],
      [403, { error: { type: "EntitlementError" } }, /no OpenCode Go plan/],
      [503, {}, /gave no usage \(HTTP 503/],
    ]) {
      await showUsage(status, body);
      await ui.row(expectedLabel).waitFor();
    }
    const createPeriod = (percent, hours) => ({
      status: "ok",
      percent,
      resetsAt: new Date(Date.now() + hours * 3.6e6).toISOString(),
    });
    await showUsage(200, {
      usage: { rolling: createPeriod(42, 2), weekly: createPeriod(12, 100), monthly: createPeriod(3, 500) },
    });
    await expectText(ui.row(/Five hours: 42% used/)).toContain("resets in 2 h");
    await expectText(ui.row(/Month: 3% used/)).toContain("resets in 21 days");
    await ui.saveScreenshot(`usage ${generation}`);
    await ui.page.keyboard.press("Escape");
    expect(await ui.api(() => globalThis.lastFetchRequest)).toEqual([
      "https://opencode.ai/zen/go/v1/usage",
      "Bearer go-key",
    ]);
  });

  test("the context meter warns, and a conversation is compacted before a switch to a smaller context window", async () => {
    await ui.selectModel("Thinker");
    ui.queueReplies({ text: "Large.", usage: { input: 165_000 } }, { text: "## Objective\nShort." });
    await ui.send("Fill");
    await ui.waitForReply("Large.");
    await ui.frame.locator(".choice.full").waitFor();
    await ui.getModelStatusItem().click();
    await ui.pick("Tiny");
    await ui.getButton("Compact First", ui.getDialog()).click();
    await expectText(ui.getModelStatusItem()).toContain("Tiny");
    expect(ui.getLastRequest().model).toBe("thinker");
    await ui.frame.getByText("Conversation compacted").waitFor();
  });
});
