import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { getWorkspaceStorageDirectory } from "../../src/core/storage/data-directory";
import { withFileLock } from "../../src/core/storage/json-file";
import { FAKE_AGENT, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";
import { expectCount, expectText, useEditor } from "../support/editor";

const ui = useEditor(undefined, {
  viewport: { width: 1000, height: 750 },
  settings: { "pillion.defaultAgent": "fake", "pillion.agents": { fake: FAKE_AGENT } },
});
beforeEach(() => ui.resetChat());
const PERMISSION_REQUESTS = ["first", "second", "third"].map((id) =>
  buildPermissionRequest(id, { kind: "execute", rawInput: { command: id } }),
);
const TWO_REQUESTS_PROMPT = buildFakeAgentPrompt({ ask: PERMISSION_REQUESTS.slice(0, 2) }, { say: "Both answered." });
const getQueueRows = () => ui.frame.getByRole("list", { name: "Queued messages" }).getByRole("listitem");

/** Clicks twice at one position, and lets the page react to the first click in between. */
async function doubleClick(locator, waitForReaction) {
  await locator.click();
  await waitForReaction();
  await ui.page.mouse.down({ clickCount: 2 });
  await ui.page.mouse.up({ clickCount: 2 });
}

test("a double click on Send does not stop the turn", async () => {
  await ui.getComposer().fill(TWO_REQUESTS_PROMPT);
  await doubleClick(ui.getButton("Send"), () => ui.getButton("Stop").waitFor());
  await expectText(ui.getCard()).toContain("1 of 2");
});

test("a double click removes one queued message, and the keyboard the next", async () => {
  await ui.send(TWO_REQUESTS_PROMPT);
  await expectText(ui.getCard()).toContain("1 of 2");
  for (const text of ["first", "second", "third"]) {
    await ui.send(text);
  }
  await expectCount(getQueueRows()).toBe(3);
  await ui.saveScreenshot("cards and queue");
  await doubleClick(ui.getButton("Remove").last(), () => expectCount(getQueueRows()).toBe(2));
  await ui.getButton("Remove").first().press("Enter");
  await expectText(getQueueRows()).toBe("second");
  await ui.getButton("Remove").press("Space");
  await expectCount(getQueueRows()).toBe(0);
});

test("a double click on Allow once answers one card", async () => {
  // With three requests the pager remains, so the next request's button takes the same position.
  await ui.send(buildFakeAgentPrompt({ ask: PERMISSION_REQUESTS }, { say: "All answered." }));
  await expectText(ui.getCard()).toContain("1 of 3");
  await doubleClick(ui.getButton("Allow once", ui.getCard()), () => expectText(ui.getCard()).toContain("1 of 2"));
  await ui.getButton("Reject", ui.getCard()).click();
  await expectText(ui.getCard()).not.toContain(" of ");
  await ui.getButton("Reject", ui.getCard()).press("Enter");
  await ui.waitForReply(/allow_once.*reject_once.*reject_once.*All answered/s);
});

test("the menus of the side bar and of a tab act on their own chat", async () => {
  await ui.send("In the tab");
  await ui.waitForReply("Echo: In the tab");
  await ui.command("Pillion: Move Chat to Editor Tab");
  const tabFrame = await ui.webview('[data-location="tab"] textarea:focus');
  ui.frame = await ui.webview('[data-location="side-bar"] .welcome');
  await ui.send("In the side bar");
  await ui.waitForReply("Echo: In the side bar");

  await ui.page
    .locator(".editor-actions")
    .getByRole("button", { name: /^Find in Chat/ })
    .click();
  await tabFrame.getByRole("textbox", { name: "Find in chat" }).waitFor();

  const header = ui.page.locator(".part.sidebar .pane-header").filter({ hasText: "In the side bar" });
  await header.hover();
  await header.getByRole("button", { name: /^More Actions/ }).click();
  await ui.page.getByRole("menuitem", { name: /^Delete Chat/ }).hover();
  await ui.page.keyboard.press("Enter");
  await expectText(ui.getDialog()).toContain("In the side bar");
  await ui.getButton("Delete", ui.getDialog()).click();
  await ui.frame.locator(".welcome").waitFor();
  await tabFrame.locator(".scroller").getByText("Echo: In the tab").waitFor();
});

test("a chat that finishes loading leaves the focus in an open quick pick", async () => {
  await ui.api(
    (vscode) =>
      void vscode.commands.executeCommand("pillion.newChatTab").then(() => vscode.window.showQuickPick(["Still open"])),
  );
  await ui.pick("Fake");
  await ui.row("Still open").waitFor();
  const frame = await ui.webview('[data-location="tab"] .welcome');
  // The focus request follows the snapshot, and precedes the options that the agent's session reports.
  await frame.getByRole("button", { name: /^Model/ }).waitFor();
  expect(await ui.input.evaluate((input) => input === document.activeElement)).toBe(true);
  await ui.page.keyboard.press("Escape");
});

test("a new chat whose state write is delayed leaves the focus in an open quick pick", async () => {
  await ui.send("Hello");
  await ui.waitForReply("Echo: Hello");
  const stateFile = join(getWorkspaceStorageDirectory(ui.env.PILLION_HOME, ui.root), "workspace.json");
  // Holding this lock delays the command, as a slow disk or another window would.
  const { commandResult } = await withFileLock(stateFile, async () => {
    const pendingResult = ui.executeCommand("pillion.newChat", "fake");
    await ui.frame.locator(".welcome").waitFor();
    await ui.command("Pillion: Rename Chat");
    await ui.page.getByText("Rename the chat").waitFor();
    return { commandResult: pendingResult };
  });
  await commandResult;
  expect(await ui.input.evaluate((input) => input === document.activeElement)).toBe(true);
});

test("the approvals quick pick says why the sandbox is unavailable, and does not select it", async () => {
  await ui.getButton("Approvals: Ask first").click();
  await expectText(ui.row(/Sandbox/)).toContain("cannot run in the sandbox");
  await ui.saveScreenshot("approval levels");
  await ui.pick(/Sandbox/);
  await ui.getToast("cannot run in the sandbox").waitFor();
  await expectCount(ui.getButton("Approvals: Ask first")).toBe(1);
});
