import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { runCli } from "../support/cli";
import { useOpenCode } from "../support/core";
import { getProcessTree, isRunning } from "../support/processes";
import {
  toolCall,
  editCall,
  GENERATIONS,
  ROOT,
  getMessagesByRole,
  shellCall,
  getSystemPrompt,
  createTempProject,
  parallelToolCalls,
  writeCall,
} from "../support/project";

describe.each(GENERATIONS)("pillion intern on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    files: { "a.txt": "one\ntwo\n", "AGENTS.md": "The project's rule.\n" },
    config: { permission: { bash: { "touch trusted": "allow" } } },
  });
  const runPillion = (args, options) => runCli(fixture, args, options);

  test("edits files, runs only permitted commands, reports denied calls, and supports diff and undo", async () => {
    const deniedCalls = [
      shellCall("touch refused"),
      shellCall("touch allowed-1 && touch smuggled"),
      writeCall(fixture.path(".git/hooks/pre-commit"), "x"),
      writeCall(join(fixture.base, "outside"), "x"),
    ];
    fixture.queueReplies(
      editCall(fixture.path("a.txt"), "two", "2"),
      shellCall("touch allowed-1"),
      shellCall("touch trusted"),
      ...deniedCalls,
      { text: "Mostly done." },
    );
    const { json, code, stderr } = await runPillion(
      ["intern", ".", "--json", "--model", "lab/beta", "--allow", "touch allowed*"],
      { input: "\uFEFFFix café\r\nnow" },
    );
    expect(code).toBe(0);
    expect(json).toMatchObject({
      success: true,
      response: "Mostly done.",
      changedFiles: ["a.txt", "allowed-1", "trusted"],
      model: "lab/beta",
      usage: { input: expect.any(Number) },
    });
    expect(json.tools.map(({ status }) => status)).toEqual([
      ...Array(3).fill("completed"),
      ...Array(4).fill("refused"),
    ]);
    expect(json.errors).toEqual(
      [/touch refused/, /smuggled/, /pre-commit/, /outside/].map((pattern) => expect.stringMatching(pattern)),
    );
    expect([getMessagesByRole(fixture.getLastRequest(), "user"), fixture.getLastRequest().model]).toEqual([
      ["Fix café\nnow"],
      "beta",
    ]);
    expect(getSystemPrompt(fixture.getLastRequest())).toMatch(/The project's rule[^]*You are the intern/);
    expect(getMessagesByRole(fixture.getLastRequest(), "tool").at(-1)).toContain("nobody is here to ask");
    expect(stderr).toContain("edit: a.txt");
    expect([
      fixture.workspace.taskScheduler.list()[0].id,
      fixture.workspace.reviews.getReview(json.id).files.length,
    ]).toEqual([json.id, 3]);
    expect((await runPillion(["tasks", "diff", json.id])).stdout).toContain(
      "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
    );
    expect(await runPillion(["tasks", "undo", json.id])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/allowed-1, trusted.*--yes/),
    });
    expect((await runPillion(["tasks", "undo", json.id, "--yes", "--json"])).json.restored).toHaveLength(3);
    expect([fixture.read("a.txt"), existsSync(fixture.path("trusted"))]).toEqual(["one\ntwo\n", false]);
  });

  test("a question fails the task, and a nested task is denied even if the CLI is called by its path", async () => {
    const questions = [{ question: "Which one?", header: "Which", options: [{ label: "A", description: "a" }] }];
    fixture.queueReplies(
      parallelToolCalls(
        shellCall(`"${process.execPath}" "${join(ROOT, "dist/cli.js")}" intern . deeper`),
        toolCall("question", { questions }),
      ),
      { text: "Stuck." },
    );
    expect(await runPillion(["intern", fixture.root, "Go", "--json", "--allow-all"])).toMatchObject({
      code: 1,
      json: { success: false, errors: ["Blocked on a question: Which one?"] },
    });
    expect(getMessagesByRole(fixture.getLastRequest(), "tool")[0]).toContain("cannot delegate");
  });

  test("a timeout exits with 124 and returns the partial response", async () => {
    const { json: baselineTask } = await runPillion(["intern", ".", "Go", "--json"]);
    const timeoutSeconds = Math.ceil(fixture.workspace.taskScheduler.store.get(baselineTask.id).elapsedMs / 1000) + 3;
    fixture.queueReplies({ text: "Half done", end: "hang" });
    expect(await runPillion(["intern", ".", "Go", "--json", "--timeout", String(timeoutSeconds)])).toMatchObject({
      code: 124,
      json: { success: false, response: "Half done", errors: [`Timed out after ${timeoutSeconds} s.`] },
    });
  });

  test("SIGINT cancels the task and terminates all its processes", async () => {
    fixture.queueReplies(shellCall("exec sleep 600"));
    const cliRun = runPillion(["intern", ".", "Go", "--json", "--allow-all"]);
    await expect.poll(() => getProcessTree(cliRun.child.pid, /^sleep 600/).length).toBe(1);
    const pids = getProcessTree(cliRun.child.pid);
    cliRun.child.kill("SIGINT");
    expect(await cliRun).toMatchObject({ code: 130, json: { success: false, state: "cancelled" } });
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });

  test("background tasks are waited for, cancelled, listed and cleaned up", async () => {
    fixture.queueReplies({ text: "In the background." }, { text: "Endless", end: "hang" });
    const firstId = (await runPillion(["intern", ".", "First", "--background"])).stdout.trim();
    expect(await runPillion(["tasks", "wait", firstId])).toMatchObject({ code: 0, stdout: "In the background.\n" });
    const { id } = (await runPillion(["intern", ".", "--background", "--json"], { input: "Second" })).json;
    await expect.poll(() => fixture.model.queue.length).toBe(0);
    expect([
      (await runPillion(["tasks", "status", id])).stdout,
      (await runPillion(["tasks", "result", id])).code,
    ]).toEqual(["running\n", 1]);
    expect((await runPillion(["tasks", "cancel", id])).stdout).toBe("cancelled\n");
    await expect.poll(() => isRunning(fixture.workspace.taskScheduler.store.get(id).pid)).toBe(false);
    expect((await runPillion(["tasks", "--json"])).json.tasks.slice(0, 2)).toMatchObject([
      { id, title: "Second" },
      { id: firstId, state: "done" },
    ]);
    fixture.writeAbsolute(join(fixture.base, "gone/a.txt"), "");
    await runPillion(["intern", join(fixture.base, "gone"), "Hello"]);
    rmSync(join(fixture.base, "gone"), { recursive: true });
    expect((await runPillion(["tasks", "cleanup", "--json"])).json.removed).toEqual([]);
    expect((await runPillion(["tasks", "cleanup", "--all"])).code).toBe(0);
    expect((await runPillion(["tasks", "list"])).stdout).toBe("");
  });

  test("doctor passes, and the models are listed", async () => {
    expect(await runPillion(["doctor"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^(?![^]*scripted-provider-key)[^]*Approvals are enforced/),
    });
    expect((await runPillion(["agents", "models", "--json"])).json.models).toContainEqual(
      expect.objectContaining({ id: "lab/alpha", default: true, context: 200_000 }),
    );
  });

  test("the skill is valid, needs --force to overwrite a file, and works after the installing build is deleted", async () => {
    const distDirectory = join(fixture.base, "extension-0.1.0");
    cpSync(join(ROOT, "dist"), distDirectory, { recursive: true });
    const installSkill = (...args) =>
      runPillion(["skill", ...args], { command: [process.execPath, join(distDirectory, "cli.js")] });
    const skillPath = join(fixture.home, ".claude/skills/opencode-intern/SKILL.md");
    fixture.writeAbsolute(skillPath, "Mine");
    expect([(await installSkill("--user")).code, readFileSync(skillPath, "utf8")]).toEqual([1, "Mine"]);
    await installSkill("--user", "--force");
    rmSync(distDirectory, { recursive: true });
    const [, frontMatter, script] = /^---\n([^]*?)\n---[^]*?```sh\n([^]*?)```/.exec(readFileSync(skillPath, "utf8"));
    expect(parse(frontMatter)).toEqual({ name: "opencode-intern", description: expect.stringMatching(/^.{50,1024}$/) });
    expect(JSON.parse((await runPillion([], { command: ["/bin/sh", "-c", script] })).stdout)).toMatchObject({
      success: true,
      response: "ok",
    });
  });
});

test.each([
  [["intern"], 2, /Missing the project's path/],
  [["intern", "nowhere", "Go"], 2, /not a folder/],
  [["intern", "."], 2, /needs a prompt/],
  [["intern", ".", "Go", "--timeout", "soon"], 2, /--timeout/],
  [["intern", ".", "Go", "--frobnicate"], 2, /frobnicate/],
  [["intern", ".", "Go", "extra"], 2, /Unexpected/],
  [["tasks", "undo", "../x"], 2, /no task/],
  [["dance"], 2, /no command/],
  [["intern", ".", "Go", "--opencode", "/nowhere/opencode"], 127, /OpenCode was not found/],
])("%j prints one JSON object and exits with %d", async (args, code, errorPattern) => {
  const project = createTempProject();
  expect(await runCli(project, [...args, "--json"])).toMatchObject({
    code,
    json: { success: false, response: "", tools: [], errors: [expect.stringMatching(errorPattern)] },
  });
  project.remove();
});

test("a prompt over 1 MB is rejected, and --help lists every command", async () => {
  const project = createTempProject();
  expect(await runCli(project, ["intern", "."], { input: "x".repeat(2_000_000) })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("at most 1 MB"),
  });
  expect(await runCli(project, ["--help"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/intern.*tasks.*agents.*usage.*skill.*install.*doctor/s),
  });
  project.remove();
});
