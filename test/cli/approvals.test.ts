import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addSavedRules } from "../../src/core/storage/workspace-state";
import { runCli } from "../support/cli";
import { openWorkspace } from "../support/core";
import { createTempProject } from "../support/project";

const project = createTempProject({
  "src/a.txt": "",
  "opencode.json": { permission: { bash: { "wc *": "ask", "touch *": "allow" }, read: { "src/*": "deny" } } },
});
// The check must not need OpenCode.
project.env.OPENCODE_BIN = join(project.base, "missing");
beforeAll(async () => {
  project.writeAbsolute(join(project.home, ".config/opencode/opencode.json"), {
    permission: { bash: { "git push*": "deny" } },
  });
  const workspace = openWorkspace(project);
  await addSavedRules(workspace.state, [{ kind: "command", command: "npm test", anyArguments: true }]);
  await workspace.close();
});
afterAll(project.remove);

const checkCommand = (command, ...flags) => runCli(project, ["approvals", "check", ".", ...flags, "--", command]);

test.each([
  ["ls -la | head", "ask", "allow", "only reads"],
  ["cd src && npm test 2>&1 | tail -30", "ask", "allow", "saved rule"],
  ["cat src/a.txt", "ask", "ask", "read rules"],
  ["ls | wc -l", "acceptEdits", "ask", "wc *"],
  ["touch a", "ask", "ask", "touch a"],
  ["touch a", "auto", "allow", "level"],
  ["git push", "auto", "deny", "denies"],
])("%j at %s is %s", async (command, level, decision, cause) => {
  const { code, json } = await checkCommand(command, "--level", level, "--json");
  expect({ code, json }).toEqual({ code: 0, json: { decision, reason: expect.stringContaining(cause) } });
  expect(existsSync(project.path("a"))).toBe(false);
});

test("prints one line without --json, and rejects an unknown level", async () => {
  expect((await checkCommand("sort -o a a")).stdout).toBe("ask: “sort” with “-o” is not known to be read-only.\n");
  expect(await checkCommand("ls", "--level", "all")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--level"),
  });
});
