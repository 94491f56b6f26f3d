import { afterAll, describe, expect, test } from "vitest";
import { formatEditableRules, parseEditableRules } from "../../src/core/approval/rule-text";
import { getOutsideRuleScopes, getRuleScopes } from "../../src/core/approval/saved-rules";
import { evaluateInternPolicy } from "../../src/core/tasks/intern-policy";
import { createCommandProject } from "../support/command-project";
import { createPolicyContext } from "../support/policy";

const project = createCommandProject();
afterAll(project.remove);

const SANDBOX = { level: "sandbox", sandboxProblem: undefined };
const createRules = (...lines) => parseEditableRules(lines.join("\n"), []);
const createOutsideRules = (...lines) => createRules(...lines).map((rule) => ({ ...rule, outsideSandbox: true }));
const formatOutcome = ({ type, sandbox }) => (sandbox ? `${type} ${sandbox}` : type);
const getOutcome = async (line, options) => formatOutcome(await project.decideCommand(line, options));

test.each([
  [{}, "allow"],
  [{ isPlanning: true }, "allow"],
  [{ sandboxProblem: undefined }, "allow read-only"],
  [SANDBOX, "allow read-only"],
  [{ level: "auto", sandboxProblem: undefined }, "allow"],
  [{ allowReadOnlyCommands: false }, "ask"],
  [{ ...SANDBOX, allowReadOnlyCommands: false }, "allow workspace"],
  [{ shellRules: { "*": "ask" } }, "ask"],
  [{ shellRules: { "wc *": "ask" } }, "ask"],
  [{ shellRules: { "*": "ask", "cat *": "allow", "wc *": "allow" } }, "allow"],
  [{ shellRules: { "git push*": "ask" } }, "allow"],
  [{ shellRules: { "cat *": "deny" } }, "deny"],
  [{ isAgentInitiated: true }, "ask"],
  [{ cwd: project.base }, "ask"],
])("with %j, the outcome of a read-only line is %j", async (options, expected) =>
  expect(await getOutcome("cat a.txt | wc -l", options)).toBe(expected),
);

describe("saved rules", () => {
  const rules = createRules("npm test *", "git commit *", "sh", "rm -rf build", `cd ${project.base}`);
  test.each([
    "cd src && npm test 2>&1 | tail -30",
    "(npm test -- a >/dev/null; echo $?)\ngit status",
    `npm test '${project.root}/src'`,
    "git -C src commit -m 'Ignore .env; see /docs'",
    `git commit -m "$(cat <<'EOF'\nFix it\n\nIn detail.\nEOF\n)"`,
    "ls && rm -rf build",
  ])("cover %j", async (line) => expect(await getOutcome(line, { rules })).toBe("allow"));
  test.each([
    "npm test > out",
    "npm test && cat .env",
    "npm test | tee out",
    "cd .. && npm test",
    "git -C .. commit -m x",
    "git commit -m x .env",
    `git commit -m "$(cat <<EOF\n$(touch out)\nEOF\n)"`,
    `git commit -m "$(cat <<'EOF'\nEOF\ntouch out\nEOF\n)"`,
    "echo 'touch out' | sh",
    "sh <<< 'touch out'",
    "sh < a.txt",
    `cd ${project.base} && rm -rf build`,
  ])("do not cover %j", async (line) => expect(await getOutcome(line, { rules })).toBe("ask"));

  test.each([
    ["git checkout -b topic", "git checkout -b fix/a origin/main", "allow"],
    ["git checkout -b topic", "git checkout -b a --f", "ask"],
    ["git switch -c topic", "git switch -c a --discard-changes", "ask"],
    ["git add a.txt", "git add -v src/auth links/source/login.ts", "allow"],
    ["git add a.txt", "git add --f .", "ask"],
    ["git add a.txt", "git add -vvvf .", "ask"],
    ["git add a.txt", "git add keys/id_rsa", "ask"],
    ["git add a.txt", "git -C keys add id_rsa", "ask"],
    ["git push origin main", "git push origin --mirror", "ask"],
    ["git push origin main", "git push origin --delete main", "ask"],
    ["git log --cc src", "git log --cc private/notes.txt", "ask"],
    ["pytest", "pytest -k auth", "allow"],
    ["prettier a.txt", "prettier links/secret", "ask"],
    ["prettier a.txt", "cd private && prettier notes.txt", "ask"],
    ["mkdir out", "mkdir links/directory/out", "ask"],
  ])("with the widest rule offered for %j, the outcome of %j is %s", async (savedLine, line, expected) => {
    const offeredRules = getRuleScopes(await project.resolveCommand(savedLine)).at(-1);
    expect(offeredRules).toMatchObject([{ anyArguments: true }]);
    expect(await getOutcome(line, { rules: offeredRules })).toBe(expected);
  });

  test.each([[{ allowReadOnlyCommands: false }], [{ shellRules: { "tail *": "ask" } }]])(
    "with %j, a read-only command in the line needs a rule too",
    async (options) => {
      const line = "npm test | tail -3";
      expect(await getOutcome(line, { ...options, rules })).toBe("ask");
      const [offeredRules] = getRuleScopes(await project.resolveCommand(line, options), rules);
      expect(await getOutcome(line, { ...options, rules: [...rules, ...offeredRules] })).toBe("allow");
    },
  );

  test.each([
    ["cd src && npm run build -- -v 2>&1 | tail", ["npm run build -- -v", "npm run build *"]],
    ["npm test && git add a && tool x", ["git add a\ntool x", "git add *\ntool x"]],
    ["CI=1 pytest -x", ["CI=1 pytest -x", "CI=1 pytest *"]],
    ["make check && rm -rf out", ["make check && rm -rf out"]],
    ["make check && cat .env", ["make check && cat .env"]],
    ["ls | xargs touch", ["ls | xargs touch"]],
    ["make check > out", ["make check > out"]],
  ])("the scopes for %j are %j, and each covers it", async (line, expected) => {
    const scopes = getRuleScopes(await project.resolveCommand(line), rules);
    expect(scopes.map(formatEditableRules)).toEqual(expected);
    for (const scope of scopes) {
      expect(await getOutcome(line, { rules: [...rules, ...scope] })).toBe("allow");
    }
  });
});

describe("at the sandbox level", () => {
  test.each([
    "npm install && curl https://example.com",
    "cat .env",
    "git log -p",
    "git config --list",
    "for f in *; do rm $f; done",
    "node server.js & sleep 1; kill $!",
    "npx vite build",
    "cd /tmp && tool",
  ])("%j runs inside", async (line) => expect(await getOutcome(line, SANDBOX)).toBe("allow workspace"));

  test.each([
    ["npm test && git -C src commit -m x", "git commit"],
    ["git stash", "git stash"],
    ["git branch -d topic", "git branch"],
    ["bash -c 'gh pr create'", "gh"],
    ["sudo ls", "sudo"],
    ["npm run dev", "npm run dev"],
    ["npx vite --port 3000", "vite"],
    ["uv run uvicorn app:app", "uvicorn"],
    ["pkill node", "pkill"],
    ["npm install tool -g", "npm install"],
    ["cd ~ && make", "cd ~"],
  ])("%j asks to run outside because of %j", async (line, name) =>
    expect(await project.decideCommand(line, SANDBOX)).toEqual({
      type: "ask",
      reason: `“${name}” has to run outside the sandbox.`,
    }),
  );

  test.each([
    [{ rules: createRules("make *") }, "allow workspace"],
    [{ shellRules: { "*": "ask" } }, "allow workspace"],
    [{ shellRules: { "make *": "ask" } }, "ask workspace"],
    [{ shellRules: { "make test x": "deny" }, line: "make test $A" }, "ask workspace"],
    [{ isPlanning: true }, "ask workspace"],
    [{ hasSnapshots: false }, "ask workspace"],
    [{ hasSnapshots: false, rules: createRules("make *") }, "allow workspace"],
    [{ cwd: project.base }, "ask"],
    [{ rules: createOutsideRules("make test *") }, "allow"],
    [{ rules: createOutsideRules("make test *"), line: "make test && tool" }, "ask"],
    [{ rules: createOutsideRules("make test *"), isPlanning: true }, "ask"],
    [{ rules: createRules("git add *"), line: "git add a && git status" }, "allow"],
    [{ sandboxProblem: "No bubblewrap.", rules: createRules("make *") }, "allow"],
  ])("with %j the outcome is %j", async ({ line = "make test", ...options }, expected) =>
    expect(await getOutcome(line, { ...SANDBOX, ...options })).toBe(expected),
  );

  test("the reason names the sandbox's problem", async () =>
    expect(await project.decideCommand("make", { level: "sandbox", sandboxProblem: "No bubblewrap." })).toEqual({
      type: "ask",
      reason: "No bubblewrap.",
    }));

  test("only a command that needs the outside is offered an outsideSandbox rule, unless all are requested", async () => {
    const request = await project.resolveCommand("npm test && git commit -m x");
    const getFlags = (scopes) => scopes.at(-1).map(({ command, outsideSandbox }) => [command, !!outsideSandbox]);
    expect(getFlags(getRuleScopes(request))).toEqual([
      ["npm test", false],
      ["git commit", true],
    ]);
    expect(getFlags(getOutsideRuleScopes(request))).toEqual([
      ["npm test", true],
      ["git commit", true],
    ]);
  });
});

describe("the intern", () => {
  const decideCommand = async (line, task, level = "ask") =>
    evaluateInternPolicy(
      await project.resolveCommand(line),
      createPolicyContext({ level, sandboxProblem: undefined, rules: createRules("make *") }),
      task,
    );
  const createTask = (allow, fields) => ({ unattended: { allow, allowAll: false }, ...fields });

  test.each([
    ["ls", createTask([]), "ask", "allow read-only"],
    ["make test", {}, "auto", "ask"],
    ["make test", {}, "sandbox", "allow workspace"],
    ["make test", createTask([]), "ask", "deny"],
    ["make test", createTask([], { sandbox: true }), "ask", "allow workspace"],
    ["cd src && make test 2>&1 | tail -3", createTask(["make *"]), "ask", "allow"],
    ["make test > out", createTask(["make *"]), "ask", "deny"],
    ["make test && tool", createTask(["make *"]), "ask", "deny"],
    ["echo 'touch out' | sh", createTask(["sh"]), "ask", "deny"],
    ["echo 'touch out' | sh", createTask(["echo *", "sh"]), "ask", "allow"],
    ["git commit", createTask([], { sandbox: true }), "ask", "deny"],
    ["git commit", createTask(["git *"], { sandbox: true }), "ask", "allow"],
    ["make test", { unattended: { allow: [], allowAll: true }, sandbox: true }, "ask", "allow workspace"],
  ])("for %j with the task %j at %s gets %j", async (line, task, level, expected) =>
    expect(formatOutcome(await decideCommand(line, task, level))).toBe(expected),
  );

  test("is told why an unattended command is denied", async () =>
    expect((await decideCommand("sort -o a a", createTask([]))).message).toContain("“sort” with “-o”"));
});
