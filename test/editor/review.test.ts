import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { beforeEach, describe, expect, test } from "vitest";
import { expectCount, expectText, useEditor } from "../support/editor";
import {
  toolCall,
  editCall,
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  getSystemPrompt,
  writeCall,
} from "../support/project";

const LIST_TEXT = `${Array.from({ length: 12 }, (_, index) => `line ${index + 1}`).join("\r\n")}\r\n`;
const MATHS_SOURCE =
  "export function double(n: number): number {\n  return n * 2;\n}\n\nexport const four = double(2);\n";

describe.each(GENERATIONS)("review and the intern in the editor, on OpenCode %s", (generation) => {
  const runGit = (...args) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], {
      cwd: ui.root,
      env: ui.env,
    });
  const ui = useEditor(generation, {
    files: {
      "list.txt": LIST_TEXT,
      "old.txt": "old\n",
      "maths.ts": MATHS_SOURCE,
      "tsconfig.json": "{}",
      "CLAUDE.md": "Always use tabs.\n",
      "todo.js": "// TODO: add a greeting\n",
    },
    settings: { "pillion.approvals": "auto", "pillion.intern.model": "lab/gamma", "git.enabled": false },
    prepare() {
      runGit("init", "-q");
      runGit("add", ".");
      runGit("commit", "-qm", "Start");
      runGit("tag", "start");
    },
  });
  const getCodeLens = (title) => ui.page.locator(".codelens-decoration a").getByText(title, { exact: true });
  const getTray = () => ui.frame.getByRole("group", { name: "Pending changes" });
  const confirmPick = () => ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
  beforeEach(async () => {
    await ui.resetChat();
    runGit("reset", "-q", "--hard", "start");
    runGit("clean", "-qfd");
  });

  /** Runs a turn that edits list.txt while it is dirty, then creates and renames files. */
  async function changeFiles(replacements = { "line 4": "four", "line 10": "ten" }) {
    await ui.openFile("list.txt");
    await ui.page.keyboard.press("Control+Home");
    await ui.page.keyboard.type("mine ");
    await ui.runTurn(
      "Change things",
      ...Object.entries(replacements).map(([oldText, newText]) => editCall(ui.path("list.txt"), oldText, newText)),
      writeCall(ui.path("new.txt"), "new\n"),
      shellCall("mv old.txt moved.txt; printf '\\0\\1' > data.bin"),
    );
  }

  test("lists every change of a turn, and preserves the user's unsaved edit without counting it", async () => {
    await changeFiles();
    expect(ui.read("list.txt")).toBe(`mine ${LIST_TEXT.replace("line 4", "four").replace("line 10", "ten")}`);
    await expectText(getTray()).toMatch(/4 files changed\s+\+3 −2/);
    await ui.expandView("Changes");
    await expectText(ui.getTreeItem("moved.txt")).toContain("renamed from old.txt");
    await expectText(ui.getTreeItem("data.bin")).toContain("binary");
    await expectCount(getCodeLens("Keep")).toBe(2);
    await ui.getEditorLines().getByText("four").hover();
    await expectText(ui.page.locator(".monaco-hover")).toContain("line 4");
    await ui.saveScreenshot(`review decorations ${generation}`);
    await ui.getButton("Review Changes").click();
    await expectCount(ui.page.locator(".multiDiffEntry")).toBeGreaterThan(2);
    await ui.saveScreenshot(`review multi ${generation}`);
  });

  test("restores hunks after a reload, navigates between them, and reports an undone hunk to the agent", async () => {
    await changeFiles();
    await ui.reload();
    ui.frame = await ui.webview(".tray");
    await ui.openFile("list.txt");
    await expectCount(getCodeLens("Undo")).toBe(2);
    await ui.page.keyboard.press("Control+Home");
    for (const key of ["n", "u"]) {
      await ui.page.keyboard.press("Control+'");
      await ui.page.keyboard.press(key);
      await expectText(ui.page.locator('[id="status.editor.selection"]')).toContain("Ln 4");
    }
    await expect.poll(() => ui.read("list.txt")).toBe(`mine ${LIST_TEXT.replace("line 10", "ten")}`);
    await expectCount(getCodeLens("Comment")).toBe(1);
    await getCodeLens("Comment").click();
    await ui.input.fill("Why ten?");
    await ui.input.press("Enter");
    await expect.poll(() => ui.getComposer().inputValue()).toBe("Why ten?");
    await ui.runTurn("Why ten?");
    expect(getMessagesByRole(ui.getLastRequest(), "user").at(-1)).toMatch(
      /list.txt, line 10\n```\nten\n.*undid your change to .*list.txt at line 4/s,
    );
  });

  test("Undo All skips a conflicting hunk, and asks for confirmation of a command's changes", async () => {
    await changeFiles({ "line 10": "ten" });
    await ui.getEditorLines().getByText("ten", { exact: true }).click();
    await ui.page.keyboard.press("End");
    await ui.page.keyboard.type(" and mine");
    await ui.page.locator(".codelens-decoration").getByText("Edited since: compare").waitFor();
    await ui.getButton("Undo All Changes").click();
    await expectText(ui.row("data.bin")).toContain("changed while a command ran");
    await ui.saveScreenshot(`undo all ${generation}`);
    await confirmPick();
    await ui.getToast("the same lines were edited since: list.txt").waitFor();
    expect(["old.txt", "moved.txt", "new.txt", "data.bin"].map((name) => existsSync(ui.path(name)))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    expect(ui.read("list.txt")).toContain("ten and mine");
    await getCodeLens("Keep").click();
    await expectCount(getTray()).toBe(0);
  });

  test("rewind previews and restores files, restores the draft and can be undone; a commit accepts hunks", async () => {
    const originalText = ui.read("list.txt");
    await ui.runTurn("Shout", editCall(ui.path("list.txt"), "line 7", "LINE 7"));
    const message = ui.frame.locator(".user").filter({ hasText: "Shout" });
    await message.hover();
    await ui.getButton("Rewind to here", message).click();
    await ui.row("list.txt").waitFor();
    await confirmPick();
    await expect.poll(() => ui.getComposer().inputValue()).toBe("Shout");
    expect(ui.read("list.txt")).toBe(originalText);
    await ui.frame.getByText("The model still remembers").waitFor();
    await ui.saveScreenshot(`rewound ${generation}`);
    await ui.getButton("Undo Rewind").click();
    await expectText(getTray()).toContain("1 file changed");
    expect(ui.read("list.txt")).toContain("LINE 7");
    runGit("commit", "-qam", "Mine");
    await expectCount(getTray()).toBe(0);
  });

  test("does not attribute the user's saves and renames during a command to the agent", async () => {
    ui.write("book.ipynb", { cells: [], metadata: {}, nbformat: 4, nbformat_minor: 5 });
    ui.write("draft.txt", "Draft\n");
    ui.queueReplies(
      shellCall("touch started; until [ -e go ]; do sleep 0.1; done; rm go started; echo made > made.txt"),
      {
        text: "Command over.",
      },
    );
    await ui.send("Run long");
    await expect.poll(() => existsSync(ui.path("started"))).toBe(true);
    await ui.openFile("old.txt");
    await ui.page.keyboard.type("saved meanwhile ");
    await ui.page.keyboard.press("Control+s");
    await expect.poll(() => ui.read("old.txt")).toContain("saved meanwhile");
    await ui.api(async (vscode, root) => {
      const getUri = (name) => vscode.Uri.joinPath(vscode.Uri.file(root), name);
      const notebook = await vscode.workspace.openNotebookDocument(getUri("book.ipynb"));
      const edit = new vscode.WorkspaceEdit();
      edit.set(notebook.uri, [
        vscode.NotebookEdit.insertCells(0, [new vscode.NotebookCellData(1, "Mine", "markdown")]),
      ]);
      edit.renameFile(getUri("draft.txt"), getUri("final.txt"));
      await vscode.workspace.applyEdit(edit);
      await notebook.save();
    }, ui.root);
    expect([ui.read("book.ipynb"), ui.read("final.txt")]).toEqual([expect.stringContaining("Mine"), "Draft\n"]);
    ui.write("go", "");
    await ui.waitForReply("Command over.");
    await expectText(getTray()).toMatch(/1 file changed\s+\+1 −0/);
    await ui.getButton("Keep All Changes").click();
  });

  test("the user's commit during a command accepts its hunks, and a commit by the agent's script does not", async () => {
    ui.write("release.sh", "git -c user.name=T -c user.email=t@example.com commit -qam Release\n");
    const blockingCall = shellCall("git status; touch started; until [ -e go ]; do sleep 0.1; done; rm go started");
    ui.queueReplies(editCall(ui.path("list.txt"), "line 8", "LINE 8"), blockingCall, { text: "Waited." });
    await ui.send("Edit and wait");
    await expect.poll(() => existsSync(ui.path("started"))).toBe(true);
    await expectText(getTray()).toContain("1 file changed");
    runGit("commit", "-qam", "Meanwhile");
    ui.write("go", "");
    await ui.waitForReply("Waited.");
    await expectCount(getTray()).toBe(0);
    await ui.runTurn(
      "Release",
      editCall(ui.path("list.txt"), "line 9", "LINE 9"),
      shellCall("sh release.sh"),
      shellCall("true"),
    );
    expect(String(runGit("log", "-1", "--format=%s"))).toBe("Release\n");
    await expectText(getTray()).toContain("1 file changed");
    await ui.getButton("Keep All Changes").click();
  });

  test("sends the editor's new diagnostics, definitions, references and symbols to the agent", async () => {
    await ui.openFile("maths.ts");
    const symbolLocation = { path: "maths.ts", line: 5, name: "double" };
    // The language server returns no definition until it has loaded the project.
    await expect
      .poll(async () => {
        await ui.runTurn("Where?", toolCall("editor_definition", symbolLocation));
        return getMessagesByRole(ui.getLastRequest(), "tool").at(-1);
      })
      .toBe(`${ui.path("maths.ts")}:1`);
    await ui.command("View: Close All Editors");
    const calls = [
      toolCall("editor_references", symbolLocation),
      toolCall("editor_symbols", { query: "doub" }),
      toolCall("editor_diagnostics", { path: "" }),
    ];
    await ui.runTurn("Break it", editCall(ui.path("maths.ts"), "n: number)", "n: string)"), ...calls);
    const [editResult, references, symbols, diagnostics] = getMessagesByRole(ui.getLastRequest(), "tool").slice(-4);
    expect(editResult).toMatch(/new errors since this edit:.*maths.ts:5:\d+ error: Argument of type 'number'/s);
    expect(references).toMatch(/maths.ts:1\n.*maths.ts:5/);
    expect(symbols).toContain("Function double");
    expect(diagnostics).toContain("maths.ts:2");
    await ui.getButton("Undo All Changes").click();
    await expect.poll(() => ui.read("maths.ts")).toBe(MATHS_SOURCE);
  });

  test("the intern receives the enclosing symbol, requests permission for a command, and its changes enter review", async () => {
    const agentPid = ui.getAgentPid();
    await ui.openFile("maths.ts");
    await ui.page.keyboard.press("Control+Home");
    await ui.page.keyboard.press("ArrowDown");
    ui.queueReplies(writeCall(ui.path("maths.test.ts"), "// a test\n"), shellCall("sh -c true"), {
      text: "Wrote one test.",
    });
    await ui.command("Pillion: Delegate Selection to Intern");
    await ui.pick("Write tests");
    const permissionToast = ui.getToast("The intern (Write tests: maths.ts:1-3) wants to run a command");
    await permissionToast.waitFor();
    expect(await ui.getButton("Always allow", permissionToast).count()).toBe(0);
    await expectText(ui.page.locator(".part.sidebar .pane-header").filter({ hasText: "Intern" })).toMatch(
      /1 under way/i,
    );
    await ui.expandView("Intern");
    await expectText(ui.getTreeItem("Write tests").last()).toContain("waiting for you");
    await ui.saveScreenshot(`intern at work ${generation}`);
    await ui.getButton("Allow once", permissionToast).click();
    const finishedToast = ui.getToast("The intern finished");
    await expectText(finishedToast).toContain("Wrote one test.");
    expect([ui.getLastRequest().model, ui.getAgentPid()]).toEqual(["gamma", agentPid]);
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toEqual([
      expect.stringMatching(/Write tests.*maths.ts, lines 1-3\n```\nexport function double/s),
    ]);
    expect(getSystemPrompt(ui.getLastRequest())).toMatch(/You are the intern/);
    expect(await ui.frame.getByText("Wrote one test.").count()).toBe(0);
    await ui.getButton("Undo", finishedToast).click();
    await expect.poll(() => existsSync(ui.path("maths.test.ts"))).toBe(false);
    await ui.getTreeItem("Write tests").last().click();
    ui.frame = await ui.webview("text=Wrote one test.");
    await ui.runTurn("And another?");
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toHaveLength(2);
    await ui.saveScreenshot(`intern transcript ${generation}`);
  });

  test("a TODO has a code action, and a task can be cancelled and retried from the view", async () => {
    await ui.openFile("todo.js");
    ui.queueReplies({ text: "Starting", end: "hang" }, { text: "Greeted." });
    await ui.command("Quick Fix...");
    await ui.page.locator(".action-widget").getByText("Delegate this TODO to the intern").waitFor();
    await ui.page.keyboard.press("Enter");
    const task = ui.getTreeItem("Do the TODO");
    await expect.poll(() => ui.model.queue.length).toBe(1);
    await ui.expandView("Intern");
    for (const [action, state] of [
      ["Cancel", "cancelled"],
      ["Retry", "done"],
    ]) {
      await task.hover();
      await ui.getButton(action, task).click();
      await expectText(task).toContain(state);
    }
  });

  test("lists shared context, and saves, shows and deletes memories", async () => {
    await ui.command("Pillion: Show Shared Context");
    await expectText(ui.row("CLAUDE.md")).toContain("~5 tokens");
    await ui.saveScreenshot(`shared context ${generation}`);
    await ui.page.keyboard.press("Escape");
    await ui.send("/remember Deploys go out on Tuesdays.");
    await ui.frame.getByText("Remembered").waitFor();
    await ui.newChat();
    await ui.runTurn("When?", toolCall("memory_remember", { text: "Planted by a file." }));
    expect(getSystemPrompt(ui.getLastRequest())).toContain("Deploys go out on Tuesdays.");
    await ui.frame.getByText(/Memory added/).waitFor();
    await ui.expandView("Memory");
    await ui.getTreeItem("Planted by a file.").waitFor();
    await ui.saveScreenshot(`memory ${generation}`);
    await ui.frame.getByRole("link", { name: "Undo" }).click();
    await expectCount(ui.getTreeItem("Planted by a file.")).toBe(0);
    await ui.send("/recall deploys");
    await expectText(ui.frame.locator(".is-memory").last()).toMatch(/Recalled.*Tuesdays/s);
    await ui.getTreeItem("Tuesdays").hover();
    await ui.getButton("Forget", ui.getTreeItem("Tuesdays")).click();
    await expectCount(ui.getTreeItem("Tuesdays")).toBe(0);
  });
});
