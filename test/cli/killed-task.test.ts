import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { runCli } from "../support/cli";
import { useOpenCode } from "../support/core";
import { getProcessTree, isRunning } from "../support/processes";
import { GENERATIONS, shellCall } from "../support/project";

describe.each(GENERATIONS)("a CLI task on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, { files: { "kept.txt": "old\n", "deleted.txt": "only copy\n" } });

  test("that receives SIGKILL during a command can be undone", async () => {
    fixture.queueReplies(shellCall("echo new > kept.txt; rm deleted.txt; touch created.txt; exec sleep 600"));
    const cliRun = runCli(fixture, ["intern", ".", "Go", "--allow-all"]);
    await expect.poll(() => getProcessTree(cliRun.child.pid, /^sleep 600/).length, { timeout: 60_000 }).toBe(1);
    const pids = getProcessTree(cliRun.child.pid);
    cliRun.child.kill("SIGKILL");
    await cliRun;
    const [{ id }] = (await runCli(fixture, ["tasks", "--json"])).json.tasks;
    expect(await runCli(fixture, ["tasks", "undo", id])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Add --yes"),
    });
    expect((await runCli(fixture, ["tasks", "undo", id, "--yes", "--json"])).json).toMatchObject({
      success: true,
      warnings: [],
    });
    expect([fixture.read("kept.txt"), fixture.read("deleted.txt")]).toEqual(["old\n", "only copy\n"]);
    expect(existsSync(fixture.path("created.txt"))).toBe(false);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });
});
