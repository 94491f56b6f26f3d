import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseJsoncObject } from "../../src/core/base/json";
import { addRule, shareRulesWithClaude } from "../../src/core/instructions/rule-editing";
import { listConventionalSources } from "../../src/core/instructions/sources";
import { updateMcpConfig } from "../../src/core/opencode/mcp-config";
import { createTempProject } from "../support/project";

function createProject(files) {
  const project = createTempProject(files);
  onTestFinished(project.remove);
  return { ...project, getGlobalPath: (name) => join(project.home, ".config/opencode", name) };
}
const SERVER_ENTRY = { type: "local", command: ["npx", "-y", "@agentmemory/mcp"], enabled: true };

describe("updateMcpConfig", () => {
  test.each([
    ["in strict JSON", '{\n  "model": "a/b"\n}\n'],
    [
      "with a BOM, CRLF, tabs, comments and a trailing comma",
      '\uFEFF// mine\r\n{\r\n\t// why\r\n\t"model": "a/b", // café\r\n\t"plugin": ["x", "y"],\r\n}\r\n',
    ],
    [
      "with another server",
      '{\n    "mcp": {\n        "other": { "type": "remote", "url": "https://example.com" }\n    }\n}',
    ],
  ])("backs up a config %s, preserves its lines, and is reversible", (_, original) => {
    const { env, writeAbsolute, getGlobalPath } = createProject();
    const configFile = getGlobalPath("opencode.jsonc");
    const rulesFile = getGlobalPath("AGENTS.md");
    writeAbsolute(configFile, original);
    writeAbsolute(rulesFile, "My rules\r\n");
    const { backupPaths } = updateMcpConfig(env, { server: true, guideline: true });
    const updatedText = readFileSync(configFile, "utf8");
    expect(parseJsoncObject(updatedText.replace("\uFEFF", "")).mcp.agentmemory).toEqual(SERVER_ENTRY);
    expect(original.split("\n").filter((line) => !updatedText.includes(line))).toEqual([]);
    expect(backupPaths.map((backup) => readFileSync(backup, "utf8"))).toEqual([original, "My rules\r\n"]);
    expect(readFileSync(rulesFile, "utf8")).toMatch(/^My rules\r\n\r\n<!-- agentmemory:start -->\r\n/);
    expect(updateMcpConfig(env, { server: true, guideline: true }).changedPaths).toEqual([]);
    updateMcpConfig(env, { server: false, guideline: false });
    expect([readFileSync(configFile, "utf8"), readFileSync(rulesFile, "utf8")]).toEqual([original, "My rules\r\n"]);
  });

  test("removes the last entry without leaving a trailing comma", () => {
    const { env, writeAbsolute, getGlobalPath } = createProject();
    writeAbsolute(
      getGlobalPath("opencode.json"),
      JSON.stringify({ mcp: { other: {}, agentmemory: SERVER_ENTRY } }, null, 2),
    );
    updateMcpConfig(env, { server: false, guideline: false });
    expect(readFileSync(getGlobalPath("opencode.json"), "utf8")).toBe(JSON.stringify({ mcp: { other: {} } }, null, 2));
  });

  test("creates a missing config, and no AGENTS.md if guideline is false", () => {
    const { env, getGlobalPath } = createProject();
    updateMcpConfig(env, { server: true, guideline: false });
    expect([
      JSON.parse(readFileSync(getGlobalPath("opencode.json"), "utf8")),
      existsSync(getGlobalPath("AGENTS.md")),
    ]).toEqual([{ mcp: { agentmemory: SERVER_ENTRY } }, false]);
  });

  test.each(['{"model": ', '{"mcp": []}', Buffer.from('{"a":"caf\xE9"}', "latin1")])(
    "throws for the invalid config %s and does not modify it",
    (invalidContent) => {
      const { env, writeAbsolute, getGlobalPath } = createProject();
      writeAbsolute(getGlobalPath("opencode.json"), invalidContent);
      expect(() => updateMcpConfig(env, { server: true, guideline: true })).toThrow(/left alone/);
      expect([readFileSync(getGlobalPath("opencode.json")), existsSync(getGlobalPath("AGENTS.md"))]).toEqual([
        Buffer.from(invalidContent),
        false,
      ]);
    },
  );
});

test("addRule appends to the existing rule file in any letter case, with that file's line endings", () => {
  const { root, read } = createProject({ "Claude.md": "\uFEFF# Rules\r\n\r\n- One" });
  addRule(root, "Two");
  expect(read("Claude.md")).toBe("\uFEFF# Rules\r\n\r\n- One\r\n- Two\r\n");
});

test("shareRulesWithClaude adds the import line once, and not to a symlink", () => {
  const { root, path, read } = createProject({
    "AGENTS.md": "A\n",
    "CLAUDE.md": "Own words\n",
    "linked/AGENTS.md": "A\n",
  });
  expect([1, 2].map(() => shareRulesWithClaude(path("AGENTS.md"), root).changed)).toEqual([true, false]);
  expect(read("CLAUDE.md")).toBe("Own words\n\n@AGENTS.md\n");
  symlinkSync("AGENTS.md", path("linked/CLAUDE.md"));
  expect(shareRulesWithClaude(path("linked/AGENTS.md"), path("linked")).changed).toBe(false);
});

test("listConventionalSources lists Cursor's symlinked skills once", () => {
  const { root, path } = createProject({ ".agents/skills/lint/SKILL.md": "x", ".cursor/keep": "" });
  symlinkSync("../.agents/skills", path(".cursor/skills"));
  expect(listConventionalSources("cursor", root).map((source) => source.path)).toEqual([
    path(".cursor/skills/lint/SKILL.md"),
  ]);
  expect(listConventionalSources("unknown-agent", root)).toBeUndefined();
});
