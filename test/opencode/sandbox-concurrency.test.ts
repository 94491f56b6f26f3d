import { chmodSync, existsSync, readdirSync, statSync } from "node:fs";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli";
import { ALLOW, useOpenCode } from "../support/core";
import { GENERATIONS, shellCall } from "../support/project";
import { commitAllFiles, createBreakpoint, runCommand, runGit } from "../support/sandbox";

const fixture = useOpenCode(GENERATIONS[0], {
  settings: { approvals: "sandbox" },
  files: { ".gitignore": "dist/\nlocal.json\n", "dist/main.js": "" },
  prepare: commitAllFiles,
});
beforeEach(() => void runGit(fixture, "clean", "-qffd"));
const fileExists = (name) => existsSync(fixture.path(name));

/** Starts a command in a new chat that blocks before `line`. It continues when `resume` is called. */
async function startBlockedCommand(line = "true") {
  const breakpoint = createBreakpoint(fixture);
  const driver = fixture.createChat();
  fixture.queueReplies(shellCall(`${breakpoint.line}; ${line}`));
  driver.send("Run it");
  await breakpoint.waitUntilReached();
  return { driver, resume: breakpoint.resume };
}

test("a placeholder stays while a command of the CLI needs it, and the CLI leaves a file that the editor saves", async () => {
  const { driver, resume } = await startBlockedCommand();
  const breakpoint = createBreakpoint(fixture);
  fixture.queueReplies(shellCall(`${breakpoint.line}; mkdir -p .vscode; touch .vscode/tasks.json; ls .vscode > seen`));
  const task = runCli(fixture, ["intern", fixture.root, "Run it", "--sandbox"]);
  onTestFinished(() => void task.child.kill());
  await breakpoint.waitUntilReached();
  resume();
  await driver.waitUntilIdle();
  await fixture.workspace.tracker.runUserOperation([fixture.path(".npmrc")], async () => fixture.write(".npmrc", ""));
  breakpoint.resume();
  expect((await task).code).toBe(0);
  expect(fixture.read("seen")).toBe("");
  expect(readdirSync(fixture.root).toSorted()).toEqual([".git", ".gitignore", ".npmrc", "dist", "seen"]);
});

test("files that another program creates during a command are not taken for its output", async () => {
  const { driver, resume } = await startBlockedCommand();
  for (const name of ["local.json", ".vscode/settings.json", ".claude/settings.json"]) {
    fixture.write(name, "{}");
  }
  resume();
  const [request] = await driver.waitForRequests();
  expect(request).toMatchObject({ subject: ".claude", allowLabel: "Put back" });
  driver.submitAnswer(request, ALLOW);
  await expect.poll(() => fileExists(".claude/settings.json")).toBe(true);
  await driver.waitUntilIdle();

  expect((await runCommand(fixture, driver, "rm local.json")).requests).toHaveLength(1);
  expect(["local.json", ".vscode/settings.json"].map(fileExists)).toEqual([true, true]);
});

test("a protected file that the user rejected in one chat is quarantined again for a concurrent command", async () => {
  const { driver, resume } = await startBlockedCommand("touch .mcp.json");
  expect((await runCommand(fixture, fixture.createChat(), "touch .mcp.json")).requests).toHaveLength(1);
  resume();
  expect(await driver.waitForRequests()).toMatchObject([{ subject: ".mcp.json" }]);
  expect(fileExists(".mcp.json")).toBe(false);
});

test("a protected file that the user put back stays when a concurrent command ends", async () => {
  const firstDriver = fixture.createChat();
  fixture.queueReplies(shellCall("touch .mcp.json"));
  firstDriver.send("Run it");
  const [request] = await firstDriver.waitForRequests();
  const { driver, resume } = await startBlockedCommand("touch .npmrc");
  firstDriver.submitAnswer(request, ALLOW);
  await firstDriver.waitUntilIdle();
  resume();
  expect(await driver.waitForRequests()).toMatchObject([{ subject: ".npmrc" }]);
  expect(fileExists(".mcp.json")).toBe(true);
});

test("a protected file is quarantined from a read-only directory", async () => {
  const line = "mkdir -p locked/.claude; touch locked/.claude/settings.json; chmod 555 locked";
  onTestFinished(() => chmodSync(fixture.path("locked"), 0o755));
  expect((await runCommand(fixture, fixture.createChat(), line)).requests).toHaveLength(1);
  expect([fileExists("locked/.claude"), statSync(fixture.path("locked")).mode & 0o777]).toEqual([false, 0o555]);
});

test("closing the workspace during a command quarantines its protected file and removes the placeholders", async () => {
  const breakpoint = createBreakpoint(fixture);
  fixture.queueReplies(shellCall(`touch .mcp.json; ${breakpoint.line}`));
  fixture.createChat().send("Run it");
  await breakpoint.waitUntilReached();
  await fixture.reopen();
  expect([".mcp.json", ".vscode", ".opencode"].filter(fileExists)).toEqual([]);
});

test("killing the CLI during a command quarantines its protected file and removes the placeholders", async () => {
  const breakpoint = createBreakpoint(fixture);
  fixture.queueReplies(shellCall(`mkdir .claude; touch .claude/settings.json kept; ${breakpoint.line}`));
  const task = runCli(fixture, ["intern", fixture.root, "Run it", "--sandbox"]);
  await breakpoint.waitUntilReached().finally(() => task.child.kill("SIGKILL"));
  await expect.poll(() => [".claude", ".vscode", ".opencode", "kept"].filter(fileExists)).toEqual(["kept"]);
});
