import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/core/base/settings";
import { Workspace } from "../../src/core/workspace";
import { createOpenCodeProject, ROOT, createTempProject } from "./project";

export function openWorkspace(project, { settings, editor, roots } = {}) {
  const options = {
    getRoots: () => roots ?? [project.root],
    env: project.env,
    distDirectory: join(ROOT, "dist"),
    version: "0.0.0",
    logLines: [],
    warnings: [],
    settings: { ...DEFAULT_SETTINGS, ...settings },
    log: { info: (line) => options.logLines.push(line), warn: (line) => options.logLines.push(line) },
    warn: (message) => options.warnings.push(message),
    getSettings: () => options.settings,
    editor,
  };
  return new Workspace(options);
}

/** Drives `chat` through the same calls as the panel. */
export function createChatDriver(workspace, chat = workspace.chats.get(workspace.chats.create({}))) {
  const driver = {
    chat,
    send: (text, { interrupt } = {}) => chat.submit({ text, attachments: [] }, { interrupt }),
    async waitUntilIdle() {
      await chat.waitUntilIdle();
      return chat.transcript.latestTurn;
    },
    /**
     * Runs a turn and returns it, with its requests as `receivedRequests`. Each request gets `answer`, which may be a
     * function of the request. The default rejects a permission request and leaves a question's fields empty.
     */
    async runTurn(text, answer) {
      const receivedRequests = [];
      const listener = chat.transcript.onDidFlush(() => {
        for (const request of chat.state.requests) {
          receivedRequests.push(request);
          const defaultAnswer = request.type === "question" ? { type: "values", values: {} } : { type: "reject" };
          driver.submitAnswer(request, (typeof answer === "function" ? answer(request) : answer) ?? defaultAnswer);
        }
      });
      if (text) {
        driver.send(text);
      }
      const turn = await driver.waitUntilIdle();
      listener.dispose();
      return { ...turn, receivedRequests };
    },
    async waitForRequests(count = 1) {
      await expect.poll(() => chat.state.requests.length).toBe(count);
      return chat.state.requests;
    },
    submitAnswer: (request, answer) => chat.controller.requests.submitAnswer(request.id, answer),
    getEntries: (type) => (chat.transcript.latestTurn?.entries ?? []).filter((entry) => entry.type === type),
    getTurns: () => [...chat.transcript.log.readPages()].reverse().flatMap(({ turns }) => turns),
    getModelOption: () => chat.state.options.find(({ category }) => category === "model"),
    getAgentPid: () => chat.controller.session.agent.pid,
  };
  return driver;
}

export const ALLOW = { type: "allow" };

/** Shares one real OpenCode process among the tests of a suite. Chats and settings are reset before each test. */
export function useOpenCode(generation, options = {}) {
  const fixture = {
    updateSettings(settings) {
      fixture.workspace.options.settings = { ...fixture.workspace.options.settings, ...settings };
    },
    createChat: (init = {}) =>
      createChatDriver(fixture.workspace, fixture.workspace.chats.get(fixture.workspace.chats.create(init))),
    queueReplies: (...replies) => fixture.model.queue.push(...replies),
    getLastRequest: () => fixture.model.requests.at(-1),
    /** Closes and reopens the workspace, as an editor restart does. Returns a new driver for the chat of `driver`. */
    async reopen(driver) {
      await fixture.workspace.close();
      fixture.workspace = openWorkspace(fixture, options);
      return driver && createChatDriver(fixture.workspace, fixture.workspace.chats.get(driver.chat.id));
    },
  };
  beforeAll(async () => {
    Object.assign(fixture, await createOpenCodeProject(generation, options));
    await options.prepare?.(fixture);
    fixture.workspace = openWorkspace(fixture, options);
  });
  beforeEach(async () => {
    await Promise.all(fixture.workspace.chats.openChats.map((chat) => fixture.workspace.chats.close(chat)));
    fixture.model.queue.length = 0;
    fixture.model.requests.length = 0;
    fixture.model.fallback = { text: "ok" };
    fixture.updateSettings({ ...DEFAULT_SETTINGS, ...options.settings });
    for (const name of ["alpha", "beta", "gamma"]) {
      fixture.workspace.cooldowns.clearCooldown(`lab/${name}`);
    }
    await fixture.workspace.state.update((state) => {
      state.rules = [];
    });
  });
  afterAll(async () => {
    await fixture.workspace.close();
    fixture.remove();
  });
  return fixture;
}

export const FAKE_AGENT = {
  command: process.execPath,
  args: [join(ROOT, "test/support/fake-agent.mjs")],
  name: "Fake",
};

/** Creates a workspace that is closed after the current test. `openChat` uses the fake agent by default. */
export function createFakeWorkspace({ files, env, ...options } = {}) {
  const project = createTempProject(files);
  const settings = { agents: { fake: { ...FAKE_AGENT, env } }, ...options.settings };
  const workspaces = [];
  const openAnotherWorkspace = () => {
    workspaces.push(openWorkspace(project, { ...options, settings }));
    return workspaces.at(-1);
  };
  onTestFinished(async () => {
    for (const openedWorkspace of workspaces) {
      await openedWorkspace.close();
    }
    project.remove();
  });
  const workspace = openAnotherWorkspace();
  const openChat = (chatWorkspace = workspace, chatId = chatWorkspace.chats.create({ agent: "fake" })) =>
    createChatDriver(chatWorkspace, chatWorkspace.chats.get(chatId));
  return { ...project, workspace, openAnotherWorkspace, openChat };
}

/** Returns a prompt that makes the fake agent execute `steps`. */
export const buildFakeAgentPrompt = (...steps) => `do ${JSON.stringify(steps)}`;

export function buildPermissionRequest(toolCallId, toolCall) {
  const options = ["allow_once", "allow_always", "reject_once"].map((kind) => ({ optionId: kind, kind, name: kind }));
  return ["session/request_permission", { toolCall: { toolCallId, title: toolCallId, ...toolCall }, options }];
}
