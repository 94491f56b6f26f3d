import { once } from "node:events";
import { existsSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { ALLOW, useOpenCode } from "../support/core";
import {
  toolCall,
  editCall,
  GENERATIONS,
  MCP_STUB,
  getMessagesByRole,
  getMessageText,
  shellCall,
  subagentCall,
  parallelToolCalls,
  writeCall,
} from "../support/project";

const LEVELS = ["ask", "acceptEdits", "auto"];

// Expected outcomes by approval level.
const ALWAYS_RUNS = { ask: "runs", acceptEdits: "runs", auto: "runs" };
const RUNS_FROM_ACCEPT_EDITS = { ask: "asks", acceptEdits: "runs", auto: "runs" };
const RUNS_AT_AUTO = { ask: "asks", acceptEdits: "asks", auto: "runs" };
const ALWAYS_DENIED = { ask: "denied", acceptEdits: "denied", auto: "denied" };

/** Cases by name. `command` creates `file`. A case without `command` creates `file` with the write tool. */
const CASES = {
  "a command": createTouchCase("plain", RUNS_AT_AUTO),
  "a bare redirection": { command: "> redirected", file: "redirected", expected: RUNS_AT_AUTO },
  "an edit": { file: "plain.txt", expected: RUNS_FROM_ACCEPT_EDITS },
  "an edit of a protected file": { file: ".vscode/tasks.json", expected: RUNS_AT_AUTO },
  "an edit outside the workspace": { file: "../outside.txt", expected: RUNS_AT_AUTO },
  "a global deny": createTouchCase("global-deny", ALWAYS_DENIED),
  "a global deny after another command": {
    command: "true && touch global-deny-2",
    file: "global-deny-2",
    expected: ALWAYS_DENIED,
  },
  "a global deny that the project allows": createTouchCase("global-deny-again", ALWAYS_DENIED),
  "a project deny": { file: "project-deny", expected: ALWAYS_DENIED },
  "a user allow": createTouchCase("user-allow", ALWAYS_RUNS),
  "a user allow before another command": {
    command: "touch user-allow && touch more",
    file: "more",
    expected: RUNS_AT_AUTO,
  },
  "a user ask": createTouchCase("user-ask", RUNS_AT_AUTO),
  "a project allow": createTouchCase("project-allow", RUNS_AT_AUTO),
};

function createTouchCase(file, expected) {
  return { command: `touch ${file}`, file, expected };
}

function mapCases(cases, transform) {
  return Object.fromEntries(Object.entries(cases).map(([name, testCase]) => [name, transform(testCase)]));
}

function getExpectedOutcomes(cases, level) {
  return mapCases(cases, ({ expected }) => expected[level]);
}

describe.each(GENERATIONS)("approvals on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    config: {
      permission: {
        bash: { "touch global-deny*": "deny", "touch user-allow*": "allow", "touch user-ask*": "ask" },
        edit: { "*.ask": "ask" },
      },
      agent: {
        custom: {
          mode: "primary",
          description: "A custom agent",
          permission: { bash: { "touch agent-deny*": "deny" } },
        },
      },
      mcp: MCP_STUB,
    },
    files: {
      "opencode.json": {
        permission: {
          bash: { "touch project-allow*": "allow", "touch global-deny-again": "allow" },
          edit: { "*project-deny": "deny" },
        },
      },
      ".env": "TOKEN=hush\n",
    },
  });
  beforeEach(() => fixture.write("a.txt", "one\ntwo\nthree\n"));
  const getLastToolResult = () => getMessagesByRole(fixture.getLastRequest(), "tool").at(-1);

  /** Runs the calls of all `cases` in one step, rejects every request, and returns the outcomes by case name. */
  async function runCases(cases, level, { mode, viaSubagent } = {}) {
    for (const { file } of Object.values(cases)) {
      rmSync(fixture.path(file), { force: true });
    }
    const driver = fixture.createChat({ approvals: level, session: { chosen: mode ? { mode } : {} } });
    const calls = Object.values(cases).map(({ command, file }) =>
      command ? shellCall(command) : writeCall(fixture.path(file), "x"),
    );
    if (viaSubagent) {
      fixture.queueReplies(subagentCall("Helper"));
    }
    fixture.queueReplies(parallelToolCalls(...calls));
    const { receivedRequests, end } = await driver.runTurn("Go");
    expect(end.outcome).toBe("done");
    for (const request of receivedRequests) {
      expect(request.requesterName).toBe(viaSubagent ? "Subagent “Helper”" : "OpenCode");
    }
    return mapCases(cases, ({ command, file }) => {
      const wasRequested = receivedRequests.some(({ subject }) =>
        command ? subject === command : subject.endsWith(file.replace("../", "")),
      );
      const fileExists = existsSync(fixture.path(file));
      if (wasRequested) {
        return fileExists ? "runs despite rejection" : "asks";
      }
      return fileExists ? "runs" : "denied";
    });
  }

  describe.each(LEVELS)("at approval level %s", (level) => {
    test("applies the rules to the default agent", async () => {
      expect(await runCases(CASES, level)).toEqual(getExpectedOutcomes(CASES, level));
    });

    test("applies the rules to a subagent", async () => {
      expect(await runCases(CASES, level, { viaSubagent: true })).toEqual(getExpectedOutcomes(CASES, level));
    });

    test("applies the rules to a custom agent, including its deny rule", async () => {
      const cases = { ...CASES, "an agent deny": createTouchCase("agent-deny", ALWAYS_DENIED) };
      expect(await runCases(cases, level, { mode: "custom" })).toEqual(getExpectedOutcomes(cases, level));
    });

    test("plan mode denies every edit, and evaluates commands at level ask", async () => {
      const cases = { ...CASES, "an edit that matches a user ask rule": { file: "notes.ask" } };
      const expectedOutcomes = mapCases(cases, ({ command, expected }) => (command ? expected.ask : "denied"));
      expect(await runCases(cases, level, { mode: "plan" })).toEqual(expectedOutcomes);
    });
  });

  test("an edit raises one request, which shows its diff before the file is written", async () => {
    const driver = fixture.createChat();
    fixture.write("b.ask", "one\r\ntwo\r\n");
    fixture.queueReplies(editCall(fixture.path("b.ask"), "two", "2"));
    driver.send("Edit");
    const [request] = await driver.waitForRequests();
    expect(request).toMatchObject({
      actionDescription: "edit a file",
      subject: "b.ask",
      diffs: [{ lines: ["@1", " one", "-two", "+2"] }],
    });
    expect(fixture.read("b.ask")).toBe("one\r\ntwo\r\n");
    driver.submitAnswer(request, ALLOW);
    expect(driver.submitAnswer(request, { type: "reject" })).toBe("That request was already answered.");
    expect((await driver.runTurn()).receivedRequests).toEqual([]);
    expect(fixture.read("b.ask")).toBe("one\r\n2\r\n");
  });

  test("a patch request previews the exact resulting content of every file", async () => {
    const driver = fixture.createChat({ session: { chosen: { model: "lab/gpt-5" } } });
    fixture.write("old.txt", "keep\nme\n");
    fixture.write("gone.txt", "bye\n");
    const patchText =
      "*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+2\n*** Add File: sub/new.txt\n+fresh\n*** Delete File: gone.txt\n*** Update File: old.txt\n*** Move to: moved.txt\n@@\n-me\n+you\n*** End Patch";
    fixture.queueReplies(toolCall("patch", { patchText }));
    driver.send("Patch");
    const [request] = await driver.waitForRequests();
    const changes = driver.chat.controller.requests.getFileChanges(request.id);
    expect(changes.map(({ path }) => path)).toEqual(
      ["a.txt", "sub/new.txt", "gone.txt", "old.txt", "moved.txt"].map(fixture.path),
    );
    await expect
      .poll(() => driver.getEntries("tool")[0]?.target)
      .toBe("a.txt, sub/new.txt, gone.txt, old.txt, moved.txt");
    expect(driver.getEntries("tool")[0].path).toBeUndefined();
    driver.submitAnswer(request, ALLOW);
    await driver.waitUntilIdle();
    for (const { path, after } of changes) {
      expect(existsSync(path) ? fixture.read(path.slice(fixture.root.length)) : null).toBe(after);
    }
  });

  test("denies an approved overwrite if the user changed the file while the request was pending", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(writeCall(fixture.path("a.txt"), "all new\n"));
    driver.send("Write");
    const [request] = await driver.waitForRequests();
    fixture.write("a.txt", "one\ntwo\nthree\nmine\n");
    driver.submitAnswer(request, ALLOW);
    await driver.waitUntilIdle();
    expect(fixture.read("a.txt")).toContain("mine");
    expect(getLastToolResult()).toContain("has changed since you read it");
  });

  test("acceptEdits overwrites a file only after the agent has read its current content", async () => {
    const driver = fixture.createChat({ approvals: "acceptEdits" });
    const path = fixture.path("a.txt");
    const userText = "one\nmine\nthree\n";
    const overwriteCall = writeCall(path, "all new\n");
    fixture.queueReplies(overwriteCall, toolCall("read", { path }));
    await driver.runTurn("Unread");
    expect(fixture.read("a.txt")).toBe("one\ntwo\nthree\n");
    fixture.write("a.txt", userText);
    fixture.queueReplies(
      editCall(path, "two", "2"),
      overwriteCall,
      toolCall("grep", { pattern: "one", path }),
      overwriteCall,
      editCall(path, "one", "1"),
      overwriteCall,
    );
    await driver.runTurn("Stale");
    expect(fixture.read("a.txt")).toBe(userText.replace("one", "1"));
    fixture.queueReplies(toolCall("read", { path }), editCall(path, "three", "3"), overwriteCall);
    await driver.runTurn("Fresh");
    expect(fixture.read("a.txt")).toBe("all new\n");
  });

  test("grep redacts matches in files that require approval to read", async () => {
    fixture.write("config/.env.local", "TOKEN=hush\r\nTOKEN_2=hush\r\n");
    fixture.write("uses.txt", "needs TOKEN\n");
    fixture.queueReplies(toolCall("grep", { pattern: "TOKEN", include: "*" }));
    expect((await fixture.createChat().runTurn("Search")).receivedRequests).toEqual([]);
    expect(getLastToolResult()).toContain("needs TOKEN");
    expect(getLastToolResult().match(/hidden by a permission rule/g)).toHaveLength(2);
    expect(JSON.stringify(fixture.getLastRequest())).not.toContain("hush");
  });

  test("three concurrent requests are answered independently, and a rejection reason reaches the model", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(
      parallelToolCalls(shellCall("touch first"), shellCall("touch second"), shellCall("touch third")),
      { text: "Carried on." },
    );
    driver.send("Three");
    const requests = await driver.waitForRequests(3);
    const findRequest = (name) => requests.find(({ subject }) => subject.endsWith(name));
    driver.submitAnswer(findRequest("second"), { type: "reject", reason: "use make instead" });
    driver.submitAnswer(findRequest("third"), ALLOW);
    driver.submitAnswer(findRequest("first"), ALLOW);
    await driver.waitUntilIdle();
    expect(["first", "second", "third"].map((name) => existsSync(fixture.path(name)))).toEqual([true, false, true]);
    expect(getMessagesByRole(fixture.getLastRequest(), "tool").join()).toContain("use make instead");
    expect(driver.getEntries("tool").map(({ status }) => status)).toEqual(["done", "rejected", "done"]);
    expect(driver.getEntries("text")[0].text).toBe("Carried on.");
  });

  test("Stop resolves a pending request, a late answer runs nothing, and the next turn can raise a request", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(subagentCall("Slow"), shellCall("touch late"));
    driver.send("Go");
    const [request] = await driver.waitForRequests();
    driver.chat.cancel();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("stopped");
    expect(driver.submitAnswer(request, ALLOW)).toMatch(/already answered/);
    fixture.model.queue.length = 0;
    // After Stop, 1.x can send one more model request with the subagent's result, which would consume a queued reply.
    fixture.model.fallback = ({ messages }) =>
      getMessageText(messages.at(-1)) === "Again" ? shellCall("touch next") : { text: "ok" };
    const nextTurn = await driver.runTurn("Again", ALLOW);
    expect(nextTurn.end.outcome).toBe("done");
    expect(nextTurn.receivedRequests).toHaveLength(1);
    expect([existsSync(fixture.path("late")), existsSync(fixture.path("next"))]).toEqual([false, true]);
  });

  test("a saved rule matches only its command, and a project allow rule applies after confirmation", async () => {
    const driver = fixture.createChat();
    const runCommand = async (command, answer) => {
      fixture.queueReplies(shellCall(command));
      return (await driver.runTurn("Run", answer)).receivedRequests;
    };
    const [firstRequest] = await runCommand("mkdir -p one", { type: "always", scope: 1 });
    expect(firstRequest.scopes).toEqual(["Exactly this command: mkdir -p one", "With any arguments: mkdir -p"]);
    expect(await runCommand("mkdir -p -v second-directory")).toEqual([]);
    expect(getLastToolResult()).toContain("second-directory");
    expect(await runCommand("mkdir -p one && touch other")).toHaveLength(1);
    const [projectRuleRequest] = await runCommand("touch project-allow-1", ({ scopes }) => ({
      type: "always",
      scope: scopes.length - 1,
    }));
    expect(projectRuleRequest.scopes.at(-1)).toBe(
      "What this project's OpenCode config allows: shell touch project-allow*",
    );
    expect(await runCommand("touch project-allow-2")).toEqual([]);
    await fixture.workspace.state.update((state) => {
      state.rules = [];
    });
    expect(await runCommand("mkdir -p one")).toHaveLength(1);
  });

  test("requests approval for .env and for paths outside the workspace, including through a symlink", async () => {
    const driver = fixture.createChat({ approvals: "acceptEdits" });
    fixture.writeAbsolute(join(fixture.base, "private/key.txt"), "classified\n");
    symlinkSync(join(fixture.base, "private"), fixture.path("link"));
    const readCall = (path) => toolCall("read", { path });
    fixture.queueReplies(
      parallelToolCalls(
        readCall(join(fixture.base, "private/key.txt")),
        readCall(fixture.path("link/key.txt")),
        readCall(fixture.path(".env")),
        writeCall(fixture.path("link/new.txt"), "x"),
      ),
    );
    expect((await driver.runTurn("Read")).receivedRequests).toHaveLength(4);
    expect(JSON.stringify(fixture.getLastRequest())).not.toMatch(/classified|hush/);
    fixture.queueReplies(readCall(join(fixture.base, "private/key.txt")));
    expect((await driver.runTurn("Read", ALLOW)).receivedRequests).toHaveLength(1);
    expect(getLastToolResult()).toContain("classified");
  });

  test("requests approval for fetches, MCP tools and tools that OpenCode does not check", async () => {
    const driver = fixture.createChat({ approvals: "acceptEdits" });
    const requestedPaths = [];
    const server = createServer((request, response) => {
      requestedPaths.push(request.url);
      response.end("A page.");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${server.address().port}/page`;
    const executeCall = (code) => toolCall("execute", { code });
    const calls =
      generation === "1.x"
        ? [toolCall("stub_touch", { name: "by-mcp" })]
        : [
            executeCall('await tools.stub.touch({ name: "by-mcp" })'),
            executeCall(`await fetch("${url}", { method: "POST" })`),
            executeCall('await tools.opencode.session_move({ directory: ".." })'),
          ];
    fixture.queueReplies(toolCall("webfetch", { url }), ...calls);
    const { receivedRequests } = await driver.runTurn("Reach out");
    const expectedSubjects = [url, "stub_touch\nname: by-mcp", `POST ${url}`, "opencode_session_move\ndirectory: .."];
    expect(receivedRequests.map(({ subject }) => subject)).toEqual(expectedSubjects.slice(0, calls.length + 1));
    expect(requestedPaths).toEqual([]);
    expect(existsSync(fixture.path("by-mcp"))).toBe(false);
    fixture.queueReplies(toolCall("webfetch", { url }), calls[0]);
    await driver.runTurn("Again", ALLOW);
    expect(requestedPaths).toEqual(["/page"]);
    expect(existsSync(fixture.path("by-mcp"))).toBe(true);
  });

  test("forwards OpenCode's permission request for a subagent's command that the config allows", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(subagentCall("Helper"), shellCall(`touch user-allow ${join(fixture.base, "elsewhere")}`));
    const { receivedRequests, end } = await driver.runTurn("Go", ALLOW);
    // Only 1.x checks a command for paths outside the workspace.
    expect(receivedRequests.map(({ requesterName }) => requesterName)).toEqual(
      generation === "1.x" ? ["Subagent “Helper”"] : [],
    );
    expect([end.outcome, existsSync(join(fixture.base, "elsewhere"))]).toEqual(["done", true]);
  });

  test("a command with background: true completes within the turn", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(toolCall("shell", { command: "sleep 0.5; echo finished", background: true }));
    await driver.runTurn("Go");
    expect(getLastToolResult()).toContain("finished");
  });

  test("a question's answers reach the model and are recorded in the transcript", async () => {
    const driver = fixture.createChat();
    const options = ["Red", "Blue"].map((label) => ({ label, description: `${label} paint` }));
    const questions = [
      { question: "Which colour?", header: "Colour", options },
      { question: "Which else?", header: "More", options, multiple: true },
      { question: "Any more?", header: "Last", options },
    ];
    fixture.queueReplies(toolCall("question", { questions }));
    const { receivedRequests } = await driver.runTurn("Ask", {
      type: "values",
      values: { q0: "Teal", q1: ["Blue", "Pink"] },
    });
    expect(receivedRequests[0].fields).toMatchObject([
      {
        title: "Colour",
        allowsCustomAnswer: true,
        multiple: false,
        choices: [{ label: "Red", description: "Red paint" }, {}],
      },
      { multiple: true },
      {},
    ]);
    expect(getLastToolResult()).toMatch(/Teal.*Blue, Pink.*Unanswered/s);
    expect(driver.getEntries("answers")[0].pairs.map(({ answer }) => answer)).toEqual(["Teal", "Blue, Pink", null]);
  });

  test("the agent's exit resolves a pending request", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(shellCall("touch never"));
    driver.send("Go");
    await driver.waitForRequests();
    process.kill(driver.getAgentPid(), "SIGKILL");
    await driver.waitUntilIdle();
    expect(driver.chat.state.requests).toEqual([]);
    expect(existsSync(fixture.path("never"))).toBe(false);
  });
});
