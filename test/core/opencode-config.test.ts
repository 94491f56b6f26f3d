import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readAgentConfigs, readUserConfigs } from "../../src/core/opencode/config";
import { assertConfigValid } from "../../src/core/opencode/config-check";
import { usesBuiltInFormatters } from "../../src/core/opencode/formatters";
import { createTempProject } from "../support/project";

const AGENT_FILE = ".opencode/agents/team/x.md";
const GLOBAL_FILE = "../home/.config/opencode/opencode.jsonc";
const createAgentFile = (fields) => `---\n${fields}\npermission:\n  bash: deny\n---\nPrompt`;

function createProject(files, layout = "2.x") {
  const project = createTempProject({ ".git/HEAD": "", ...files });
  onTestFinished(() => project.remove());
  const env = { ...project.env, OPENCODE_CONFIG: "custom.json", LIMIT: "5", WINDOWS_PATH: "C:\\Users\\sam" };
  return { ...project, scope: { env, cwd: project.root, layout } };
}

describe("assertConfigValid", () => {
  test.each([
    ["a missing comma", GLOBAL_FILE, '{\n"username": "hunter2"\n"permission": "deny"}', 3],
    ["UTF-16", "opencode.json", Buffer.from('\uFEFF{"permission": "deny"}', "utf16le"), 1],
    ["an invalid effect", "custom.json", '{"permission": {\n"bash": {\n"rm *": "hunter2"}}}', 3],
    ["an incomplete rule", ".opencode/opencode.json", '{"permissions": [\n{"action": "shell"}]}', 2],
    ["an array", "opencode.json", "[]", 1],
    ["a file above the repository", "../opencode.json", "{", 1],
    ["an invalid inline agent", "opencode.json", '{"agent": {"x": {\n"temperature": "hunter2"}}}', 2],
    ["an unquoted pattern", AGENT_FILE, "---\npermission:\n  read:\n    *.env: deny\n---\n", 4],
    ["a duplicate key", AGENT_FILE, createAgentFile("mode: all\nmode: all"), 3],
    ["a list of tools", AGENT_FILE, createAgentFile("mode: all\ntools: Read, Grep"), 3],
    ["patterns for websearch", AGENT_FILE, "---\npermission:\n  websearch: { x: deny }\n---\n", 3],
    ["a blank line before the front matter", AGENT_FILE, `\n${createAgentFile("mode: all")}`, 1],
    ["CR line endings", AGENT_FILE, createAgentFile("mode: all").replaceAll("\n", "\r"), 1],
    ["a UTF-16 agent file", AGENT_FILE, Buffer.from(createAgentFile("mode: all"), "utf16le"), 1],
  ])("reports the file and line of %s", (_, name, content, line) => {
    const { scope, path } = createProject({ [name]: content });
    expect(() => assertConfigValid(scope)).toThrow(`${path(name)}, line ${line}:`);
    expect(() => assertConfigValid(scope)).not.toThrow("hunter2");
  });

  test.each([
    ["an empty file", "opencode.json", ""],
    ["variables", "opencode.json", '{"agent": {"x": {"steps": {env:LIMIT}}}, "shell": "{env:WINDOWS_PATH}"}'],
    ["a file reference", "opencode.json", '{"permission": "{file:effect.txt}"}'],
    ["unknown keys", "opencode.json", '{"future": 1, "agent": {"x": {"future": []}}}'],
    ["a file that only 1.x reads", "../home/.config/opencode/config.json", "{"],
    ["a BOM and CRLF", AGENT_FILE, `\uFEFF${createAgentFile("mode: all")}`.replaceAll("\n", "\r\n")],
    ["unindented continuation lines", AGENT_FILE, createAgentFile('description: "a\nb"\noptions: {\na: 1\n}')],
    ["no front matter", AGENT_FILE, "Prompt\n---\nMore"],
  ])("accepts %s", (_, name, content) => {
    const { scope } = createProject({ [name]: content, "effect.txt": "deny\n" });
    expect(() => assertConfigValid(scope)).not.toThrow();
  });

  test("reports an unquoted colon only on 1.x, which then drops the agent's rules", () => {
    const { scope } = createProject({ [AGENT_FILE]: createAgentFile("description: Use when: testing") });
    expect(() => assertConfigValid(scope)).not.toThrow();
    expect(() => assertConfigValid({ ...scope, layout: "1.x" })).toThrow("x.md, line 2:");
  });
});

test("readAgentConfigs finds nested and renamed agents, and converts tools to permission", () => {
  const { path } = createProject({
    [AGENT_FILE]: "--- \ntools: { bash: true, write: false, read: true }\npermission: { read: ask }\n---\n",
    ".opencode/agent/file.md": "---\nname: renamed\nmodel: lab/beta\n---\n",
  });
  symlinkSync(path(".opencode/agents"), join(path(".opencode/agents"), "cycle"));
  const findConfigs = (name) =>
    readAgentConfigs(name, [{ mode: { old: { tools: { bash: false } } } }], [path(".opencode")]);
  expect(findConfigs("team/x")).toEqual([{ permission: { bash: "allow", edit: "deny", read: "ask" } }]);
  expect(findConfigs("x")).toEqual([]);
  expect(findConfigs("renamed")).toMatchObject([{ model: "lab/beta" }]);
  expect(findConfigs("old")).toEqual([{ permission: { bash: "deny" } }]);
});

test("readUserConfigs reads the rules of a config with an unquoted variable", () => {
  const { scope } = createProject({ [GLOBAL_FILE]: '{"limit": {env:LIMIT}, "permission": "deny"}' });
  expect(readUserConfigs(scope.env)).toEqual([{ limit: 5, permission: "deny" }]);
});

test.each([
  [true, true],
  [false, false],
  [{ prettier: { command: ["prettier", "$FILE"] } }, true],
  [{ prettier: { command: ["prettier", "$FILE"], extensions: [".ts"] } }, false],
])("usesBuiltInFormatters for %j is %s", (formatter, expected) => {
  expect(usesBuiltInFormatters(createProject({ "opencode.json": { formatter } }).scope)).toBe(expected);
});
