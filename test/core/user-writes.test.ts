import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createFakeWorkspace, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";

test("files that Pillion writes for the user during a command are not the agent's changes", async () => {
  const { workspace, openChat, root, path, home, write, read } = createFakeWorkspace({
    files: { "AGENTS.md": "- Old\n", "config/opencode/opencode.json": "{}\n" },
  });
  const { userWrites } = workspace;
  const driver = openChat();
  // The whole turn of an agent without the companion counts as one command.
  driver.send(buildFakeAgentPrompt({ ask: [buildPermissionRequest("t", { kind: "execute" })] }));
  const [request] = await driver.waitForRequests();
  await userWrites.addRule(root, "New");
  await userWrites.shareWithClaude(path("AGENTS.md"), root);
  const promptFile = await userWrites.ensureInternPrompt(root);
  const skillFile = await userWrites.installSkill(root, {
    dataDirectory: workspace.dataDirectory,
    distDirectory: home,
    version: "1",
    homeDirectory: home,
  });
  const env = { HOME: home, XDG_CONFIG_HOME: path("config") };
  const { changedPaths, backupPaths } = await userWrites.updateMcpConfig(env, { server: true, guideline: true });
  write("by-command.txt", "x\n");
  driver.submitAnswer(request, { type: "allow" });
  await driver.waitUntilIdle();
  const pendingPaths = driver.chat.review.files.map((file) => file.path);
  expect(pendingPaths).toEqual([path("by-command.txt")]);
  await driver.chat.review.undo(pendingPaths);
  expect(read("AGENTS.md")).toBe("- Old\n- New\n");
  expect([promptFile, skillFile, path("CLAUDE.md"), ...changedPaths, ...backupPaths].filter(existsSync)).toHaveLength(
    6,
  );
});

test("a rule is not appended to a UTF-16 file", async () => {
  const content = Buffer.from("\uFEFF- Old\n", "utf16le");
  const { workspace, root, path } = createFakeWorkspace({ files: { "AGENTS.md": content } });
  await expect(workspace.userWrites.addRule(root, "New")).rejects.toThrow(/UTF-16/);
  expect(readFileSync(path("AGENTS.md"))).toEqual(content);
});
