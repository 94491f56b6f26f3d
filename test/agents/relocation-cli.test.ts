import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getWorkspaceStorageDirectory } from "../../src/core/storage/data-directory";
import { runCli } from "../support/cli";
import { ROOT } from "../support/project";
import { createProjectWithStoredData, expectAllData } from "../support/stored-data";

test("a relocation that is killed at any file operation completes on the next start", async () => {
  const project = createProjectWithStoredData();
  const dataDirectory = project.env.PILLION_HOME;
  await project.openWorkspace([project.root]).close();
  // Rewriting a path twice would give `inner/inner`.
  const temporaryRoot = project.moveRoot("temporary");
  const root = join(project.createDirectory("my café"), "inner");
  renameSync(temporaryRoot, root);
  mkdirSync(getWorkspaceStorageDirectory(dataDirectory, root));
  const backupDirectory = join(project.base, "backup");
  cpSync(dataDirectory, backupDirectory, { recursive: true });
  const preloadFile = join(project.base, "kill.cjs");
  writeFileSync(
    preloadFile,
    `const fs = require("node:fs");
    const { renameSync } = fs;
    let remaining = Number(process.env.RENAME_COUNT);
    fs.renameSync = (...args) => (remaining-- ? renameSync(...args) : process.kill(process.pid, "SIGKILL"));`,
  );
  const command = [process.execPath, "--require", preloadFile, join(ROOT, "dist/cli.js")];
  const stride = process.env.ALL_CRASH_POINTS ? 1 : 4;
  let runCount = 0;
  // The exit code is `null` if a signal killed the process.
  for (let exitCode = null; exitCode === null; runCount++) {
    rmSync(dataDirectory, { recursive: true });
    cpSync(backupDirectory, dataDirectory, { recursive: true });
    writeFileSync(join(root, "a.txt"), "one\n2\n");
    const env = { ...project.env, RENAME_COUNT: String(runCount * stride) };
    const result = await runCli({ env, root }, ["tasks"], { command });
    exitCode = result.code;
    // The locks of a killed process go stale only after ten seconds.
    for (const name of readdirSync(dataDirectory, { recursive: true }).filter((path) => path.endsWith(".lock"))) {
      rmSync(join(dataDirectory, name), { recursive: true });
    }
    const workspace = project.openWorkspace([root]);
    await expectAllData(workspace, root);
    await workspace.close();
  }
  expect(runCount).toBeGreaterThan(4);
  expect(project.warnings).toEqual([]);
});

test("the CLI reattaches data, and undoes a task whose data is under another root's key", async () => {
  const { env, moveRoot, root: oldRoot, openWorkspace, createDirectory } = createProjectWithStoredData();
  const root = moveRoot("moved");
  const { candidates } = (await runCli({ env, root }, ["reattach", "--json"])).json;
  expect(candidates).toMatchObject([{ project: oldRoot }]);
  expect((await runCli({ env, root }, ["reattach", ".", candidates[0].id])).code).toBe(0);
  const secondRoot = createDirectory("second");
  await openWorkspace([root, secondRoot]).close();
  const workspace = openWorkspace([secondRoot, root]);
  workspace.taskScheduler.store.write({
    ...workspace.taskScheduler.store.get("task-1"),
    id: "chat-1",
    root: secondRoot,
  });
  await workspace.close();
  await openWorkspace([root, secondRoot]).close();
  expect((await runCli({ env, root }, ["tasks", "undo", "chat-1"])).code).toBe(0);
  expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("one\ntwo\n");
  const { json } = await runCli({ env, root }, ["tasks", "cleanup", "--all", "--json"]);
  expect(json).toEqual({ removed: expect.arrayContaining(["chat-1"]), errors: [] });
});
