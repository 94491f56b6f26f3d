import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { expectCount, expectText, useEditor } from "../support/editor";
import { GENERATIONS, parallelToolCalls, shellCall, subagentCall, writeCall } from "../support/project";

const ui = useEditor(GENERATIONS[0]);
beforeEach(() => ui.resetChat());
const fileExists = (name) => existsSync(ui.path(name));
const getSubject = () => ui.getCard().locator(".card-body");

async function saveThemeScreenshots(name) {
  await ui.expectAccessible();
  await ui.saveScreenshot(`${name} dark`);
  await ui.setTheme("light");
  await ui.saveScreenshot(`${name} light`);
  await ui.setTheme("dark");
}

test("the notification follows the card, and Allow all answers the listed requests", async () => {
  const longCommand = `touch page-2 && test ! -e ${"very/long/directory/".repeat(12)}file`;
  const calls = [shellCall("touch page-1"), shellCall(longCommand), shellCall("touch page-3")];
  ui.queueReplies(parallelToolCalls(...calls, writeCall(ui.path("page-4"), "x\n")), { text: "All answered." });
  await ui.send("Four requests");
  await expectText(ui.getCard()).toContain("1 of 4");
  await expectText(getSubject()).toMatch(/^touch page-/);
  for (const position of ["2 of 4", "3 of 4"]) {
    await ui.getButton("Next request").click();
    await expectText(ui.getCard()).toContain(position);
    const [name] = /page-\d/.exec(await getSubject().innerText());
    await expectText(ui.getToast()).toMatch(new RegExp(`^[^·]+ · OpenCode wants to [^·]*${name}[^·]*$`));
  }
  await ui.getButton("Previous request").click();
  await expectText(ui.getCard()).toContain("2 of 4");
  await saveThemeScreenshots("card pager");
  await ui.getButton("Show all").click();
  await expectCount(ui.getCard().getByRole("listitem")).toBe(4);
  await saveThemeScreenshots("card list");
  await ui.getCard().getByRole("listitem").filter({ hasText: "page-3" }).getByRole("button").first().click();
  await ui.getButton("Say why not…").click();
  await ui.getCard().getByRole("textbox", { name: "Reason" }).fill("use <b>make</b> instead");
  await ui.page.keyboard.press("Enter");
  await expectText(ui.getCard()).toMatch(/\d of 3/);
  await ui.getButton("Show all").press("Enter");
  await ui.getButton("Allow all (3)").press("Enter");
  await ui.waitForReply("All answered.");
  expect(["page-1", "page-2", "page-3", "page-4"].map(fileExists)).toEqual([true, true, false, true]);
  await expectText(ui.frame.locator(".is-tool").filter({ hasText: "page-3" })).toContain("use <b>make</b> instead");
  await ui.saveScreenshot("rejection reason");
});

test("a request that arrives during the click on Allow all stays pending", async () => {
  let releaseReply;
  const lateReply = new Promise((resolve) => {
    releaseReply = () => resolve(shellCall("touch late"));
  });
  const calls = [shellCall("touch early-1"), shellCall("touch early-2"), subagentCall("Ask later")];
  ui.queueReplies(parallelToolCalls(...calls), () => lateReply);
  await ui.send("Late request");
  await ui.getButton("Show all").click();
  await ui.getButton("Allow all (2)").hover();
  await ui.page.mouse.down();
  releaseReply();
  await ui.getButton("Show 1 more").waitFor();
  await ui.page.mouse.up();
  await expectText(getSubject()).toBe("touch late");
  await expect.poll(() => ["early-1", "early-2", "late"].map(fileExists)).toEqual([true, true, false]);
});

test("an edited rule for this chat settles the waiting requests, and can be revoked", async () => {
  ui.queueReplies(parallelToolCalls(shellCall("touch rule-1"), shellCall("touch rule-2")), { text: "Settled." });
  await ui.send("Two requests");
  await expectText(ui.getCard()).toContain("1 of 2");
  await ui.getButton("Always allow", ui.getCard()).click();
  await ui.getCard().getByRole("checkbox", { name: "For this chat only" }).check();
  await ui.saveScreenshot("card scopes");
  await ui.getButton("Edit rule").first().click();
  const ruleInput = ui.getCard().getByRole("textbox", { name: "Rule" });
  await ruleInput.fill("*");
  await ruleInput.press("Enter");
  await expectText(ui.getCard().getByRole("alert")).toContain("Start the rule with a program");
  await ui.expectAccessible();
  await ui.saveScreenshot("card rule error");
  await ruleInput.fill("touch *");
  await ruleInput.press("Enter");
  await ui.waitForReply("Settled.");
  expect(["rule-1", "rule-2"].map(fileExists)).toEqual([true, true]);

  await ui.command("Pillion: Manage Always Allow Rules");
  await expectText(ui.row("With any arguments: touch")).toContain("Only in");
  await ui.pick("With any arguments: touch");
  await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
  ui.queueReplies(shellCall("touch rule-3"));
  await ui.send("After revoking");
  await expectText(getSubject()).toContain("rule-3");
});

test("each chat's request has a notification that names the chat, and a rule edited there stays in its chat", async () => {
  for (const name of ["First", "Second"]) {
    await ui.newChat();
    ui.model.title = `${name} chat`;
    ui.queueReplies(shellCall(`mkdir ${name}`));
    await ui.send(`${name} chat`);
    await ui.getToast(`“${name} chat” · OpenCode wants to run a command: mkdir ${name}`).waitFor();
    // A notification that times out is hidden in the same way.
    await ui.executeCommand("notifications.hideToasts");
  }
  await ui.command("Pillion: Answer Pending Request");
  await ui.pick("Always allow");
  await ui.row("Edit the rule…").waitFor();
  await ui.saveScreenshot("native scopes");
  await ui.pick("For this chat only…");
  await ui.row("For the whole workspace…").waitFor();
  await ui.pick("Edit the rule…");
  await ui.page.locator(".quick-input-message").getByText("One command per line").waitFor();
  await ui.input.fill("mkdir *");
  await ui.input.press("Enter");
  await expect.poll(() => fileExists("Second")).toBe(true);
  await ui.getButton("Reject", ui.getToast("mkdir First")).click();
  await ui.getToast("“First chat” has finished").waitFor();
  expect(fileExists("First")).toBe(false);
});

test("the first command's request selects the sandbox in one click, and each row says where its command ran", async () => {
  ui.queueReplies(parallelToolCalls(shellCall("touch confined"), shellCall("git commit -m nothing")), {
    text: "Done.",
  });
  await ui.send("Use the sandbox");
  await expectText(ui.getCard()).toContain("1 of 2");
  await ui.getButton("Use sandbox", ui.getCard()).waitFor();
  await ui.saveScreenshot("sandbox offer");
  onTestFinished(async () => {
    await ui.command("Pillion: Manage Always Allow Rules");
    await ui.pick(/commands inside the sandbox/);
    await ui.getButton("OK", ui.page.locator(".quick-input-widget")).click();
    await ui.getButton("Approvals: Ask first").waitFor();
  });
  await ui.getButton("Use sandbox", ui.getToast("wants to")).click();
  await ui.getButton("Approvals: Sandbox").waitFor();
  await expectText(ui.getCard()).toMatch(/git commit.*Runs outside the sandbox/s);
  await ui.frame.getByRole("img", { name: "in the sandbox" }).waitFor();
  await ui.saveScreenshot("sandbox outside request");
  await ui.getButton("Allow once", ui.getCard()).click();
  await ui.waitForReply("Done.");
  await ui.frame.getByRole("img", { name: "outside the sandbox" }).waitFor();
  expect(fileExists("confined")).toBe(true);

  mkdirSync(join(ui.base, "outside"));
  const blockedPath = join(ui.base, "outside", "blocked");
  ui.queueReplies(shellCall("ls"), shellCall(`touch ${blockedPath}`), { text: "Path allowed." });
  await ui.send("Write outside");
  await ui.getButton("Run outside", ui.getCard()).waitFor();
  await ui.getButton("Run outside", ui.getToast("wants to")).waitFor();
  await ui.saveScreenshot("sandbox blocked request");
  expect(existsSync(blockedPath)).toBe(false);
  await ui.getButton("Allow this path", ui.getCard()).click();
  await ui.waitForReply("Path allowed.");
  expect(existsSync(blockedPath)).toBe(true);
});
