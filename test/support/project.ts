import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createIsolatedEnv, createModelConfig, startModel } from "../../scripts/scripted-model.mjs";
import { ensureCodeServer, ensureOpenCode, ROOT } from "../../scripts/tools.mjs";

export { GENERATIONS, ROOT } from "../../scripts/tools.mjs";

/** Creates a temporary home directory and workspace. The workspace's name contains a space and a non-ASCII letter. */
export function createTempProject(files = {}) {
  const base = realpathSync.native(mkdtempSync(join(tmpdir(), "pt-")));
  const home = join(base, "home");
  const root = join(base, "my café");
  const path = (name) => join(root, name);
  const writeAbsolute = (file, content) => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "object" && !Buffer.isBuffer(content) ? JSON.stringify(content) : content);
  };
  for (const directory of [home, root]) {
    mkdirSync(directory);
  }
  for (const [name, content] of Object.entries(files)) {
    writeAbsolute(path(name), content);
  }
  return {
    base,
    home,
    root,
    path,
    writeAbsolute,
    write: (name, content) => writeAbsolute(path(name), content),
    read: (name) => readFileSync(path(name), "utf8"),
    env: { PATH: process.env.PATH, HOME: home, PILLION_HOME: join(base, "data"), SystemRoot: process.env.SystemRoot },
    remove: () => rmSync(base, { recursive: true, force: true, maxRetries: 5 }),
  };
}

export const MODELS = {
  alpha: {},
  beta: { modalities: { input: ["text", "image"], output: ["text"] } },
  gamma: { modalities: { input: ["text"], output: ["text"] } },
  tiny: { limit: { context: 16_000, output: 1000 } },
  "gpt-5": {},
  thinker: { reasoning: true, variants: { high: { reasoningEffort: "high" } } },
};

export const MCP_STUB = {
  stub: { type: "local", command: [process.execPath, join(ROOT, "test/support/mcp-stub.mjs")] },
};

/** Creates a project in which real OpenCode of `generation` uses a scripted model. */
export async function createOpenCodeProject(generation, { files, config } = {}) {
  const project = createTempProject(files);
  const model = await startModel();
  const configure = (overrides) => {
    const baseConfig = createModelConfig(model.url, MODELS);
    project.writeAbsolute(join(project.home, ".config/opencode/opencode.json"), {
      ...baseConfig,
      ...(typeof overrides === "function" ? overrides(baseConfig) : overrides),
    });
  };
  configure(config);
  // OpenCode would download ripgrep if it found none.
  const PATH = [process.env.PATH, ensureCodeServer().ripgrep].join(delimiter);
  const env = { ...project.env, ...createIsolatedEnv(project.home), PATH, OPENCODE_BIN: ensureOpenCode(generation) };
  return {
    ...project,
    env,
    model,
    configure,
    remove() {
      model.close();
      project.remove();
    },
  };
}

export const toolCall = (name, args) => ({ tools: [{ name, args }] });
export const shellCall = (command) => toolCall("shell", { command });
export const editCall = (path, oldString, newString) => toolCall("edit", { path, oldString, newString });
export const writeCall = (path, content) => toolCall("write", { path, content });
export const subagentCall = (description, agent = "general") =>
  toolCall("subagent", { description, prompt: "Go.", agent });
export const parallelToolCalls = (...replies) => ({ tools: replies.flatMap(({ tools }) => tools) });
export const SUMMARY_REPLY = { text: "## Objective\nThe gist of it all." };

export const getMessageText = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
export const getMessagesByRole = (request, role) =>
  request.messages.filter((message) => message.role === role).map(getMessageText);
export const getSystemPrompt = (request) => getMessagesByRole(request, "system").join("\n");
export const getToolNames = (request) => (request.tools ?? []).map((tool) => tool.function.name);
