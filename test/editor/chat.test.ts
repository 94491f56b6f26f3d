import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { FAKE_AGENT, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";
import { expectCount, expectText, THEMES, useEditor } from "../support/editor";

const UNTRUSTED_MARKDOWN = "[x](command:workbench.action.quit) $(zap) <b>bold</b>";
const PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const ui = useEditor(undefined, {
  files: {
    "src/cart.ts": "export function addToCart() {}\nconst wrong: number = 'x';\n",
    ".env": "KEY=hush\n",
    ".gitignore": "ignored/\n",
    "ignored/cart.ts": "",
    "big.txt": "x".repeat(1_100_000),
  },
  settings: {
    "pillion.defaultAgent": "fake",
    "git.enabled": false,
    "pillion.agents": { fake: FAKE_AGENT },
  },
  prepare({ root, env }) {
    execFileSync(
      "sh",
      ["-c", "git init -q; git add .gitignore; git -c user.name=T -c user.email=t@example.com commit -qm a"],
      { cwd: root, env },
    );
  },
});
beforeEach(() => ui.resetChat());
const getScroller = () => ui.frame.locator(".scroller");
const getDistanceFromBottom = () =>
  getScroller().evaluate((element) => element.scrollHeight - element.scrollTop - element.clientHeight);
const getScrollTop = () => getScroller().evaluate((element) => element.scrollTop);
const readClipboard = () => ui.api((vscode) => vscode.env.clipboard.readText());
const getUserMessages = () => ui.frame.locator(".user-text");

/** Dispatches a "paste" or "drop" event on the composer. `file` has either `base64` content or `size` zero bytes. */
function dispatchFileEvent(eventType, file) {
  return ui.getComposer().evaluate(
    (composer, { type, name, mime, base64, size }) => {
      const bytes = base64
        ? Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))
        : new Uint8Array(size);
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([bytes], name, { type: mime }));
      const options = { bubbles: true, cancelable: true };
      composer.dispatchEvent(
        type === "paste"
          ? new ClipboardEvent(type, { ...options, clipboardData: dataTransfer })
          : new DragEvent(type, { ...options, dataTransfer }),
      );
    },
    { type: eventType, ...file },
  );
}

test("untrusted Markdown executes no script, sends no request and renders no control", async () => {
  const requestedUrls = [];
  const server = createServer((request, response) => {
    requestedUrls.push(request.url);
    response.end();
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/?marker`;
  const text = `![pic](${url}) <img src="${url}" onerror="alert(1)"> ${UNTRUSTED_MARKDOWN} [js](javascript:alert(1))\n\n<script>fetch("${url}")</script>\n\n<button>Allow once</button>`;
  const tool = {
    sessionUpdate: "tool_call",
    toolCallId: "t",
    kind: "fetch",
    title: UNTRUSTED_MARKDOWN,
    status: "completed",
    content: [{ type: "content", content: { type: "text", text } }],
  };
  await ui.send(buildFakeAgentPrompt({ update: tool }, { say: text }, { say: "\n\nOver." }));
  await ui.waitForReply(/^Over\.$/);
  await ui.frame.getByRole("button", { name: /^Fetched/ }).click();
  expect(await ui.frame.locator("main :is(img, script, b, a, iframe), .markdown button").count()).toBe(0);
  expect(await ui.frame.locator(".markdown").getByRole("link").allInnerTexts()).toContain("Image: pic");
  expect(
    await ui.frame
      .locator(".markdown")
      .getByRole("link", { name: /^(x|js)$/ })
      .count(),
  ).toBe(0);
  const policy = await ui.frame.locator('meta[http-equiv="Content-Security-Policy"]').getAttribute("content");
  expect(policy).toMatch(/^default-src 'none'/);
  expect(policy).not.toMatch(/img-src|connect-src|unsafe|https:[ ;]/);
  expect(requestedUrls).toEqual([]);
});

test("a reply is accessible in each theme, and its code block actions and file references work", async () => {
  const reply =
    "## Findings\n\nThe cart is in `src/cart.ts:2`.\n\n| File | Lines |\n| --- | --: |\n| cart.ts | 2 |\n\n- [x] read\n- [ ] fix\n\n```ts\nconst right: number = 1; // fixed\n```\n\nمرحبا بالعالم.\n\n你好，世界。";
  const buildToolCallStep = (toolCallId, kind, name) => ({
    update: {
      sessionUpdate: "tool_call",
      toolCallId,
      kind,
      title: name,
      status: "completed",
      locations: [{ path: ui.path(name) }],
    },
  });
  const entries = [
    ["Read the cart", "completed"],
    ["Fix the type", "in_progress"],
    ["Test", "pending"],
  ].map(([content, status]) => ({ content, status, priority: "high" }));
  await ui.send(
    buildFakeAgentPrompt(
      buildToolCallStep("a", "read", "src/cart.ts"),
      buildToolCallStep("b", "read", ".gitignore"),
      buildToolCallStep("c", "search", "addToCart"),
      { update: { sessionUpdate: "plan", entries } },
      { say: reply },
    ),
  );
  await ui.waitForReply(/^你好，世界。$/);
  await ui.getButton("Explored 2 files, 1 search").waitFor();
  expect(await ui.frame.getByText(/^مرحبا/).evaluate((paragraph) => getComputedStyle(paragraph).direction)).toBe("rtl");
  await expectText(ui.frame.getByRole("status")).toContain("Findings");
  await ui.frame.getByRole("link", { name: "src/cart.ts:2" }).click();
  await expectText(ui.page.locator('[id="status.editor.selection"]')).toContain("Ln 2");
  await ui.getButton("Insert at cursor").click();
  await expectText(ui.getEditorLines()).toContain("// fixedconst wrong");
  await ui.command("File: Revert File");
  await ui.getButton("Copy code").click();
  await expect.poll(readClipboard).toBe("const right: number = 1; // fixed");
  await ui.getButton("Copy reply as Markdown").click();
  await expect.poll(readClipboard).toBe(reply);
  for (const theme of Object.keys(THEMES).reverse()) {
    await ui.setTheme(theme);
    await ui.expectAccessible();
    await ui.saveScreenshot(`reply ${theme}`);
  }
});

test("@ finds files, symbols, problems, the diff and the terminal, and respects ignore rules", async () => {
  ui.write(".gitignore", "ignored/\nuncommitted\n");
  await ui.openFile("src/cart.ts");
  await ui.api((vscode) => vscode.window.createTerminal({ shellPath: "/bin/bash" }).show());
  await expect.poll(() => ui.api((vscode) => !!vscode.window.activeTerminal?.shellIntegration)).toBe(true);
  await ui.page.locator(".xterm-screen").click();
  await ui.page.keyboard.type("sh -c 'echo from-the-$((1+1)); sleep 0.1'\n");
  await expectText(ui.page.locator(".xterm-rows")).toContain("from-the-2");
  await ui.api((vscode) => vscode.commands.executeCommand("workbench.action.closePanel"));
  await expect
    .poll(() => ui.api((vscode) => vscode.languages.getDiagnostics().flatMap(([, diagnostics]) => diagnostics).length))
    .toBeGreaterThan(0);
  await expect
    .poll(() =>
      ui.api(
        async (vscode) =>
          (await vscode.commands.executeCommand("vscode.executeWorkspaceSymbolProvider", "addTo")).length,
      ),
    )
    .toBeGreaterThan(0);
  const getOption = (name) => ui.frame.getByRole("option", { name });
  await ui.getComposer().pressSequentially("@crt");
  await expectText(ui.frame.getByRole("option").first()).toMatch(/cart.ts\s+src/);
  expect(await getOption(/ignored/).count()).toBe(0);
  await ui.expectAccessible();
  await ui.saveScreenshot("mentions");
  await ui.getComposer().press("Enter");
  for (const [query, name] of [
    ["addTo", /^addToCart/],
    ["prob", /^Problems/],
    ["diff", /^Git diff/],
    ["term", /^Terminal/],
    ["big", /^big.txt/],
  ]) {
    await ui.getComposer().pressSequentially(`@${query}`);
    await getOption(name).click();
  }
  await expectText(ui.frame.getByRole("alert")).toContain("big.txt is too large to attach: the limit is 1 MB.");
  await ui.getComposer().press("Enter");
  await ui.waitForReply("Echo:");
  await ui.getButton("Copy reply as Markdown").click();
  await expect
    .poll(readClipboard)
    .toMatch(
      /src\/cart.ts\n```\nexport.*cart.ts, line 1.*2:7 error: Type 'string'.*\+uncommitted.*\$ sh -c.*\nfrom-the-2\n/s,
    );
});

test("the active file chip can be disabled, and is disabled by default for a secret file", async () => {
  await ui.openFile("src/cart.ts");
  await ui.getButton("cart.ts").click();
  await ui.frame.locator(".chip.off").waitFor();
  await ui.send("Without");
  await ui.waitForReply(/^Echo: Without$/);
  await ui.getButton("cart.ts").click();
  await ui.openFile(".env");
  await ui.page.keyboard.press("Control+a");
  await expectText(ui.frame.locator(".chip.off")).toContain(".env:1");
  await ui.send("Secret");
  await ui.waitForReply(/^Echo: Secret$/);
});

test("attaches pasted and dropped files, and rejects an oversized one without clearing the draft", async () => {
  await ui.getComposer().fill("Look");
  await dispatchFileEvent("paste", { name: "shot.png", mime: "image/png", base64: PNG_BASE64 });
  await dispatchFileEvent("drop", { name: "notes.txt", mime: "text/plain", base64: btoa("dropped words") });
  await expectCount(ui.frame.locator(".composer .chip")).toBe(2);
  await dispatchFileEvent("paste", { name: "huge.png", mime: "image/png", size: 6_000_000 });
  await expectText(ui.frame.getByRole("alert")).toContain("huge.png is too large");
  await ui.getComposer().press("Enter");
  await ui.waitForReply(/Echo: Look.*\[image\]|^\[image\]/s);
  await ui.frame.getByText("dropped words", { exact: true }).waitFor();
});

test("/ completes commands, ArrowUp recalls the last prompt, and Enter during IME composition does not send", async () => {
  await ui.send(
    buildFakeAgentPrompt(
      {
        update: {
          sessionUpdate: "available_commands_update",
          availableCommands: [{ name: "deploy", description: "Ship it" }],
        },
      },
      { say: "Ready." },
    ),
  );
  await ui.waitForReply(/^Ready\.$/);
  await ui.getComposer().pressSequentially("/dep");
  await ui.frame.getByRole("option", { name: /deploy/ }).waitFor();
  await ui.getComposer().press("Tab");
  await ui.getComposer().pressSequentially("now");
  await ui.getComposer().press("Enter");
  await ui.waitForReply("Echo: /deploy now");
  await ui.getComposer().press("ArrowUp");
  await expect.poll(() => ui.getComposer().inputValue()).toBe("/deploy now");
  await ui.getComposer().press("ArrowDown");
  await expect.poll(() => ui.getComposer().inputValue()).toBe("");
  const session = await ui.page.context().newCDPSession(ui.page);
  await session.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await session.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
  await session.send("Input.insertText", { text: "日本" });
  expect([await ui.getComposer().inputValue(), await getUserMessages().count()]).toEqual(["日本", 2]);
  await ui.getButton("Send this message again").click();
  await expectCount(ui.frame.getByText("Echo: /deploy now").and(ui.frame.locator("p"))).toBe(2);
});

test("auto-scroll stops after a small scroll up, and a permission request does not resume it", async () => {
  await ui.send(
    buildFakeAgentPrompt(
      { say: "Filler.\n\n".repeat(80) },
      { sleep: 2500 },
      { say: "More.\n\n".repeat(20) },
      { ask: [buildPermissionRequest("t", { kind: "execute" })] },
      { drip: true },
    ),
  );
  await ui.frame
    .getByText(/^Filler/)
    .last()
    .waitFor();
  await expect.poll(getDistanceFromBottom).toBeLessThan(2);
  await getScroller().hover();
  await ui.page.mouse.wheel(0, -20);
  await ui.getButton("Go to the latest message").waitFor();
  await expect.poll(getDistanceFromBottom).toBeGreaterThan(15);
  const initialScrollTop = await getScrollTop();
  await ui.getButton("Allow once", ui.getCard()).click();
  await expect.poll(getDistanceFromBottom).toBeGreaterThan(1000);
  expect(Math.abs((await getScrollTop()) - initialScrollTop)).toBeLessThan(10);
  await ui.getButton("Go to the latest message").click();
  await expect.poll(getDistanceFromBottom).toBeLessThan(60);
});

test("a tool row truncates its target before its name, and expanding it in a short transcript shows no scroll button", async () => {
  const toolCallUpdate = {
    sessionUpdate: "tool_call",
    toolCallId: "t",
    name: "lookup",
    kind: "other",
    title: "a long title ".repeat(10),
    status: "completed",
    rawInput: { query: "cart" },
  };
  await ui.send(buildFakeAgentPrompt({ update: toolCallUpdate }, { say: "Over." }));
  await ui.waitForReply(/^Over\.$/);
  const summary = ui.frame.locator(".disclosure-summary");
  const truncationStates = await summary
    .locator(".truncated")
    .evaluateAll((labels) => labels.map((label) => label.scrollWidth > label.clientWidth));
  expect(truncationStates).toEqual([false, true]);
  await summary.click();
  await ui.frame.locator(".disclosure-body").waitFor();
  await ui.saveScreenshot("expanded tool row");
  expect(await ui.getButton("Go to the latest message").count()).toBe(0);
});

test("queued messages can be edited and removed, persist across a reload, and are each sent once", async () => {
  await ui.send(buildFakeAgentPrompt({ ask: [buildPermissionRequest("t", { kind: "execute" })] }));
  await ui.getCard().waitFor();
  for (const text of ["one", "dropped", "twoo", "three"]) {
    await ui.send(text);
  }
  const getQueueRow = (text) =>
    ui.frame.getByRole("list", { name: "Queued messages" }).getByRole("listitem").filter({ hasText: text });
  // Each change of the queue moves its rows, so each click waits for the previous change to render.
  await getQueueRow("three").waitFor();
  await ui.getButton("Remove", getQueueRow("dropped")).click();
  await expectCount(getQueueRow("dropped")).toBe(0);
  await ui.getButton("Edit", getQueueRow("twoo")).click();
  await expect.poll(() => ui.getComposer().inputValue()).toBe("twoo");
  await ui.send("two");
  await ui.saveScreenshot("queue");
  await ui.getComposer().press("Escape");
  await ui.frame.getByText("The queue is waiting.").waitFor();
  await ui.reload();
  ui.frame = await ui.webview(".tray");
  await ui.getButton("Send now", getQueueRow("two")).click();
  await ui.waitForReply(/^Echo: two$/);
  await ui.getButton("Resume").click();
  await ui.waitForReply(/^Echo: three$/);
  expect((await getUserMessages().allInnerTexts()).filter((text) => !text.startsWith("do "))).toEqual([
    "two",
    "one",
    "three",
  ]);
});

test("validates form fields of every type, in the card and in native quick inputs", async () => {
  const properties = {
    age: { type: "integer", title: "Age", minimum: 18 },
    code: { type: "string", title: "Code", pattern: "^\\d+$" },
    agree: { type: "boolean", title: "Agree?" },
    tags: { type: "array", title: "Tags", items: { type: "string", enum: ["x", "y"] } },
  };
  const requestedSchema = { type: "object", properties, required: ["age"] };
  const requestForm = () =>
    ui.send(
      buildFakeAgentPrompt({ ask: [["elicitation/create", { mode: "form", message: "About you", requestedSchema }]] }),
    );
  await requestForm();
  await ui.getButton("Submit").click();
  await expectText(ui.getCard()).toMatch(/About you.*Age: An answer is required/s);
  await ui.expectAccessible();
  await ui.saveScreenshot("form");
  await ui.getButton("Answer", ui.getToast("has a question")).click();
  await ui.input.fill("7");
  await ui.page.locator(".quick-input-message").getByText("Enter 18 or more.").waitFor();
  await ui.input.fill("30");
  await ui.input.press("Enter");
  await ui.page.getByText("Code (2/4)").waitFor();
  await ui.page.locator(".quick-input-titlebar").getByRole("button", { name: "Skip" }).click();
  await ui.pick("No");
  await ui.pick("y");
  await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
  await ui.waitForReply('"content":{"age":30,"agree":false,"tags":["y"]}');

  await requestForm();
  await ui.getButton("Skip").click();
  await ui.waitForReply('"action":"decline"');
  await ui.newChat();
  await requestForm();
  await ui.getButton("Answer", ui.getToast("has a question")).click();
  await ui.page.locator(".quick-input-titlebar").getByRole("button", { name: "Skip the Whole Form" }).click();
  await ui.waitForReply('"action":"decline"');
  await ui.input.waitFor({ state: "hidden" });
});

test("a 20 MB output and a 2 MB reply keep the DOM small, and the full output opens in an editor", async () => {
  await ui.send("flood bytes=2000000 chunk=5000 id=1");
  await ui.waitForReply("FLOODEND1X");
  await ui.send(buildFakeAgentPrompt({ output: 20_000_000 }, { patch: 2_000_000 }, { say: "All sent." }));
  await ui.waitForReply(/^All sent\.$/);
  await ui.frame.getByRole("button", { name: /^Ran dump/ }).click();
  await ui.frame.getByRole("link", { name: /Open all of it/ }).click();
  await expect
    .poll(() => ui.api((vscode) => vscode.window.activeTextEditor?.document.getText().length))
    .toBe(20_000_008);
  expect(await ui.frame.locator("*").count()).toBeLessThan(2000);
});
