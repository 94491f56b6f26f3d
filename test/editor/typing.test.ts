import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { ORIGINAL, useBufferEditor } from "../support/buffers";
import { expectCount } from "../support/editor";
import { editCall, GENERATIONS, shellCall } from "../support/project";

/** About 400 words per minute. */
const KEY_INTERVAL_MS = 30;
const MAX_KEYSTROKES = 1000;
const RUN_COUNT = Number(process.env.TYPING_RUNS ?? 1);

/**
 * Runs in the page. The workbench reads each message from the server with a `FileReader`, so it receives none until
 * `resumeMessages` is called, as when typing saturates it. That function returns the number of suspended reads.
 */
function suspendMessages() {
  const { prototype } = FileReader;
  const descriptor = Object.getOwnPropertyDescriptor(prototype, "readAsArrayBuffer");
  const suspendedReads = [];
  prototype.readAsArrayBuffer = function (blob) {
    suspendedReads.push(() => this.readAsArrayBuffer(blob));
  };
  globalThis.resumeMessages = () => {
    Object.defineProperty(prototype, "readAsArrayBuffer", descriptor);
    return suspendedReads.splice(0).map((read) => read()).length;
  };
}

describe.each(GENERATIONS)("typing during an agent's edit on OpenCode %s", (generation) => {
  const { ui, findLens, readBuffer, openAtLastLine, expectSaveWithoutConflict } = useBufferEditor(generation);

  /** Runs a turn, and types from before its first tool call until after its end. Returns the typed text. */
  async function typeDuringTurn(name, ...replies) {
    let isFinished = false;
    const getClosingReply = () => {
      isFinished = true;
      return { text: "Done." };
    };
    await ui.executeCommand("pillion.openChat");
    ui.frame = await ui.webview(".composer");
    ui.queueReplies(
      shellCall("touch ../started; while [ ! -e ../typing ]; do sleep 0.05; done; rm ../typing ../started"),
      ...replies,
      getClosingReply,
    );
    await ui.send("Edit the file");
    await expect.poll(() => existsSync(ui.path("../started")), { timeout: 60_000 }).toBe(true);
    await ui.executeCommand("workbench.action.closeSidebar");
    await openAtLastLine(name);
    let typedText = "";
    for (
      let trailingCount = 0;
      trailingCount < 10 && typedText.length < MAX_KEYSTROKES;
      trailingCount += Number(isFinished)
    ) {
      const character = String(typedText.length % 10);
      await ui.page.keyboard.type(character);
      await sleep(KEY_INTERVAL_MS);
      typedText += character;
      if (typedText.length === 3) {
        ui.write("../typing", "");
      }
    }
    expect(isFinished, "the turn must end without a pause in typing").toBe(true);
    return typedText;
  }

  const cases = [
    { tool: "edit", autoSave: "off", eol: "\n", bom: "" },
    { tool: "edit", autoSave: "afterDelay", eol: "\r\n", bom: "\uFEFF" },
    { tool: "command", autoSave: "off", eol: "\r\n", bom: "" },
  ];
  const runs = Array.from({ length: RUN_COUNT }, (_, run) => cases.map((options) => ({ ...options, run }))).flat();
  test.each(runs)("loses no keystroke with tool $tool, auto save $autoSave, run $run", async (options) => {
    const { tool, autoSave, eol, bom, run } = options;
    const name = `${tool}-${autoSave}-${run}.txt`;
    const original = ORIGINAL.replaceAll("\n", eol);
    ui.write(name, bom + original);
    await ui.updateSettings({ "files.autoSave": autoSave });
    const replies =
      tool === "edit"
        ? [editCall(ui.path(name), "two", "TWO"), editCall(ui.path(name), "five", "five and a half")]
        : [shellCall(`sed -i 's/two/TWO/; s/five/five and a half/' ${name}`)];
    const typedText = await typeDuringTurn(name, ...replies);
    const userText = original.replace("seven", `seven${typedText}`);
    const mergedText = userText.replace("two", "TWO").replace("five", "five and a half");
    await expect.poll(() => readBuffer(name)).toBe(mergedText);
    await expectCount(findLens("Undo")).toBe(2);
    await expectCount(findLens("Keep")).toBe(2);
    await expectSaveWithoutConflict(name, bom + mergedText);
    const undoing = ui.executeCommand("pillion.undoFile");
    if (tool === "command") {
      await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
    }
    await undoing;
    await expect.poll(() => ui.read(name)).toBe(bom + userText);
    await ui.updateSettings({ "files.autoSave": "off" });
  });

  // The waits are in the extension host, and do not depend on the generation.
  if (generation === "2.x") {
    test.each([
      { name: "typing.txt", suffix: "!" },
      { name: "paused.txt", suffix: "" },
    ])("edits complete while the workbench answers no request: $name", async ({ name, suffix }) => {
      let resolveSuspended;
      const suspended = new Promise((resolve) => {
        resolveSuspended = resolve;
      });
      const resumeMessages = () => ui.page.evaluate(() => globalThis.resumeMessages?.());
      onTestFinished(resumeMessages);
      ui.write("closed.txt", ORIGINAL);
      await ui.openChat();
      ui.queueReplies(
        () => suspended.then(() => editCall(ui.path(name), "two", "TWO")),
        // Without `suffix`, the workbench accepts the merge of the first edit after the later ones have run.
        editCall(ui.path(name), "TWO", "2"),
        async () => {
          await ui.page.keyboard.type(suffix);
          return editCall(ui.path(suffix ? "closed.txt" : name), "five", "5");
        },
        { text: "Done." },
      );
      await ui.send("Edit the files");
      await openAtLastLine(name, ORIGINAL);
      await ui.page.keyboard.type(" typed");
      await expect.poll(() => readBuffer(name)).toContain("seven typed");
      await ui.page.evaluate(suspendMessages);
      resolveSuspended();
      await expect.poll(() => ui.model.queue.length, { timeout: 60_000 }).toBe(0);
      expect(await resumeMessages()).toBeGreaterThan(0);
      const agentText = ORIGINAL.replace("two", "2").replace("five", suffix ? "five" : "5");
      const expected = agentText.replace("seven", `seven typed${suffix}`);
      await expect.poll(() => readBuffer(name)).toBe(expected);
      await expectSaveWithoutConflict(name, expected);
    });
  }
});
