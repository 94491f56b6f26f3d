import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  getOrImportChatId,
  deleteChat,
  forkChat,
  listExternalSessions,
  listStoredChats,
} from "../../src/core/chat/history";
import { getReplyText } from "../../src/shared/transcript";
import { ALLOW, createChatDriver, openWorkspace, useOpenCode } from "../support/core";
import { getProcessTree, isRunning, getListeningPorts } from "../support/processes";
import {
  toolCall,
  editCall,
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  subagentCall,
  SUMMARY_REPLY,
  writeCall,
} from "../support/project";

describe.each(GENERATIONS)("a conversation on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, { files: { "a.txt": "one\ntwo\nthree\n" } });

  test("streams reasoning and text, counts tokens and cost, and applies the agent's title", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(toolCall("read", { path: fixture.path("a.txt") }), {
      reasoning: "Let me see.",
      text: "Hello\u2028there, 世界.",
    });
    const turn = await driver.runTurn("Hi");
    expect(turn.entries).toMatchObject([
      { type: "user", text: "Hi" },
      { type: "tool", kind: "read", status: "done", path: fixture.path("a.txt") },
      { type: "thought", text: "Let me see." },
      { type: "text", text: "Hello\u2028there, 世界." },
    ]);
    expect(turn.receivedRequests).toEqual([]);
    expect(turn.end).toMatchObject({ outcome: "done", model: "Alpha" });
    // 2.x also counts the request for the session title.
    expect([2400, 3600]).toContain(turn.end.spent.input);
    expect(turn.end.spent.cost).toBeGreaterThanOrEqual(0.0081);
    expect(driver.chat.state.context).toMatchObject({ size: 200_000, estimate: false });
    await expect.poll(() => driver.chat.title).toBe("A scripted chat");
  });

  test("records each kind of tool call in the transcript", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(
      toolCall("grep", { pattern: "two" }),
      editCall(fixture.path("a.txt"), "two", "TWO"),
      writeCall(fixture.path("b.txt"), "new\n"),
      shellCall("printf '\\033[31mred\\033[0m'; exit 3"),
      subagentCall("Look around", "explore"),
      toolCall("glob", { pattern: "*.txt" }),
      { text: "Found them." },
    );
    await driver.runTurn("Work", ALLOW);
    const [searchEntry, editEntry, writeEntry, commandEntry, subagentEntry, nestedEntry] = driver.getEntries("tool");
    expect(searchEntry).toMatchObject({ kind: "search", target: "two", status: "done" });
    expect(searchEntry.output.text).toContain("a.txt");
    expect(searchEntry.output.text).not.toContain(fixture.root);
    expect(editEntry.diffs).toMatchObject([{ added: 1, removed: 1, lines: ["@1", " one", "-two", "+TWO", " three"] }]);
    expect(writeEntry.diffs).toMatchObject([{ path: fixture.path("b.txt"), added: 1, removed: 0 }]);
    expect(commandEntry).toMatchObject({ kind: "command", exit: 3, output: { text: "\u001B[31mred\u001B[0m" } });
    expect(subagentEntry).toMatchObject({ kind: "subagent", target: "Look around", output: { text: "Found them." } });
    expect(nestedEntry).toMatchObject({ kind: "search", parent: subagentEntry.id, status: "done" });
  });

  test("todowrite produces a plan entry on 1.x only", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(
      toolCall("todowrite", { todos: [{ content: "First", status: "in_progress", priority: "high" }] }),
    );
    await driver.runTurn("Plan");
    const items = [{ text: "First", status: "in_progress" }];
    expect(driver.getEntries("plan")).toEqual(generation === "1.x" ? [{ type: "plan", items }] : []);
  });

  test("sends a leading slash as text, unless it names a slash command", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("/usr/bin/foo fails");
    expect(getMessagesByRole(fixture.getLastRequest(), "user").at(-1)).toContain("/usr/bin/foo fails");
    fixture.queueReplies(shellCall("true"), { text: "Written." });
    const turn = await driver.runTurn("/init", ALLOW);
    expect(getMessagesByRole(fixture.getLastRequest(), "user")).toEqual([
      expect.stringContaining("/usr/bin"),
      expect.stringContaining("AGENTS.md"),
    ]);
    expect(turn.entries).toMatchObject([{ text: "/init" }, { kind: "command", status: "done" }, { text: "Written." }]);
  });

  test("the agent's commands inherit none of Pillion's secrets, and every listening port requires a password", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(shellCall("env"));
    await driver.runTurn("Show", ALLOW);
    const { text } = driver.getEntries("tool")[0].output;
    expect(text).toContain("PILLION_HOME=");
    expect(text).not.toMatch(/OPENCODE_SERVER_PASSWORD|PILLION_COMPANION|OPENCODE_CONFIG_CONTENT|npm_config_fetch/);
    const ports = getListeningPorts(driver.getAgentPid());
    expect(ports.length).toBeGreaterThan(0);
    for (const port of ports) {
      const response = await fetch(`http://127.0.0.1:${port}/${generation === "1.x" ? "config" : "api/config"}`);
      expect(response.status).toBe(401);
    }
  });

  test("Stop kills a running command, ends the turn and pauses the queue", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(shellCall("echo $$ > pid.txt; exec sleep 600"));
    driver.send("Wait");
    driver.send("Later");
    await expect.poll(() => existsSync(fixture.path("pid.txt")) && fixture.read("pid.txt")).toBeTruthy();
    driver.chat.cancel();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("stopped");
    await expect.poll(() => isRunning(Number(fixture.read("pid.txt")))).toBe(false);
    expect(driver.getEntries("tool")[0].status).toBe("stopped");
    expect(driver.chat.state).toMatchObject({ queuePaused: true, queue: [{ text: "Later" }] });
    driver.chat.resumeQueue();
    expect((await driver.waitUntilIdle()).entries).toMatchObject([{ text: "Later" }, { text: "ok" }]);
  });

  test("Stop kills the detached processes of the running command, but not those of a finished one", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    const buildDetachCommand = (pidFile) =>
      `node -e 'const child = child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); child.unref(); fs.writeFileSync("${pidFile}", String(child.pid))'`;
    fixture.queueReplies(
      shellCall(buildDetachCommand("server.pid")),
      shellCall(`${buildDetachCommand("worker.pid")}; sleep 600`),
    );
    driver.send("Serve, then work");
    await expect.poll(() => existsSync(fixture.path("worker.pid")) && fixture.read("worker.pid")).toBeTruthy();
    driver.chat.cancel();
    await driver.waitUntilIdle();
    expect(["server.pid", "worker.pid"].map((file) => isRunning(Number(fixture.read(file))))).toEqual([true, false]);
  });

  test("killing the agent keeps the partial reply and leaks no process, and the next message resumes the session", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    await driver.chat.controller.selectOption("model", "lab/beta");
    await driver.runTurn("First");
    fixture.queueReplies({ text: "Half a reply", ...shellCall("echo $$ > orphan.txt; exec sleep 600") });
    driver.send("Second");
    await expect.poll(() => existsSync(fixture.path("orphan.txt")) && driver.getEntries("text").length).toBe(1);
    const pids = getProcessTree(driver.getAgentPid());
    process.kill(driver.getAgentPid(), "SIGKILL");
    const turn = await driver.waitUntilIdle();
    expect(turn.end.outcome).toBe("failed");
    expect(getReplyText(turn)).toBe("Half a reply");
    expect(driver.getEntries("notice")[0].message).toMatch(/stopped unexpectedly/);
    await expect.poll(() => [...pids, Number(fixture.read("orphan.txt"))].filter(isRunning)).toEqual([]);
    await driver.runTurn("Third");
    expect(fixture.getLastRequest().model).toBe("beta");
    expect(getMessagesByRole(fixture.getLastRequest(), "user").join()).toMatch(/First.*Second.*Third/s);
    expect(driver.getTurns()).toHaveLength(3);
  });

  test("a restart restores the transcript, draft, model and mode, even if no prompt used them", async () => {
    const originalDriver = fixture.createChat();
    await originalDriver.runTurn("Before");
    await originalDriver.chat.controller.selectOption("model", "lab/beta");
    await originalDriver.chat.controller.selectOption("mode", "plan");
    originalDriver.chat.outbox.setDraft("half a thought");
    const expectedOptions = originalDriver.chat.state.options;
    const driver = await fixture.reopen(originalDriver);
    expect(driver.chat.controller.session).toBeUndefined();
    expect(driver.chat.record.draft).toBe("half a thought");
    expect(driver.chat.state.options).toEqual(expectedOptions);
    expect(driver.getTurns()[0].entries).toMatchObject([{ text: "Before" }, { text: "ok" }]);
    await driver.runTurn("After");
    expect(fixture.getLastRequest().model).toBe("beta");
    expect(JSON.stringify(fixture.getLastRequest().messages)).toMatch(/Before.*plan mode/is);
    expect(driver.getTurns()).toHaveLength(2);
  });

  test("compaction records an entry with its summary, and clears the context usage until the next turn", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("A long story");
    fixture.queueReplies(SUMMARY_REPLY);
    const turn = await driver.runTurn("/compact");
    expect(turn.entries).toMatchObject([{ type: "compaction", status: "done", summary: SUMMARY_REPLY.text }]);
    expect(driver.chat.state.context).toBeNull();
    await driver.runTurn("Go on");
    expect(JSON.stringify(fixture.getLastRequest().messages)).toContain("The gist of it all");
    expect(driver.chat.state.context.used).toBeGreaterThan(1000);
  });

  test("automatic compaction records the same entry, and produces no extra reply", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies({ text: "Full.", usage: { input: 199_000 } }, SUMMARY_REPLY);
    await driver.runTurn("Fill it");
    await driver.runTurn("Next");
    const entries = driver.getTurns().flatMap((turn) => turn.entries);
    expect(entries.filter(({ type }) => type === "compaction")).toMatchObject([
      { status: "done", summary: SUMMARY_REPLY.text },
    ]);
    expect(entries.filter(({ type }) => type === "text").map(({ text }) => text)).toEqual(["Full.", "ok"]);
    expect(driver.chat.state.context.used).toBeLessThan(2000);
  });

  test("the history lists external sessions but no subagent sessions, and an imported chat syncs with its session", async () => {
    const otherWorkspace = openWorkspace({
      ...fixture,
      env: { ...fixture.env, PILLION_HOME: `${fixture.base}/elsewhere` },
    });
    const otherDriver = createChatDriver(otherWorkspace);
    fixture.queueReplies(subagentCall("Child work"), { text: "child" }, { text: "parent" });
    await otherDriver.runTurn("Started elsewhere");
    const { sessionId } = otherDriver.chat.record.session;
    const externalSessions = await listExternalSessions(fixture.workspace, "opencode");
    expect(externalSessions.map((session) => session.sessionId)).toEqual([sessionId]);
    const driver = createChatDriver(
      fixture.workspace,
      fixture.workspace.chats.get(getOrImportChatId(fixture.workspace, externalSessions[0])),
    );
    await driver.chat.preloadSession();
    expect(driver.getTurns().map((turn) => [turn.entries[0].text, getReplyText(turn)])).toEqual([
      ["Started elsewhere", "parent"],
    ]);
    await driver.runTurn("Here");
    await driver.chat.controller.detachSession();
    await otherDriver.runTurn("There again");
    await otherWorkspace.close();
    await driver.chat.preloadSession();
    expect(driver.getTurns().map((turn) => turn.entries[0].text)).toEqual(["Started elsewhere", "Here", "There again"]);
  });

  test("a fork diverges from its source chat, and a deleted chat is removed from the history", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("Common");
    const forkDriver = createChatDriver(
      fixture.workspace,
      fixture.workspace.chats.get(await forkChat(fixture.workspace, driver.chat)),
    );
    await forkDriver.runTurn("Only in the fork");
    expect(getMessagesByRole(fixture.getLastRequest(), "user")).toEqual(["Common", "Only in the fork"]);
    expect(forkDriver.getTurns()).toHaveLength(2);
    await driver.runTurn("Only here");
    expect(getMessagesByRole(fixture.getLastRequest(), "user")).toEqual(["Common", "Only here"]);
    expect(await deleteChat(fixture.workspace, forkDriver.chat)).toBe(generation === "2.x");
    const historyItems = [
      ...listStoredChats(fixture.workspace),
      ...(await listExternalSessions(fixture.workspace, "opencode")),
    ];
    expect(historyItems.map(({ sessionId }) => sessionId)).not.toContain(forkDriver.chat.record.session.sessionId);
  });
});
