import { expect, test } from "vitest";
import { isChatLocked } from "../../src/core/chat/chat-lock";
import { createFakeWorkspace } from "../support/core";

test("a task's chat that fails to open releases its lock", async () => {
  const { chats } = createFakeWorkspace().workspace;
  const id = chats.create({ kind: "task" });
  expect(() => chats.get(id)).toThrow(/There is no task/);
  await expect.poll(() => isChatLocked(chats.getChatDirectory(id))).toBe(false);
});

test("cancel stops a compaction in the chat of a finished task", async () => {
  const { workspace } = createFakeWorkspace();
  const id = workspace.chats.create({ kind: "task", agent: "fake" });
  const task = { id, title: "Task", root: workspace.root, state: "done", pid: 0, createdAt: 0, timeoutSeconds: 60 };
  workspace.taskScheduler.store.write(task);
  const chat = workspace.chats.get(id);
  chat.compact();
  expect(chat.isBusy).toBe(true);
  chat.cancel();
  await chat.waitUntilIdle();
  // An uncancelled compaction fails on the fake agent, which has no compact command.
  expect({ error: chat.state.problem, turn: chat.transcript.latestTurn }).toEqual({ error: null, turn: undefined });
});
