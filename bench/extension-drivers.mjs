// One UI driver per benchmarked extension, keyed by extension id. All of them run the `opencode` on PATH, which is the
// fake agent or the real one.

/** Starts a VS Code command without waiting for it to finish. */
function startCommand(editor, command) {
  return editor.api((vscode, commandId) => void vscode.commands.executeCommand(commandId), command);
}

/** `prepareLoad(editor, title)` finds the session named `title`, and returns a function that loads it. */
export const EXTENSION_DRIVERS = {
  "pillion.pillion": {
    composerSelector: ".composer textarea",
    settings: { "pillion.defaultAgent": "fake", "pillion.agents": { fake: { command: "opencode" } } },
    openChat: (editor) => startCommand(editor, "pillion.openChat"),
    readySelector: ".toolbar .capital",
    async startNewChat(editor) {
      await editor.api((vscode) => vscode.commands.executeCommand("pillion.newChat", "fake"));
      // The previous chat may also be empty, so ".welcome" can match before the new chat is shown.
      await editor.page.waitForTimeout(300);
      await editor.webview(".welcome");
    },
    async prepareLoad(editor, title) {
      await startCommand(editor, "pillion.chatHistory");
      await editor.input.fill(title);
      await editor.row(title).waitFor();
      return () => editor.pick(title);
    },
  },
  "bench.floor": {
    composerSelector: "#input",
    openChat: (editor) => startCommand(editor, "floor.view.focus"),
    readySelector: "#input",
  },
  "formulahendry.acp-client": {
    composerSelector: "#promptInput",
    settings: { "acp.agents": { OpenCode: { command: "opencode", args: ["acp"] } } },
    // After a reload its webview shows the previous session before it has connected, so await the connect command.
    openChat: (editor) =>
      Promise.all([
        startCommand(editor, "acp.openChat"),
        editor.api((vscode) => vscode.commands.executeCommand("acp.connectAgent", "OpenCode")),
      ]),
    readySelector: ".session-banner.visible",
    // It detects the agent's `loadSession` capability only once its tree view has listed the sessions.
    async prepareLoad(editor, title) {
      const getTreeItem = (text) => editor.page.getByRole("treeitem").filter({ hasText: text });
      if ((await getTreeItem("OpenCode").getAttribute("aria-expanded")) === "false") {
        await getTreeItem("OpenCode").locator(".monaco-tl-twistie").click();
      }
      await getTreeItem(title).waitFor();
      return () => getTreeItem(title).click();
    },
  },
  "omercnet.vscode-acp": {
    composerSelector: "#input",
    openChat: (editor) => startCommand(editor, "vscode-acp.startChat"),
    readySelector: ".status-dot.connected",
  },
};
