import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { expectCount, expectText, useEditor } from "../support/editor";
import { getProcessTree, isRunning } from "../support/processes";
import { toolCall, editCall, GENERATIONS, getMessagesByRole, shellCall, SUMMARY_REPLY } from "../support/project";

const SOURCE = "export function total(prices) {\n  return prices.reduce((sum, price) => sum + price);\n}\n";

describe.each(GENERATIONS)("the main job on OpenCode %s", (generation) => {
  const ui = useEditor(generation, { files: { "src/cart.js": SOURCE } });
  let startupState;
  beforeAll(async () => {
    startupState = { statusText: await ui.getModelStatusItem().innerText(), agentPid: ui.getAgentPid() };
  });
  beforeEach(() => ui.resetChat());

  async function typeUnsavedComment() {
    await ui.openFile("src/cart.js");
    await ui.page.keyboard.press("Control+Home");
    await ui.page.keyboard.press("ArrowDown");
    await ui.page.keyboard.press("End");
    await ui.page.keyboard.type(" // unsaved");
  }

  async function compactChat() {
    await ui.runTurn("Hello");
    ui.queueReplies(SUMMARY_REPLY);
    await ui.getModelStatusItem().click();
    await ui.pick("Compact Conversation");
    await ui.waitForReply("Conversation compacted");
  }

  test("starts no agent process before the chat is opened", () => {
    expect(startupState).toEqual({ statusText: expect.stringContaining("Pillion"), agentPid: undefined });
  });

  test("sends a selection with its unsaved changes", async () => {
    await ui.executeCommand("workbench.action.closeSidebar");
    await typeUnsavedComment();
    await ui.page.keyboard.press("Shift+Home");
    await ui.command("Pillion: Add Selection to Chat");
    ui.frame = await ui.webview(".chip");
    await ui.saveScreenshot(`empty ${generation}`);
    ui.queueReplies({
      reasoning: "It has no start value.",
      text: "It **throws** on an empty list: see `src/cart.js:2`.\n\n```js\ntotal([]); // TypeError\n```\n",
    });
    await ui.send("What is wrong here?");
    await ui.waitForReply("on an empty list");
    const [message] = getMessagesByRole(ui.getLastRequest(), "user");
    expect(message).toContain(`${ui.path("src/cart.js")}, line 2`);
    expect(message).toContain("sum + price); // unsaved");
    await expectCount(ui.frame.locator(".code .t-comment")).toBe(1);
    await expectText(ui.getModelStatusItem()).toMatch(/Alpha · <1%/);
  });

  test("approves an edit from its notification, and a command from its card", async () => {
    await typeUnsavedComment();
    ui.queueReplies(
      editCall(ui.path("src/cart.js"), "sum + price)", "sum + price, 0)"),
      shellCall("printf '\\033[32mpassed\\033[0m\\n'; sh -c true"),
      { text: "Fixed and tested." },
    );
    await ui.send("Fix it");
    await expectText(ui.getCard()).toContain("sum + price, 0)");
    await ui.getToast("OpenCode wants to edit a file: src/cart.js").waitFor();
    await ui.saveScreenshot(`edit request ${generation}`);
    await ui.getButton("Allow once", ui.getToast("edit a file")).click();
    await ui.getToast("OpenCode wants to run a command").waitFor();
    await ui.getButton("Allow once", ui.getCard().filter({ hasText: "printf" })).click();
    await ui.waitForReply("Fixed and tested.");
    await expectCount(ui.getToast("wants to")).toBe(0);
    expect(ui.read("src/cart.js")).toContain("sum + price, 0); // unsaved");
    await ui.frame.getByRole("button", { name: /^Ran printf.*exit 0/ }).click();
    await ui.frame.getByRole("button", { name: /^Edited src\/cart.js \+1 −1/ }).click();
    expect(await ui.frame.getByText("passed", { exact: true }).getAttribute("style")).toContain("terminal-ansiGreen");
    await ui.saveScreenshot(`tools ${generation}`);
  });

  test("answers a question in native dialogs", async () => {
    const options = [
      { label: "Cents", description: "Whole numbers" },
      { label: "Euros", description: "With decimals" },
    ];
    ui.queueReplies(
      toolCall("question", { questions: [{ question: "Which unit are prices in?", header: "Unit", options }] }),
      {
        text: "Noted.",
      },
    );
    await ui.send("Now round it");
    await ui.getButton("Answer", ui.getToast("Which unit are prices in?")).click();
    await ui.row("Euros").waitFor();
    await ui.saveScreenshot(`question ${generation}`);
    await ui.pick("Euros");
    await ui.waitForReply("Noted.");
    expect(getMessagesByRole(ui.getLastRequest(), "tool").at(-1)).toContain("Euros");
    await expectText(ui.frame.locator(".answers")).toMatch(/Which unit are prices in\?\s+Euros/);
  });

  test("switches the model from the status bar and keeps the messages", async () => {
    await ui.runTurn("What is wrong here?");
    await ui.runTurn("Fix it");
    const pid = ui.getAgentPid();
    await ui.getModelStatusItem().click();
    await expectText(ui.row("Beta")).toContain("200K · $3 in, $15 out");
    await ui.saveScreenshot(`picker ${generation}`);
    await ui.pick("Beta");
    await expectText(ui.getModelStatusItem()).toContain("Beta");
    await ui.runTurn("And now?");
    expect(ui.getLastRequest().model).toBe("beta");
    expect(getMessagesByRole(ui.getLastRequest(), "user").join()).toMatch(/What is wrong here.*Fix it.*And now/s);
    expect(ui.getAgentPid()).toBe(pid);
  });

  test("compacts from the status bar", async () => {
    await compactChat();
    await expectCount(ui.frame.getByText("The gist of it all.")).toBe(0);
    await ui.getButton("Conversation compacted").click();
    await ui.frame.getByText("The gist of it all.").waitFor();
    await expectText(ui.getModelStatusItem()).not.toContain("%");
  });

  test("a reload in mid-turn keeps the partial reply, draft, model and mode, and leaves no process", async () => {
    await ui.selectModel("Beta");
    await compactChat();
    await ui.frame.getByRole("button", { name: /^Session Mode/ }).click();
    await ui.pick(/^\s*plan$/i);
    ui.queueReplies({ text: "Half of a reply", end: "hang" });
    await ui.send("Tell me more");
    await ui.frame.getByText("Half of a reply").waitFor();
    await ui.getComposer().fill("a draft");
    const agentPids = getProcessTree(ui.getAgentPid());
    await ui.reload();
    ui.frame = await ui.webview(".composer");
    await ui.frame.getByText("Half of a reply").waitFor();
    await expect.poll(() => ui.getComposer().inputValue()).toBe("a draft");
    await expectText(ui.getModelStatusItem()).toContain("Beta");
    await expectText(ui.frame.locator(".toolbar")).toContain("Plan");
    await expect.poll(() => agentPids.filter(isRunning)).toEqual([]);
    await ui.runTurn("After the reload");
    expect(ui.getLastRequest().model).toBe("beta");
    expect(JSON.stringify(ui.getLastRequest().messages)).toMatch(/The gist of it all.*Tell me more.*After the reload/s);
  });

  test("resumes the session after the agent is killed in mid-turn", async () => {
    await ui.selectModel("Beta");
    await ui.runTurn("Before the crash");
    ui.queueReplies({ text: "Cut short", end: "hang" });
    await ui.send("One more");
    await ui.frame.getByText("Cut short").waitFor();
    process.kill(ui.getAgentPid(), "SIGKILL");
    await ui.waitForReply("OpenCode stopped unexpectedly");
    await ui.setTheme("light");
    await ui.saveScreenshot(`killed light ${generation}`);
    await ui.runTurn("Still there?");
    expect(ui.getLastRequest().model).toBe("beta");
    expect(getMessagesByRole(ui.getLastRequest(), "user").join()).toMatch(/Before the crash.*One more.*Still there/s);
  });

  test("New Chat starts another session", async () => {
    await ui.runTurn("Hello");
    await ui.command("Pillion: New Chat");
    await ui.frame.locator(".welcome").waitFor();
    await ui.runTurn("Afresh");
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toEqual([expect.stringContaining("Afresh")]);
  });
});
