import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { FAKE_AGENT, buildFakeAgentPrompt } from "../support/core";
import { expectCount, expectText, useEditor } from "../support/editor";
import { toolCall } from "../support/project";
import { createQwenAgent } from "../support/qwen";

const unavailableRegistry = createServer((request) => request.socket.destroy());
const ui = useEditor(undefined, {
  files: { "a.txt": "one\ntwo\n", "QWEN.md": "Be brief.\n" },
  async prepare({ base, writeAbsolute, env }) {
    const { agent, model } = await createQwenAgent(ui);
    ui.model = model;
    await once(unavailableRegistry.listen(0, "127.0.0.1"), "listening");
    writeAbsolute(join(base, "bin/hermes"), `#!/bin/sh\nexec "${FAKE_AGENT.command}" "${FAKE_AGENT.args[0]}"\n`);
    chmodSync(join(base, "bin/hermes"), 0o755);
    return {
      settings: { "pillion.agents": { "qwen-code": { ...agent, name: "Qwen Code" } } },
      env: {
        PATH: `${base}/bin:${env.PATH}`,
        PILLION_REGISTRY_URL: `http://127.0.0.1:${unavailableRegistry.address().port}/`,
      },
    };
  },
});
afterAll(() => {
  ui.model.close();
  unavailableRegistry.close();
});
beforeEach(() => ui.resetWindow());

async function startChatWithAgent(name) {
  await ui.command("Pillion: New Chat");
  await ui.pick(name);
  ui.frame = await ui.webview(`text=Ask ${name} about`);
}

test("Qwen Code finishes a turn with an approved edit, which is then undone", async () => {
  await startChatWithAgent("Qwen Code");
  await ui.frame.getByText("This agent decides for itself when to ask").waitFor();
  const fileArguments = { file_path: ui.path("a.txt") };
  ui.queueReplies(
    toolCall("read_file", fileArguments),
    toolCall("edit", { ...fileArguments, old_string: "two", new_string: "2" }),
    {
      text: "Done.",
    },
  );
  await ui.send("Edit it");
  await expectText(ui.getCard()).toMatch(/Qwen Code wants to edit a file.*- two.*\+ 2/s);
  await expectText(ui.frame.locator(".is-tool")).toMatch(/Edit\s+a\.txt\s+waiting for you/);
  await ui.saveScreenshot("qwen");
  await ui.getButton("Allow once", ui.getToast("edit a file")).click();
  await ui.waitForReply("Done.");
  expect(ui.read("a.txt")).toBe("one\n2\n");
  await ui.getButton("Undo All Changes").click();
  await expect.poll(() => ui.read("a.txt")).toBe("one\ntwo\n");
  await ui.command("Pillion: Show Shared Context");
  await ui.row("QWEN.md").waitFor();
  await ui.page.keyboard.press("Escape");
});

test("an agent on PATH is detected, has its own options, and uses the editor's file system and terminals", async () => {
  await startChatWithAgent("Hermes");
  await ui.frame.getByRole("button", { name: /^Model:/ }).click();
  await ui.row("beta").waitFor();
  expect(await ui.row(/Compact Conversation/).count()).toBe(0);
  await ui.pick(/Fast/);
  await ui.pick(/On/);
  await ui.openFile("a.txt");
  await ui.page.keyboard.type("unsaved ");
  const clientRequests = [
    ["fs/read_text_file", { path: ui.path("a.txt") }],
    ["fs/write_text_file", { path: ui.path("b.txt"), content: "b" }],
    ["terminal/create", { command: "touch c.txt" }],
    ["terminal/wait_for_exit", { terminalId: "last" }],
  ];
  await ui.send(buildFakeAgentPrompt(...clientRequests.map((request) => ({ ask: [request] })), { chosen: true }));
  for (const actionDescription of ["edit a file", "run a command"]) {
    await ui.getButton("Allow once", ui.getCard().filter({ hasText: actionDescription })).click();
  }
  await ui.waitForReply('"fast":true');
  await expectText(ui.frame.locator(".markdown")).toContain("unsaved one");
  await expectText(ui.frame.getByRole("group", { name: "Pending changes" })).toContain("2 files changed");
});

test("shows the error if the registry is unreachable, and an agent can still be disabled and enabled", async () => {
  for (const [action, expectedRowCount] of [
    [/Disable/, 0],
    [/Enable/, 1],
  ]) {
    await ui.command("Pillion: Browse Agents");
    await expectText(ui.row(/Refresh the registry/)).toContain("could not be read");
    await ui.pick("Hermes");
    await ui.pick(action);
    await ui.command("Pillion: New Chat");
    await ui.row("Qwen Code").waitFor();
    await expectCount(ui.row("Hermes")).toBe(expectedRowCount);
    await ui.page.keyboard.press("Escape");
  }
});
