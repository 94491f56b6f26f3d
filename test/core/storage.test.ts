import fc from "fast-check";
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ChatLog } from "../../src/core/chat/chat-log";
import { exportChat } from "../../src/core/chat/export";
import { findInChat } from "../../src/core/chat/search";
import { AgentMemoryConnection } from "../../src/core/memory/agentmemory-connection";
import { AgentRegistry } from "../../src/core/registry/registry";
import { NO_PREVIOUS_PAGE } from "../../src/shared/protocol";
import { replayEvents, getReplyText } from "../../src/shared/transcript";
import { createFakeWorkspace, buildFakeAgentPrompt } from "../support/core";
import { ROOT } from "../support/project";
import { assertProperty } from "../support/property";

/** Stores and closes a chat with two turns. `reopenChat` opens it in a new workspace. */
async function createStoredChat() {
  const project = createFakeWorkspace();
  const driver = project.openChat();
  await driver.runTurn("One");
  await driver.runTurn("Two");
  await project.workspace.close();
  const { id, directory } = driver.chat;
  const workspace = project.openAnotherWorkspace();
  return {
    workspace,
    directory,
    logFile: join(directory, "events.jsonl"),
    recordFile: join(directory, "chat.json"),
    reopenChat: () => project.openChat(workspace, id),
  };
}

/** Returns the URL of a registry that responds with 503, so that `listAgents` falls back to its cache. */
async function startUnavailableRegistry() {
  const server = createServer((_request, response) => response.writeHead(503).end()).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}

test("the pages of a log, read backwards, equal a replay of all events", async () => {
  const { base } = createFakeWorkspace();
  let logCount = 0;
  await assertProperty(
    fc.array(fc.constantFrom(0, 10, 65_000, 70_000, 300_000), { maxLength: 12 }),
    fc.integer({ min: 1, max: 5 }),
    (lengths, pageSize) => {
      const log = new ChatLog(join(base, `log${logCount++}`));
      const events = lengths.flatMap((length, index) => [
        { id: `t${index}`, at: index, type: "turn" },
        { type: "text", id: "m", text: `\n{"type":"turn"} é${"x".repeat(length)}` },
      ]);
      for (const event of events) {
        log.append([event]);
      }
      const turns = [];
      let cursor;
      do {
        const page = log.readPage(cursor, pageSize);
        turns.unshift(...page.turns);
        cursor = page.cursor;
      } while (cursor !== NO_PREVIOUS_PAGE);
      expect(turns).toEqual(replayEvents(events));
    },
    { numRuns: 40 },
  );
});

test("a truncated last line is skipped with a warning, and the other lines are read", async () => {
  const { logFile, reopenChat, workspace } = await createStoredChat();
  appendFileSync(
    logFile,
    '{"type":"turn","id":"three","at":1,"message":{"type":"user","text":"Three","attachments":[]}}\n{"type":"text","id":"m","te',
  );
  const driver = reopenChat();
  await driver.runTurn("Four");
  expect(driver.getTurns().map((turn) => [turn.entries[0].text, turn.end.outcome])).toEqual([
    ["One", "done"],
    ["Two", "done"],
    ["Three", "stopped"],
    ["Four", "done"],
  ]);
  expect(workspace.options.warnings).toEqual([expect.stringMatching(/damaged/)]);
});

test("a corrupt record is renamed to a backup, and the transcript still opens", async () => {
  const { recordFile, directory, reopenChat, workspace } = await createStoredChat();
  writeFileSync(recordFile, '{"version":1,"draft":"precious');
  expect(reopenChat().getTurns()).toHaveLength(2);
  const backupName = readdirSync(directory).find((name) => name.includes("damaged"));
  expect(readFileSync(join(directory, backupName), "utf8")).toContain("precious");
  expect(workspace.options.warnings).toEqual([expect.stringContaining(backupName)]);
});

test.each(["recordFile", "logFile"])("a %s of a newer version is rejected and not modified", async (fileKey) => {
  const storedChat = await createStoredChat();
  const newerContent = readFileSync(storedChat[fileKey], "utf8").replace(/"version":\d+/, '"version":99');
  writeFileSync(storedChat[fileKey], newerContent);
  expect(storedChat.reopenChat).toThrow(/newer Pillion/);
  await storedChat.workspace.close();
  expect(readFileSync(storedChat[fileKey], "utf8")).toBe(newerContent);
});

test("a chat continues with a warning while log writes fail, and persists every turn afterwards", async () => {
  const { logFile, reopenChat, workspace } = await createStoredChat();
  const driver = reopenChat();
  const originalContent = readFileSync(logFile);
  // A directory at `logFile` makes writes fail even for root, as a full or read-only disk does.
  rmSync(logFile);
  mkdirSync(logFile);
  expect(getReplyText(await driver.runTurn("Three"))).toBe("Echo: Three");
  expect(workspace.options.warnings).toEqual([expect.stringMatching(/cannot write to its data folder/)]);
  rmSync(logFile, { recursive: true });
  writeFileSync(logFile, originalContent);
  await driver.runTurn("Four");
  expect(driver.getTurns().map(getReplyText)).toEqual(["One", "Two", "Three", "Four"].map((text) => `Echo: ${text}`));
});

test("the data directory and chat files are accessible only to their owner", async () => {
  const { workspace, logFile, recordFile } = await createStoredChat();
  expect([workspace.dataDirectory, logFile, recordFile].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0, 0]);
});

test("search, findInChat and exportChat read stored chats", async () => {
  const { openChat, workspace, root } = createFakeWorkspace();
  const firstDriver = openChat();
  const secondDriver = openChat();
  await firstDriver.runTurn("How do migrations roll back?");
  await secondDriver.runTurn("数据库的连接池");
  const searchChatIds = async (query) =>
    (await workspace.search.search(query, { match: "all" })).map(({ chatId }) => chatId);
  expect([await searchChatIds("migra roll"), await searchChatIds("连接"), await searchChatIds("zebra")]).toEqual([
    [firstDriver.chat.id],
    [secondDriver.chat.id],
    [],
  ]);
  const { id } = await firstDriver.runTurn(buildFakeAgentPrompt({ say: "A ZEBRA." }));
  expect([await searchChatIds("zebra"), await findInChat(firstDriver.chat.transcript.log, "a zebra")]).toEqual([
    [firstDriver.chat.id],
    [id],
  ]);
  expect(exportChat("Title", firstDriver.chat.transcript.log, [root])).toMatch(
    /^# Title\n\n## You\n\n> How do migrations roll back\?\n\nEcho: How/,
  );
});

test("every stored format of version 1 opens without data loss", async () => {
  const { workspace, openAnotherWorkspace, root, read, write, env } = createFakeWorkspace();
  const fixtureDirectory = join(ROOT, "test/fixtures/version-1");
  cpSync(join(fixtureDirectory, "data"), workspace.dataDirectory, { recursive: true });
  cpSync(join(fixtureDirectory, "workspace"), workspace.storageDirectory, { recursive: true });
  for (const name of ["reviews/chat-1.json", "tasks/task-1.json"]) {
    const file = join(workspace.storageDirectory, name);
    writeFileSync(file, readFileSync(file, "utf8").replaceAll("/project", JSON.stringify(root).slice(1, -1)));
  }
  write("a.txt", "one\n2\n");
  const reopenedWorkspace = openAnotherWorkspace();
  const chat = reopenedWorkspace.chats.get(reopenedWorkspace.state.read().currentChat);
  expect(chat.record).toMatchObject({
    title: "A stored chat",
    draft: "half a thought",
    queue: [{ text: "queued" }],
    session: { sessionId: "ses_1", chosen: { model: "lab/beta" } },
  });
  const [turn] = chat.transcript.readLatestPage().turns;
  expect(turn.entries.map(({ type }) => type)).toEqual([
    "user",
    "memory",
    "thought",
    "tool",
    "plan",
    "answers",
    "notice",
    "compaction",
    "text",
  ]);
  expect(chat.files.readFile(turn.entries[0].attachments[0].id).toString()).toBe("attached");
  expect((await chat.review.previewRewind({ turnIds: new Set(), startedAt: 1 })).restored).toHaveLength(1);
  await chat.review.undo(chat.review.files.map(({ path }) => path));
  expect(read("a.txt")).toBe("one\ntwo\n");
  expect(reopenedWorkspace.state.read().rules.map(({ kind }) => kind)).toEqual([
    "command",
    "edits",
    "edit",
    "read",
    "fetch",
    "tool",
    "project",
  ]);
  expect(await reopenedWorkspace.memory.listNotes()).toMatchObject([{ text: "Deploys go out on Tuesdays." }]);
  expect(reopenedWorkspace.taskScheduler.list()).toMatchObject([{ id: "task-1", state: "done", response: "Done." }]);
  expect(reopenedWorkspace.agents.getLaunchConfig("added").args).toEqual(["-y", "added@1.0.0"]);
  expect([
    reopenedWorkspace.catalog.cachedModels[0].id,
    reopenedWorkspace.catalog.preferences.read().favourites,
  ]).toEqual(["lab/alpha", ["lab/beta"]]);
  expect(new AgentMemoryConnection(reopenedWorkspace).url).toBe("http://localhost:3999");
  const registry = new AgentRegistry(
    reopenedWorkspace.dataDirectory,
    reopenedWorkspace.agents,
    { ...env, PILLION_REGISTRY_URL: await startUnavailableRegistry() },
    () => {},
  );
  expect((await registry.listAgents()).agents).toMatchObject([{ id: "added", status: "added" }]);
  expect(reopenedWorkspace.options.warnings).toEqual([]);
});
