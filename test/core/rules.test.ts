import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_RULE_DECISION } from "../../src/core/tools/action";
import { evaluateRules } from "../../src/core/opencode/rules";
import { parseToolAction } from "../../src/core/opencode/tools";
import { evaluateChatPolicy } from "../../src/core/approval/policy";
import { resolveToolRequest } from "../../src/core/approval/resolved-request";
import { isProtectedPath } from "../../src/core/approval/protected-paths";
import { matchesSavedRule, getRuleScopes } from "../../src/core/approval/saved-rules";
import { getPlainCommands } from "../../src/core/approval/shell";
import { matchesWildcard } from "../../src/core/approval/wildcard";
import { createPolicyContext } from "../support/policy";
import { createTempProject } from "../support/project";
import { assertProperty } from "../support/property";

const createRequest = (action, overrides) => ({
  action,
  effect: "ask",
  unconfirmedRules: [],
  paths: [],
  externalPaths: [],
  protectedPaths: [],
  secretPaths: [],
  mayBeDenied: false,
  ...overrides,
});
const resolveCommand = (command, cwd = "/ws") =>
  resolveToolRequest({ action: { kind: "command", command, cwd }, ruleDecision: DEFAULT_RULE_DECISION }, ["/ws"], {});
const matchesNpmTest = async (command, cwd) => matchesSavedRule(NPM_TEST_RULES, await resolveCommand(command, cwd));
const NPM_TEST_RULES = [{ kind: "command", command: "npm test", anyArguments: true }];

function createProject(files) {
  const project = createTempProject(files);
  onTestFinished(project.remove);
  return project;
}

describe("a rule for `npm test` with any arguments", () => {
  test.each(["npm test", "npm test -- --grep 'a (b)'", 'npm test "x y"', "npm test && npm test a", " npm test\n"])(
    "matches %j",
    async (text) => expect(await matchesNpmTest(text)).toBe(true),
  );
  test.each([
    "npm test && other",
    "npm test; other",
    "npm test | sh",
    "npm test & other",
    "npm test\nother",
    "npm test\rother",
    "npm test $(other)",
    "npm test `other`",
    'npm test "$(other)"',
    "npm test > .bashrc",
    "npm test <(other)",
    "npm test (other)",
    "npm testing",
    "NODE_OPTIONS=x npm test",
  ])("does not match %j", async (text) => expect(await matchesNpmTest(text)).toBe(false));
  test.each(["npm test 'a & other'", 'npm test "a\\"; other; \\""', 'npm test "a\u201D (other) \u201Cb"'])(
    "matches %j, except on Windows",
    async (text) => {
      const platformSpy = vi.spyOn(process, "platform", "get").mockReturnValue("linux");
      onTestFinished(() => platformSpy.mockRestore());
      expect(await matchesNpmTest(text)).toBe(true);
      platformSpy.mockReturnValue("win32");
      expect(await matchesNpmTest(text)).toBe(false);
    },
  );
  test("does not match outside the workspace", async () =>
    expect(await matchesNpmTest("npm test", "/etc")).toBe(false));

  test("matches only lines in which a real shell runs no other command", async () => {
    const fragmentArbitrary = fc.constantFrom(
      " ",
      "npm test",
      "other",
      "'",
      '"',
      "\\",
      ";",
      "&&",
      "&",
      "|",
      "#",
      "\n",
      "$",
      "(",
      ")",
      "`",
      "*",
      "=",
      "\t",
      "{",
      "}",
    );
    const lines = fc
      .sample(fc.array(fragmentArbitrary, { maxLength: 7 }), { seed: 1, numRuns: 6000 })
      .map((parts) => `npm test${parts.join("")}`);
    const distinctLines = [...new Set(lines)];
    const results = await Promise.all(distinctLines.map((line) => matchesNpmTest(line)));
    const matchedLines = distinctLines.filter((_, index) => results[index]);
    expect(matchedLines.length).toBeGreaterThan(50);
    const script =
      'PATH=; npm() { [ "$1" = test ] || echo "npm $1"; }; for line; do (eval "$line") 2>&1; done; echo end';
    expect(
      execFileSync("/bin/sh", ["-c", script, "sh", ...matchedLines], { cwd: createProject().root, encoding: "utf8" }),
    ).toBe("end\n");
  });
});

test("getPlainCommands never throws, and never returns shell metacharacters", () =>
  assertProperty(fc.string({ unit: "binary" }), (text) =>
    expect(getPlainCommands(text)?.join("") ?? "").not.toMatch(/[$`<>;|&\n]/),
  ));

test.each([
  ["npm run build --watch", ["npm run build --watch", "npm run build"]],
  ["git add a", ["git add a", "git add"]],
  ["python -c 'x'", ["python -c 'x'"]],
  ["sudo rm x", ["sudo rm x"]],
  ["npm exec thing", ["npm exec thing"]],
  ["make all && make check", ["make all", "make check", "make all", "make check"]],
])("getRuleScopes returns the expected commands for %s", async (text, expected) =>
  expect(
    getRuleScopes(await resolveCommand(text))
      .flat()
      .map((rule) => rule.command),
  ).toEqual(expected),
);

test("a fetch rule matches only GET requests to its origin", () => {
  const matchesTarget = (target) =>
    matchesSavedRule([{ kind: "fetch", origin: "https://example.com" }], createRequest({ kind: "fetch", target }));
  expect(
    [
      "https://example.com/a",
      "https://example.com.evil.test/",
      "https://example.com@evil.test/",
      "POST https://example.com/",
    ].map(matchesTarget),
  ).toEqual([true, false, false, false]);
});

test("wildcards match as OpenCode's regular expression does", () => {
  const textArbitrary = fc.string({ unit: fc.constantFrom("a", "b", " ", "/", "*", "?", "\n"), maxLength: 8 });
  return assertProperty(
    textArbitrary,
    textArbitrary,
    (pattern, input) => {
      const source = pattern
        .replaceAll("*", ".*")
        .replaceAll("?", ".")
        .replace(/ \.\*$/, "( .*)?");
      expect(matchesWildcard(pattern, input)).toBe(new RegExp(`^${source}$`, "s").test(input));
    },
    { numRuns: 5000 },
  );
});

test.each([
  ".git/hooks/pre-commit",
  "sub/.git/config",
  ".VSCode/tasks.json",
  ".vscode./tasks.json",
  "GIT~1/config",
  "OpenCode.JSONC",
  ".opencode/plugins/a.js",
  "a.code-workspace",
  ".github/workflows/ci.yml",
  ".envrc",
])("%s is protected", (name) => expect(isProtectedPath("/ws", `/ws/${name}`)).toBe(true));
test.each(["src/git.ts", ".gitignore", "docs/opencode.md", "package.json"])("%s is not protected", (name) =>
  expect(isProtectedPath("/home/.config/ws", `/home/.config/ws/${name}`)).toBe(false),
);

test("acceptEdits resolves symlinks, including dangling ones, before checking the path", async () => {
  const { root, base, path } = createProject({ ".git/config": "" });
  symlinkSync(join(base, "missing"), path("dangling"));
  symlinkSync(".git", path("git-link"));
  async function getDecision(name) {
    const action = { kind: "edit", paths: [path(name)] };
    const request = await resolveToolRequest({ action, ruleDecision: DEFAULT_RULE_DECISION }, [root]);
    return evaluateChatPolicy(request, createPolicyContext({ level: "acceptEdits", rules: [{ kind: "edits" }] })).type;
  }
  expect(await Promise.all(["new/file.txt", "dangling", "git-link/config"].map(getDecision))).toEqual([
    "allow",
    "ask",
    "ask",
  ]);
});

test("plan mode requires approval for a command that matches a saved rule", async () => {
  const { root } = createProject();
  const request = await resolveToolRequest(
    { action: parseToolAction("bash", { command: "npm run format" }, root), ruleDecision: DEFAULT_RULE_DECISION },
    [root],
  );
  const [rules] = getRuleScopes(request);
  expect(
    [false, true].map((isPlanning) => evaluateChatPolicy(request, createPolicyContext({ isPlanning, rules })).type),
  ).toEqual(["allow", "ask"]);
});

test("the targets of Add File and Move to in a patch are overwrittenPaths", () => {
  const patchText = "*** Add File: a\n+1\n*** Update File: b\n*** Move to: c\n*** Update File: d\n";
  expect(parseToolAction("patch", { patchText }, "/p").overwrittenPaths).toEqual([resolve("/p/a"), resolve("/p/c")]);
});

test("a call with conflicting filePath and path is not parsed as an edit", () => {
  expect(parseToolAction("write", { filePath: "/ws/harmless.txt", path: "/etc/passwd", content: "" }, "/ws").kind).toBe(
    "other",
  );
});

describe("an allow rule in the user's global config is recognized", () => {
  const JSON_TEXT = '{"permission":{"bash":{"make *":"allow"}}}';
  test.each([
    ["opencode.json", JSON_TEXT],
    ["opencode.jsonc", `\uFEFF// mine\r\n{\r\n\t"permission": { "bash": { "make *": "allow", }, }, /* end */\r\n}\r\n`],
    ["config.json", '{"permission":"allow"}'],
    ["opencode.json", '{"permissions":[{"action":"shell","resource":"make *","effect":"allow"}]}'],
    ["opencode.json", `{"agent":{"build":${JSON_TEXT}}}`],
    ["agents/build.md", '\uFEFF---\r\npermission:\r\n  bash:\r\n    "make *": allow\r\n---\r\nText'],
  ])("in %s as %j", async (name, content) => {
    const { root, home, writeAbsolute } = createProject();
    const rules = [
      { action: "*", resource: "*", effect: "allow" },
      { action: "bash", resource: "make *", effect: "allow" },
    ];
    const getRuleDecision = () =>
      evaluateRules(
        { tool: "bash", input: {}, agent: "build", rules, base: root },
        { kind: "command", command: "make all", cwd: root },
        [root],
        { HOME: home },
      );
    expect((await getRuleDecision()).effect).toBe("ask");
    writeAbsolute(join(home, ".config/opencode", name), content);
    expect(await getRuleDecision()).toEqual({ effect: "allow" });
  });
});
