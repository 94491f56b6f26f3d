import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createFakeWorkspace } from "../support/core";

test("starts one process for each launch config and working directory", async () => {
  const { workspace } = createFakeWorkspace();
  const launchConfig = workspace.agents.getLaunchConfig("fake");
  const otherDirectory = join(workspace.root, "other");
  mkdirSync(otherDirectory);

  const rootAgent = await workspace.pool.getAgent(launchConfig, workspace.root);
  const otherAgent = await workspace.pool.getAgent(launchConfig, otherDirectory);

  expect(otherAgent.cwd).toBe(otherDirectory);
  expect(otherAgent.pid).not.toBe(rootAgent.pid);
  expect(await workspace.pool.getAgent(launchConfig, workspace.root)).toBe(rootAgent);
});
