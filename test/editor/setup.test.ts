import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { FAKE_AGENT } from "../support/core";
import { expectCount, expectText, useEditor } from "../support/editor";
import { getProcessTree, isRunning } from "../support/processes";
import { toolCall, editCall, MCP_STUB, ROOT, getMessagesByRole, shellCall, getSystemPrompt } from "../support/project";

describe("without OpenCode installed", () => {
  const ui = useEditor("2.x", {
    trust: true,
    settings: { "security.workspace.trust.startupPrompt": "never" },
    env: { OPENCODE_BIN: "", PATH: "/usr/bin:/bin" },
  });

  test("Restricted Mode starts nothing; once trusted, a missing OpenCode is reported, then detected outside PATH, and the queued message is sent", async () => {
    await ui.executeCommand("pillion.checkSetup");
    await ui.page.getByText("Pillion starts nothing in Restricted Mode").waitFor();
    await ui.saveScreenshot("restricted");
    expect(existsSync(ui.env.PILLION_HOME)).toBe(false);
    await ui.page.locator(".part.sidebar").getByRole("button", { name: "Manage Workspace Trust" }).click();
    await ui.getButton("Trust", ui.page.locator(".workspace-trust-editor")).click();
    await ui.getModelStatusItem().waitFor();
    await ui.executeCommand("workbench.action.closeAllEditors");

    await ui.openChat();
    await ui.send("Waiting message");
    await expectText(ui.frame.locator(".notice")).toMatch(/OpenCode was not found.*\.opencode\/bin.*Install\s*Locate/s);
    await ui.saveScreenshot("missing");
    await ui.getButton("Install").click();
    await ui.pick("OpenCode 2, with npm");
    await expectText(ui.page.locator(".xterm-rows")).toContain("npm install -g @opencode/cli");
    mkdirSync(join(ui.home, ".opencode/bin"), { recursive: true });
    symlinkSync(ui.env.OPENCODE_BIN, join(ui.home, ".opencode/bin/opencode"));
    ui.queueReplies({ text: "Found at last." });
    await ui.getButton("Restart Agent", ui.getToast("Press Enter")).click();
    await expectText(ui.getModelStatusItem()).toContain("Alpha");
    await ui.getButton("Resume").click();
    await ui.waitForReply("Found at last.");
  });
});

describe("in a workspace with two roots", () => {
  const registry = createServer((_, response) =>
    response.end(
      JSON.stringify({
        agents: [
          {
            id: "scribe",
            name: "Scribe $(zap)",
            version: "1.0.0",
            description: "Writes.",
            distribution: { npx: { package: "scribe@1.0.0", args: ["--acp", "a; b"] } },
          },
          { id: "goose", name: "Goose", version: "2.0.0", distribution: { binary: {} } },
        ],
      }),
    ),
  );
  const ui = useEditor("2.x", {
    files: {
      "one/src/main.ts": "// first\n",
      "two/src/main.ts": "// second\n",
      "two/AGENTS.md": "The second root's rule.\n",
      "both.code-workspace": { folders: [{ path: "one" }, { path: "two" }] },
    },
    config: { mcp: MCP_STUB },
    settings: { "pillion.approvals": "auto" },
    async prepare({ path, base }) {
      await once(registry.listen(0, "127.0.0.1"), "listening");
      mkdirSync(join(base, "bin"));
      symlinkSync(process.execPath, join(base, "bin/npx"));
      return {
        query: () => ({ workspace: path("both.code-workspace") }),
        env: {
          PATH: `/usr/bin:/bin:${base}/bin`,
          PILLION_REGISTRY_URL: `http://127.0.0.1:${registry.address().port}/`,
        },
      };
    },
  });
  afterAll(() => registry.close());
  beforeEach(() => ui.resetChat());

  test("Check Setup passes and prints no secret", async () => {
    await ui.command("Pillion: Check Setup");
    await ui.getToast("Pillion is ready.").waitFor();
    await expectText(ui.getEditorLines()).toMatch(
      /^(?!.*scripted-provider-key).*OpenCode 2\.2\.5.*Approvals are enforced/s,
    );
  });

  test("the second root's files and rules are available to the agent", async () => {
    await ui.getComposer().pressSequentially("@two/main");
    await ui.frame.getByRole("option", { name: "main.ts two/src" }).click();
    await ui.runTurn(
      "About this",
      toolCall("read", { path: ui.path("two/src/main.ts") }),
      editCall(ui.path("two/src/main.ts"), "second", "2nd"),
    );
    expect(getMessagesByRole(ui.getLastRequest(), "user").at(-1)).toContain(
      `${ui.path("two/src/main.ts")}\n\`\`\`\n// second`,
    );
    expect(getSystemPrompt(ui.getLastRequest())).toContain("The second root's rule.");
    await ui.frame.getByRole("button", { name: /^Edited two\/src\/main.ts/ }).waitFor();
    await expectText(ui.frame.locator(".toolbar")).toContain("one");
    await ui.saveScreenshot("two roots");
  });

  test("rejects an image before sending if the model has no image input", async () => {
    await ui.selectModel("Gamma");
    ui.write("one/pic.png", Buffer.from("89504e470d0a1a0a", "hex"));
    await ui.api(
      (vscode, file) => vscode.commands.executeCommand("pillion.addFile", vscode.Uri.file(file)),
      ui.path("one/pic.png"),
    );
    await ui.send("See this");
    await expectText(ui.frame.getByRole("alert")).toContain("Gamma takes no images");
    expect(await ui.getComposer().inputValue()).toBe("See this");
    await ui.getButton("Remove pic.png").click();
  });

  test("HTTP 401 offers sign-in in a terminal, and the chat can be continued in a terminal", async () => {
    const listTerminalArguments = () =>
      ui.api((vscode) => vscode.window.terminals.map(({ creationOptions }) => creationOptions.shellArgs?.join(" ")));
    await ui.runTurn("Hello");
    ui.queueReplies({ status: 401 });
    await ui.send("Refused");
    await ui.getButton("Sign In").click();
    await expect.poll(listTerminalArguments).toEqual(["auth login"]);
    await ui.api((vscode) => vscode.window.terminals[0].dispose());
    const toggleMaximizedPanel = () => ui.executeCommand("workbench.action.toggleMaximizedPanel");
    onTestFinished(async () => {
      await toggleMaximizedPanel();
      await ui.api((vscode) => vscode.window.terminals.forEach((terminal) => terminal.dispose()));
      // OpenCode's terminal client leaves its background service running.
      spawnSync(ui.env.OPENCODE_BIN, ["service", "stop"], { env: ui.env });
    });
    await ui.command("Pillion: Continue in OpenCode's Terminal");
    await expectText(ui.page.locator(".xterm-rows")).toContain("A scripted chat");
    // At its default height the terminal shows only two lines of the conversation, and which two varies.
    await toggleMaximizedPanel();
    await expectText(ui.page.locator(".xterm-rows")).toMatch(/Reply \d+\..*Refused/s);
    await ui.saveScreenshot("in terminal");
  });

  test("Browse Agents shows the exact command before it adds one, and New Chat then offers it", async () => {
    await ui.command("Pillion: Browse Agents");
    await expectText(ui.row("Goose")).toContain("manual install");
    await ui.saveScreenshot("browse agents");
    await ui.pick(/^Scribe/);
    await expectText(ui.getDialog()).toContain("npx -y scribe@1.0.0 --acp 'a; b'");
    await ui.getButton("Add", ui.getDialog()).click();
    await ui.getToast("is ready").waitFor();
    await ui.updateSettings({ "pillion.agents": { fake: { ...FAKE_AGENT, env: { FAKE: '{"needsAuth":true}' } } } });
    await ui.command("Pillion: New Chat");
    await ui.row(/^Scribe/).waitFor();
    await ui.pick("Fake");
    await ui.getButton("Sign In").click();
    await ui.pick("Magic link");
    await ui.frame.getByText("This agent decides for itself when to ask").waitFor();
  });

  test("rules, the intern's prompt and the skill are written by their commands", async () => {
    await ui.command("Pillion: Add Rule to AGENTS.md");
    await ui.page.getByText("Add a rule to AGENTS.md").waitFor();
    await ui.input.fill("Use tabs.");
    await ui.input.press("Enter");
    await expectText(ui.getEditorLines()).toContain("- Use tabs.");
    await ui.command("Pillion: Share AGENTS.md with Claude Code");
    await ui.getToast("now imports").waitFor();
    await ui.command("Pillion: Edit the Intern's Prompt");
    await expectText(ui.getEditorLines()).toContain("You are the intern");
    await ui.command("Pillion: Install Claude Code Skill");
    await ui.pick("For this project");
    await ui.getToast("can now delegate").waitFor();
    expect(
      ["CLAUDE.md", ".opencode/prompts/intern.md", ".claude/skills/opencode-intern/SKILL.md"].map(
        (name) => ui.read(`one/${name}`).split("\n")[0],
      ),
    ).toEqual(["@AGENTS.md", "# You are the intern", "---"]);
  });

  test("the walkthrough opens, and no keybinding conflicts with VS Code's defaults", async () => {
    // The first walkthrough that a new profile shows is VS Code's own.
    await expect
      .poll(
        async () => {
          await ui.api((vscode) =>
            vscode.commands.executeCommand("workbench.action.openWalkthrough", "pillion.pillion#start"),
          );
          return ui.page.locator(".getting-started-step").allInnerTexts();
        },
        { interval: 500 },
      )
      .toContainEqual(expect.stringContaining("OpenCode"));
    await expectCount(ui.page.locator(".getting-started-step")).toBe(5);
    await ui.saveScreenshot("walkthrough");
    const defaultKeybindings = await ui.api(async (vscode) =>
      (
        await vscode.workspace.openTextDocument(vscode.Uri.parse("vscode://defaultsettings/keybindings.json"))
      ).getText(),
    );
    const boundCommands = [...defaultKeybindings.matchAll(/"key": "ctrl\+'[^"]*",\s*"command": "([^"]+)"/g)].map(
      ([, command]) => command,
    );
    expect(boundCommands.sort()).toEqual(
      JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"))
        .contributes.keybindings.map(({ command }) => command)
        .sort(),
    );
  });

  test("reloads and a killed extension host leak no process and lose no transcript text", async () => {
    await ui.frame.getByText("Ask OpenCode about").waitFor();
    const agentPids = [];
    for (let reloadCount = 0; reloadCount < 5; reloadCount++) {
      ui.frame = await ui.webview(".composer");
      await ui.runTurn("Hello");
      agentPids.push(...getProcessTree(ui.getAgentPid()));
      await ui.reload();
    }
    ui.frame = await ui.webview(".composer");
    ui.queueReplies({ text: "Said before the end.", ...shellCall("exec sleep 600") });
    await ui.send("Last");
    await ui.frame.getByText("Said before the end.").waitFor();
    await expect.poll(() => getProcessTree(ui.getAgentPid(), /^sleep 600|mcp-stub/).length).toBe(2);
    agentPids.push(...getProcessTree(ui.getAgentPid()));
    process.kill(await ui.api(() => process.pid), "SIGKILL");
    await expect.poll(() => agentPids.filter(isRunning)).toEqual([]);
    await ui.page.reload();
    ui.frame = await ui.webview("text=This turn was interrupted");
    await ui.frame.getByText("Said before the end.").waitFor();
    await ui.runTurn("Back again");
    expect(getMessagesByRole(ui.getLastRequest(), "user").join()).toMatch(/Hello.*Last.*Back again/s);
  });
});

describe("without a workspace folder", () => {
  const ui = useEditor(undefined, { query: () => ({ ew: "true" }) });
  test("the view prompts the user to open a workspace folder", async () => {
    await ui.command("Pillion: Open Chat");
    await expectText(ui.page.locator(".part.sidebar")).toMatch(/Pillion works on a folder.*Open Folder/s);
  });
});

describe("in a workspace that is trusted at the startup prompt", () => {
  const ui = useEditor("2.x", { trust: true, settings: { "security.workspace.trust.startupPrompt": "always" } });
  test("the activity bar icon opens the chat", async () => {
    await ui.page.getByRole("button", { name: /Yes, I trust/ }).click();
    await ui.getModelStatusItem().waitFor();
    await ui.page.locator(".activitybar").getByRole("tab", { name: "Pillion" }).click();
    ui.frame = await ui.webview(".composer");
    await ui.runTurn("Hello");
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toEqual(["Hello"]);
  });
});

describe("in Restricted Mode, with the side bar open at start-up", () => {
  const ui = useEditor("2.x", { trust: true, settings: { "security.workspace.trust.startupPrompt": "never" } });
  test("nothing starts, and the chat works once the workspace is trusted", async () => {
    const explanation = ui.page.getByText("Pillion starts nothing in Restricted Mode");
    await ui.page.locator(".activitybar").getByRole("tab", { name: "Pillion" }).click();
    await explanation.waitFor();
    await ui.reload();
    await explanation.waitFor();
    // The manifest shows the explanation before activation, and the extension must observe the change of trust.
    await ui.waitForActivation();
    await ui.page.locator(".part.sidebar").getByRole("button", { name: "Manage Workspace Trust" }).click();
    expect(existsSync(ui.env.PILLION_HOME)).toBe(false);
    await ui.getButton("Trust", ui.page.locator(".workspace-trust-editor")).click();
    await ui.getModelStatusItem().waitFor();
    await ui.executeCommand("workbench.action.closeAllEditors");
    await ui.openChat();
    await ui.runTurn("Hello");
    expect(getMessagesByRole(ui.getLastRequest(), "user")).toEqual(["Hello"]);
  });
});
