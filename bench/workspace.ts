import { join } from "node:path";
import { DEFAULT_SETTINGS } from "../src/core/base/settings";
import { Workspace } from "../src/core/workspace";
import { ROOT } from "../test/support/project";

export const openWorkspace = (project, settings = {}) => {
  const mergedSettings = { ...DEFAULT_SETTINGS, ...settings };
  const noop = () => {};
  return new Workspace({
    getRoots: () => [project.root],
    env: project.env,
    distDirectory: join(ROOT, "dist"),
    version: "0",
    log: { info: noop, warn: noop },
    warn: console.warn,
    getSettings: () => mergedSettings,
  });
};

export function startPillionClient(project, settings) {
  const workspace = openWorkspace(project, settings);
  const chat = workspace.chats.get(workspace.chats.create({}));
  return {
    workspace,
    chat,
    runTurn(text) {
      chat.submit({ text, attachments: [] });
      return chat.waitUntilIdle();
    },
    close: () => workspace.close(),
  };
}
