import { expect, test } from "vitest";
import { exportChat } from "../../src/core/chat/export";
import { ApprovalPrompter } from "../../src/core/session/approval-prompter";
import { PendingRequests } from "../../src/core/session/pending-requests";
import { buildFakeAgentPrompt, buildPermissionRequest, createFakeWorkspace } from "../support/core";

/** Makes the fake agent request `commands` in parallel, and returns the pending requests. */
function requestCommands(driver, ...commands) {
  const requests = commands.map((command) =>
    buildPermissionRequest(command, { kind: "execute", rawInput: { command } }),
  );
  driver.send(buildFakeAgentPrompt({ ask: requests }));
  return driver.waitForRequests(commands.length);
}

const getSubjects = (driver) => driver.chat.state.requests.map(({ subject }) => subject);

async function getSelectedOptions(driver) {
  await driver.waitUntilIdle();
  return driver.getEntries("text")[0].text.match(/(allow|reject)_once/g);
}

function createPrompter() {
  const savedRules = [];
  const requests = new PendingRequests({ onDidChange() {}, getRowIndex: (toolId) => Number(toolId) });
  const prompter = new ApprovalPrompter({
    role: { getRequesterName: () => "Agent", canSaveRules: true },
    requests,
    getRoots: () => [],
    saveRules: async (rules, duration) => void savedRules.push({ rules, duration }),
  });
  const prompt = (fields, signal = new AbortController().signal) =>
    prompter.prompt({ toolId: "0", kind: "fetch", subject: "", reason: "", scopes: [], ...fields }, signal);
  return { requests, prompt, savedRules };
}

test("a workspace rule settles the requests that it covers in every chat", async () => {
  const { openChat } = createFakeWorkspace();
  const [firstDriver, secondDriver] = [openChat(), openChat()];
  const [request] = await requestCommands(firstDriver, "npm test one", "npm test two");
  await requestCommands(secondDriver, "npm test three", "rm a.txt");
  firstDriver.submitAnswer(request, { type: "always", scope: 0, text: "npm test *" });
  expect(await getSelectedOptions(firstDriver)).toEqual(["allow_once", "allow_once"]);
  expect(getSubjects(secondDriver)).toEqual(["rm a.txt"]);
});

test("a chat rule applies only to its chat, and is stored with it until it is revoked", async () => {
  const { workspace, openChat } = createFakeWorkspace();
  const [driver, otherDriver] = [openChat(), openChat()];
  const [request] = await requestCommands(driver, "npm test one", "npm test two");
  await requestCommands(otherDriver, "npm test three");
  driver.submitAnswer(request, { type: "always", scope: 0, duration: "chat", text: "npm test *" });
  expect(await getSelectedOptions(driver)).toEqual(["allow_once", "allow_once"]);
  expect([getSubjects(otherDriver), workspace.state.read().rules]).toEqual([["npm test three"], []]);

  await workspace.chats.close(driver.chat);
  const reopenedDriver = openChat(workspace, driver.chat.id);
  const { record, approvalState } = reopenedDriver.chat;
  expect(record.rules).toMatchObject([{ command: "npm test", anyArguments: true }]);
  approvalState.revokeChatRules(record.rules);
  expect(await requestCommands(reopenedDriver, "npm test four")).toMatchObject([{ subject: "npm test four" }]);
});

test("an invalid rule, or an answer that was not offered, leaves the request pending", async () => {
  const { workspace, openChat } = createFakeWorkspace();
  const driver = openChat();
  const [request] = await requestCommands(driver, "npm test");
  expect(driver.submitAnswer(request, { type: "always", scope: 0, text: "*" })).toMatch(/^Start the rule/);
  expect(driver.submitAnswer(request, { type: "alternative" })).toMatch(/is not valid/);
  expect([driver.chat.state.requests, workspace.state.read().rules]).toEqual([[request], []]);
});

test("a change of the level settles the pending requests", async () => {
  const driver = createFakeWorkspace().openChat();
  await requestCommands(driver, "touch a", "touch b");
  driver.chat.setApprovals("auto");
  expect(await getSelectedOptions(driver)).toEqual(["allow_once", "allow_once"]);
});

test("enabling the sandbox replaces the chat's level, and never selects auto from the settings", async () => {
  const { workspace, openChat } = createFakeWorkspace();
  for (const [settingsLevel, expectedChatLevel] of [
    ["ask", undefined],
    ["auto", "sandbox"],
  ]) {
    workspace.options.settings.approvals = settingsLevel;
    const { chat } = openChat();
    chat.setApprovals("acceptEdits");
    await chat.approvalState.enableSandbox();
    expect([chat.approvals, chat.record.approvals]).toEqual(["sandbox", expectedChatLevel]);
  }
  expect(workspace.state.read().rules).toEqual([{ kind: "sandbox" }]);
});

test("the export says where a command ran, and why one was rejected", () => {
  const { chat } = createFakeWorkspace().openChat();
  const tool = { type: "tool", kind: "command", name: "shell" };
  chat.emit({ type: "turn", id: "turn", at: 1 });
  chat.emit({ ...tool, id: "first", status: "done", sandbox: "outside" });
  chat.emit({ ...tool, id: "second", status: "rejected", rejectionReason: "Use make" });
  chat.transcript.flush();
  expect(exportChat("Title", chat.transcript.log, [])).toMatch(
    /\*\*shell\*\* \(outside the sandbox\).*\(rejected\).*> You said: Use make/s,
  );
});

test("a new request never replaces the current one, and a batch answers only its ids", async () => {
  const { requests, prompt } = createPrompter();
  const getToolIds = () => requests.pending.map(({ toolId }) => toolId);
  const results = ["2", "3", "1"].map((toolId) => prompt({ toolId }));
  expect([requests.current.toolId, getToolIds()]).toEqual(["2", ["2", "1", "3"]]);
  const listedIds = requests.pending.map(({ id }) => id);
  requests.selectRequest(listedIds[1]);
  void prompt({ toolId: "0" });
  requests.submitAnswer(listedIds[0], { type: "reject", reason: " No " });
  expect(requests.current.toolId).toBe("1");
  requests.submitBatchAnswer(listedIds, "allow");
  expect(await Promise.all(results)).toEqual([{ type: "reject", reason: "No" }, { type: "allow" }, { type: "allow" }]);
  expect([requests.current.toolId, getToolIds()]).toEqual(["0", ["0"]]);
});

test("a prompt resolves by its alternative, a saved scope, isCovered or an abort", async () => {
  const { requests, prompt, savedRules } = createPrompter();
  const rules = [{ kind: "host", host: "localhost" }];
  const controller = new AbortController();
  const results = [
    prompt({ alternative: { label: "Allow this path" } }),
    prompt({ scopes: [rules] }),
    prompt({ isCovered: () => savedRules.length > 0 }),
    prompt({}, controller.signal),
  ];
  const [alternativeRequest, scopeRequest] = requests.pending;
  requests.submitAnswer(alternativeRequest.id, { type: "alternative" });
  expect(requests.submitAnswer(scopeRequest.id, { type: "always", scope: 0, text: "rm *" })).toMatch(/not editable/);
  requests.submitAnswer(scopeRequest.id, { type: "always", scope: 0, duration: "chat" });
  await results[1];
  requests.settleOutdatedRequests();
  controller.abort();
  expect(await Promise.all(results)).toEqual([
    { type: "alternative" },
    { type: "allow" },
    { type: "allow" },
    undefined,
  ]);
  expect(savedRules).toEqual([{ rules, duration: "chat" }]);
});
