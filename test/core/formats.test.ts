import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { ChatLog } from "../../src/core/chat/chat-log";
import { AgentMemoryConnection } from "../../src/core/memory/agentmemory-connection";
import { pruneExpiredData } from "../../src/core/maintenance/cleanup";
import { getFormatVersion, JsonFile } from "../../src/core/storage/json-file";
import { createFakeWorkspace } from "../support/core";
import { ROOT, createTempProject } from "../support/project";

const NEWER_JSON = '{"version":99,"addedKey":"precious"}';
const NEWER_LOG = '{"format":"pillion-chat","version":99}\n{"type":"addedEvent"}\n';
const readText = (file) => readFileSync(file, "utf8");

function createTempFile(content) {
  const project = createTempProject({ file: content });
  onTestFinished(project.remove);
  return project.path("file");
}

/** Every exported `*_FORMAT` that has a schema, by name. */
async function discoverFormats() {
  const formats = {};
  const sourceDirectory = join(ROOT, "src/core");
  for (const name of readdirSync(sourceDirectory, { recursive: true })) {
    const file = join(sourceDirectory, name);
    if (!name.endsWith(".ts") || !/export const \w+_FORMAT\b/.test(readText(file))) {
      continue;
    }
    for (const [exportName, value] of Object.entries(await import(file))) {
      if (exportName.endsWith("_FORMAT") && value.schema) {
        formats[exportName] = value;
      }
    }
  }
  return formats;
}

test("a format's schema changes only together with its version", async () => {
  const formats = await discoverFormats();
  expect(Object.keys(formats)).toEqual(expect.arrayContaining(["CHAT_FORMAT", "REVIEW_FORMAT", "WORKSPACE_FORMAT"]));
  for (const [name, format] of Object.entries(formats)) {
    const baseName = name
      .replace(/_FORMAT$/, "")
      .replaceAll("_", "-")
      .toLowerCase();
    const file = join(ROOT, "test/fixtures/schemas", `${baseName}.v${getFormatVersion(format)}.json`);
    const schema = JSON.parse(JSON.stringify(z.toJSONSchema(format.schema, { io: "input" })));
    // An existing snapshot is never overwritten: files of that version are on users' disks.
    if (process.env.ADD_SCHEMAS && !existsSync(file)) {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, `${JSON.stringify(schema, undefined, 2)}\n`);
    }
    expect(existsSync(file), `${file} is missing. Run this test with ADD_SCHEMAS=1.`).toBe(true);
    expect.soft(schema, `The schema of ${name} changed. Add a migration.`).toEqual(JSON.parse(readText(file)));
  }
});

test("migrations run in order, starting at the file's version", () => {
  const file = createTempFile('{"version":2,"steps":"a"}');
  const migrations = ["1", "2", "3"].map((step) => (json) => ({ steps: json.steps + step }));
  const jsonFile = new JsonFile(file, { schema: z.object({ steps: z.string() }), migrations }, expect.fail);
  jsonFile.write(jsonFile.read());
  expect(JSON.parse(readText(file))).toEqual({ version: 4, steps: "a23" });
});

test("a migration that throws leaves the file unchanged on read, write and remove", async () => {
  const original = '{"version":1,"text":"precious"}';
  const file = createTempFile(original);
  const jsonFile = new JsonFile(file, { schema: z.object({}), migrations: [(json) => json.missing.key] }, expect.fail);
  for (const operation of [() => jsonFile.read(), () => jsonFile.write({}), () => jsonFile.remove()]) {
    expect(operation).toThrow(expect.objectContaining({ code: "migration-failed" }));
  }
  expect(readText(file)).toBe(original);
});

test("an older log is migrated when read, and rewritten before the first append", () => {
  const file = createTempFile('{"format":"pillion-chat","version":1}\n{"type":"turn","id":"a","at":1}\n{"torn');
  const log = new ChatLog(file, undefined, { migrations: [(event) => ({ ...event, at: event.at * 1000 })] });
  const getTimestamps = () => log.readPage().turns.map(({ at }) => at);
  expect(getTimestamps()).toEqual([1000]);
  log.append([{ type: "turn", id: "b", at: 2000 }]);
  expect(getTimestamps()).toEqual([1000, 2000]);
  expect(readText(file)).toContain('{"torn\n');
  expect(() => new ChatLog(file).append([{ type: "turn", id: "c", at: 3 }])).toThrow(/newer Pillion/);
});

test.each([
  ["chat.json", NEWER_JSON],
  ["events.jsonl", NEWER_LOG],
])("a newer %s written while its chat is open is neither overwritten nor deleted", async (name, content) => {
  const { openChat, workspace } = createFakeWorkspace();
  const sender = openChat();
  const deleter = openChat();
  const files = [sender, deleter].map((driver) => join(driver.chat.directory, name));
  await sender.runTurn("One");
  for (const file of files) {
    writeFileSync(file, content);
  }
  expect(() => sender.send("Two")).toThrow(/newer Pillion/);
  expect(sender.chat.state).toMatchObject({
    readOnly: true,
    problem: { message: expect.stringMatching(/newer Pillion/) },
  });
  await expect(workspace.chats.remove(deleter.chat)).rejects.toThrow(/newer Pillion/);
  await workspace.close();
  expect(files.map(readText)).toEqual([content, content]);
});

test("a window that acquires the lock of a chat in a newer format keeps it read-only", async () => {
  const { openChat, workspace, openAnotherWorkspace } = createFakeWorkspace();
  const owner = openChat();
  const secondWorkspace = openAnotherWorkspace();
  const viewer = openChat(secondWorkspace, owner.chat.id);
  const file = join(owner.chat.directory, "chat.json");
  await workspace.close();
  writeFileSync(file, NEWER_JSON);
  await expect.poll(() => viewer.chat.state.problem?.message).toMatch(/newer Pillion/);
  await secondWorkspace.close();
  expect(readText(file)).toBe(NEWER_JSON);
});

test("tasks, the memory connection and cleanup do not modify files in a newer format", async () => {
  const { workspace } = createFakeWorkspace();
  const { store } = workspace.taskScheduler;
  const task = store.get(workspace.taskScheduler.create({ title: "Task", prompt: "Go" }));
  const jsonFiles = [join(store.directory, `${task.id}.json`), join(workspace.dataDirectory, "agentmemory.json")];
  for (const file of jsonFiles) {
    writeFileSync(file, NEWER_JSON);
  }
  const log = workspace.chats.getChatLog(workspace.chats.create({ kind: "model", updatedAt: 1 }));
  writeFileSync(log.file, NEWER_LOG);
  expect(() => store.write(task)).toThrow(/newer Pillion/);
  expect(() => store.remove(task.id)).toThrow(/newer Pillion/);
  expect(() => new AgentMemoryConnection(workspace).disconnect()).toThrow(/newer Pillion/);
  await expect(pruneExpiredData(workspace)).rejects.toThrow(/newer Pillion/);
  expect([...jsonFiles, log.file].map(readText)).toEqual([NEWER_JSON, NEWER_JSON, NEWER_LOG]);
});
