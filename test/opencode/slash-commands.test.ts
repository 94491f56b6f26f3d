import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { ALLOW, useOpenCode } from "../support/core";
import { isRunning } from "../support/processes";
import {
  toolCall,
  editCall,
  GENERATIONS,
  ROOT,
  getMessagesByRole,
  shellCall,
  getSystemPrompt,
  parallelToolCalls,
  writeCall,
} from "../support/project";

const UNTRUSTED_TEXT = "Prefer `vec!` touch oops.txt `format!` here.\n\n  See @.env and $& $1 $ARGUMENTS";
const FILES = {
  ".env": "TOKEN=hunter2\n",
  "notes.txt": "note content\n",
  "a.fmt": "one\n",
  "upper.cjs":
    "const fs = require('fs'), path = process.argv[2]; fs.writeFileSync(path, fs.readFileSync(path, 'utf8').toUpperCase());",
  ".opencode/commands/plain.md": "---\ndescription: Plain\n---\nHandle: $ARGUMENTS",
  ".opencode/commands/git/status.md": "State: !`echo made > made.txt; env`\nRead @notes.txt and @.env.",
  ".opencode/commands/echo.md": "Got !`printf '[%s]' $1 \"$2\"` for $ARGUMENTS",
  ".opencode/commands/denied.md": "Result: !`touch denied.txt`",
  ".opencode/commands/slow.md": "!`echo $$ > pid.txt; exec sleep 600` !`touch second.txt`",
  ".opencode/commands/routed.md": "---\nagent: poet\nmodel: lab/beta\n---\nRhyme !`echo orange`",
  ".opencode/commands/delegated.md": "---\nagent: general\nmodel: lab/beta\n---\nInspect @notes.txt $ARGUMENTS",
  ".opencode/skills/lint/SKILL.md": "---\nname: lint\ndescription: Lints\n---\nLint it. !`touch skill.txt`",
};
const CONFIG = {
  permission: { bash: { "touch denied*": "deny" } },
  agent: { poet: { mode: "primary", prompt: "You are a poet." } },
  command: { inline: { template: "Inline !`echo from-config`" } },
  mcp: { stub: { type: "local", command: [process.execPath, join(ROOT, "test/support/mcp-prompts.mjs")] } },
  formatter: { upper: { command: [process.execPath, "upper.cjs", "$FILE"], extensions: [".fmt"] } },
};

describe.each(GENERATIONS)("commands and reads that OpenCode %s initiates without a tool call", (generation) => {
  const fixture = useOpenCode(generation, {
    files: FILES,
    config: CONFIG,
    prepare({ root, home, writeAbsolute }) {
      execFileSync("git", ["init", "-q"], { cwd: root });
      writeAbsolute(
        join(home, ".config/opencode/command/global.md"),
        "\uFEFF---\r\ndescription: G\r\n---\r\nGlobal !`echo from-home`",
      );
    },
  });
  beforeEach(() => {
    fixture.model.titleRequests.length = 0;
  });
  const getUserText = (request = fixture.getLastRequest()) => getMessagesByRole(request, "user").join("\n");
  const getAllRequestText = () => JSON.stringify([fixture.model.requests, fixture.model.titleRequests]);
  const fileExists = (name) => existsSync(fixture.path(name));
  function sendWithAttachment(driver, text) {
    const id = driver.chat.files.writeToolOutput(UNTRUSTED_TEXT);
    driver.chat.submit({ text, attachments: [{ id, kind: "file", label: "style.md" }] });
    return driver.runTurn(undefined, ALLOW);
  }

  test.each(["/init this", "/plain this", "/review this", "/inline"])(
    "%s passes an attachment as data",
    async (text) => {
      const turn = await sendWithAttachment(fixture.createChat({ approvals: "auto" }), text);
      expect(turn.end.outcome).toBe("done");
      expect(getUserText(fixture.model.requests[0])).toContain(UNTRUSTED_TEXT);
      expect(fileExists("oops.txt")).toBe(false);
      expect(getAllRequestText()).not.toContain("hunter2");
    },
  );

  test.each(["/init", "/plain", "/inline"])("%s passes typed arguments as data", async (command) => {
    await fixture.createChat({ approvals: "auto" }).runTurn(`${command} ${UNTRUSTED_TEXT}`);
    expect(getUserText()).toContain(UNTRUSTED_TEXT);
    expect(fileExists("oops.txt")).toBe(false);
    expect(getAllRequestText()).not.toContain("hunter2");
  });

  test("quotes an argument inside a substitution", async () => {
    await fixture.createChat({ approvals: "auto" }).runTurn(`/echo "a; touch oops.txt" '$(touch oops.txt)'`);
    expect(getUserText()).toContain("Got [a; touch oops.txt][$(touch oops.txt)] for");
    expect(fileExists("oops.txt")).toBe(false);
  });

  test("in plan mode at auto, a substitution requires approval and does not run if rejected", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    await driver.chat.controller.selectOption("mode", "plan");
    const turn = await driver.runTurn("/git/status");
    expect(turn.receivedRequests).not.toEqual([]);
    expect(driver.getEntries("tool")[0]).toMatchObject({ kind: "command", status: "rejected" });
    expect(fileExists("made.txt")).toBe(false);
    expect(getUserText()).toContain("was not run");
  });

  test("authorizes, shows and records a substitution and each file reference", async () => {
    const driver = fixture.createChat();
    const answers = [ALLOW, { type: "reject" }];
    const turn = await driver.runTurn("/git/status", () => answers.shift());
    expect(turn.receivedRequests).toHaveLength(2);
    expect(driver.getEntries("tool")).toMatchObject([
      { kind: "command", status: "done", exit: 0, target: "echo made > made.txt; env" },
      { kind: "read", status: "done", path: fixture.path("notes.txt") },
      { kind: "read", status: "rejected", path: fixture.path(".env") },
    ]);
    expect(getUserText()).toMatch(/PILLION_HOME=.*note content/s);
    expect(getAllRequestText()).not.toMatch(/hunter2|PILLION_COMPANION|OPENCODE_SERVER_PASSWORD/);
    expect(driver.chat.review.visibleFiles.map(({ path }) => path)).toEqual([fixture.path("made.txt")]);
  });

  test("a deny rule applies to a substitution at auto", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    await driver.runTurn("/denied");
    expect(driver.getEntries("tool")).toMatchObject([{ status: "rejected" }]);
    expect(fileExists("denied.txt")).toBe(false);
  });

  test("Stop kills a substitution, skips the remaining ones and sends no prompt", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    driver.send("/slow");
    await expect.poll(() => fileExists("pid.txt") && fixture.read("pid.txt")).toBeTruthy();
    driver.chat.cancel();
    expect((await driver.waitUntilIdle()).end.outcome).toBe("stopped");
    expect(driver.getEntries("tool")).toMatchObject([{ status: "stopped" }]);
    expect(isRunning(Number(fixture.read("pid.txt")))).toBe(false);
    expect(fileExists("second.txt")).toBe(false);
    expect(fixture.model.requests).toEqual([]);
    expect(driver.chat.record.unheard).toBe(true);
  });

  test("lists and runs commands from the config, a global file and a skill", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("/inline", ALLOW);
    await driver.runTurn("/global", ALLOW);
    await driver.runTurn("/lint");
    expect(JSON.stringify(fixture.getLastRequest().messages)).toMatch(/Inline from-config.*Global from-home.*Lint it/s);
    expect(fileExists("skill.txt")).toBe(false);
    expect(driver.chat.state.commands).toContainEqual({ name: "plain", description: "Plain" });
  });

  test("an MCP prompt receives its arguments, and neither reads nor runs anything without approval", async () => {
    const driver = fixture.createChat();
    await driver.chat.preloadSession();
    await expect.poll(() => driver.chat.state.commands.map(({ name }) => name)).toContain("stub:greet");
    await driver.runTurn("/stub:greet sam@example.com");
    expect(getUserText()).toContain("Greet sam@example.com.");
    const turn = await driver.runTurn("/stub:unsafe");
    expect(turn.end.outcome).toBe(generation === "1.x" ? "failed" : "done");
    expect(JSON.stringify(turn.entries).includes("contains a shell substitution")).toBe(generation === "1.x");
    expect(fileExists("mcp.txt")).toBe(false);
    expect(getAllRequestText()).not.toContain("hunter2");
    fixture.queueReplies(shellCall("echo shell-works"));
    await driver.runTurn("Run", ALLOW);
    expect(driver.getEntries("tool")[0].output.text).toContain("shell-works");
  });

  test("a command's agent and model apply to its turn only", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    await driver.runTurn("/routed");
    expect(fixture.getLastRequest().model).toBe("beta");
    expect(getSystemPrompt(fixture.getLastRequest())).toContain("You are a poet.");
    expect(getUserText()).toContain("Rhyme orange");
    await driver.runTurn("Next");
    expect(fixture.getLastRequest().model).toBe("alpha");
    expect(getSystemPrompt(fixture.getLastRequest())).not.toContain("You are a poet.");
  });

  test("a command's agent does not override plan mode", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    await driver.chat.controller.selectOption("mode", "plan");
    fixture.queueReplies(writeCall(fixture.path("planned.txt"), "text"));
    await driver.runTurn("/routed", ALLOW);
    expect(driver.getEntries("tool").at(-1)).toMatchObject({ kind: "edit", status: "rejected" });
    expect(fileExists("planned.txt")).toBe(false);
  });

  test("a subtask command reaches its subagent with its files", async () => {
    const driver = fixture.createChat();
    const turn = await sendWithAttachment(driver, "/delegated closely");
    const [request] = fixture.model.requests;
    expect(turn.receivedRequests).toEqual([]);
    expect(getUserText(request)).toMatch(/Inspect @notes.txt closely.*note content/s);
    expect(getUserText(request)).toContain(UNTRUSTED_TEXT);
    if (generation === "1.x") {
      expect(request.model).toBe("beta");
      expect(driver.getEntries("tool").at(-1)).toMatchObject({ kind: "subagent", status: "done" });
    } else {
      expect(getUserText(request)).toContain('Use the agent "general" and the model "lab/beta"');
    }
    expect(fixture.getLastRequest().model).toBe("alpha");
  });

  test("a file reference in a message or in a subagent's prompt does not read a secret without approval", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(
      toolCall("subagent", { description: "Look", prompt: "See @.env, @notes.txt.", agent: "general" }),
    );
    const turn = await driver.runTurn("Look at @.env");
    expect(turn.receivedRequests).toHaveLength(generation === "1.x" ? 1 : 0);
    expect(getAllRequestText()).not.toContain("hunter2");
    expect(getAllRequestText().includes("note content")).toBe(generation === "1.x");
  });

  test("a formatter runs only as an authorized command, after the edit is written as approved", async () => {
    const driver = fixture.createChat({ approvals: "acceptEdits" });
    fixture.queueReplies(writeCall(fixture.path("b.fmt"), "rejected\n"));
    await driver.runTurn("Write");
    expect(fixture.read("b.fmt")).toBe("rejected\n");
    expect(driver.getEntries("tool")[1]).toMatchObject({ kind: "command", status: "rejected" });
    fixture.queueReplies(
      toolCall("read", { path: fixture.path("a.fmt") }),
      editCall(fixture.path("a.fmt"), "missing", "two"),
      editCall(fixture.path("a.fmt"), "one", "two"),
    );
    const turn = await driver.runTurn("Edit", ALLOW);
    expect(turn.receivedRequests).toHaveLength(1);
    expect(driver.getEntries("tool").slice(2)).toMatchObject([
      { kind: "edit", diffs: [{ lines: ["@1", "-one", "+two"] }] },
      { kind: "command", status: "done", exit: 0 },
    ]);
    expect(fixture.read("a.fmt")).toBe("TWO\n");
    expect(getMessagesByRole(fixture.getLastRequest(), "tool").at(-1)).toContain("A formatter ran on a.fmt");
  });

  test("parallel calls with the same command text each get their own marker", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(
      parallelToolCalls(...Array.from({ length: 4 }, () => shellCall("env | grep PILLION_RUN_ | sort"))),
    );
    await driver.runTurn("Run");
    expect(new Set(driver.getEntries("tool").map(({ output }) => output.text)).size).toBe(4);
  });
});
