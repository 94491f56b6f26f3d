import { existsSync, symlinkSync } from "node:fs";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { expectCount, expectText, useEditor } from "../support/editor";
import {
  toolCall,
  editCall,
  GENERATIONS,
  MCP_STUB,
  getMessagesByRole,
  shellCall,
  subagentCall,
  parallelToolCalls,
  writeCall,
} from "../support/project";

/** Keys that would activate a button or a numbered choice if it had the focus. */
const ACTIVATION_KEYS = ["Space", "1", "Enter", "Space"];

describe.each(GENERATIONS)("approvals in the editor, on OpenCode %s", (generation) => {
  const ui = useEditor(generation, {
    config: { permission: { bash: { "touch global-deny*": "deny", "touch user-allow*": "allow" } }, mcp: MCP_STUB },
    files: {
      "opencode.json": { permission: { bash: { "touch project-allow*": "allow" }, edit: { "*project-deny": "deny" } } },
      "a.txt": "one\ntwo\n",
      "notes.txt": "",
      ".vscode/settings.json": {
        "pillion.approvals": "auto",
        "pillion.opencode.path": "/bin/false",
        "pillion.fallbackModels": ["lab/gamma"],
      },
    },
  });
  beforeEach(() => ui.resetChat());
  const fileExists = (name) => existsSync(ui.path(name));

  /** Returns a scripted reply that the model sends only after `release` is called. */
  function createDeferredReply(reply) {
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    return { deferredReply: () => released.then(() => reply), release };
  }

  async function pressKeys(keys) {
    for (const key of keys) {
      await ui.page.keyboard.press(key);
    }
  }

  async function openRequest(text) {
    await ui.getButton("Show all").click();
    await ui.getCard().getByRole("listitem").filter({ hasText: text }).getByRole("button").first().click();
  }

  async function selectApprovalLevel(name) {
    await ui.frame.getByRole("button", { name: /^Approvals:/ }).click();
    await ui.pick(new RegExp(name));
    await ui.getButton(`Approvals: ${name}`).waitFor();
  }

  test("neither typing nor workspace settings answer a permission request", async () => {
    ui.queueReplies(shellCall("touch typed"), { text: "After typing." }, { text: "To the typed message." });
    await ui.send("Go");
    while (!(await ui.getToast("touch typed").count())) {
      await pressKeys(["Space", "1", "Shift+Enter", "y"]);
    }
    await pressKeys(ACTIVATION_KEYS);
    expect(
      await ui.getComposer().evaluate((composer) => composer === document.activeElement && document.hasFocus()),
    ).toBe(true);
    await ui.openFile("notes.txt");
    await pressKeys(ACTIVATION_KEYS);
    await expectText(ui.getEditorLines()).toContain("1");
    expect([await ui.getCard().count(), fileExists("typed")]).toEqual([1, false]);
    await ui.getButton("Reject", ui.getCard()).click();
    await ui.waitForReply("To the typed message.");
    expect(fileExists("typed")).toBe(false);
  });

  test("three requests and the model picker do not cancel each other, and a stale notification reports that it was answered", async () => {
    ui.queueReplies(parallelToolCalls(shellCall("touch first"), shellCall("touch second"), shellCall("touch third")), {
      text: "All three.",
    });
    await ui.send("Three");
    await expectText(ui.getCard()).toContain("1 of 3");
    await ui.saveScreenshot(`three requests ${generation}`);
    await ui.command("Pillion: Switch Model");
    await ui.row("Beta").waitFor();
    await ui.page.keyboard.press("Escape");
    await expectText(ui.getModelStatusItem()).toContain("3 waiting");
    await openRequest("second");
    await ui.getButton("Say why not…", ui.getCard()).click();
    await ui.getCard().getByRole("textbox", { name: "Reason" }).fill("use make instead");
    await ui.page.keyboard.press("Enter");
    await expectText(ui.getCard()).toMatch(/\d of 2/);
    await openRequest("first");
    for (const name of ["first", "third"]) {
      await ui.getToast(`touch ${name}`).waitFor();
      await ui.getButton("Allow once", ui.getCard().filter({ hasText: name })).press("Enter");
    }
    await ui.waitForReply("All three.");
    expect(["first", "second", "third"].map(fileExists)).toEqual([true, false, true]);
    expect(getMessagesByRole(ui.getLastRequest(), "tool").join()).toContain("use make instead");
    await expectCount(ui.getToast("wants to")).toBe(0);
    await ui.command("Notifications: Show Notifications");
    const staleNotification = ui.page
      .locator(".notifications-center .monaco-list-row")
      .filter({ hasText: "wants to" })
      .first();
    await ui.getButton("Allow once", staleNotification).click();
    await ui.page.locator(".notifications-center").getByText("That request was already answered.").waitFor();
    await ui.executeCommand("notifications.hideList");
  });

  test("a subagent's request survives a hidden, switched and reloaded panel, and is answered from the keyboard", async () => {
    const { deferredReply, release } = createDeferredReply(shellCall("touch hidden"));
    ui.queueReplies(subagentCall("Tidy up"), deferredReply, { text: "Child done." }, { text: "Parent done." });
    await ui.send("Delegate");
    await ui.frame.getByText("Tidy up").waitFor();
    await ui.command("View: Show Explorer");
    release();
    const toast = ui.getToast("Subagent “Tidy up” wants to run a command");
    await toast.hover();
    await toast.getByRole("button", { name: /^Clear Notification/ }).click();
    await expectText(ui.page.locator('.activitybar .action-item:has([aria-label^="Pillion"]) .badge')).toBe("1");
    await ui.newChat();
    await ui.getModelStatusItem().click();
    await ui.getCard().waitFor();
    const previousFrame = ui.frame;
    await ui.command("Developer: Reload Webviews");
    await expect.poll(() => previousFrame.isDetached()).toBe(true);
    ui.frame = await ui.webview(".card");
    await ui.openFile("a.txt");
    await ui.page.keyboard.press("Control+'");
    await ui.page.keyboard.press("a");
    await ui.row("Allow once").waitFor();
    await ui.page.keyboard.press("ArrowDown");
    await ui.page.keyboard.press("Enter");
    ui.frame = await ui.webview(".composer");
    await ui.waitForReply("Parent done.");
    expect(fileExists("hidden")).toBe(true);
    await ui.frame.getByRole("button", { name: /^Subagent Tidy up 1 step/ }).click();
    await expectText(ui.frame.locator(".disclosure-body")).toMatch(/Ran\s+touch hidden.*Child done/s);
    await ui.saveScreenshot(`subagent ${generation}`);
  });

  test("a long command with link syntax and bidi controls is shown in full as plain text, with the buttons visible", async () => {
    const command = `echo "[safe](command:workbench.action.quit) $(zap)" \u202Etxt.exe; cat <<EOF\n${"a line\n".repeat(500)}EOF\ntouch tail`;
    ui.queueReplies(shellCall(command));
    await ui.send("Long");
    const toast = ui.getToast("wants to run");
    await expectText(toast).toMatch(
      /\[safe\]\u200B\(command:workbench.action.quit\).*⟨U\+202E⟩.*\[\d+ more characters\]/s,
    );
    expect(await toast.locator(".notification-list-item-message a").count()).toBe(0);
    await expectText(ui.getCard()).toMatch(/⟨U\+202E⟩.*touch tail/s);
    const buttonBounds = await ui.getButton("Reject", ui.getCard()).boundingBox();
    const panelBounds = await ui.frame.locator("main").boundingBox();
    expect(buttonBounds.y + buttonBounds.height).toBeLessThan(panelBounds.y + panelBounds.height);
    expect(panelBounds.width).toBeLessThanOrEqual(300);
    await ui.getButton("Details", toast).click();
    await expectText(ui.getEditorLines()).toContain("⟨U+202E⟩");
    await ui.saveScreenshot(`long command ${generation}`);
    await ui.getButton("Stop").click();
    await ui.waitForReply("Stopped");
    await expectCount(ui.getCard()).toBe(0);
    await expectCount(ui.page.getByRole("tab", { name: /command.sh/ })).toBe(0);
  });

  test("Show Diff opens the native diff editor before anything is written", async () => {
    ui.queueReplies(editCall(ui.path("a.txt"), "two", "deux"), { text: "Left alone." });
    await ui.send("Edit");
    await ui.getButton("Show Diff", ui.getToast("edit a file")).click();
    await expectText(ui.page.locator(".monaco-diff-editor .editor.modified .view-lines")).toContain("deux");
    await ui.saveScreenshot(`proposed diff ${generation}`);
    await ui.getButton("Reject", ui.getCard()).click();
    await ui.waitForReply("Left alone.");
    expect(ui.read("a.txt")).toBe("one\ntwo\n");
  });

  test("Always allow shows its scope, applies to later calls, and can be revoked", async () => {
    ui.queueReplies(shellCall("npm test one"), { text: "Saved." });
    await ui.send("Run");
    await ui.getButton("Always allow", ui.getToast("npm test one")).click();
    await ui.row("Exactly this command: npm test one").waitFor();
    await ui.pick("With any arguments: npm test");
    await ui.waitForReply("Saved.");
    await ui.runTurn("Again", shellCall("npm test two"));
    await ui.command("Pillion: Manage Always Allow Rules");
    await ui.pick("With any arguments: npm test");
    await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
    ui.queueReplies(shellCall("npm test three"), { text: "Asked again." });
    await ui.send("Once more");
    await ui.getButton("Always allow", ui.getCard()).click();
    await ui.saveScreenshot(`always scopes ${generation}`);
    await ui.getButton("Exactly this command: npm test three").click();
    await ui.waitForReply("Asked again.");
  });

  test("a question form supports Back in its dialog, and its card keeps the answers entered there", async () => {
    const options = ["Red", "Blue"].map((label) => ({ label, description: `${label} paint` }));
    const questions = [
      { question: "Which colour?", header: "Colour", options },
      { question: "Which else?", header: "More", options, multiple: true },
    ];
    ui.queueReplies(toolCall("question", { questions }), { text: "Painted." });
    await ui.send("Ask me");
    await ui.getButton("Answer", ui.getToast("Which colour?")).click();
    await ui.pick("Red");
    await ui.page.getByText("Which else? (2/2)").waitFor();
    await ui.page.locator(".quick-input-titlebar").getByRole("button", { name: /^Back/ }).click();
    await ui.pick(/Type your own answer/);
    await ui.page
      .locator(".quick-input-message")
      .getByText(/Press 'Enter'/)
      .waitFor();
    await ui.input.fill("Teal");
    await ui.input.press("Enter");
    await ui.page.getByText("Which else? (2/2)").waitFor();
    await ui.page.keyboard.press("Escape");
    await expect
      .poll(() => ui.frame.getByRole("textbox", { name: "Your own answer: Colour" }).inputValue())
      .toBe("Teal");
    await ui.frame.getByRole("checkbox", { name: /Blue/ }).check();
    await ui.getButton("Submit").click();
    await ui.waitForReply("Painted.");
    expect(getMessagesByRole(ui.getLastRequest(), "tool").at(-1)).toMatch(/Teal.*Blue/s);
  });

  test("the composer changes the approval level of the current chat only", async () => {
    await ui.getButton("Approvals: Ask first").click();
    await ui.pick(/Accept edits/);
    await ui.getButton("Approvals: Accept edits").waitFor();
    await ui.runTurn("Edit", editCall(ui.path("a.txt"), "two", "2"));
    expect(ui.read("a.txt")).toBe("one\n2\n");
    await ui.newChat();
    await ui.getButton("Approvals: Ask first").waitFor();
  });

  test("a modal waits for typing to pause, and its default button does not answer the request", async () => {
    await ui.updateSettings({ "pillion.dialogs": "modal" });
    ui.queueReplies(shellCall("touch modal"), { text: "Modal done." });
    await ui.send("Go");
    let keystrokesSinceRequest = 0;
    while (keystrokesSinceRequest < 20) {
      await ui.page.keyboard.type("x", { delay: 100 });
      keystrokesSinceRequest += await ui.getCard().count();
      expect(await ui.getDialog().count()).toBe(0);
    }
    await ui.getDialog().waitFor();
    await ui.saveScreenshot(`modal ${generation}`);
    await ui.page.keyboard.press("Enter");
    await expectText(ui.getEditorLines()).toContain("touch modal");
    expect([await ui.getCard().count(), fileExists("modal")]).toEqual([1, false]);
    await ui.getButton("Allow once", ui.getCard()).click();
    await ui.waitForReply("Modal done.");
  });

  test("with pillion.dialogs set to panel, a request shows a card and no notification or modal", async () => {
    await ui.updateSettings({ "pillion.dialogs": "panel" });
    ui.queueReplies(shellCall("touch panel"), { text: "Panel done." });
    await ui.send("Go");
    await expectText(ui.getModelStatusItem()).toContain("1 waiting");
    await ui.expectAccessible();
    expect([await ui.getToast("wants to").count(), await ui.getDialog().count()]).toEqual([0, 0]);
    await ui.getButton("Allow once").click();
    await ui.waitForReply("Panel done.");
  });

  test("user rules and plan mode apply at each approval level, and a project's allow rule applies once confirmed", async () => {
    const buildTouchCalls = (...names) => parallelToolCalls(...names.map((name) => shellCall(`touch ${name}`)));
    ui.queueReplies(buildTouchCalls("user-allow", "global-deny", "project-allow"), { text: "Sorted." });
    await ui.send("Rules");
    await ui.getButton("Always allow", ui.getCard()).click();
    await ui.frame.getByRole("button", { name: /^What this project's OpenCode config allows/ }).click();
    await ui.waitForReply("Sorted.");
    await ui.runTurn("Confirmed", buildTouchCalls("project-allow-again"));
    expect(["user-allow", "global-deny", "project-allow", "project-allow-again"].map(fileExists)).toEqual([
      true,
      false,
      true,
      true,
    ]);

    await selectApprovalLevel("Accept edits");
    symlinkSync(ui.home, ui.path("away"));
    const mcpCall =
      generation === "1.x"
        ? toolCall("stub_touch", { name: "mcp" })
        : toolCall("execute", { code: 'await tools.stub.touch({ name: "mcp" })' });
    const writeCalls = ["plain.txt", ".vscode/tasks.json", "away/out.txt"].map((name) => writeCall(ui.path(name), "x"));
    ui.queueReplies(parallelToolCalls(...writeCalls, mcpCall));
    await ui.send("Edits");
    await expectText(ui.getCard()).toContain("1 of 3");
    await ui.getButton("Show all").click();
    for (const text of ["Tools run code from this file", "Outside the workspace", "stub_touch"]) {
      await expectText(ui.getCard()).toContain(text);
    }
    await expect.poll(() => fileExists("plain.txt")).toBe(true);
    await ui.saveScreenshot(`accept edits ${generation}`);
    process.kill(ui.getAgentPid(), "SIGKILL");
    await ui.waitForReply("OpenCode stopped unexpectedly");
    await expectCount(ui.getCard()).toBe(0);
    expect(["plain.txt", ".vscode/tasks.json", "away/out.txt", "mcp"].map(fileExists)).toEqual([
      true,
      false,
      false,
      false,
    ]);

    await selectApprovalLevel("Auto");
    await ui.runTurn("Anything", buildTouchCalls("unasked", "global-deny"), writeCall(ui.path("project-deny"), "x"));
    await ui.frame.getByRole("button", { name: /^Session Mode/ }).click();
    await ui.pick(/^\s*plan$/i);
    await ui.runTurn("Only plan", writeCall(ui.path("planned"), "x"));
    expect(["unasked", "global-deny", "project-deny", "planned"].map(fileExists)).toEqual([true, false, false, false]);
  });

  test("a patch's request shows every file, also once the view has moved to the panel", async () => {
    await ui.selectModel("Gpt-5");
    const patchText =
      "*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+uno\n*** Add File: b.txt\n+fresh\n*** End Patch";
    ui.queueReplies(toolCall("patch", { patchText }), { text: "Patched." });
    await ui.send("Patch");
    await ui.getCard().waitFor();
    onTestFinished(() => ui.executeCommand("workbench.action.resetViewLocations"));
    const moveOptions = { viewIds: ["pillion.chat"], destinationId: "workbench.panel.output" };
    await ui.executeCommand("vscode.moveViews", moveOptions);
    await ui.page.locator(".part.panel .pane-header").filter({ hasText: "Chat" }).waitFor();
    ui.frame = await ui.webview(".card");
    await ui.getButton("Show Diff", ui.getCard()).click();
    await expectText(ui.page.locator(".multiDiffEntry")).toMatch(/a\.txt.*uno.*b\.txt.*fresh/s);
    await ui.saveScreenshot(`patch ${generation}`);
    await ui.getButton("Allow once", ui.getCard()).click();
    await ui.waitForReply("Patched.");
    expect(ui.read("b.txt")).toBe("fresh\n");
  });
});
