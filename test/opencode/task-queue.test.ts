import { describe, expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/core/base/settings";
import { useOpenCode } from "../support/core";
import { GENERATIONS, getMessagesByRole } from "../support/project";

describe.each(GENERATIONS)("a task's messages on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation);
  const createMessage = (text) => ({ text, attachments: [] });
  const createSelectionAttachments = (files) => [
    { id: files.writeContent("selected code"), kind: "text", label: "a.txt" },
  ];
  const getUserMessages = () => getMessagesByRole(fixture.getLastRequest(), "user");

  test("stay queued while OpenCode cannot start, also across a restart, and are then sent in order", async () => {
    const id = fixture.workspace.taskScheduler.create({ title: "Task", prompt: "First" });
    await fixture.workspace.taskScheduler.run(id);
    await fixture.workspace.pool.restart();
    fixture.updateSettings({ opencode: { ...DEFAULT_SETTINGS.opencode, path: fixture.path("missing") } });
    for (const text of ["Second", "Third"]) {
      expect(await fixture.workspace.taskScheduler.run(id, createMessage(text))).toMatchObject({
        fault: "agent-missing",
      });
    }
    await fixture.reopen();
    expect(fixture.workspace.chats.get(id).state.queue).toMatchObject([{ text: "Second" }, { text: "Third" }]);
    expect(await fixture.workspace.taskScheduler.run(id)).toMatchObject({ state: "done" });
    expect(getUserMessages()).toEqual(["First", "Second", "Third"]);
  });

  test("stay queued with their attachments if the task is cancelled before it starts, independently of the draft", async () => {
    const { taskScheduler, chats } = fixture.workspace;
    const id = taskScheduler.create({ title: "Task", prompt: "First", createAttachments: createSelectionAttachments });
    fixture.updateSettings({ intern: { ...DEFAULT_SETTINGS.intern, maxParallel: 0 } });
    for (const followUp of [undefined, createMessage("Second")]) {
      const taskPromise = taskScheduler.run(id, followUp);
      taskScheduler.cancel(id);
      expect(await taskPromise).toMatchObject({ state: "cancelled" });
    }
    chats.get(id).outbox.setDraft("A draft");
    fixture.updateSettings({ intern: DEFAULT_SETTINGS.intern });
    await taskScheduler.run(id, createMessage("Third"));
    expect(getUserMessages()).toEqual([expect.stringMatching(/^First[^]*selected code/), "Second", "Third"]);
    expect(chats.get(id).record.draft).toBe("A draft");
  });

  test("include a prompt that version 1 stored in the draft", async () => {
    const { taskScheduler, chats } = fixture.workspace;
    const id = taskScheduler.create({ title: "Task", prompt: "First", createAttachments: createSelectionAttachments });
    const { outbox, record } = chats.get(id);
    outbox.restoreToDraft(outbox.removeMessage(record.queue[0].id));
    await taskScheduler.run(id, createMessage("Second"));
    expect(getUserMessages()).toEqual([expect.stringMatching(/^First[^]*selected code/), "Second"]);
  });

  test("include a message that was logged but not delivered before the process exited", async () => {
    const { taskScheduler, chats } = fixture.workspace;
    const id = taskScheduler.create({ title: "Task", prompt: "First" });
    const [message] = chats.list().find((chat) => chat.id === id).record.queue;
    chats.getChatLog(id).append([{ type: "turn", id: message.id, at: 1, message: { ...message, type: "user" } }]);
    await taskScheduler.run(id, createMessage("Second"));
    expect(getUserMessages()).toEqual(["First", "Second"]);
  });
});
