import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli } from "../support/cli";
import { createOpenCodeProject, ROOT, getMessagesByRole } from "../support/project";

const DIFF = "-old café\r\n+new café\r\n";
let project;
beforeAll(async () => {
  project = await createOpenCodeProject("2.x", { files: { "change.diff": DIFF } });
});
afterAll(() => project.remove());

/** Runs `script` in a shell, where `"$@"` is `pillion intern . --json`. */
function runInShell(script) {
  const command = ["sh", "-c", script, "sh", process.execPath, join(ROOT, "dist/cli.js")];
  return runCli(project, ["intern", ".", "--json"], { command });
}

function getLastPrompt() {
  return getMessagesByRole(project.model.requests.at(-1), "user").at(-1);
}

test.each([
  ["a slow pipe", '(sleep 2; cat change.diff) | "$@" "Review this"'],
  ["a file", '"$@" "Review this" < change.diff'],
  ["a pipe, with --background and -", 'cat change.diff | "$@" "Review this" - --background'],
])("sends both the prompt argument and stdin from %s", async (_, script) => {
  project.model.requests.length = 0;
  const { json, code } = await runInShell(script);
  expect(code).toBe(0);
  expect((await runCli(project, ["tasks", "wait", json.id])).code).toBe(0);
  expect(getLastPrompt()).toMatch(/^Review this/);
  expect(getLastPrompt()).toContain(DIFF.trimEnd());
});

test.each([
  ["stays idle", undefined, { code: 0, errors: [] }],
  ["delivers data after the idle timeout", DIFF, { code: 1, errors: [expect.stringContaining("was not sent")] }],
])("stdin that %s does not block the task, and is reported", async (_, lateInput, expected) => {
  const args = [join(ROOT, "dist/cli.js"), "intern", ".", "Go", "--json"];
  const child = spawn(process.execPath, args, { env: project.env, cwd: project.root });
  const output = Promise.all([text(child.stdout), once(child, "close")]);
  expect(String(await once(child.stderr, "data"))).toContain("Nothing arrived on stdin");
  if (lateInput) {
    child.stdin.write(lateInput);
  }
  const [stdout, [code]] = await output;
  expect({ code, errors: JSON.parse(stdout).errors }).toEqual(expected);
  expect(getLastPrompt()).toBe("Go");
});

test.each([
  [Buffer.from("\uFEFFdiff", "utf16le"), /not UTF-8/],
  ["x".repeat(2_000_000), /at most 1 MB/],
])("rejects stdin that is not UTF-8 or exceeds the size limit (%#)", async (input, message) => {
  expect(await runCli(project, ["intern", ".", "Review this"], { input })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
