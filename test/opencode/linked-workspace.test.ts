import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ALLOW, useOpenCode } from "../support/core";
import { toolCall, editCall, GENERATIONS, getMessagesByRole, shellCall, parallelToolCalls } from "../support/project";

describe.each(GENERATIONS)("a workspace opened through a symlink on OpenCode %s", (generation) => {
  const roots = [];
  const fixture = useOpenCode(generation, {
    roots,
    config: { permission: { read: { "private/*": "deny" }, edit: { "src/*": "allow" } } },
    files: { ".env": "TOKEN=hush\n", "private/a.txt": "TOKEN=hush\n", "src/a.txt": "TOKEN 0 1\n" },
    prepare({ base, root }) {
      execFileSync("git", ["init", "-q"], { cwd: root });
      roots.push(join(base, "link"));
      symlinkSync(root, roots[0]);
    },
  });

  test("rules apply equally to the symlinked path and the real path", async () => {
    const calls = [roots[0], fixture.root].flatMap((path, index) => [
      toolCall("grep", { pattern: "TOKEN", path }),
      toolCall("read", { path: join(path, "private/a.txt") }),
      editCall(join(path, "src/a.txt"), String(index), "edited"),
    ]);
    fixture.queueReplies(parallelToolCalls(...calls));
    const turn = await fixture.createChat().runTurn("Go");
    const toolResults = getMessagesByRole(fixture.getLastRequest(), "tool").join("\n");
    expect(turn.receivedRequests).toEqual([]);
    expect(toolResults).toContain("Line 1: TOKEN");
    expect(toolResults + JSON.stringify(turn)).not.toContain("hush");
    expect(fixture.read("src/a.txt")).toBe("TOKEN edited edited\n");
  });

  test("Stop in one chat does not kill an identical, concurrently approved command in another", async () => {
    const drivers = [fixture.createChat(), fixture.createChat()];
    const requests = [];
    for (const driver of drivers) {
      fixture.queueReplies(shellCall("echo >> starts; until [ -f release ]; do sleep 0.1; done; echo >> ends"));
      driver.send("Go");
      requests.push(...(await driver.waitForRequests()));
    }
    for (const [index, driver] of drivers.entries()) {
      driver.submitAnswer(requests[index], ALLOW);
    }
    await expect.poll(() => existsSync(fixture.path("starts")) && fixture.read("starts")).toBe("\n\n");
    drivers[0].chat.cancel();
    await drivers[0].waitUntilIdle();
    fixture.write("release", "");
    await drivers[1].waitUntilIdle();
    expect(drivers[1].getEntries("tool")).toMatchObject([{ status: "done" }]);
    expect(fixture.read("ends")).toBe("\n");
  });
});
