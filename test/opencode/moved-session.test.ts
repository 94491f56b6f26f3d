import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ALLOW, createChatDriver, openWorkspace } from "../support/core";
import { GENERATIONS, createOpenCodeProject, getMessagesByRole, shellCall } from "../support/project";

test.each(GENERATIONS)(
  "a chat continues in a new session after its directory is renamed, on OpenCode %s",
  async (generation) => {
    const project = await createOpenCodeProject(generation);
    let workspace = openWorkspace(project);
    onTestFinished(async () => {
      await workspace.close();
      project.remove();
    });
    const originalDriver = createChatDriver(workspace);
    await originalDriver.runTurn("The word is zebra.");
    await workspace.close();
    const root = join(project.base, "renamed");
    renameSync(project.root, root);
    workspace = openWorkspace({ ...project, root });
    const driver = createChatDriver(workspace, workspace.chats.get(originalDriver.chat.id));
    project.model.queue.push(shellCall("pwd"));
    await driver.runTurn("Where are we?", ALLOW);
    expect(driver.getEntries("tool")[0].output.text.trim()).toBe(root);
    expect(driver.getEntries("notice")).toMatchObject([{ message: expect.stringContaining("a new one was started") }]);
    await driver.runTurn("Thanks");
    expect(driver.getEntries("notice")).toEqual([]);
    expect(getMessagesByRole(project.model.requests.at(-1), "user")).toEqual([
      expect.stringMatching(/^Where are we\?[^]*The word is zebra/),
      "Thanks",
    ]);
  },
);

test("a chat that was only viewed under another first root keeps its session", async () => {
  const project = await createOpenCodeProject("2.x");
  const roots = [project.root, project.home];
  let workspace = openWorkspace(project, { roots });
  onTestFinished(async () => {
    await workspace.close();
    project.remove();
  });
  const originalDriver = createChatDriver(workspace);
  await originalDriver.runTurn("One");
  await workspace.close();
  workspace = openWorkspace(project, { roots: roots.toReversed() });
  const viewedChat = workspace.chats.get(originalDriver.chat.id);
  await viewedChat.preloadSession();
  expect(viewedChat.state.problem).toBeNull();
  await workspace.close();
  workspace = openWorkspace(project, { roots });
  await createChatDriver(workspace, workspace.chats.get(originalDriver.chat.id)).runTurn("Two");
  expect(getMessagesByRole(project.model.requests.at(-1), "user")).toEqual(["One", "Two"]);
});
