import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { getSafeCommandPrefix } from "../../src/core/approval/command-prefix";
import { evaluateChatPolicy } from "../../src/core/approval/policy";
import { resolveToolRequest } from "../../src/core/approval/resolved-request";
import { matchesSavedRule, getRuleScopes } from "../../src/core/approval/saved-rules";
import { redactSecrets } from "../../src/core/base/log";
import { isSensitiveFile } from "../../src/core/base/secret-files";
import { matchDenyRules } from "../../src/core/opencode/command-rules";
import { parseTemplate } from "../../src/core/opencode/command-template";
import { evaluateRules } from "../../src/core/opencode/rules";
import { parseToolAction } from "../../src/core/opencode/tools";
import { parseShell } from "../../src/core/process/shell-syntax";
import { createPolicyContext, getDecisionEffect } from "../support/policy";
import { createTempProject } from "../support/project";

const project = createTempProject({ ".env": "A=1\n", "private/a.ts": "a\n", "src/a.ts": "a\n" });
symlinkSync("private/a.ts", project.path("link.ts"));
afterAll(project.remove);

const RULES = [
  { action: "*", resource: "*", effect: "allow" },
  { action: "read", resource: "private/*", effect: "deny" },
];

async function resolveRequest(tool, input) {
  const { root, env } = project;
  const action = parseToolAction(tool, input, root, ["editor_diagnostics"]);
  const ruleDecision = await evaluateRules(
    { tool, input, agent: "build", rules: RULES, base: root },
    action,
    [root],
    env,
  );
  return resolveToolRequest({ action, ruleDecision }, [root], env);
}

describe("command rules from getRuleScopes", () => {
  const matchesRuleScopes = async (command, otherCommand) =>
    matchesSavedRule(
      getRuleScopes(await resolveRequest("bash", { command })).flat(),
      await resolveRequest("bash", { command: otherCommand }),
    );

  test.each([
    ["make check", "make check -j4"],
    ["make lint", "make lint test"],
    ["mvn test", "mvn test -q -Dtest=ParserTest"],
    ["pytest tests", "pytest -x tests/a.py::test_b"],
    ["yarn test:unit", "yarn test:unit src"],
    ["npm start", "npm start -- --port 3000"],
    ["go test -json", "go test -race ./..."],
    ["cargo clippy -- -D warnings", "cargo clippy --all-targets"],
    ["git push origin main", "git push origin v1.0.0 --tags"],
    ["docker compose logs -f web", "docker compose logs db"],
  ])("for %j match %j", async (command, otherCommand) =>
    expect(await matchesRuleScopes(command, otherCommand)).toBe(true),
  );

  test.each([
    ["make check", "make check install"],
    ["make check", "make check SHELL=x"],
    ["make check", "make check -f other.mk"],
    ["mvn test", "mvn test deploy"],
    ["git push origin main", "git push origin +main"],
    ["git push origin main", "git push origin :main"],
    ["git merge topic", "git merge --abort"],
    ["git fetch", "git fetch user@host:repo"],
    ["pytest", "pytest --basetemp=src"],
    ["docker compose logs web", "docker compose -f other.yml logs"],
  ])("for %j do not match %j", async (command, otherCommand) =>
    expect(await matchesRuleScopes(command, otherCommand)).toBe(false),
  );

  test.each(["make", "make -C src check", "make clean install"])("%j has no safe prefix", (command) =>
    expect(getSafeCommandPrefix(parseShell(command).commands[0].words, [])).toBeUndefined(),
  );
});

test.each([
  ["npx eslint .", "none"],
  ["npx rm -rf src", "certain"],
  ["timeout 5 eslint .", "certain"],
])("under an allowlist, the deny match of %j is %s", (line, expected) => {
  const effects = { "*": "deny", "npx *": "allow", "timeout *": "allow", "rm *": "deny" };
  const rules = Object.entries(effects).map(([resource, effect]) => ({ action: "shell", resource, effect }));
  expect(matchDenyRules(line, [rules])).toBe(expected);
});

test.each([
  ["lsp", ["allow", "ask", "deny", "deny"]],
  ["editor_diagnostics", ["allow", "ask", "deny", "deny"]],
  ["edit", ["allow", "ask", "ask", "ask"]],
])("at acceptEdits, %s follows the read rules of its file", async (tool, expected) => {
  const decisions = [];
  for (const path of ["src/a.ts", ".env", "private/a.ts", "link.ts"]) {
    const decision = evaluateChatPolicy(
      await resolveRequest(tool, { path }),
      createPolicyContext({ level: "acceptEdits" }),
    );
    decisions.push(getDecisionEffect(decision));
  }
  expect(decisions).toEqual(expected);
});

test("sensitive files include secret files and credential stores, but not templates or source code", () => {
  const sensitivePaths = ["/a/.env", "/a/prod.env.bak", "/a/.envprod", "C:\\a\\.NPMRC", "/a/tls.key", "/a/.ssh/config"];
  const ordinaryPaths = ["/a/.env.example", "/a/id_rsa.pub", "/a/options.env.test.js", "/a/auth.ts"];
  expect([...sensitivePaths, ...ordinaryPaths].filter((path) => isSensitiveFile(path))).toEqual(sensitivePaths);
});

test.each([
  ["DB_PASSWORD_PROD=§", "hunter22"],
  ["API_KEY_2=§", "abc123def456"],
  ["DBPASS=§", "swordfish"],
  ["A=1\nDB_PASS=§\nB=2", "p;w&d,123"],
  ["SMTP_CREDENTIALS=§", "abc123def456"],
  ["origin https://§@example.com/a.git", "abcdef0123456789abcdef"],
  ["https://hooks.slack.com/services/§", "T000/B000/XXXXXXXXabc123"],
  ["<password>§</password>", "swordfish"],
  ["machine example.com login me password §", "swordfish"],
  ["define('DB_PASSWORD', '§');", "swordfish"],
  ['{"auth": "§"}', "dXNlcjpwYXNzMTIz"],
  ["ENV API_KEY §", "abc123def456"],
  ["redis-cli -h db -a § ping", "swordfish"],
])("redactSecrets masks the secret in %j", (template, secret) => {
  const expected = template.replace("§", "[redacted]");
  expect([redactSecrets(template.replace("§", secret)), redactSecrets(expected)]).toEqual([expected, expected]);
});

test.each([
  "permissions:\n  id-token: write\n",
  'max_token=4096 pad_token="[PAD]"',
  "pass=3 fail=0",
  "http://localhost:3000?email=a@example.com",
  "Take --password from the vault",
  "Auth token: 24-hour expiry",
  "GOOGLE_APPLICATION_CREDENTIALS=keys/a.json",
  'fetch(url, { credentials: "include" })',
  '{"auth": "bearer"}',
])("redactSecrets leaves %j unchanged", (text) => expect(redactSecrets(text)).toBe(text));

test.each([
  ["don't stop, it's fine", "don't|stop,|it's|fine|"],
  ["--name=\"a b\" 'c d'", "--name=a b|c d|"],
  ['5" disk; $(id)', '5"|disk;|$(id)|'],
])("a substitution receives the arguments %j intact", (argumentText, expected) => {
  const { command } = parseTemplate("!`printf '%s|' $ARGUMENTS`", argumentText)[1];
  expect(execFileSync("sh", ["-c", command], { encoding: "utf8" })).toBe(expected);
});
