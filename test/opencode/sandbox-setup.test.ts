import { execFile } from "node:child_process";
import { chmodSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { findOnPath } from "../../scripts/tools.mjs";
import { checkSetup } from "../../src/core/maintenance/doctor";
import { writeShellWrapper } from "../../src/core/opencode/shell-wrapper";
import { ALLOW, openWorkspace, useOpenCode } from "../support/core";
import { createTempProject, GENERATIONS, ROOT, shellCall } from "../support/project";
import { runCommand } from "../support/sandbox";

/** Opens a workspace whose PATH starts with a `bwrap` that runs `script`. */
function openWithBubblewrap(script) {
  const project = createTempProject();
  const path = join(project.base, "bin/bwrap");
  project.writeAbsolute(path, `#!/bin/sh\n${script}\n`);
  chmodSync(path, 0o755);
  project.env.PATH = [join(project.base, "bin"), project.env.PATH].join(delimiter);
  const workspace = openWorkspace(project);
  onTestFinished(() => workspace.close().then(project.remove));
  return workspace;
}

describe.runIf(process.platform === "linux")("the self-test", () => {
  test("names the cause if bubblewrap cannot start, and passes on a recheck once it can", async () => {
    const workspace = openWithBubblewrap(
      `[ -e "$0.allowed" ] && exec ${findOnPath("bwrap")} "$@"\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1`,
    );
    const { sandbox } = workspace.tree;
    expect(await sandbox.getProblem()).toMatch(/setting up uid map.*user namespaces|AppArmor.*uid map/);
    writeFileSync(join(workspace.root, "../bin/bwrap.allowed"), "");
    expect(await sandbox.recheck()).toBeUndefined();
  });

  test("fails if bubblewrap ignores the read-only mounts", async () => {
    const workspace = openWithBubblewrap(
      `for word; do shift; [ "$word" = --ro-bind ] && word=--bind; set -- "$@" "$word"; done\nexec ${findOnPath("bwrap")} "$@"`,
    );
    expect(await workspace.tree.sandbox.getProblem()).toContain(
      "failed to stop a write outside the workspace, a write to a protected file",
    );
  });
});

test("the shell wrapper refuses a command that has no policy", async () => {
  const project = createTempProject();
  onTestFinished(project.remove);
  const run = (env) =>
    promisify(execFile)(writeShellWrapper(undefined, project.env), ["-c", "touch ran"], { cwd: project.root, env });
  await expect(run(project.env)).rejects.toMatchObject({ code: 126 });
  expect(readdirSync(project.root)).toEqual([]);
  await run({ ...project.env, PILLION_SANDBOX: "none" });
  expect(readdirSync(project.root)).toEqual(["ran"]);
});

describe.each(GENERATIONS)("choosing the sandbox on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    files: {
      "a.txt": "one\n",
      ".opencode/command/escape.md": "Result: !`touch inside.txt ../substitution.txt`\n",
    },
  });

  test("a read-only command runs in the read-only sandbox at `ask`, and in none at `auto`", async () => {
    const { requests, row, result } = await runCommand(fixture, fixture.createChat(), "cat a.txt");
    expect({ requests, sandbox: row.sandbox, result: result.trim() }).toEqual({
      requests: [],
      sandbox: "read-only",
      result: "one",
    });
    const automatic = await runCommand(fixture, fixture.createChat({ approvals: "auto" }), "cat a.txt");
    expect(automatic.row).not.toHaveProperty("sandbox");
  });

  test("a slash command's substitution is confined", async () => {
    await fixture.createChat({ approvals: "sandbox" }).runTurn("/escape");
    expect(["inside.txt", "../substitution.txt"].map((path) => existsSync(fixture.path(path)))).toEqual([true, false]);
  });

  test("a command asks if the workspace has more ignored files than the sandbox can protect", async () => {
    fixture.write("many/.gitignore", "*.tmp\n");
    for (let index = 0; index <= 500; index++) {
      fixture.write(`many/${index}.tmp`, "");
    }
    onTestFinished(() => rmSync(fixture.path("many"), { recursive: true }));
    const driver = fixture.createChat({ approvals: "sandbox" });
    // The limit is found when a command is prepared, so the first one may be refused instead.
    await runCommand(fixture, driver, "touch limited");
    const { requests } = await runCommand(fixture, driver, "touch limited");
    expect(requests).toMatchObject([{ reason: expect.stringContaining("can protect 500") }]);
    expect(existsSync(fixture.path("limited"))).toBe(false);
  });

  test("a command asks if a root has no snapshot, and then runs inside", async () => {
    const { options } = fixture.workspace;
    const { getRoots } = options;
    // A root that contains Pillion's data gets no snapshot.
    options.getRoots = () => [fixture.root, fixture.base];
    onTestFinished(() => void Object.assign(options, { getRoots }));
    const { requests, row } = await runCommand(
      fixture,
      fixture.createChat({ approvals: "sandbox" }),
      "touch b.txt",
      ALLOW,
    );
    expect(requests).toMatchObject([{ reason: expect.stringContaining("Without a snapshot") }]);
    expect(row).toMatchObject({ sandbox: "workspace", exit: 0 });
  });

  test("`pillion intern --sandbox` runs commands unattended, and reports what was blocked", async () => {
    fixture.queueReplies(shellCall("node -p 6*7 > answer.txt"), shellCall("touch ../intern.txt"), { text: "Done." });
    const args = [join(ROOT, "dist/cli.js"), "intern", fixture.root, "Compute", "--sandbox", "--json"];
    const task = promisify(execFile)(process.execPath, args, { env: fixture.env });
    task.child.stdin.end();
    expect(JSON.parse((await task).stdout)).toMatchObject({
      changedFiles: ["answer.txt"],
      errors: [expect.stringMatching(/blocked writing to .*intern\.txt/)],
    });
    expect(fixture.read("answer.txt")).toBe("42\n");
    expect(existsSync(fixture.path("../intern.txt"))).toBe(false);
  });
});

describe.runIf(process.platform === "linux").each(GENERATIONS)(
  "without a working sandbox on OpenCode %s",
  (generation) => {
    const fixture = useOpenCode(generation, {
      settings: { approvals: "sandbox" },
      prepare(project) {
        project.writeAbsolute(join(project.base, "bin/bwrap"), "#!/bin/sh\necho 'No permissions' >&2; exit 1\n");
        chmodSync(join(project.base, "bin/bwrap"), 0o755);
        project.env.PATH = [join(project.base, "bin"), project.env.PATH].join(delimiter);
      },
    });

    test("commands ask, and Check Setup names the cause", async () => {
      const { requests } = await runCommand(fixture, fixture.createChat(), "touch ran");
      expect(requests).toMatchObject([{ reason: expect.stringContaining("No permissions") }]);
      expect(existsSync(fixture.path("ran"))).toBe(false);
      expect(await checkSetup(fixture.workspace)).toContainEqual(
        expect.objectContaining({ name: "Sandbox", ok: false, detail: expect.stringContaining("No permissions") }),
      );
    });
  },
);

describe("with the user's own OPENCODE_CONFIG on OpenCode 2.x", () => {
  const fixture = useOpenCode("2.x", {
    settings: { approvals: "sandbox" },
    prepare(project) {
      project.env.OPENCODE_CONFIG = join(project.base, "custom.json");
      project.writeAbsolute(project.env.OPENCODE_CONFIG, {});
    },
  });

  test("a command cannot create a config file", async () => {
    const line = "for name in opencode.json opencode.jsonc; do echo {} > $name && echo created; done; echo end";
    const { result } = await runCommand(fixture, fixture.createChat(), line);
    expect(result).toContain("end");
    expect(result).not.toContain("created");
    expect(readdirSync(fixture.root)).toEqual([]);
  });
});
