import { execFileSync } from "node:child_process";
import { readlinkSync, symlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, test } from "vitest";
import { expectCount, expectText, useEditor } from "../support/editor";
import { editCall, parallelToolCalls, shellCall, writeCall } from "../support/project";

const FILE_NAMES = ["a.txt", "b.txt", "c.txt"];
const SECOND_CLICK_DELAY_MS = 350;
const TARGET_TEXT = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
const runGit = (...args) =>
  execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], {
    cwd: ui.root,
    env: ui.env,
    encoding: "utf8",
  });
const ui = useEditor("2.x", {
  files: { ".gitignore": "local.json\n", "local.json": "1\n", "tracked.txt": "old\n", "target.txt": TARGET_TEXT },
  settings: { "pillion.approvals": "auto", "git.enabled": false },
  prepare({ path }) {
    symlinkSync("target.txt", path("link.txt"));
    runGit("init", "-q");
    runGit("add", ".");
    runGit("commit", "-qm", "Start");
  },
});
const getTray = () => ui.frame.getByRole("group", { name: "Pending changes" });
const confirmPick = () => ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
beforeEach(async () => {
  await ui.resetChat();
  runGit("clean", "-qfd");
});

test("Undo All in the Changes view's title bar applies to every file while one row is focused", async () => {
  await ui.runTurn("Write", ...FILE_NAMES.map((name) => writeCall(ui.path(name), `${name}\n`)));
  await ui.expandView("Changes");
  await ui.getTreeItem("b.txt").click();
  const header = ui.page.locator(".part.sidebar .pane-header").filter({ hasText: "Changes" });
  await header.hover();
  await ui.getButton("Undo All Changes", header).click();
  await expectText(ui.getDialog()).toContain("Undo the changes to 3 files?");
  await ui.getButton("Undo", ui.getDialog()).click();
  await expect.poll(() => runGit("status", "--porcelain")).toBe("");
});

test("Undo File asks for confirmation if the file changed during a command", async () => {
  await ui.runTurn("Run", shellCall("echo new > tracked.txt"));
  await ui.expandView("Changes");
  await ui.getTreeItem("tracked.txt").hover();
  await ui.getButton("Undo Changes in This File", ui.getTreeItem("tracked.txt")).click();
  await expectText(ui.row("tracked.txt")).toContain("changed while a command ran");
  expect(ui.read("tracked.txt")).toBe("new\n");
  await confirmPick();
  await expect.poll(() => ui.read("tracked.txt")).toBe("old\n");
});

test.each([
  ["Keep Changes in This File", TARGET_TEXT.replace("two", "2")],
  ["Undo Changes in This File", TARGET_TEXT],
])("%s applies to the target of a file opened through a symlink, and to no other file", async (title, expectedText) => {
  await ui.runTurn("Edit", editCall(ui.path("target.txt"), "two", "2"), writeCall(ui.path("a.txt"), "a\n"));
  await expectText(getTray()).toContain("2 files changed");
  await ui.openFile("link.txt");
  await ui.command(`Pillion: ${title}`);
  await expectText(getTray()).toMatch(/1 file changed\s+\+1 −0/);
  await expect.poll(() => ui.read("target.txt")).toBe(expectedText);
  expect(readlinkSync(ui.path("link.txt"))).toBe("target.txt");
  expect(ui.read("a.txt")).toBe("a\n");
});

test("a row's button that is clicked during a refresh does not apply to the active file or to other reviews", async () => {
  await ui.runTurn("Edit", editCall(ui.path("target.txt"), "two", "2"));
  await ui.openFile("target.txt");
  // VS Code passes `undefined` for a row whose element it has discarded.
  const clickStaleRow = (commandId) => ui.api((vscode, id) => vscode.commands.executeCommand(id, undefined), commandId);
  await clickStaleRow("pillion.undoFile");
  // Checked after the first click, because VS Code shows at most three toasts in 800 ms.
  await ui.getToast("The list was being refreshed").waitFor();
  for (const commandId of ["pillion.keepFile", "pillion.undoAll", "pillion.keepAll"]) {
    await clickStaleRow(commandId);
  }
  expect(ui.read("target.txt")).toBe(TARGET_TEXT.replace("two", "2"));
  await expectText(getTray()).toContain("1 file changed");
});

test("Next Change starts from the cursor in a file opened through a symlink", async () => {
  const targetPath = ui.path("target.txt");
  await ui.runTurn("Edit", editCall(targetPath, "one", "1"), editCall(targetPath, "seven", "7"));
  await ui.openFile("link.txt");
  await ui.page.keyboard.press("Control+Home");
  await ui.executeCommand("pillion.nextHunk");
  await expectText(ui.page.locator('[id="status.editor.selection"]')).toContain("Ln 7");
});

test("Undo All lists the paths that it cannot restore, and git stash pop makes stashed hunks pending again", async () => {
  await ui.runTurn("Run", shellCall("echo new > tracked.txt; echo 2 > local.json"));
  await expectText(getTray()).toContain("1 file changed");
  runGit("stash", "-q");
  await expectCount(getTray()).toBe(0);
  runGit("stash", "pop", "-q");
  await expectText(getTray()).toContain("1 file changed");
  await ui.getButton("Undo All Changes").click();
  await expectText(ui.getDialog()).toContain("local.json: ignored by git");
  await ui.saveScreenshot("undo cannot restore");
  await ui.setTheme("light");
  await ui.saveScreenshot("undo cannot restore light");
  await ui.getButton("Continue", ui.getDialog()).click();
  await ui.row("tracked.txt").waitFor();
  await confirmPick();
  await expect.poll(() => ui.read("tracked.txt")).toBe("old\n");
  expect(ui.read("local.json")).toBe("2\n");
});

test("a double click on a notification's Allow once answers one request", async () => {
  await ui.updateSettings({ "pillion.approvals": "ask" });
  await ui.newChat();
  ui.queueReplies(parallelToolCalls(shellCall("touch same-1"), shellCall("touch same-2")), { text: "Both answered." });
  await ui.send("Run both");
  await expectText(ui.getCard()).toContain("1 of 2");
  await ui.getButton("Allow once", ui.getToast("touch same")).click();
  await sleep(SECOND_CLICK_DELAY_MS);
  await ui.page.mouse.down({ clickCount: 2 });
  await ui.page.mouse.up({ clickCount: 2 });
  await ui.getButton("Reject", ui.getToast("touch same")).click();
  await ui.waitForReply("Both answered.");
  expect(runGit("status", "--porcelain")).toMatch(/^\?\? same-\d\n$/);
});
