import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { waitUntil } from "../../src/core/base/async";
import { listInstructionSources } from "../../src/core/instructions/sources";
import { addSavedRules } from "../../src/core/storage/workspace-state";
import { ALLOW, createChatDriver, openWorkspace, useOpenCode } from "../support/core";
import {
  toolCall,
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  subagentCall,
  getSystemPrompt,
  parallelToolCalls,
  getToolNames,
  writeCall,
} from "../support/project";

const createSkillText = (name) => `---\nname: ${name}\ndescription: About ${name}.\n---\nThe body of ${name}.\n`;

const REQUEST_TIMEOUT_MS = 60_000;

describe.each(GENERATIONS)("the intern and shared context on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    files: {
      "CLAUDE.md": "Only Claude's rule.\n",
      ".claude/skills/opencode-intern/SKILL.md": createSkillText("opencode-intern"),
      ".agents/skills/lint/SKILL.md": createSkillText("lint"),
    },
  });
  const runTask = (overrides, { taskScheduler } = fixture.workspace) =>
    taskScheduler.run(taskScheduler.create({ title: "A task", prompt: "Do it", ...overrides }));
  const updateInternSettings = (overrides) =>
    fixture.updateSettings({ intern: { ...fixture.workspace.settings.intern, ...overrides } });
  const countInSystemPrompt = (text) => getSystemPrompt(fixture.getLastRequest()).split(text).length - 1;
  const extraWorkspaces = [];
  const openExtraWorkspace = (files, roots = [""]) => {
    const baseDirectory = join(fixture.base, `project${extraWorkspaces.length}-${Date.now()}`);
    for (const [name, content] of Object.entries(files)) {
      fixture.writeAbsolute(join(baseDirectory, name), content);
    }
    const workspace = openWorkspace(fixture, { roots: roots.map((root) => join(baseDirectory, root)) });
    extraWorkspaces.push(workspace);
    return workspace;
  };
  afterEach(() => Promise.all(extraWorkspaces.splice(0).map((workspace) => workspace.close())));

  test("runs with its own prompt and model in the chat's process, writes no config, and does not affect the chat", async () => {
    updateInternSettings({ model: "lab/beta" });
    fixture.updateSettings({ fallbackModels: ["lab/gamma"] });
    const driver = fixture.createChat();
    await driver.runTurn("Main chat");
    const initialFileNames = readdirSync(fixture.root);
    fixture.queueReplies({ status: 402 }, writeCall(fixture.path("out.txt"), "x"), { text: "Done." });
    const task = await runTask();
    expect(task).toMatchObject({
      state: "done",
      response: "Done.",
      model: "lab/gamma",
      changedFiles: [fixture.path("out.txt")],
      tools: [{ name: "write", status: "completed" }],
    });
    expect(fixture.model.requests.map(({ model }) => model)).toEqual(["alpha", "beta", "gamma", "gamma"]);
    expect([
      countInSystemPrompt("You are the intern"),
      countInSystemPrompt("Only Claude's rule."),
      getMessagesByRole(fixture.getLastRequest(), "user"),
    ]).toEqual([1, 1, ["Do it"]]);
    expect([
      fixture.workspace.reviews.getReview(task.id).getTitle(),
      createChatDriver(fixture.workspace, fixture.workspace.chats.get(task.id)).getAgentPid(),
    ]).toEqual(["A task", driver.getAgentPid()]);
    expect(readdirSync(fixture.root).filter((name) => !initialFileNames.includes(name))).toEqual(["out.txt"]);
    await driver.runTurn("Again");
    expect([
      fixture.getLastRequest().model,
      countInSystemPrompt("intern\n"),
      countInSystemPrompt("Only Claude's rule."),
    ]).toEqual(["alpha", 0, 1]);
    expect(
      driver.chat.controller.optionController.options.find(({ id }) => id === "mode").choices.map(({ value }) => value),
    ).toEqual(["build", "plan"]);
  });

  test("cannot delegate by subagent, skill or shell", async () => {
    fixture.queueReplies(
      parallelToolCalls(
        toolCall("skill", { id: "opencode-intern" }),
        shellCall("cd . && pillion intern . again"),
        shellCall("opencode run hi"),
        shellCall("echo guard=$PILLION_INTERN"),
      ),
      subagentCall("Nested"),
    );
    await runTask({ unattended: { allow: [], allowAll: true } });
    const [firstRequest] = fixture.model.requests;
    expect(getToolNames(firstRequest).filter((name) => /task|subagent/.test(name))).toEqual([]);
    expect([
      JSON.stringify(firstRequest).includes("About lint"),
      JSON.stringify(firstRequest).includes("About opencode-intern"),
    ]).toEqual([true, false]);
    const toolResults = getMessagesByRole(fixture.getLastRequest(), "tool");
    expect(toolResults.slice(0, 4)).toEqual([
      expect.not.stringContaining("The body"),
      ...Array(2).fill(expect.stringContaining("cannot delegate")),
      expect.stringContaining("guard=1"),
    ]);
    expect(fixture.model.requests).toHaveLength(3);
  });

  test("requests approval for commands and protected files despite chat approvals, and pauses the timeout meanwhile", async () => {
    await addSavedRules(fixture.workspace.state, [{ kind: "command", command: "touch saved", anyArguments: false }]);
    fixture.updateSettings({ approvals: "auto" });
    fixture.queueReplies(
      parallelToolCalls(shellCall("touch saved"), writeCall(fixture.path(".vscode/tasks.json"), "{}")),
      () => {
        // No request is pending, so this second counts. That proves that the fake clock drives the timeout.
        vi.advanceTimersByTime(1000);
        return { text: "ok" };
      },
    );
    // The scheduler measures `elapsedMs` with setInterval. Faking it excludes OpenCode's load-dependent run time.
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const id = fixture.workspace.taskScheduler.create({ title: "Asks", prompt: "Go", timeoutSeconds: 2 });
    const taskPromise = fixture.workspace.taskScheduler.run(id);
    const driver = createChatDriver(fixture.workspace, fixture.workspace.chats.get(id));
    // `waitForRequests` uses `expect.poll`, which advances fake timers.
    await waitUntil(REQUEST_TIMEOUT_MS, () => driver.chat.state.requests.length === 2);
    const { requests } = driver.chat.state;
    expect(requests).toHaveLength(2);
    vi.advanceTimersByTime(10_000);
    for (const request of requests) {
      driver.submitAnswer(request, request.kind === "command" ? ALLOW : { type: "reject" });
    }
    expect(await taskPromise).toMatchObject({
      state: "done",
      elapsedMs: 1000,
      errors: ["Not allowed to edit a file: .vscode/tasks.json"],
    });
    expect([requests[0].scopes, existsSync(fixture.path("saved"))]).toEqual([[], true]);
  });

  test("runs at most maxParallel tasks concurrently, and serializes tasks that share a file", async () => {
    updateInternSettings({ maxParallel: 2 });
    fixture.model.fallback = { text: "Working", end: "hang" };
    const { taskScheduler } = fixture.workspace;
    const ids = [["a"], ["a"], ["b"], ["c"]].map((files) =>
      taskScheduler.create({ title: "Task", prompt: "Go", files: files.map(fixture.path) }),
    );
    const allFinished = Promise.all(ids.map((id) => taskScheduler.run(id)));
    const getStates = () => ids.map((id) => taskScheduler.store.get(id).state);
    expect(getStates()).toEqual(["running", "queued", "running", "queued"]);
    taskScheduler.cancel(ids[0]);
    await expect.poll(getStates).toEqual(["cancelled", "running", "running", "queued"]);
    for (const id of ids) {
      taskScheduler.cancel(id);
    }
    await allFinished;
    expect(getStates()).toEqual(Array(4).fill("cancelled"));
  });

  test("a project's intern agent or prompt file overrides the default prompt", async () => {
    await runTask(
      {},
      openExtraWorkspace({
        ".opencode/agents/intern.md":
          "---\r\nmode: primary\r\nmodel: lab/beta\r\ndescription: Ours\r\n---\r\nThe project's agent.\r\n",
      }),
    );
    expect([
      fixture.getLastRequest().model,
      countInSystemPrompt("The project's agent."),
      countInSystemPrompt("You are the intern"),
    ]).toEqual(["beta", 1, 0]);
    await runTask({}, openExtraWorkspace({ ".OpenCode/prompts/intern.md": "\uFEFFThe project's prompt.\r\n" }));
    expect([countInSystemPrompt("The project's prompt."), countInSystemPrompt("You are the intern")]).toEqual([1, 0]);
  });

  test("sends each listed rule file to the model once, and applies an edit from the next turn", async () => {
    const globalRulesPath = join(fixture.home, ".config/opencode/AGENTS.md");
    fixture.writeAbsolute(globalRulesPath, "RULE global\n");
    const workspace = openExtraWorkspace(
      {
        "one/AGENTS.md": "RULE first\n",
        "one/CLAUDE.md": "RULE shadowed\n",
        "one/opencode.json": { instructions: ["docs/*.md"] },
        "one/docs/style.md": "RULE instructed\n",
        "one/sub/AGENTS.md": "RULE nested\n",
        "one/.claude/skills/lint/SKILL.md": createSkillText("lint"),
        "two/agents.md": "\uFEFFRULE second\r\n",
      },
      ["one", "two"],
    );
    const driver = createChatDriver(workspace);
    await driver.runTurn("Hello");
    const { env, dialect } = driver.chat.controller.session.agent;
    const files = (await workspace.tracker.listFiles(workspace.root)).map((name) => join(workspace.root, name));
    const sources = listInstructionSources({ roots: workspace.roots, env, dialect }, files);
    expect(sources.map(({ kind, isInjected }) => (isInjected ? "injected" : kind))).toEqual([
      "global",
      "project",
      "instructions",
      "injected",
      "nested",
      "skill",
    ]);
    expect(
      JSON.stringify(fixture.getLastRequest())
        .match(/RULE \w+/g)
        .sort(),
    ).toEqual(["RULE first", "RULE global", "RULE instructed", "RULE second"]);
    fixture.writeAbsolute(join(workspace.roots[1], "agents.md"), "RULE edited\n");
    await driver.runTurn("Again");
    expect(getSystemPrompt(fixture.getLastRequest())).toMatch(/^(?![^]*RULE second)[^]*RULE edited/);
    rmSync(globalRulesPath);
  });

  test("lists the agent's skills as slash commands", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("/lint now");
    expect(driver.chat.state.commands.map(({ name }) => name)).toContain("lint");
    expect(JSON.stringify(fixture.getLastRequest().messages)).toContain("The body of lint.");
  });
});
