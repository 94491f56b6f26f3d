import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { FAKE_AGENT, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";
import { expectCount, expectText, useEditor } from "../support/editor";

const UNTRUSTED_TITLE = "[x](command:workbench.action.quit) $(zap) <b>bold</b>";
const FAKE_AGENT_OPTIONS = JSON.stringify({ sessions: 120, turns: 2000, models: 2000, title: UNTRUSTED_TITLE });
const ui = useEditor(undefined, {
  files: { "a.txt": "a\n" },
  settings: {
    "pillion.defaultAgent": "fake",
    "pillion.agents": { fake: { ...FAKE_AGENT, env: { FAKE: FAKE_AGENT_OPTIONS } } },
  },
});
beforeEach(() => ui.resetChat());
const getQuickPickRows = () => ui.page.locator(".quick-input-list .monaco-list-row");

test("fuzzed messages from the webview neither answer a request nor break the chat", async () => {
  await ui.send(
    buildFakeAgentPrompt(
      { ask: [buildPermissionRequest("t", { kind: "execute" })] },
      { say: "After the dropped words." },
    ),
  );
  await ui.getCard().waitFor();
  const methodNames = [
    "answerRequest",
    "saveDraftValues",
    "addAttachment",
    "removeAttachment",
    "loadPreviousPage",
    "updateQueuedMessage",
    "executeCommand",
    "runRecoveryAction",
    "openLink",
    "openStoredFile",
    "runTurnAction",
    "findTurnIds",
    "__proto__",
    "constructor",
  ];
  const argumentArbitrary = fc.oneof(
    fc.jsonValue({ maxDepth: 3 }),
    fc.constantFrom({ type: "allow" }, "../../../../../etc/passwd", "command:workbench.action.quit"),
  );
  const callArbitrary = fc.record({
    t: fc.constant("q"),
    i: fc.uuid(),
    m: fc.constantFrom(...methodNames),
    a: fc.array(argumentArbitrary, { maxLength: 2 }),
  });
  const finalCall = { t: "q", i: "last", m: "copyText", a: ["The host got them all."] };
  const messages = [
    ...fc.sample(fc.oneof(fc.jsonValue(), callArbitrary, callArbitrary), { seed: 11, numRuns: 400 }),
    finalCall,
  ];
  // The webview's parent frame forwards its messages to the extension host.
  await ui.frame.parentFrame().evaluate((json) => {
    for (const message of JSON.parse(json)) {
      globalThis["__vscode_post_message__"]("onmessage", { message });
    }
  }, JSON.stringify(messages));
  await expect.poll(() => ui.api((vscode) => vscode.env.clipboard.readText())).toBe(finalCall.a[0]);
  expect(
    await ui.api((vscode) => vscode.workspace.textDocuments.map((document) => document.getText()).join()),
  ).not.toContain("root:");
  await ui.getButton("Reject", ui.getCard()).click();
  await ui.waitForReply(/^\[\{"outcome".*reject_once.*After the dropped words/s);
});

test("the model picker filters 2,000 models, and lists favourites first", async () => {
  await ui.frame.getByRole("button", { name: /^Model/ }).waitFor();
  await ui.getModelStatusItem().click();
  await ui.input.fill("model-1999");
  await ui.row("model-1999").hover();
  await ui.row("model-1999").getByRole("button", { name: "Add to favourites" }).click();
  await ui.row("model-1999").getByRole("button", { name: "Remove from favourites" }).waitFor();
  await ui.input.fill("");
  await expectText(getQuickPickRows().filter({ hasText: "model-" }).first()).toMatch(/model-1999.*Favourites/s);
  await ui.page.keyboard.press("Escape");
});

test("history lists all session pages with plain-text titles and loads 2,000 turns, and find matches the first turn", async () => {
  await ui.send(buildFakeAgentPrompt({ say: "After the dropped words." }));
  await ui.waitForReply(/^After the dropped words/);
  await ui.command("Pillion: Chat History");
  await expectText(ui.page.locator(".quick-input-visible-count")).toMatch(/^1[23]\d Results/);
  await ui.saveScreenshot("history");
  await ui.input.fill("dropped words");
  await expectText(getQuickPickRows()).toContain("dropped words");
  await ui.input.fill("bold");
  await expectText(getQuickPickRows().filter({ hasText: "outside" }).first()).toContain("$\u200B(zap) <b>bold</b>");
  await getQuickPickRows()
    .filter({ hasText: "outside" })
    .first()
    .click({ position: { x: 60, y: 10 } });
  await ui.frame.getByText("LOADENDX").waitFor();
  await ui.frame.locator(".scroller").hover();
  await expect
    .poll(async () => {
      await ui.page.mouse.wheel(0, -3000);
      return ui.frame.getByText(/fix step 19[0-7]\d/).count();
    })
    .toBeGreaterThan(0);
  await ui.getButton("Go to the latest message").click();
  await ui.frame.getByText("LOADENDX").waitFor();
  await ui.getComposer().press("Control+f");
  await ui.frame.getByRole("textbox", { name: "Find in chat" }).fill("fix step 1.");
  await ui.frame.getByText("Please fix step 1.", { exact: true }).waitFor();
  await expectText(ui.frame.getByRole("search")).toContain("1 of 1");
  await ui.saveScreenshot("find");
  expect(await ui.frame.locator("*").count()).toBeLessThan(1500);
  await ui.page.keyboard.press("Escape");
});

test("a chat is renamed, exported and deleted, and a notification reports that the agent's copy remains", async () => {
  await ui.send("Short lived");
  await ui.waitForReply("Echo: Short lived");
  await ui.command("Pillion: Rename Chat");
  await ui.page.getByText("Rename the chat").waitFor();
  await ui.input.fill("Doomed");
  await ui.input.press("Enter");
  await ui.command("Pillion: Export Chat");
  await expectText(ui.getEditorLines()).toMatch(/# Doomed.*Echo: Short lived/s);
  await ui.executeCommand("workbench.action.revertAndCloseActiveEditor");
  await ui.command("Pillion: Delete Chat");
  await ui.getButton("Delete", ui.getDialog()).click();
  await ui.getToast("its own copy remains").waitFor();
});

test("a chat is read-only in a second window until that window takes it over", async () => {
  await ui.send("Hello");
  await ui.waitForReply("Echo: Hello");
  const secondWindow = await ui.openSecondWindow();
  await secondWindow.command("Pillion: Open Chat");
  const frame = await secondWindow.webview("text=This chat is open in another window.");
  await ui.getButton("Continue Here", frame).first().click();
  await ui.webview("text=This chat is open in another window.");
  await expectCount(frame.getByText("This chat is open in another window.")).toBe(0);
});

test("a second window refuses to rename the chat", async () => {
  await ui.send("Hello");
  await ui.waitForReply("Echo: Hello");
  const secondWindow = await ui.openSecondWindow();
  await secondWindow.command("Pillion: Open Chat");
  await secondWindow.webview("text=open in another window");
  await secondWindow.command("Pillion: Rename Chat");
  await secondWindow.page.locator(".quick-input-title").getByText("Rename the chat").waitFor();
  await secondWindow.input.fill("Renamed");
  await secondWindow.input.press("Enter");
  await secondWindow.page.locator(".notification-toast").getByText("This chat is open in another window.").waitFor();
});
