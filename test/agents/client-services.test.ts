import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { win32 } from "node:path";
import { expect, test } from "vitest";
import { resolveToolPath } from "../../src/core/tools/tool-path";
import { getReplyText } from "../../src/shared/transcript";
import { ALLOW, createFakeWorkspace, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";

const buildRequestPrompt = (...requests) => buildFakeAgentPrompt(...requests.map((request) => ({ ask: [request] })));
const buildWriteRequest = (path, content) => ["fs/write_text_file", { path, content }];

test("fs/write_text_file preserves the BOM and CRLF, and rejects a file that is not UTF-8", async () => {
  const latin1 = Buffer.from("café\n", "latin1");
  const { openChat, path, read } = createFakeWorkspace({ files: { a: "\uFEFFa\r\nb\r\n", b: latin1 } });
  const turn = await openChat().runTurn(
    buildRequestPrompt(buildWriteRequest(path("a"), "a\nc\n"), buildWriteRequest(path("b"), "x")),
    ALLOW,
  );
  expect(turn.receivedRequests.map(({ diffs }) => diffs[0].lines)).toEqual([["@1", " a", "-b", "+c"]]);
  expect(read("a")).toBe("\uFEFFa\r\nc\r\n");
  expect(readFileSync(path("b"))).toEqual(latin1);
  expect(getReplyText(turn)).toContain("is not UTF-8 text");
});

test.each([
  ["the approved diff needs no second permission request", "one\n2\n", 1, "one\n2\n"],
  ["content that differs from the approved diff needs a second permission request", "other\n", 2, "one\ntwo\n"],
])("a write of %s", async (_, content, requestCount, expected) => {
  const { openChat, path, read } = createFakeWorkspace({ files: { a: "one\ntwo\n" } });
  const diff = { type: "diff", path: path("a"), oldText: "two", newText: "2" };
  const prompt = buildRequestPrompt(
    buildPermissionRequest("t", { kind: "edit", content: [diff] }),
    buildWriteRequest(path("a"), content),
  );
  const { receivedRequests } = await openChat().runTurn(prompt, ({ toolId }) => (toolId === "t" ? ALLOW : undefined));
  expect(receivedRequests).toHaveLength(requestCount);
  expect(read("a")).toBe(expected);
});

test.each([
  ["other lines preserves that change", "zero\none\ntwo\nthree!\n", "zero\none\n2\nthree!\n"],
  ["the same line is rejected", "one\nmine\nthree\n", "one\nmine\nthree\n"],
])("a write after the user changed %s", async (_, userText, expected) => {
  const { openChat, path, read, write } = createFakeWorkspace({ files: { a: "one\ntwo\nthree\n" } });
  const prompt = buildRequestPrompt(
    ["fs/read_text_file", { path: path("a") }],
    buildWriteRequest(path("a"), "one\n2\nthree\n"),
  );
  const turn = await openChat().runTurn(prompt, () => {
    write("a", userText);
    return ALLOW;
  });
  expect(read("a")).toBe(expected);
  expect(getReplyText(turn).includes("has changed since you read it")).toBe(expected === userText);
});

test("reading a secret file requires permission, also through a symlink", async () => {
  const { openChat, path } = createFakeWorkspace({ files: { ".env": "KEY=hush\n" } });
  symlinkSync(".env", path("alias"));
  const prompt = buildRequestPrompt(...[".env", "alias"].map((name) => ["fs/read_text_file", { path: path(name) }]));
  const rejectedTurn = await openChat().runTurn(prompt);
  expect(rejectedTurn.receivedRequests).toHaveLength(2);
  expect(getReplyText(rejectedTurn)).not.toContain("hush");
  expect(getReplyText(await openChat().runTurn(prompt, ALLOW))).toContain("hush");
});

test("the agent's diff, title and error for a secret file are not stored", async () => {
  const { openChat, path } = createFakeWorkspace({ files: { ".env": "KEY=hush\n" } });
  symlinkSync(".env", path("alias"));
  const createUpdate = (toolCallId, fields) => ({
    update: { sessionUpdate: "tool_call", toolCallId, kind: "edit", title: "KEY=hush => x", ...fields },
  });
  const diff = { type: "diff", path: path("alias"), oldText: "KEY=hush\n", newText: "x\n" };
  const error = { type: "content", content: { type: "text", text: "No match near KEY=hush" } };
  const driver = openChat();
  await driver.runTurn(
    buildFakeAgentPrompt(
      createUpdate("a", { status: "completed", content: [diff] }),
      createUpdate("b", { status: "failed", rawInput: { file_path: ".env" }, content: [error] }),
    ),
  );
  expect(driver.getEntries("tool")).toMatchObject([{ diffs: [{ added: 1, removed: 1 }] }, { status: "failed" }]);
  expect(JSON.stringify(driver.getEntries("tool"))).not.toContain("hush");
});

test.each([
  ["without", []],
  ["after", [buildPermissionRequest("t", { kind: "execute", rawInput: { command: "echo $$ > pid; exec sleep 600" } })]],
])("cancel kills a terminal that was created %s a permission request", async (_, permissionRequests) => {
  const { openChat, path, read } = createFakeWorkspace();
  const driver = openChat();
  const createRequest = ["terminal/create", { command: "echo $$ > pid; exec sleep 600" }];
  const turnPromise = driver.runTurn(
    buildRequestPrompt(...permissionRequests, createRequest, ["terminal/wait_for_exit", { terminalId: "last" }]),
    ALLOW,
  );
  await expect.poll(() => existsSync(path("pid")) && read("pid")).toMatch(/\d+\n/);
  driver.chat.cancel();
  expect((await turnPromise).receivedRequests).toHaveLength(1);
  expect(() => process.kill(Number(read("pid")), 0)).toThrow("ESRCH");
});

test.each([
  ["/c/work/a.txt", "C:\\work\\a.txt"],
  ["/cygdrive/d/a.txt", "D:\\a.txt"],
  ["/mnt/d", "D:\\"],
  ["/src/a.txt", "E:\\src\\a.txt"],
])("on Windows the path argument %s resolves to %s", (path, expected) => {
  expect(resolveToolPath(path, "E:\\project", "C:\\Users\\me", win32)).toBe(expected);
});
