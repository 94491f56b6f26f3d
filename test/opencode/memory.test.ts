import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { AgentMemoryConnection } from "../../src/core/memory/agentmemory-connection";
import { startAgentMemory } from "../support/agentmemory";
import { ALLOW, createChatDriver, openWorkspace, useOpenCode } from "../support/core";
import {
  toolCall,
  editCall,
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  SUMMARY_REPLY,
  getSystemPrompt,
} from "../support/project";

describe.each(GENERATIONS)("memory on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, { files: { "src/pay.ts": "pay\n" } });
  let server;
  /** A workspace in another directory that has the same base name. */
  let sameNameWorkspace;
  const connectWorkspace = (workspace) =>
    new AgentMemoryConnection(workspace).connect({ url: server.url, secret: "open-sesame" });
  async function deleteAllNotes() {
    const { memory } = fixture.workspace;
    for (const { id } of await memory.listNotes()) {
      await memory.deleteNote(id);
    }
  }
  beforeAll(async () => {
    server = await startAgentMemory(join(fixture.base, "memory-home"), "open-sesame");
    const root = join(fixture.base, "elsewhere", "my café");
    mkdirSync(root, { recursive: true });
    sameNameWorkspace = openWorkspace({ ...fixture, root });
  });
  afterAll(async () => {
    await sameNameWorkspace.close();
    server.close();
  });

  describe.each(["built in", "agentmemory"])("with the store %s", (store) => {
    const noteText = `The ${store} deploys go out on Tuesdays.`;
    beforeAll(async () => {
      if (store !== "agentmemory") {
        return;
      }
      expect(server.requests).toEqual([]);
      await expect(new AgentMemoryConnection(fixture.workspace).connect({ url: server.url })).rejects.toThrow(
        /requires a secret/,
      );
      expect([await connectWorkspace(fixture.workspace), await connectWorkspace(sameNameWorkspace)]).toEqual([
        "0.9.29",
        "0.9.29",
      ]);
    });
    beforeEach(deleteAllNotes);

    test("a saved note is in the next chat's system prompt, which stays constant, and not in another project's", async () => {
      const firstDriver = fixture.createChat();
      fixture.queueReplies(toolCall("memory_remember", { text: noteText }));
      expect((await firstDriver.runTurn("Note this")).receivedRequests).toEqual([]);
      expect(firstDriver.getEntries("memory").at(-1)).toMatchObject({ what: "saved", text: noteText });
      const driver = fixture.createChat();
      await driver.runTurn("When?");
      const systemPrompt = getSystemPrompt(fixture.getLastRequest());
      expect(systemPrompt).toContain(noteText);
      expect(driver.getEntries("memory")).toMatchObject([
        { what: "injected", text: expect.stringContaining(noteText) },
      ]);
      expect(JSON.stringify(fixture.model.titleRequests.at(-1).messages)).not.toContain("Tuesdays");
      await fixture.workspace.memory.saveNote("Something quite different came later.", []);
      fixture.queueReplies(SUMMARY_REPLY);
      await driver.runTurn("/compact");
      await driver.runTurn("And now?");
      expect(getSystemPrompt(fixture.getLastRequest())).toBe(systemPrompt);
      fixture.queueReplies(toolCall("memory_recall", { query: "deploys Tuesdays" }));
      await createChatDriver(sameNameWorkspace).runTurn("When?");
      expect(getMessagesByRole(fixture.getLastRequest(), "tool")).toEqual(["Nothing was found."]);
      expect(getSystemPrompt(fixture.getLastRequest())).not.toContain("Tuesdays");
    });

    test("memory_recall searches notes and earlier chats, and an intern task receives the notes", async () => {
      await fixture.workspace.memory.saveNote(noteText, []);
      await fixture.createChat().runTurn("We chose the zeppelin library");
      fixture.queueReplies(toolCall("memory_recall", { query: "zeppelin deploys" }));
      await fixture.createChat().runTurn("Recall");
      expect(getMessagesByRole(fixture.getLastRequest(), "tool")[0]).toMatch(/Tuesdays[^]*From the chat.*zeppelin/);
      await fixture.workspace.taskScheduler.run(
        fixture.workspace.taskScheduler.create({ title: "Task", prompt: "Work" }),
      );
      expect(getSystemPrompt(fixture.getLastRequest())).toContain(noteText);
    });

    test("a file's note is added only to the result of the first tool call that reads the file", async () => {
      await fixture.workspace.memory.saveNote("Rounds half to even here.", [fixture.path("src/pay.ts")]);
      const readCall = toolCall("read", { path: fixture.path("src/pay.ts") });
      fixture.queueReplies(readCall, readCall);
      await fixture.createChat().runTurn("Look");
      expect(getMessagesByRole(fixture.getLastRequest(), "tool").map((text) => text.includes("half to even"))).toEqual([
        true,
        false,
      ]);
      expect(getSystemPrompt(fixture.getLastRequest())).not.toContain("half to even");
    });

    test("a deleted note is removed from the system prompt of a chat that was closed at the time", async () => {
      const { id } = await fixture.workspace.memory.saveNote("The door code is a palindrome.", []);
      const driver = fixture.createChat();
      await driver.runTurn("Hello");
      expect(getSystemPrompt(fixture.getLastRequest())).toContain("palindrome");
      await fixture.workspace.chats.close(driver.chat);
      await fixture.workspace.memory.deleteNote(id);
      await createChatDriver(fixture.workspace, fixture.workspace.chats.get(driver.chat.id)).runTurn("Again");
      expect([
        getMessagesByRole(fixture.getLastRequest(), "user").length,
        getSystemPrompt(fixture.getLastRequest()).includes("palindrome"),
      ]).toEqual([2, false]);
    });

    test("limits the injected text, can be disabled per chat or workspace, and deletes all notes", async () => {
      const { memory } = fixture.workspace;
      for (const letter of "abc") {
        await memory.saveNote(letter.repeat(3500), []);
      }
      const driver = fixture.createChat();
      await driver.runTurn("Hello");
      expect(driver.getEntries("memory")[0].text.length).toBeLessThanOrEqual(8000);
      await fixture.createChat({ memory: { off: true } }).runTurn("Hello");
      expect(getSystemPrompt(fixture.getLastRequest())).not.toContain("Notes remembered");
      await memory.setEnabled(false);
      fixture.queueReplies(toolCall("memory_remember", { text: "Unwanted" }));
      await fixture.createChat().runTurn("Hello");
      expect([
        getSystemPrompt(fixture.getLastRequest()).includes("Notes remembered"),
        getMessagesByRole(fixture.getLastRequest(), "tool"),
      ]).toEqual([false, ["The user has turned memory off here."]]);
      await memory.setEnabled(true);
      await deleteAllNotes();
      expect(await memory.listNotes()).toEqual([]);
    });
  });

  describe("connected to agentmemory", () => {
    beforeAll(() => connectWorkspace(fixture.workspace));

    test("captures a session's lifecycle as observations that all have text, with secrets redacted", async () => {
      fixture.updateSettings({ fallbackModels: ["lab/beta"] });
      const driver = fixture.createChat();
      fixture.queueReplies(
        editCall(fixture.path("src/pay.ts"), "pay", "paid"),
        shellCall("echo API_KEY=hunter2hunter2; exit 1"),
        { status: 402 },
        { text: "It failed." },
      );
      await driver.runTurn("Fix it; my password=hunter2hunter2", ALLOW);
      const { sessionId } = driver.chat.record.session;
      await fixture.workspace.chats.close(driver.chat);
      const sessionRequests = server.requests.filter(({ body }) => body.sessionId === sessionId && body.cwd);
      expect(sessionRequests.map(({ route, body }) => body.hookType ?? route)).toEqual([
        "session/start",
        "prompt_submit",
        "post_tool_use",
        "post_tool_failure",
        "post_tool_use",
      ]);
      expect(sessionRequests.at(-1).body.data.tool_output).toMatch(/Alpha failed.*It failed/s);
      expect(JSON.stringify(server.requests)).not.toContain("hunter2");
      expect(server.requests.slice(-2).map(({ route }) => route)).toEqual(["session/end", "consolidate-pipeline"]);
      const observations = server.rows(`mem:obs:${sessionId}`);
      expect([observations.length, observations.every(({ narrative }) => narrative), observations[1].files]).toEqual([
        4,
        true,
        [fixture.path("src/pay.ts")],
      ]);
      expect(server.rows("mem:sessions").find(({ id }) => id === sessionId)).toMatchObject({
        status: "completed",
        project: expect.stringMatching(/^my_caf_-\w{12}$/),
      });
    });

    test("does not capture a session if OpenCode can load agentmemory's capture plugin", async () => {
      const pluginPath = join(fixture.home, ".config/opencode/plugins/agentmemory-capture.txt");
      fixture.writeAbsolute(pluginPath, "export const Capture = async () => ({});");
      const driver = fixture.createChat();
      await driver.runTurn("Hello");
      rmSync(pluginPath);
      await fixture.workspace.chats.close(driver.chat);
      const wasCaptured = server.requests.some(
        ({ route, body }) => route === "observe" && body.sessionId === driver.chat.record.session.sessionId,
      );
      // 2.x cannot load this plugin, because it has no `setup` function.
      expect(wasCaptured).toBe(generation === "2.x");
    });

    test.each(["down", "slow", "nonsense"])(
      "a server with the fault '%s' blocks no turn, is reported offline, and is used again after it recovers",
      async (fault) => {
        const { memory } = fixture.workspace;
        await memory.saveNote("Back in business.", []);
        server.fault = fault;
        const driver = fixture.createChat();
        expect((await driver.runTurn("Hello")).end.outcome).toBe("done");
        expect(memory.isOffline).toBe(true);
        if (fault !== "slow") {
          await expect(memory.saveNote("Lost?", [])).rejects.toThrow(/offline/);
        }
        server.fault = undefined;
        await driver.runTurn("Again");
        expect([memory.isOffline, getSystemPrompt(fixture.getLastRequest()).includes("Back in business.")]).toEqual([
          false,
          true,
        ]);
      },
    );
  });
});
