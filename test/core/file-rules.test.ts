import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { evaluateRules } from "../../src/core/opencode/rules";
import { parseToolAction } from "../../src/core/opencode/tools";
import { evaluateChatPolicy } from "../../src/core/approval/policy";
import { resolveToolRequest } from "../../src/core/approval/resolved-request";
import { isProtectedPath } from "../../src/core/approval/protected-paths";
import { isSecretFile } from "../../src/core/base/secret-files";
import { findFormatterCode } from "../../src/core/opencode/formatter-code";
import { evaluateInternPolicy } from "../../src/core/tasks/intern-policy";
import { createPolicyContext, getDecisionEffect } from "../support/policy";
import { createTempProject } from "../support/project";

const DEFAULT_RULES = [
  { action: "*", resource: "*", effect: "allow" },
  { action: "read", resource: "*.env", effect: "ask" },
  { action: "read", resource: "*.env.*", effect: "ask" },
  { action: "read", resource: "*.env.example", effect: "allow" },
];

/** `permission` is the user's global config. Decisions are those at `acceptEdits` with the saved "edits" rule. */
function createProject(files = {}, permission = {}) {
  const project = createTempProject(files);
  onTestFinished(project.remove);
  project.writeAbsolute(join(project.home, ".config/opencode/opencode.json"), { permission });
  const userRules = Object.entries(permission).flatMap(([action, effects]) =>
    Object.entries(effects).map(([resource, effect]) => ({ action, resource, effect })),
  );
  async function resolveRequest(tool, input, root = project.root) {
    const action = parseToolAction(tool, input, root);
    const call = { tool, input, agent: "build", rules: [...DEFAULT_RULES, ...userRules], base: project.root };
    const request = {
      action,
      ruleDecision: await evaluateRules(call, action, [root], project.env),
      findFormatterCode: (realPaths, cwd) => findFormatterCode(realPaths, cwd, project.env),
    };
    return resolveToolRequest(request, [root], project.env);
  }
  async function getDecision(tool, input, root) {
    const decision = evaluateChatPolicy(
      await resolveRequest(tool, input, root),
      createPolicyContext({ level: "acceptEdits", rules: [{ kind: "edits" }] }),
    );
    return getDecisionEffect(decision);
  }
  async function expectDecisions(tool, expected, root) {
    const entries = await Promise.all(
      Object.keys(expected).map(async (path) => [path, await getDecision(tool, { path }, root)]),
    );
    expect(Object.fromEntries(entries)).toEqual(expected);
  }
  return { ...project, resolveRequest, getDecision, expectDecisions };
}

test.each([".env", ".ENV", ".env.local", ".env-local", ".env_prod", ".env~", ".envrc", "a/prod.env", "prod.env.bak"])(
  "%s is a secret file",
  (path) => expect(isSecretFile(path)).toBe(true),
);
test.each([
  ".env.example",
  ".env.local.sample",
  "tests/options.env.test.js",
  "vite.env.d.ts",
  "env.ts",
  ".env/bin/pip",
])("%s is not a secret file", (path) => expect(isSecretFile(path)).toBe(false));

test("reading or editing a secret file requires approval, including through a symlink", async () => {
  const project = createProject({ ".env": "", "settings.txt": "" });
  symlinkSync(".env", project.path("link"));
  symlinkSync("settings.txt", project.path(".env.local"));
  const expected = { ".env": "ask", ".envrc": "ask", link: "ask", ".env.local": "ask", "a.env.test.js": "allow" };
  await project.expectDecisions("read", expected);
  await project.expectDecisions("write", expected);
  expect(
    evaluateInternPolicy(await project.resolveRequest("write", { path: ".env" }), createPolicyContext(), {}).type,
  ).toBe("ask");
});

test("moving a read-restricted file requires approval, even if edits are allowed", async () => {
  const project = createProject({}, { read: { "private/*": "deny" }, edit: { "*": "allow" } });
  const getMoveDecision = (source) =>
    project.getDecision("patch", {
      patchText: `*** Begin Patch\n*** Update File: ${source}\n*** Move to: .env.example\n@@\n-a\n+b\n*** End Patch`,
    });
  expect(await Promise.all([".env", "private/a", "b"].map(getMoveDecision))).toEqual(["ask", "ask", "allow"]);
});

test("rules give the same decision for every symlinked path to a file", async () => {
  const project = createProject(
    { "vault/a": "", "src/a": "" },
    { read: { "private/*": "deny", "*café*": "deny" }, edit: { "*": "deny", "src/*": "allow" } },
  );
  const linkedRoot = join(project.base, "linked");
  symlinkSync(project.root, linkedRoot);
  symlinkSync("vault", project.path("private"));
  symlinkSync("../vault", project.path("src/vault"));
  symlinkSync("src", project.path("alias"));
  for (const root of [project.root, linkedRoot]) {
    const readDecisions = { "private/a": "deny", "vault/a": "deny", "src/vault/a": "deny", "src/a": "allow" };
    await project.expectDecisions("read", readDecisions, root);
    await project.expectDecisions("write", { "src/b": "allow", "alias/b": "allow", "src/vault/b": "deny" }, root);
  }
});

test.each([
  ["linux", "allow", "allow"],
  ["win32", "deny", "allow"],
  ["darwin", "deny", "deny"],
])(
  "on %s another letter case gives %s, and another normalization %s",
  async (platform, caseDecision, normalizationDecision) => {
    const project = createProject({}, { read: { "priv\u00e9/*": "deny" } });
    const platformSpy = vi.spyOn(process, "platform", "get").mockReturnValue(platform);
    onTestFinished(() => platformSpy.mockRestore());
    await project.expectDecisions("read", { "PRIV\u00c9/a": caseDecision, "prive\u0301/a": normalizationDecision });
  },
);

test.each([
  ".circleci/config.yml",
  "Jenkinsfile",
  "ci/Jenkinsfile.release",
  ".travis.yml",
  ".github/actions/setup/index.js",
  ".gitea/workflows/a.yml",
  "azure-pipelines.yaml",
  "bitbucket-pipelines.yml",
  "lefthook.yaml",
  ".lefthook-local.toml",
  ".lintstagedrc",
  "lint-staged.config.mjs",
])("%s is protected", (name) => expect(isProtectedPath("/ws", `/ws/${name}`)).toBe(true));

test("editing a hook under core.hooksPath, or the target of a symlinked hook, requires approval", async () => {
  const project = createProject({ "tools/hooks/pre-push": "", "tools/check.sh": "" });
  execFileSync("git", ["init", "-q"], { cwd: project.root, env: project.env });
  await project.expectDecisions("write", { "tools/hooks/pre-push": "allow" });
  project.writeAbsolute(join(project.home, ".gitconfig"), "[core]\n\thooksPath = tools/hooks\n");
  symlinkSync("../check.sh", project.path("tools/hooks/pre-commit"));
  const expected = { "tools/hooks/post-merge": "ask", "tools/check.sh": "ask", "tools/other.sh": "allow" };
  await project.expectDecisions("write", expected);
});

test("editing a configured formatter's script or config requires approval", async () => {
  const project = createProject({ "package.json": { scripts: { fmt: "node tools/fmt" } } });
  const paths = ["my tools/a.sh", "style.cfg", "tools/fmt.js", "tools/tidy.py", "prettier.config.js", "package.json"];
  const mapPathsToDecision = (decision) => Object.fromEntries(paths.map((path) => [path, decision]));
  await project.expectDecisions("write", mapPathsToDecision("allow"));
  project.write("opencode.json", {
    formatter: {
      script: { command: ["sh", "./my tools/a.sh", "--config=style.cfg", ".", "$FILE"] },
      npm: { command: ["npm", "run", "fmt"] },
      python: { command: ["sh", "-c", "python -m tools.tidy $FILE"] },
    },
  });
  await project.expectDecisions("write", { ...mapPathsToDecision("ask"), "src/a.js": "allow" });
});
