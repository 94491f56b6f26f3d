import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startAgentMemory } from "../support/agentmemory";
import { expectCount, expectText, useEditor } from "../support/editor";
import { toolCall, GENERATIONS, getMessagesByRole, shellCall, getSystemPrompt, writeCall } from "../support/project";

describe.each(GENERATIONS)("the commands, on OpenCode %s", (generation) => {
  let server;
  const ui = useEditor(generation, {
    files: { "pay.ts": "export const fee: number = 'free';\n", "lib/a.js": "" },
    settings: { "git.enabled": false },
    async prepare({ base }) {
      server = await startAgentMemory(join(base, "memory-home"), "open-sesame");
    },
  });
  afterAll(() => server.close());
  beforeEach(async () => {
    server.fault = undefined;
    rmSync(ui.path("AGENTS.md"), { force: true });
    await ui.resetChat();
  });
  const getLastUserMessage = () => getMessagesByRole(ui.getLastRequest(), "user").at(-1);

  async function submitInputBox(title, text) {
    await ui.page.locator(".quick-input-title").getByText(title).waitFor();
    await ui.input.fill(text);
    await ui.input.press("Enter");
  }

  async function connectAgentmemory() {
    onTestFinished(() => ui.executeCommand("pillion.disconnectAgentmemory"));
    await ui.command("Pillion: Connect agentmemory");
    await submitInputBox("The address of agentmemory", server.url);
    await submitInputBox("The server's secret", "open-sesame");
    await ui.getToast("Connected to agentmemory 0.9.29").waitFor();
  }

  async function rememberSelection(note) {
    await ui.openFile("pay.ts");
    await ui.page.keyboard.press("Control+a");
    await ui.command("Pillion: Remember Selection");
    await submitInputBox("Remember the selection", note);
    await ui.getToast("Remembered").waitFor();
  }

  test("Explain This Code sends the selection, and Fix with Pillion sends the diagnostic", async () => {
    await ui.openFile("pay.ts");
    await ui.page.keyboard.press("Control+a");
    ui.queueReplies({ text: "It is a fee." }, { text: "Make it 0." });
    await ui.command("Pillion: Explain This Code");
    await ui.waitForReply("It is a fee.");
    expect(getLastUserMessage()).toMatch(/^Explain.*export const fee/s);
    await ui.page.locator(".squiggly-error").waitFor();
    await ui.getEditorLines().getByText("fee", { exact: true }).click();
    await ui.command("Quick Fix...");
    await ui.page.locator(".action-widget").getByText("Fix with Pillion").waitFor();
    await ui.page.keyboard.press("Enter");
    await ui.waitForReply("Make it 0.");
    expect(getLastUserMessage()).toMatch(/^Fix.*Type 'string' is not assignable/s);
  });

  test("a fork keeps the previous messages, and the composer changes its approval level", async () => {
    await ui.runTurn("First");
    await ui.runTurn("Second");
    await ui.command("Pillion: Fork Chat");
    await expectText(ui.page.locator(".part.sidebar .pane-header").first()).toMatch(/fork/i);
    await ui.getButton("Approvals: Ask first").click();
    await ui.pick("Auto");
    await ui.getButton("Approvals: Auto").waitFor();
    await ui.runTurn("In the fork", shellCall("true"));
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toHaveLength(3);
  });

  test("Create AGENTS.md runs OpenCode's built-in command in the visible chat", async () => {
    await ui.updateSettings({ "pillion.approvals": "auto" });
    ui.queueReplies(writeCall(ui.path("AGENTS.md"), "Be brief.\n"), { text: "Rules written." });
    await ui.command("Pillion: Create AGENTS.md");
    await ui.waitForReply("Rules written.");
    expect([ui.read("AGENTS.md"), getLastUserMessage()]).toEqual(["Be brief.\n", expect.stringContaining("AGENTS.md")]);
  });

  test("a notebook's unsaved cell is saved before the agent reads it", async () => {
    ui.write("book.ipynb", { cells: [], metadata: {}, nbformat: 4, nbformat_minor: 5 });
    await ui.api(async (vscode, file) => {
      const { uri } = await vscode.workspace.openNotebookDocument(vscode.Uri.file(file));
      const edit = new vscode.WorkspaceEdit();
      edit.set(uri, [
        vscode.NotebookEdit.insertCells(0, [new vscode.NotebookCellData(1, "Not saved yet", "markdown")]),
      ]);
      await vscode.workspace.applyEdit(edit);
    }, ui.path("book.ipynb"));
    await ui.runTurn("Read it", toolCall("read", { path: ui.path("book.ipynb") }));
    expect(getMessagesByRole(ui.getLastRequest(), "tool").at(-1)).toContain("Not saved yet");
  });

  test("a task is delegated from a directory in the Explorer, followed up and deleted", async () => {
    await ui.executeCommand("workbench.view.explorer");
    await ui.getTreeItem("pay.ts").waitFor();
    await ui.getTreeItem("lib").click();
    await ui.getTreeItem("a.js").waitFor();
    await ui.getTreeItem("lib").click({ button: "right" });
    await ui.page.getByRole("menuitem", { name: "Delegate to Intern" }).click({ delay: 200 });
    ui.queueReplies({ text: "Documented." }, { text: "Shortened." });
    await ui.pick("Document");
    await ui.getToast("Documented.").waitFor();
    expect(getLastUserMessage()).toContain(ui.path("lib"));
    await ui.openChat();
    await ui.expandView("Intern");
    const task = ui.getTreeItem("Document");
    await expectText(task).toContain("done");
    const initialCost = /\$[\d.]+/.exec(await task.innerText())[0];
    await task.hover();
    await ui.getButton("Follow Up", task).click();
    await submitInputBox("Follow up", "Shorter");
    await ui.getToast("Shortened.").waitFor();
    await expect
      .poll(() => task.innerText().then((text) => text.includes("done") && !text.includes(initialCost)))
      .toBe(true);
    await task.click({ button: "right" });
    await ui.page.getByRole("menuitem", { name: "Delete" }).click({ delay: 200 });
    await expectCount(task).toBe(0);
  });

  test("the agentmemory secret persists across a reload, and Remember Selection stores a note", async () => {
    await connectAgentmemory();
    await ui.reload();
    await rememberSelection("Fees are in cents");
    expect(JSON.stringify(server.requests)).toContain("Fees are in cents");
    await ui.command("Pillion: Search Memory");
    await submitInputBox("Search the notes", "cents");
    await ui.getTreeItem("Fees are in cents").waitFor();
    await ui.saveScreenshot(`agentmemory ${generation}`);
    await ui.newChat();
    await ui.runTurn("Look", toolCall("read", { path: ui.path("pay.ts") }));
    expect(JSON.stringify(ui.getLastRequest().messages)).toContain("Fees are in cents");
  });

  test("while agentmemory is offline a turn completes, the view shows the status, and /remember keeps its text", async () => {
    await connectAgentmemory();
    server.fault = "down";
    await ui.newChat();
    await ui.runTurn("Anyone there?");
    // VS Code hides the description of a collapsed view.
    await ui.expandView("Memory");
    await expectText(ui.page.locator(".part.sidebar .pane-header").filter({ hasText: "Memory" })).toMatch(/offline/i);
    await ui.send("/remember Not lost");
    await expectText(ui.frame.getByRole("alert")).toContain("agentmemory is offline");
    await ui.saveScreenshot(`agentmemory offline ${generation}`);
    server.fault = undefined;
    await ui.getComposer().press("Enter");
    await expectText(ui.frame.locator(".is-memory")).toMatch(/Remembered.*Not lost/s);
  });

  test("memory can be disabled for one chat", async () => {
    ui.write("AGENTS.md", "Be brief.\n");
    await connectAgentmemory();
    await rememberSelection("Fees include tax");
    await ui.newChat();
    await ui.command("Pillion: Turn Memory On or Off");
    await ui.pick("Turn off for this chat");
    await ui.runTurn("Look", toolCall("read", { path: ui.path("pay.ts") }));
    expect(getSystemPrompt(ui.getLastRequest())).toContain("Be brief.");
    expect(JSON.stringify(ui.getLastRequest().messages)).not.toContain("Fees include tax");
  });

  test("agentmemory's MCP server is added to OpenCode's config, and removed again", async () => {
    await connectAgentmemory();
    const readMcpServerNames = () =>
      Object.keys(JSON.parse(readFileSync(join(ui.home, ".config/opencode/opencode.json"), "utf8")).mcp ?? {});
    for (const [choice, expected] of [
      ["Add it", ["agentmemory"]],
      ["Remove it", []],
    ]) {
      await ui.command("Pillion: Add or Remove agentmemory in OpenCode Config");
      await ui.pick(choice);
      await expect.poll(readMcpServerNames).toEqual(expected);
    }
  });
});
