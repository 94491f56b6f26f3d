import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { expectText, useEditor } from "../support/editor";
import { GENERATIONS, shellCall } from "../support/project";
import { commitAllFiles, runGit, startHttpServer } from "../support/sandbox";

describe.each(GENERATIONS)("the sandbox in the editor, on OpenCode %s", (generation) => {
  const ui = useEditor(generation, {
    files: { ".gitignore": "local.json\n", "local.json": "{}\n", "a.txt": "one\n" },
    prepare(project) {
      commitAllFiles(project);
      project.writeAbsolute(join(project.base, "outside.txt"), "old\n");
    },
  });

  async function answerRequest(text, buttonName) {
    await expectText(ui.getCard()).toContain(text);
    await ui.saveScreenshot(`sandbox ${buttonName} ${generation}`);
    await ui.getButton(buttonName, ui.getCard()).click();
  }

  test("one click selects the sandbox, each blocked access asks, and Undo All restores the workspace", async () => {
    const { address, requestedUrls } = await startHttpServer();
    const commands = [
      "touch first.txt",
      "sed -i s/one/two/ a.txt",
      `curl -sf http://${address}/`,
      "echo 1 > local.json",
      "echo new > ../outside.txt",
      "echo fund=false > .npmrc",
    ];
    await ui.resetChat();
    ui.queueReplies(...commands.map(shellCall), { text: "All done." });
    await ui.send("Go");
    await answerRequest("touch first.txt", "Use sandbox");
    await answerRequest("connect to a host", "Allow once");
    await ui.setTheme("light");
    await answerRequest("blocked writing to local.json", "Allow this path");
    await answerRequest("outside.txt", "Run outside");
    await ui.setTheme("dark");
    await answerRequest("protected files", "Put back");
    await ui.waitForReply("All done.");
    await ui.saveScreenshot(`sandbox rows ${generation}`);
    const locations = ui.frame.locator(".is-tool .location");
    expect(await locations.evaluateAll((icons) => icons.map(({ title }) => title))).toEqual(
      commands.map((command) => (command.includes("outside") ? "outside the sandbox" : "in the sandbox")),
    );
    expect(requestedUrls).toEqual(["/"]);
    expect(["a.txt", "local.json", ".npmrc"].map(ui.read)).toEqual(["two\n", "1\n", "fund=false\n"]);
    expect(readFileSync(join(ui.base, "outside.txt"), "utf8")).toBe("new\n");

    await ui.getButton("Undo All Changes").click();
    await expectText(ui.getDialog()).toContain("local.json");
    await ui.saveScreenshot(`sandbox undo ${generation}`);
    await ui.getButton("Continue", ui.getDialog()).click();
    await ui.row("a.txt").waitFor();
    await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
    await expect.poll(() => runGit(ui, "status", "--porcelain")).toBe("");
    expect(existsSync(ui.path(".vscode"))).toBe(false);
  });
});
