// Runs a workspace in a child process, so that the soak test can kill it. An IPC message is a key of `ACTIONS`,
// followed by the arguments.
import { DEFAULT_SETTINGS } from "../../src/core/base/settings";
import { Workspace } from "../../src/core/workspace";

const [root, distDirectory, chatId] = process.argv.slice(2);
const settings = { ...DEFAULT_SETTINGS, fallbackModels: ["lab/beta"] };
const warnings = [];
const noop = () => {};
const workspace = new Workspace({
  getRoots: () => [root],
  env: process.env,
  distDirectory,
  version: "0",
  log: { info: noop, warn: noop },
  warn: (message) => warnings.push(message),
  getSettings: () => settings,
});
const chat = workspace.chats.get(chatId);

const ACTIONS = {
  getState: () => ({ ...chat.state, draft: chat.record.draft, warnings, agentPid: chat.controller.session?.agent.pid }),
  sendMessage(text, draft) {
    chat.outbox.setDraft(draft);
    chat.submit({ text, attachments: [] });
  },
  allowRequest: (requestId) => chat.controller.requests.submitAnswer(requestId, { type: "allow" }),
  /** Returns the result of the second answer. */
  allowRequestTwice(requestId) {
    ACTIONS.allowRequest(requestId);
    return ACTIONS.allowRequest(requestId);
  },
  cancelTurn: () => chat.cancel(),
  resumeQueue: () => chat.resumeQueue(),
  restartAgents: () => workspace.pool.restart(),
  undoChanges: () => chat.review.undo(chat.review.files.map(({ path }) => path)),
  closeWorkspace: () => workspace.close(),
};

process.on("message", async ([action, ...args]) => process.send({ value: await ACTIONS[action](...args) }));
