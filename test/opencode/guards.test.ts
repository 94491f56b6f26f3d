import { existsSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { useOpenCode } from "../support/core";
import { toolCall, editCall, GENERATIONS, getMessagesByRole, shellCall, parallelToolCalls } from "../support/project";

describe.each(GENERATIONS)("guards on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    config: { permission: { bash: { "touch denied*": "deny" }, read: { "private/*": "deny" } } },
    files: {
      "opencode.json": { permission: { bash: { "touch *": "allow" } } },
      ".env": "TOKEN=hush\nDEBUG=0\n",
      ".envrc": "TOKEN=hush\n",
      "private/a.txt": "TOKEN=hush\n",
      "tests/options.env.test.js": "// TOKEN in a test\n",
    },
  });
  const getToolResults = () => getMessagesByRole(fixture.getLastRequest(), "tool").join("\n");

  test("at auto, a global deny rule applies inside compound commands, and a computed program name requires approval", async () => {
    const commands = [
      "cat <<EOF\ntext\nEOF\ntouch denied",
      "if true; then A=1 touch denied; fi",
      "bash -c 'touch denied'",
      "$(echo touch) denied",
      'echo "in $PWD (touch denied only)" > quoted',
    ];
    fixture.queueReplies(parallelToolCalls(...commands.map(shellCall)));
    const { receivedRequests, entries } = await fixture.createChat({ approvals: "auto" }).runTurn("Go");
    expect(entries.filter(({ deniedBy }) => deniedBy === "rule")).toHaveLength(3);
    expect(receivedRequests.map(({ subject }) => subject)).toEqual(["$(echo touch) denied"]);
    expect(["denied", "quoted"].map((name) => existsSync(fixture.path(name)))).toEqual([false, true]);
  });

  test("grep through a symlink redacts denied and secret files, but not source code", async () => {
    symlinkSync("private", fixture.path("directory-link"));
    symlinkSync(".env", fixture.path("file-link"));
    const paths = ["directory-link", "file-link", "."];
    fixture.queueReplies(
      parallelToolCalls(...paths.map((path) => toolCall("grep", { pattern: "TOKEN", path: fixture.path(path) }))),
    );
    expect((await fixture.createChat().runTurn("Search")).receivedRequests).toEqual([]);
    expect(getToolResults()).toContain("TOKEN in a test");
    expect(getToolResults()).toContain("hidden by a permission rule");
    expect(getToolResults()).not.toContain("hush");
  });

  test("at acceptEdits, reading or editing a secret file requires approval, and reading source code does not", async () => {
    const readCalls = [".envrc", "tests/options.env.test.js"].map((name) =>
      toolCall("read", { path: fixture.path(name) }),
    );
    fixture.queueReplies(parallelToolCalls(...readCalls, editCall(fixture.path(".env"), "DEBUG=0", "DEBUG=1")));
    const { receivedRequests } = await fixture.createChat({ approvals: "acceptEdits" }).runTurn("Go");
    expect(receivedRequests.map(({ subject }) => subject).toSorted()).toEqual([".env", ".envrc"]);
    expect(getToolResults()).toContain("TOKEN in a test");
    expect(getToolResults()).not.toContain("hush");
  });

  test("/remember reports a redacted secret, and stores prose unchanged", async () => {
    const { chat } = fixture.createChat();
    const prose = "The API uses Basic authentication, and the CSRF token: refresh it";
    const getNotices = () => chat.transcript.latestTurn.entries.filter(({ type }) => type === "notice");
    await chat.contextProvider.runMemoryCommand("remember", prose);
    expect(getNotices()).toEqual([]);
    await chat.contextProvider.runMemoryCommand("remember", "Use DB_PASS=swordfish");
    expect(getNotices()).toMatchObject([{ message: expect.stringContaining("[redacted]") }]);
    const notes = await fixture.workspace.memory.listNotes();
    expect(notes.map(({ text }) => text)).toEqual(["Use DB_PASS=[redacted]", prose]);
  });
});
