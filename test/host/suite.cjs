// Runs inside an extension host, against the real VS Code API and without UI automation. scripts/host-suite.mjs starts it.
const assert = require("node:assert/strict");
const { readFileSync, writeFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");

const WAIT_TIMEOUT_MS = 45_000;

const { commands, window, workspace } = vscode;
const getFileUri = () => vscode.Uri.joinPath(workspace.workspaceFolders[0].uri, "a.txt");
const getCodeLensCommands = async () =>
  (await commands.executeCommand("vscode.executeCodeLensProvider", getFileUri())).map(({ command }) => command);

async function waitUntil(predicate) {
  const deadline = Date.now() + WAIT_TIMEOUT_MS;
  while (!(await predicate())) {
    assert.ok(Date.now() < deadline, `Timed out after ${WAIT_TIMEOUT_MS} ms waiting for ${predicate}`);
    await sleep(50);
  }
}

// The tests run in this order, and share one editor.
const TESTS = {
  async "every command in the manifest is registered"() {
    const extension = vscode.extensions.getExtension("pillion.pillion");
    const { packageJSON } = extension;
    await extension.activate();
    const registeredCommands = await commands.getCommands();
    assert.deepEqual(
      packageJSON.contributes.commands.filter(({ command }) => !registeredCommands.includes(command)),
      [],
    );
  },
  async "an agent's edit is merged with the user's unsaved edit"() {
    await workspace.getConfiguration("pillion").update("approvals", "acceptEdits", true);
    const editor = await window.showTextDocument(getFileUri());
    await editor.edit((edit) => edit.insert(new vscode.Position(0, 0), "mine "));
    await commands.executeCommand("pillion.explain");
    await waitUntil(() => editor.document.getText() === "mine one\n2\n");
  },
  async "the Undo CodeLens reverts the agent's hunk and preserves the user's edit"() {
    await waitUntil(async () => (await getCodeLensCommands()).length);
    const { command, arguments: args } = (await getCodeLensCommands()).find(({ title }) => title === "Undo");
    await commands.executeCommand(command, ...args);
    assert.equal(readFileSync(getFileUri().fsPath, "utf8"), "mine one\ntwo\n");
  },
};

exports.run = async () => {
  const results = [];
  for (const [title, test] of Object.entries(TESTS)) {
    results.push({ title, error: await test().catch((error) => error.stack) });
  }
  writeFileSync(process.env.HOST_RESULT, JSON.stringify(results));
};
