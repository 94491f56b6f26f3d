import axe from "axe-core";
import { linkSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { QUIET_SETTINGS, startEditor } from "../../scripts/editor.mjs";
import { packageExtension, createProbeClient } from "../../scripts/probe.mjs";
import { CACHE_DIRECTORY, ROOT } from "../../scripts/tools.mjs";
import { getProcessTree } from "./processes";
import { createOpenCodeProject, createTempProject } from "./project";

const AGENT_START_TIMEOUT_MS = 60_000;
export const THEMES = { dark: "Dark Modern", light: "Light Modern", "high-contrast": "Default High Contrast" };

/** Starts one editor with the packaged extension per suite, with real OpenCode if `generation` is defined. */
export function useEditor(generation, { files, config, prepare, ...options } = {}) {
  const ui = {
    queueReplies: (...replies) => ui.model.queue.push(...replies),
    getLastRequest: () => ui.model.requests.at(-1),
    getComposer: () => ui.frame.getByRole("textbox", { name: "Message", exact: true }),
    getButton: (name, container = ui.frame) => container.getByRole("button", { name, exact: true }),
    getCard: () => ui.frame.locator(".card"),
    getToast: (text = "") =>
      ui.page.locator(".notifications-toasts.visible .notification-toast").filter({ hasText: text }),
    getDialog: () => ui.page.locator(".monaco-dialog-box"),
    getModelStatusItem: () => ui.page.locator('[id="pillion.pillion.model"]'),
    getEditorLines: () => ui.page.locator(".editor-group-container.active .monaco-editor .view-lines").last(),
    getTreeItem: (text) => ui.page.locator(".part.sidebar").getByRole("treeitem").filter({ hasText: text }),
    getAgentPid: () => getProcessTree(ui.pid, /opencode\S* acp|fake-agent/)[0],
    /** Executes a command without the palette, and waits for its handler to return. */
    executeCommand: (...invocation) =>
      ui.api(async (vscode, args) => void (await vscode.commands.executeCommand(...args)), invocation),
    waitForActivation: () =>
      ui.api(async (vscode) => {
        await vscode.extensions.getExtension("pillion.pillion").activate();
      }),
    async openChat() {
      await ui.command("Pillion: Open Chat");
      // VS Code focuses a webview asynchronously, which would close a palette that was opened before then.
      ui.frame = await ui.webview(".composer textarea:focus");
    },
    async newChat(agentId = options.settings?.["pillion.defaultAgent"] ?? "opencode") {
      // The previous chat may be empty too, so its composer is marked to tell the two apart.
      if (ui.frame && !ui.frame.isDetached()) {
        await ui.frame.evaluate(() => document.querySelector(".composer")?.setAttribute("data-previous", ""));
      }
      await ui.executeCommand("pillion.newChat", agentId);
      ui.frame = await ui.webview(
        '[data-location="side-bar"]:has(.welcome) .composer:not([data-previous]) textarea:focus',
      );
    },
    async selectModel(name) {
      await ui.getModelStatusItem().click();
      await ui.pick(name);
      await expectText(ui.getModelStatusItem()).toContain(name);
    },
    /** Ends what an earlier test left open or pending, and restores `files`. */
    async resetWindow() {
      await ui.api(closeEverything);
      for (const [name, content] of Object.entries(files ?? {})) {
        ui.write(name, content);
      }
    },
    /** `resetWindow`, then an empty chat on the default model that has the side bar to itself. */
    async resetChat() {
      await ui.resetWindow();
      await ui.newChat();
      const expandedHeaders = ui.page.locator('.part.sidebar .pane-header[aria-expanded="true"]');
      for (let index = (await expandedHeaders.count()) - 1; index > 0; index--) {
        await expandedHeaders.nth(index).locator(".title").click();
      }
      // A new chat starts on the model that was last selected.
      const modelButton = ui.frame.getByRole("button", { name: /^Model/ });
      if (generation && !/alpha/i.test(await modelButton.innerText({ timeout: AGENT_START_TIMEOUT_MS }))) {
        await ui.selectModel("Alpha");
      }
    },
    /** Opens a window that closes with the test. Its probe replaces the socket of the first, which is then restored. */
    async openSecondWindow() {
      const socketPath = join(ui.base, "probe");
      linkSync(socketPath, `${socketPath}-first`);
      const secondWindow = await ui.openWindow();
      onTestFinished(async () => {
        await secondWindow.page.close();
        renameSync(`${socketPath}-first`, socketPath);
      });
      return secondWindow;
    },
    async send(text) {
      await ui.getComposer().fill(text);
      await ui.getComposer().press("Enter");
    },
    /** Waits for the text in the panel, and then for the turn to end. */
    async waitForReply(text) {
      await ui.frame.locator(".scroller").getByText(text).last().waitFor();
      await ui.getButton("Send").waitFor();
    },
    /** Sends `text` and waits for a turn in which the model returns `replies` and then a final text. */
    async runTurn(text, ...replies) {
      const finalText = `Reply ${++turnCount}.`;
      ui.queueReplies(...replies, { text: finalText });
      await ui.send(text);
      await ui.waitForReply(finalText);
    },
    async expandView(view) {
      const header = ui.page.locator(".part.sidebar .pane-header").filter({ hasText: view });
      if ((await header.getAttribute("aria-expanded")) === "false") {
        await header.locator(".title").click();
      }
    },
    /** Changes user settings until the end of the test. */
    async updateSettings(changes) {
      for (const key of Object.keys(changes)) {
        changedSettingKeys.add(key);
      }
      await ui.api(writeSettings, changes);
    },
    async setTheme(name) {
      await ui.updateSettings({ "workbench.colorTheme": THEMES[name] });
      await ui.frame.locator(`body.vscode-${name}`).waitFor();
    },
    async expectAccessible() {
      await ui.frame.evaluate(axe.source);
      const { violations } = await ui.frame.evaluate(() => globalThis.axe.run(document));
      const seriousViolations = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(
        seriousViolations.flatMap(({ id, nodes }) =>
          nodes.map(({ html, any }) => `${id}: ${html.slice(0, 100)} ${any[0]?.message ?? ""}`),
        ),
      ).toEqual([]);
    },
    /** Writes a screenshot to .cache/screenshots for manual inspection. */
    saveScreenshot: (name) =>
      ui.page.screenshot({
        path: join(CACHE_DIRECTORY, "screenshots", `${name.replace(/\W+/g, "-").slice(0, 60)}.png`),
      }),
  };
  let turnCount = 0;
  const changedSettingKeys = new Set();
  beforeAll(async () => {
    Object.assign(
      ui,
      generation ? await createOpenCodeProject(generation, { files, config }) : createTempProject(files),
    );
    const preparedOptions = await prepare?.(ui);
    const PROBE_SOCKET = join(ui.base, "probe");
    const vsix = [join(ROOT, "pillion.vsix"), await packageExtension("test/support/probe")];
    ui.api = createProbeClient(PROBE_SOCKET);
    Object.assign(
      ui,
      await startEditor({
        workspaceDirectory: ui.root,
        vsix,
        ...options,
        ...preparedOptions,
        env: { ...ui.env, PROBE_SOCKET, ...options.env, ...preparedOptions?.env },
      }),
    );
    // The palette is driven by mouse and keys, and a window drops such input during its initial layout.
    await ui.waitForActivation();
  });
  beforeEach(() => {
    if (ui.model) {
      ui.model.queue.length = 0;
    }
  });
  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") {
      await ui.saveScreenshot(`failed ${task.name}`);
      // An open menu would fail the tests that follow.
      await ui.page.keyboard.press("Escape");
    }
    if (changedSettingKeys.size) {
      const initialSettings = { ...QUIET_SETTINGS, ...options.settings };
      const entries = [...changedSettingKeys].map((key) => [key, initialSettings[key] ?? null]);
      changedSettingKeys.clear();
      await ui.api(writeSettings, Object.fromEntries(entries));
    }
  });
  afterAll(async () => {
    await ui.stop?.();
    ui.remove();
  });
  return ui;
}

/** Runs in the probe extension. A value of `null` removes the setting. */
async function writeSettings(vscode, values) {
  for (const [key, value] of Object.entries(values)) {
    await vscode.workspace.getConfiguration().update(key, value ?? undefined, vscode.ConfigurationTarget.Global);
  }
}

/** Runs in the probe extension. */
async function closeEverything({ commands, window, workspace }) {
  await commands.executeCommand("workbench.action.closeQuickOpen");
  await commands.executeCommand("pillion.stop");
  for (const document of workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
    await window.showTextDocument(document);
    await commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
  }
  for (const terminal of window.terminals) {
    terminal.dispose();
  }
  await commands.executeCommand("workbench.action.closeAllEditors");
  await commands.executeCommand("workbench.action.closePanel");
  await commands.executeCommand("pillion.keepWorkspaceChanges");
  await commands.executeCommand("notifications.clearAll");
}

/** `expect.poll` on a locator's text. */
export const expectText = (locator) =>
  expect.poll(() => locator.allInnerTexts().then((texts) => texts.join("\n").replaceAll("\u00A0", " ")));
export const expectCount = (locator) => expect.poll(() => locator.count());
