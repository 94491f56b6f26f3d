import Ajv from "ajv/dist/2020";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ensureOpenCode } from "../../scripts/tools.mjs";
import { listExternalSessions } from "../../src/core/chat/history";
import { getReplyText } from "../../src/shared/transcript";
import {
  ALLOW,
  createChatDriver,
  createFakeWorkspace,
  openWorkspace,
  buildPermissionRequest,
  buildFakeAgentPrompt,
} from "../support/core";
import { createOpenCodeProject, shellCall } from "../support/project";

/** Returns the client's responses, which the fake agent's `ask` step sends back as one JSON array per line. */
const parseResponses = (turn) =>
  getReplyText(turn)
    .trim()
    .split(/\n+/)
    .flatMap((line) => JSON.parse(line));
const buildRequestPrompt = (...requests) => buildFakeAgentPrompt(...requests.map((request) => ({ ask: [request] })));
const buildWriteRequest = (path, content) => ["fs/write_text_file", { path, content }];
const buildTerminalRequest = (method) => [`terminal/${method}`, { terminalId: "last" }];

test("reads return unsaved text, writes need permission and are reviewed, and paths outside the workspace are rejected", async () => {
  const editor = {
    tools: [],
    saveDirtyBuffers: async () => {},
    watchDiagnostics: async () => async () => {},
    getUnsavedText: (path) => (path.endsWith("a.txt") ? "un\nsaved\ntext\n" : undefined),
  };
  const { openChat, path, base, read } = createFakeWorkspace({
    files: { "a.txt": "disk\n", "b.txt": "old\n" },
    editor,
  });
  const driver = openChat();
  const turn = await driver.runTurn(
    buildRequestPrompt(
      ["fs/read_text_file", { path: path("a.txt"), line: 2, limit: 1 }],
      ["fs/read_text_file", { path: join(base, "x") }],
      buildWriteRequest(join(base, "x"), ""),
      buildWriteRequest(path("b.txt"), "new\n"),
      buildWriteRequest(path("c.txt"), "no"),
    ),
    ({ subject }) => (subject === "b.txt" ? ALLOW : undefined),
  );
  const outsideWorkspaceError = { error: expect.stringContaining("inside the workspace") };
  expect(parseResponses(turn)).toEqual([
    { content: "saved\n" },
    outsideWorkspaceError,
    outsideWorkspaceError,
    {},
    { error: expect.stringContaining("rejected") },
  ]);
  expect([turn.receivedRequests[0].diffs[0].lines, read("b.txt"), existsSync(path("c.txt"))]).toEqual([
    ["@1", "-old", "+new"],
    "new\n",
    false,
  ]);
  await driver.chat.review.undo([path("b.txt")]);
  expect(read("b.txt")).toBe("old\n");
});

test("a terminal requests permission for its full command line, truncates output from the start, and is reviewed", async () => {
  const { openChat, path } = createFakeWorkspace();
  const driver = openChat();
  const createRequest = [
    "terminal/create",
    {
      command: "sh",
      args: ["-c", 'printf "aé$X" | tee made; exit 3'],
      env: [{ name: "X", value: "bc" }],
      outputByteLimit: 3,
    },
  ];
  const turn = await driver.runTurn(
    buildRequestPrompt(
      createRequest,
      buildTerminalRequest("wait_for_exit"),
      buildTerminalRequest("output"),
      buildTerminalRequest("release"),
      ["terminal/create", { command: "exec sleep 600" }],
      buildTerminalRequest("kill"),
      buildTerminalRequest("wait_for_exit"),
    ),
    ALLOW,
  );
  expect(turn.receivedRequests[0].subject).toBe(`X=bc sh -c 'printf "aé$X" | tee made; exit 3'`);
  expect(parseResponses(turn)).toMatchObject([
    {},
    { exitCode: 3 },
    { output: "bc", truncated: true },
    {},
    {},
    {},
    { signal: "SIGTERM" },
  ]);
  expect(driver.chat.review.files).toMatchObject([{ path: path("made"), byCommand: true }]);
});

test("Always allow selects allow_once, and a rejection's reason is sent as the next prompt", async () => {
  const driver = createFakeWorkspace().openChat();
  const request = buildPermissionRequest("t", { kind: "execute", rawInput: { command: "make all" } });
  expect(parseResponses(await driver.runTurn(buildRequestPrompt(request), { type: "always", scope: 0 }))).toEqual([
    { outcome: { outcome: "selected", optionId: "allow_once" } },
  ]);
  expect((await driver.runTurn(buildRequestPrompt(request))).receivedRequests).toEqual([]);
  const failedToolStep = { update: { sessionUpdate: "tool_call", toolCallId: "u", title: "Other", status: "failed" } };
  const turn = await driver.runTurn(buildFakeAgentPrompt({ ask: [buildPermissionRequest("u", {})] }, failedToolStep), {
    type: "reject",
    reason: "try rake",
  });
  expect(getReplyText(turn)).toMatch(/reject_once.*Echo: The user rejected this tool call and said: try rake/s);
});

test("supports an agent with legacy modes and models that cannot list, load or compact sessions", async () => {
  const { openChat, workspace } = createFakeWorkspace({ env: { FAKE: '{"legacy":true,"bare":true}' } });
  const driver = openChat();
  await driver.runTurn("Hello");
  await driver.chat.controller.selectOption("model", "lab/beta");
  await driver.chat.controller.selectOption("mode", "plan");
  await workspace.pool.restart();
  expect(JSON.parse(getReplyText(await driver.runTurn(buildFakeAgentPrompt({ chosen: true }))))).toMatchObject({
    model: "lab/beta",
    mode: "plan",
  });
  expect(driver.getTurns()[0].entries.at(-1).message).toMatch(/cannot reopen a session/);
  expect([
    await listExternalSessions(workspace, "fake"),
    driver.chat.state.commands,
    driver.chat.state.hasPreToolHook,
  ]).toEqual([[], [], false]);
  driver.chat.compact();
  await driver.waitUntilIdle();
  expect(driver.chat.state.problem.message).toMatch(/cannot compact/);
});

test("every frame that Pillion sends is valid against the ACP schema", async () => {
  const frameLogPath = join(tmpdir(), `frames-${process.pid}.jsonl`);
  onTestFinished(() => rmSync(frameLogPath, { force: true }));
  const { openChat, workspace, path } = createFakeWorkspace({
    files: { "a.txt": "a" },
    env: { FAKE_LOG: frameLogPath, FAKE: '{"sessions":1}' },
  });
  const driver = openChat();
  for (const [id, value] of Object.entries({ model: "lab/beta", fast: "true" })) {
    await driver.chat.controller.selectOption(id, value);
  }
  const requests = [
    buildPermissionRequest("t", { kind: "execute" }),
    [
      "elicitation/create",
      { mode: "form", message: "Hm?", requestedSchema: { type: "object", properties: { a: { type: "string" } } } },
    ],
    ["fs/read_text_file", { path: path("a.txt") }],
    ["fs/write_text_file", { path: path("a.txt"), content: "b" }],
    ["terminal/create", { command: "true" }],
    ...["wait_for_exit", "output", "kill", "release"].map(buildTerminalRequest),
  ];
  await driver.runTurn(buildRequestPrompt(...requests), ({ type }) =>
    type === "question" ? { type: "values", values: { a: "x" } } : ALLOW,
  );
  await workspace.pool.restart();
  const attachments = [
    { id: driver.chat.files.writeContent("x", "png"), kind: "image", label: "x", mime: "image/png" },
    { id: driver.chat.files.writeContent("x"), kind: "text", label: "x" },
  ];
  driver.chat.submit({ text: buildFakeAgentPrompt({ drip: true }), attachments });
  await expect.poll(() => driver.getEntries("text")[0]?.text).toMatch(/^Line/);
  driver.chat.cancel();
  await driver.waitUntilIdle();
  const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json");
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");
  const frames = readFileSync(frameLogPath, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  for (const { method, id, params, result } of frames) {
    const [definitionName] = Object.entries(schema.$defs).find(
      ([key, definition]) =>
        definition["x-method"] === (method ?? requests[id - 1][0]) && key.endsWith("Response") === !method,
    );
    const isValid = ajv.validate(`acp#/$defs/${definitionName}`, params ?? result);
    expect(isValid, `${definitionName}: ${ajv.errorsText()}`).toBe(true);
  }
  expect(new Set(frames.map(({ method, id }) => method ?? id)).size).toBe(7 + requests.length);
});

test("a wrapper command with the OpenCode dialect requests permission for a tool call", async () => {
  const project = await createOpenCodeProject("2.x");
  const wrapped = { command: "/bin/sh", args: ["-c", '"$0" acp', ensureOpenCode("2.x")], dialect: "opencode" };
  const workspace = openWorkspace(project, { settings: { agents: { wrapped } } });
  onTestFinished(async () => {
    await workspace.close();
    project.remove();
  });
  project.model.queue.push(shellCall("touch unapproved"));
  const { receivedRequests } = await createChatDriver(
    workspace,
    workspace.chats.get(workspace.chats.create({ agent: "wrapped" })),
  ).runTurn("Go");
  expect([receivedRequests.length, existsSync(project.path("unapproved"))]).toEqual([1, false]);
});
