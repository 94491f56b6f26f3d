import { expect, test } from "vitest";
import { deleteChat, forkChat } from "../../src/core/chat/history";
import { createFakeWorkspace } from "../support/core";

test("every mutation of a chat that another window owns throws, and succeeds after requestTakeover", async () => {
  const project = createFakeWorkspace();
  const queue = [{ id: "m", text: "Queued", attachments: [] }];
  const id = project.workspace.chats.create({ agent: "fake", queue });
  project.workspace.chats.get(id);
  const workspace = project.openAnotherWorkspace();
  const chat = workspace.chats.get(id);
  const originalRecord = JSON.stringify(chat.record);
  const mutations = {
    rename: () => chat.rename("New"),
    setApprovals: () => chat.setApprovals("auto"),
    toggleMemory: () => chat.toggleMemory(),
    clearDraft: () => chat.outbox.clearDraft(),
    setDraft: () => chat.outbox.setDraft("Draft"),
    addAttachment: () => chat.outbox.addAttachment({ id: "a", kind: "link", label: "a" }),
    removeAttachment: () => chat.outbox.removeAttachment("a"),
    removeMessage: () => chat.outbox.removeMessage("m"),
    sendQueued: () => chat.sendQueued("m"),
    submit: () => chat.submit({ text: "Hello", attachments: [] }),
    resumeQueue: () => chat.resumeQueue(),
    retry: () => chat.retry(),
    compact: () => chat.compact(),
    selectOption: () => chat.controller.selectOption("model", "other"),
    forkChat: () => forkChat(workspace, chat),
    deleteChat: () => deleteChat(workspace, chat),
  };
  for (const [name, mutate] of Object.entries(mutations)) {
    await expect(async () => mutate(), name).rejects.toThrow("This chat is open in another window.");
  }
  expect(JSON.stringify(chat.record)).toBe(originalRecord);
  chat.requestTakeover();
  await expect.poll(() => chat.isReadOnly).toBe(false);
  mutations.rename();
  await workspace.close();
  expect(project.openAnotherWorkspace().chats.get(id).title).toBe("New");
});
