import { existsSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { waitUntil } from "../../scripts/editor.mjs";
import { expectCount, useEditor } from "../support/editor";
import {
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  getSystemPrompt,
  getToolNames,
  writeCall,
} from "../support/project";

/** Runs in the probe extension. A message is `[role, ...parts]`. */
async function sendModelRequest(vscode, id, messages, { tools } = {}) {
  const createPart = (part) => {
    if (typeof part === "string") {
      return new vscode.LanguageModelTextPart(part);
    }
    if (part.image) {
      return vscode.LanguageModelDataPart.image(Buffer.from(part.image, "base64"), "image/png");
    }
    return part.result
      ? new vscode.LanguageModelToolResultPart(part.callId, [createPart(part.result)])
      : new vscode.LanguageModelToolCallPart(part.callId, part.name, part.input);
  };
  const [model] = await vscode.lm.selectChatModels({ vendor: "pillion", id });

  const response = await model.sendRequest(
    messages.map(([role, ...parts]) => vscode.LanguageModelChatMessage[role](parts.map(createPart))),
    { tools },
  );
  const parts = [];
  for await (const part of response.stream) {
    parts.push(part.value ?? { ...part });
  }
  return parts;
}

const PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const WEATHER_TOOLS = [
  {
    name: "get_weather",
    description: "The weather in a town",
    inputSchema: { type: "object", properties: { town: { type: "string" } } },
  },
];

describe.each(GENERATIONS)("OpenCode %s as a language model for other extensions", (generation) => {
  const ui = useEditor(generation, {
    files: { "AGENTS.md": "A private rule.\n" },
    settings: { "pillion.fallbackModels": ["lab/gamma"] },
  });
  const requestCompletion = (...args) => ui.api(sendModelRequest, ...args);
  const listModels = () =>
    ui.api(async (vscode) =>
      (await vscode.lm.selectChatModels({ vendor: "pillion" })).map(
        ({ id, maxInputTokens }) => `${id} ${maxInputTokens}`,
      ),
    );
  let startupState;
  beforeAll(async () => {
    startupState = {
      models: await listModels(),
      agentPid: ui.getAgentPid(),
      dialogCount: await ui.getDialog().count(),
    };
    await ui.openChat();
    await ui.send("/remember A private note.");
    await waitUntil(async () => (await listModels()).length, "the model catalog");
  });

  test("silent discovery starts no agent, and returns the catalog once it is cached", async () => {
    expect(startupState).toEqual({ models: [], agentPid: undefined, dialogCount: 0 });
    expect(await listModels()).toContain("lab/alpha 192000");
  });

  test("streams, with none of OpenCode's tools, rules or memory, and continues a session on another model", async () => {
    const agentPid = ui.getAgentPid();
    ui.queueReplies({ text: "One two three four.", chunk: 4, gapMs: 120 });
    const parts = await requestCompletion("lab/alpha", [["User", "/init is just text"]]);
    expect([parts.join(""), parts.length > 1]).toEqual(["One two three four.", true]);
    expect(getToolNames(ui.getLastRequest())).toEqual([]);
    expect(JSON.stringify(ui.getLastRequest())).not.toMatch(/private|my café/);
    await requestCompletion("lab/beta", [
      ["User", "/init is just text"],
      ["Assistant", parts.join("")],
      ["User", "And this?", { image: PNG_BASE64 }],
    ]);
    expect([ui.getLastRequest().model, getMessagesByRole(ui.getLastRequest(), "assistant"), ui.getAgentPid()]).toEqual([
      "beta",
      ["One two three four."],
      agentPid,
    ]);
    expect(JSON.stringify(ui.getLastRequest().messages.at(-1))).toContain("image_url");
    await requestCompletion("lab/beta", [
      ["User", "/init is just text"],
      ["Assistant", "Something else"],
      ["User", "Diverged"],
    ]);
    expect([
      getMessagesByRole(ui.getLastRequest(), "assistant"),
      getMessagesByRole(ui.getLastRequest(), "user"),
    ]).toEqual([[], [expect.stringMatching(/Something else.*Diverged/s)]]);
  });

  test("passes the caller's tools to the model as native tools, and not to any chat", async () => {
    ui.queueReplies(
      (body) => ({ text: "Checking.", tools: [{ name: getToolNames(body)[0], args: { town: "Oslo" } }] }),
      {
        text: "It snows.",
      },
    );
    const question = ["User", "Weather?"];
    const parts = await requestCompletion("lab/alpha", [question], { tools: WEATHER_TOOLS });
    expect(parts).toEqual(["Checking.", { callId: expect.any(String), name: "get_weather", input: { town: "Oslo" } }]);
    expect(ui.getLastRequest().tools).toMatchObject([
      { function: { name: expect.stringMatching(/get_weather$/), parameters: { properties: { town: {} } } } },
    ]);
    const answer = await requestCompletion(
      "lab/alpha",
      [question, ["Assistant", ...parts], ["User", { callId: parts[1].callId, result: "Snow" }]],
      { tools: WEATHER_TOOLS },
    );
    expect([answer.join(""), getMessagesByRole(ui.getLastRequest(), "tool")]).toEqual(["It snows.", ["Snow"]]);
    await ui.runTurn("A chat");
    expect(getToolNames(ui.getLastRequest()).join()).not.toContain("weather");
    expect(getSystemPrompt(ui.getLastRequest())).toContain("A private rule.");
  });

  test("does not run an OpenCode tool that the model calls without it being offered", async () => {
    ui.queueReplies(writeCall(ui.path("denied.txt"), "x"));
    await requestCompletion("lab/alpha", [["User", "Write a file"]]).catch(() => undefined);
    expect([existsSync(ui.path("denied.txt")), await ui.getToast("wants to").count()]).toEqual([false, 0]);
  });

  test("falls back to another model, propagates a provider error, and counts tokens", async () => {
    ui.queueReplies({ status: 402 }, { text: "From the fallback." }, { status: 400 });
    // The failed model gets a cooldown, so it is one that no other test uses.
    expect([(await requestCompletion("lab/thinker", [["User", "One"]])).join(""), ui.getLastRequest().model]).toEqual([
      "From the fallback.",
      "gamma",
    ]);
    await expect(requestCompletion("lab/alpha", [["User", "Two"]])).rejects.toThrow(/scripted 400/);

    expect(
      await ui.api(async (vscode) =>
        (await vscode.lm.selectChatModels({ vendor: "pillion" }))[0].countTokens("x".repeat(40)),
      ),
    ).toBe(10);
  });

  test("provider.agentLoop enables OpenCode's tools with approvals, and the history omits its session", async () => {
    await ui.runTurn("The only chat");
    await ui.updateSettings({ "pillion.provider.agentLoop": true });
    ui.queueReplies(shellCall("touch looped"), { text: "Done." });
    const reply = requestCompletion("lab/alpha", [["User", "Act"]]);
    await ui.getButton("Allow once", ui.getToast("touch looped")).click();
    expect([(await reply).join(""), existsSync(ui.path("looped"))]).toEqual(["Done.", true]);
    await ui.command("Pillion: Chat History");
    await expectCount(ui.page.locator(".quick-input-progress.active")).toBe(0);
    await expectCount(ui.page.locator(".quick-input-list .monaco-list-row")).toBe(1);
    await ui.page.keyboard.press("Escape");
  });

  test("another agent delegates through the tool, after a confirmation", async () => {
    ui.queueReplies(writeCall(ui.path("made.txt"), "x"), { text: "Made it." });
    const result = ui.api(
      async (vscode) =>
        (await vscode.lm.invokeTool("pillion_delegate_to_intern", { input: { task: "Make a file" } })).content[0].value,
    );
    await ui.getDialog().getByText("Delegate this task to the intern?").waitFor();
    expect(ui.model.queue).toHaveLength(2);
    await ui
      .getDialog()
      .getByRole("button", { name: /Yes|Allow/ })
      .click();
    expect(JSON.parse(await result)).toEqual({
      success: true,
      response: "Made it.",
      errors: [],
      changedFiles: ["made.txt"],
    });
  });
});
