import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { ORIGINAL, useBufferEditor } from "../support/buffers";
import { runCli } from "../support/cli";
import { expectCount, expectText } from "../support/editor";
import { editCall, shellCall, parallelToolCalls } from "../support/project";

/** The workbench writes a dirty buffer's hot exit backup after a delay. It starts with the file's URI. */
function readBackups(dataDirectory) {
  return readdirSync(dataDirectory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && basename(entry.parentPath) === "vscode-remote")
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
    .join("\0");
}

describe("dirty buffers", () => {
  const { ui, findLens, readBuffer, openAtLastLine, expectSaveWithoutConflict } = useBufferEditor("2.x");

  test("merges a CLI task's edit into a dirty buffer before Pillion is first used", async () => {
    ui.write("cli.txt", ORIGINAL);
    symlinkSync("cli.txt", ui.path("alias.txt"));
    await openAtLastLine("cli.txt");
    await ui.page.keyboard.type(" typed");
    ui.queueReplies(editCall(ui.path("cli.txt"), "two", "TWO"), { text: "Done." });
    expect(await runCli(ui, ["intern", ui.root, "Edit it", "--model", "lab/gamma"])).toMatchObject({ code: 0 });
    const expected = ORIGINAL.replace("two", "TWO").replace("seven", "seven typed");
    await expect.poll(() => readBuffer("cli.txt")).toBe(expected);
    await expectCount(findLens("Undo")).toBe(1);
    await expectSaveWithoutConflict("cli.txt", expected);
    await ui.executeCommand("workbench.action.closeAllEditors");
    await expectCount(findLens("Undo")).toBe(0);
    await openAtLastLine("alias.txt");
    await expectCount(findLens("Undo")).toBe(1);
    await ui.executeCommand("pillion.keepAll");
  });

  test("merges into a hidden UTF-16 buffer that was opened through a symlink", async () => {
    const encode = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
    ui.write("target.txt", encode(ORIGINAL));
    ui.write("../replacement", encode(ORIGINAL.replace("two", "zwölf").replace("seven", "seven é")));
    symlinkSync("target.txt", ui.path("link.txt"));
    await ui.openChat();
    await openAtLastLine("link.txt");
    await ui.page.keyboard.type(" é");
    await openAtLastLine("other.txt", ORIGINAL);
    await ui.runTurn("Replace it", shellCall("cp ../replacement target.txt"));
    const expected = ORIGINAL.replace("two", "zwölf").replace("seven", "seven é");
    await expect.poll(() => readBuffer("link.txt")).toBe(expected);
    await openAtLastLine("link.txt");
    await expectCount(ui.page.locator(".tab.active.dirty")).toBe(0);
    await ui.page.keyboard.type("!");
    await expectSaveWithoutConflict("target.txt", encode(expected.replace("é", "é!")));
    await ui.executeCommand("pillion.keepAll");
  });

  test.each([
    ["file", "file/real.txt", "file-link.txt", "file-link.txt"],
    ["directory", "directory", "directory-link", "directory-link/real.txt"],
  ])("shows an edit and its undo in a clean buffer opened through a %s symlink", async (kind, target, link, name) => {
    ui.write(`${kind}/real.txt`, ORIGINAL);
    symlinkSync(target, ui.path(link));
    await ui.openChat();
    await openAtLastLine(name);
    await ui.runTurn("Edit it", editCall(ui.path(`${kind}/real.txt`), "two", "2"));
    await expect.poll(() => readBuffer(name)).toBe(ORIGINAL.replace("two", "2"));
    await expectCount(ui.page.locator(".tab.active.dirty")).toBe(0);
    await findLens("Undo").click();
    await expect.poll(() => ui.read(name)).toBe(ORIGINAL);
    await expect.poll(() => readBuffer(name)).toBe(ORIGINAL);
    await expectCount(ui.page.locator(".tab.active.dirty")).toBe(0);
  });

  test("reverts an edit in a hidden buffer when the file returns to an earlier version", async () => {
    await ui.openChat();
    await openAtLastLine("reverted.txt", ORIGINAL);
    await ui.page.keyboard.type(" typed");
    await openAtLastLine("other.txt", ORIGINAL);
    const path = ui.path("reverted.txt");
    const expected = ORIGINAL.replace("two", "TWO").replace("seven", "seven typed");
    const edits = [editCall(path, "two", "TWO"), editCall(path, "five", "debug"), editCall(path, "debug", "five")];
    await ui.runTurn("Debug it", ...edits, shellCall("true"));
    expect(ui.read("reverted.txt")).toBe(expected);
    await expect.poll(() => readBuffer("reverted.txt")).toBe(expected);
    await ui.executeCommand("pillion.keepAll");
  });

  test.each([
    ["its line", "", "sev", "the SEV", "the SEVen!"],
    ["its line in a dirty buffer", " typed", "seven", "7", "7 typed!"],
    ["the lines around it", "", "six\nseven\neight", "6\n6.5\nseven\n8", "6\n6.5\nseven!\n8"],
  ])("keeps the cursor at its text when the agent edits %s", async (name, typed, oldString, newString, expected) => {
    const fileName = `${name.replaceAll(" ", "-")}.txt`;
    await ui.openChat();
    await openAtLastLine(fileName, `${ORIGINAL}eight\n`);
    await ui.page.keyboard.type(typed);
    await ui.runTurn("Edit it", editCall(ui.path(fileName), oldString, newString));
    await expect.poll(() => readBuffer(fileName)).toContain(newString);
    await expectText(ui.page.locator('[id="status.editor.selection"]')).not.toMatch(/Col 1$/);
    await ui.executeCommand("workbench.action.focusActiveEditorGroup");
    await ui.page.keyboard.type("!");
    await expect.poll(() => readBuffer(fileName)).toContain(expected);
    await ui.resetWindow();
  });

  test("keeps both versions and warns when a CLI task changes the same text", async () => {
    await openAtLastLine("same.txt", ORIGINAL);
    await ui.page.keyboard.type("th");
    ui.queueReplies(editCall(ui.path("same.txt"), "seven", "7"), { text: "Done." });
    await runCli(ui, ["intern", ui.root, "Edit it", "--model", "lab/gamma"]);
    await ui.getToast("changed the same text in same.txt").waitFor();
    await ui.page.keyboard.type("!");
    await ui.saveScreenshot("merge conflict");
    const conflict = "<<<<<<< editor\nseventh!\n=======\n7\n>>>>>>> disk";
    await expectSaveWithoutConflict("same.txt", ORIGINAL.replace("seven", conflict));
    await ui.executeCommand("pillion.keepAll");
  });

  test("runs no formatter or other save participant before a tool or an Undo", async () => {
    await ui.api((vscode) => {
      vscode.languages.registerDocumentFormattingEditProvider("plaintext", {
        provideDocumentFormattingEdits: () => [vscode.TextEdit.insert(new vscode.Position(1, 0), "formatted ")],
      });
    });
    await ui.updateSettings({ "editor.formatOnSave": true, "files.trimTrailingWhitespace": true });
    await ui.openChat();
    const names = ["hidden.txt", "active.txt"];
    for (const name of names) {
      await openAtLastLine(name, ORIGINAL);
      await ui.page.keyboard.type(" a ");
    }
    await ui.runTurn("Edit both", parallelToolCalls(...names.map((name) => editCall(ui.path(name), "two", "TWO"))));
    await openAtLastLine("active.txt");
    await ui.page.keyboard.type("b ");
    await findLens("Undo").dblclick();
    await expect.poll(() => readBuffer("active.txt")).toBe(ORIGINAL.replace("seven", "seven a b "));
    await expectText(ui.frame.getByRole("group", { name: "Pending changes" })).toContain("1 file changed");
    await ui.executeCommand("pillion.undoAll");
    await expect.poll(() => readBuffer("hidden.txt")).toBe(ORIGINAL.replace("seven", "seven a "));
    expect(ui.read("hidden.txt")).toBe(ORIGINAL.replace("seven", "seven a "));
    await ui.page.keyboard.press("Control+s");
    await expect.poll(() => ui.read("active.txt")).toContain("formatted two");
    await ui.updateSettings({ "editor.formatOnSave": false, "files.trimTrailingWhitespace": false });
  });

  test("saves a hidden buffer that hot exit restored, although another cannot be saved", async () => {
    for (const name of ["binary.txt", "restored.txt"]) {
      await openAtLastLine(name, ORIGINAL);
      await ui.page.keyboard.type(" typed");
    }
    await openAtLastLine("foreground.txt", ORIGINAL);
    await expect.poll(() => readBackups(join(ui.tempDirectory, "data"))).toMatch(/restored\.txt[^\0]*seven typed/);
    await ui.reload();
    await ui.openChat();
    ui.write("binary.txt", "\0\0\0\u0001");
    await ui.runTurn("List", shellCall("true"));
    expect(ui.read("restored.txt")).toBe(ORIGINAL.replace("seven", "seven typed"));
    expect(ui.read("binary.txt")).toBe("\0\0\0\u0001");
  });
});
