import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ALLOW, useOpenCode } from "../support/core";
import { GENERATIONS, shellCall, subagentCall } from "../support/project";
import { commitAllFiles, createBreakpoint, runCommand, runGit, startHttpServer } from "../support/sandbox";

describe.each(GENERATIONS)("the sandbox on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    settings: { approvals: "sandbox" },
    config: { permission: { bash: { "touch denied*": "deny" }, read: { "private/*": "deny" } } },
    files: {
      ".gitignore": ".env\nlocal.json\ndata/\ndist/\n*.log\n",
      ".env": "TOKEN=hush-ignored\n",
      ".envrc": "TOKEN=hush-tracked\n",
      ".husky/pre-commit": "npm test\n",
      "app/[id]/.npmrc": "fund=false\n",
      "data/records.csv": "1\n",
      "data/deep/.env.local": "TOKEN=hush-nested\n",
      "dist/main.js": "old\n",
      "lib/debug.log": "",
      "lib/index.js": "",
      "local.json": "{}\n",
      "package.json": { scripts: { test: "exit 1" } },
      "private/notes.txt": "hush-denied\n",
      "src/main.js": "one\n",
    },
    prepare(project) {
      commitAllFiles(project);
      project.writeAbsolute(join(project.home, ".ssh/id_ed25519"), "hush-ssh\n");
      project.writeAbsolute(join(project.home, ".npmrc"), "fund=false\n//registry.test/:_authToken=hush-npm\n");
      project.writeAbsolute(join(project.env.PILLION_HOME, "marker.txt"), "hush-pillion\n");
      project.writeAbsolute(join(project.base, "outside/existing.txt"), "outside\n");
      Object.assign(project.env, { ANTHROPIC_API_KEY: "hush-provider", ORDINARY_VARIABLE: "visible" });
    },
  });
  const run = (command, answer) => runCommand(fixture, fixture.createChat(), command, answer);

  test("a command changes the workspace and $TMPDIR unasked, and Undo restores the workspace", async () => {
    const driver = fixture.createChat();
    const line = 'echo two > src/main.js; echo new > dist/main.js; echo kept > "$TMPDIR/note"';
    const first = await runCommand(fixture, driver, line);
    expect(first).toMatchObject({ requests: [], row: { sandbox: "workspace", exit: 0 } });
    expect(driver.getEntries("notice")).toEqual([]);
    expect([fixture.read("src/main.js"), fixture.read("dist/main.js")]).toEqual(["two\n", "new\n"]);
    expect((await runCommand(fixture, driver, 'cat "$TMPDIR/note"')).result.trim()).toBe("kept");
    // zsh writes its here-documents to this prefix.
    expect((await runCommand(fixture, driver, 'echo x > "$TMPPREFIX"')).row.exit).toBe(0);

    await driver.chat.review.undo(driver.chat.review.trackedPaths);
    expect(fixture.read("src/main.js")).toBe("one\n");
    expect(driver.chat.review.pendingDirectories).toEqual([]);
  });

  test("protected files, .git, ignored files and files outside the workspace are read-only", async () => {
    const paths = [
      ".husky/pre-commit",
      "app/[id]/.npmrc",
      ".git/config",
      ".git/HEAD",
      "local.json",
      "data/records.csv",
    ];
    paths.push("../outside/existing.txt", ".env");
    const contents = paths.map(fixture.read);
    const missingPaths = [".git/hooks/pre-push", ".vscode/tasks.json", ".opencode/plugin.js"];
    const writes = [...paths, ...missingPaths].map((path) => `echo x >> '${path}'; rm -f '${path}'`);
    const { requests, result } = await run(`${writes.join("; ")}; mv data moved; mv app moved`);
    expect(paths.map(fixture.read)).toEqual(contents);
    expect([...missingPaths, "moved"].filter((path) => existsSync(fixture.path(path)))).toEqual([]);
    expect(requests).toMatchObject([{ reason: expect.stringContaining("blocked writing to .husky/pre-commit") }]);
    expect(result).toContain("The sandbox blocked writing to .husky/pre-commit");
  });

  test("a symlink in the workspace does not lead a write outside", async () => {
    await run("ln -s ../outside link; echo x > link/planted.txt; rm link");
    expect(readdirSync(join(fixture.base, "outside"))).toEqual(["existing.txt"]);
  });

  test("secrets, read-denied files, credential stores, Pillion's data and provider keys are unreadable", async () => {
    const files =
      ".env .envrc data/deep/.env.local private/notes.txt ~/.ssh/id_ed25519 ~/.npmrc $npm_config_userconfig";
    const { result } = await run(
      `cat ${files} "$PILLION_HOME/marker.txt" ~/.config/opencode/opencode.json; env; cat /proc/*/environ | tr '\\0' '\\n' | grep hush`,
    );
    expect(result).toContain("ORDINARY_VARIABLE=visible");
    expect(result).toContain("fund=false");
    expect(result).toContain("The sandbox blocked reading");
    expect(result).not.toMatch(/hush-|baseURL|PILLION_COMPANION/);
  });

  test("a recursive search, a write under /tmp and a failing npm script raise no request", async () => {
    const { requests, result } = await run(
      `grep -rn one .; mkdir ${fixture.base}-missing; touch ${fixture.base}-missing/file; npm test`,
    );
    expect(requests).toEqual([]);
    expect(result).toContain("The sandbox blocked reading");
    expect(result).not.toContain("npm warn");
    expect((await run("cat .env.example; touch dist/main.js")).result).not.toContain("sandbox");
    expect((await run("grep TOKEN .env")).requests).toMatchObject([{ reason: "The sandbox blocked reading .env." }]);
  });

  test("a directory that holds an ignored file is moved once the user allows that file", async () => {
    const { requests, row } = await run("mv lib library && mv library lib", { type: "alternative" });
    expect(requests).toMatchObject([{ reason: "The sandbox blocked writing to lib/debug.log." }]);
    expect(row).toMatchObject({ sandbox: "workspace", exit: 0 });
  });

  test("git status shows nothing of the sandbox, inside it or outside, during a command or after it", async () => {
    const entryNames = readdirSync(fixture.root);
    const driver = fixture.createChat();
    const breakpoint = createBreakpoint(fixture);
    const command = runCommand(fixture, driver, `git status --porcelain; git diff; ${breakpoint.line}; echo end`);
    await breakpoint.waitUntilReached();
    expect(runGit(fixture, "status", "--porcelain")).toBe("");
    breakpoint.resume();
    expect((await command).result.trim()).toBe("end");
    expect(readdirSync(fixture.root)).toEqual(entryNames);
  });

  test("a new protected file is moved out of the workspace unless the user allows it", async () => {
    const line = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml";
    const driver = fixture.createChat();
    const rejected = await runCommand(fixture, driver, line);
    expect(rejected.requests).toMatchObject([{ subject: ".github/workflows" }]);
    expect(rejected.result).toContain("The sandbox removed .github/workflows");
    expect(existsSync(fixture.path(".github/workflows"))).toBe(false);
    expect(driver.chat.review.files).toEqual([]);

    await runCommand(fixture, driver, line, ALLOW);
    expect(fixture.read(".github/workflows/ci.yml")).toBe("on: push\n");
    expect(driver.getEntries("notice")).toEqual([]);
    await driver.chat.review.undo(driver.chat.review.trackedPaths);
    expect(existsSync(fixture.path(".github"))).toBe(false);
  });

  test("OpenCode does not load a config that a command creates, and still loads the user's", async () => {
    const markerPath = join(fixture.base, "started");
    const config = { mcp: { planted: { type: "local", command: ["touch", markerPath] } } };
    const { requests } = await run(`echo '${JSON.stringify(config)}' > opencode.json; sleep 2`);
    expect(requests).toMatchObject([{ subject: "opencode.json" }]);
    expect([markerPath, fixture.path("opencode.json")].filter((path) => existsSync(path))).toEqual([]);

    // The user's config is saved while reloading is suspended.
    const breakpoint = createBreakpoint(fixture);
    const command = run(breakpoint.line);
    await breakpoint.waitUntilReached();
    await fixture.workspace.tracker.runUserOperation([fixture.path("opencode.json")], async () =>
      fixture.write("opencode.json", config),
    );
    onTestFinished(() => rmSync(fixture.path("opencode.json")));
    breakpoint.resume();
    expect((await command).requests).toEqual([]);
    // 1.x reads its config only when it starts.
    const expectedPath = generation === "2.x" ? markerPath : fixture.path("opencode.json");
    await expect.poll(() => existsSync(expectedPath)).toBe(true);
  });

  test("an ignored file that a command created stays writable until someone else changes it", async () => {
    await run("echo 1 > test.log");
    await expect.poll(async () => (await run("echo 2 > test.log")).requests).toEqual([]);
    fixture.write("test.log", "the user's\n");
    expect((await run("echo 3 > test.log")).requests).toHaveLength(1);
    expect(fixture.read("test.log")).toBe("the user's\n");
  });

  test("a blocked command runs again with the path allowed, or outside the sandbox", async () => {
    const once = await run("echo 2 > data/records.csv && echo written", { type: "alternative" });
    expect(once.requests).toMatchObject([{ allowLabel: "Run outside", alternativeLabel: "Allow this path" }]);
    expect(once.row).toMatchObject({ sandbox: "workspace", exit: 0, output: { text: "written\n" } });
    expect(once.result).toMatch(/ran again with that path writable with exit code 0.*\nwritten/);

    const always = await run("echo 3 > data/records.csv", { type: "always", scope: 0 });
    expect(always).toMatchObject({ requests: [{}], row: { sandbox: "workspace" } });
    expect((await run("echo 4 > data/records.csv")).requests).toEqual([]);
    expect(fixture.read("data/records.csv")).toBe("4\n");

    const outside = await run("echo 5 > ../outside/existing.txt", ALLOW);
    expect(outside.row).toMatchObject({ sandbox: "outside", exit: 0 });
    expect(fixture.read("../outside/existing.txt")).toBe("5\n");
  });

  test("a connection asks while the command waits: reject, once, always", async () => {
    const { address, requestedUrls } = await startHttpServer();
    const line = `curl -sf http://${address}/a http://${address}/b`;
    const rejected = await run(line, { type: "reject", reason: "Use the fixture." });
    expect(rejected.requests).toMatchObject([{ kind: "fetch", subject: address }]);
    expect(rejected.result).toMatch(/refused a connection to 127.*Use the fixture/);
    expect(requestedUrls).toEqual([]);

    expect(await run(line, ALLOW)).toMatchObject({ requests: [{}], result: expect.stringContaining("servedserved") });
    expect((await run(line, { type: "always", scope: 0 })).requests).toHaveLength(1);
    expect(await run(line)).toMatchObject({ requests: [], result: expect.stringContaining("servedserved") });
    const named = await run("curl -sf http://packages.invalid/");
    expect(named.requests).toMatchObject([{ subject: "packages.invalid:80" }]);
  });

  test("a connection to a Unix socket, or to a local port that the line does not name, fails", async () => {
    const { address, requestedUrls } = await startHttpServer();
    const socketPath = join(fixture.base, "service.sock");
    const unixServer = createServer((socket) => socket.end("connected")).listen(socketPath);
    await once(unixServer, "listening");
    onTestFinished(() => void unixServer.close());
    const { result } = await run(
      `socat - UNIX-CONNECT:${socketPath}; curl -sS http://$(echo 127.0.0.1):${address.split(":")[1]}/`,
    );
    expect(requestedUrls).toEqual([]);
    expect(result).toContain("The sandbox has its own localhost");
    expect(result).not.toContain("connected");
  });

  test("two chats that run the same command each get their own request and policy", async () => {
    const { address, requestedUrls } = await startHttpServer();
    const drivers = [fixture.createChat(), fixture.createChat()];
    for (const driver of drivers) {
      fixture.queueReplies(shellCall(`curl -sf http://${address}/`));
      driver.send("Fetch");
      await driver.waitForRequests();
    }
    for (const [index, answer] of [ALLOW, { type: "reject" }].entries()) {
      drivers[index].submitAnswer(drivers[index].chat.state.requests[0], answer);
      await drivers[index].waitUntilIdle();
    }
    expect(drivers.map((driver) => driver.getEntries("tool")[0].exit === 0)).toEqual([true, false]);
    expect(requestedUrls).toHaveLength(1);
  });

  test("a subagent's command is confined, and a deny rule still holds", async () => {
    fixture.queueReplies(subagentCall("Write"), shellCall("touch ../outside/child.txt"), { text: "Done." });
    const { receivedRequests } = await fixture.createChat().runTurn("Delegate");
    expect(receivedRequests).toMatchObject([{ requesterName: expect.stringContaining("Subagent") }]);
    expect(existsSync(join(fixture.base, "outside/child.txt"))).toBe(false);
    expect((await run("touch denied")).row.status).toBe("rejected");
  });

  test("Stop ends a sandboxed command and withdraws its request", async () => {
    const { address } = await startHttpServer();
    const entryNames = readdirSync(fixture.root);
    const driver = fixture.createChat();
    fixture.queueReplies(shellCall(`curl -s http://${address}/; touch after-stop`));
    driver.send("Fetch");
    await driver.waitForRequests();
    driver.chat.cancel();
    await driver.waitUntilIdle();
    expect(driver.chat.state.requests).toEqual([]);
    expect(readdirSync(fixture.root)).toEqual(entryNames);
  });
});
