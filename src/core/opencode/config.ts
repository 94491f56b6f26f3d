import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { getAncestorPaths, expandHome } from "../base/paths";
import { listAgentFiles, parseMarkdownConfig } from "./markdown-config";
import { parseJsoncObject, isRecord } from "../base/json";
import { tryReadTextFile } from "../base/text-file";

export type Config = Record<string, unknown>;

export interface OpenCodeDirectories {
  home: string;
  config: string;
  data: string;
}

export function getOpenCodeDirectories(env: NodeJS.ProcessEnv): OpenCodeDirectories {
  const home = env.HOME ?? homedir();
  const getXdgDirectory = (value: string | undefined, defaultPath: string) =>
    join(value && isAbsolute(value) ? value : join(home, defaultPath), "opencode");
  return {
    home,
    config: getXdgDirectory(env.XDG_CONFIG_HOME, ".config"),
    data: getXdgDirectory(env.XDG_DATA_HOME, ".local/share"),
  };
}

/** Reads the user-level configs, excluding the project's, in ascending priority. */
export function readUserConfigs(env: NodeJS.ProcessEnv): Config[] {
  const directories = [
    getOpenCodeDirectories(env).config,
    ...(env.OPENCODE_CONFIG_DIR ? [env.OPENCODE_CONFIG_DIR] : []),
  ];
  const files = directories.flatMap((directory) =>
    ["config.json", ...CONFIG_FILE_NAMES].map((name) => join(directory, name)),
  );
  // A relative path would name a file of the project.
  const texts = [...files, env.OPENCODE_CONFIG ?? ""]
    .filter((file) => isAbsolute(file))
    .map((file) => readConfigText(file, env));
  return parseConfigs([...texts, env.OPENCODE_CONFIG_CONTENT]);
}

/** Reads the project-level configs for `cwd`, in ascending priority. */
export function readProjectConfigs(cwd: string, env: NodeJS.ProcessEnv = process.env): Config[] {
  const directories = getProjectDirectories(cwd).flatMap((directory) => [directory, join(directory, ".opencode")]);
  return parseConfigs(
    directories.flatMap((directory) => CONFIG_FILE_NAMES.map((name) => readConfigText(join(directory, name), env))),
  );
}

/** Returns the directories from the repository root down to `cwd`, or only `cwd` outside a repository. */
export function getProjectDirectories(cwd: string): string[] {
  const ancestorDirectories = getAncestorPaths(cwd);
  const repositoryRootIndex = ancestorDirectories.findIndex((directory) => existsSync(join(directory, ".git")));
  return ancestorDirectories.slice(0, Math.max(repositoryRootIndex, 0) + 1).reverse();
}

/** Returns the default model that the config names. OpenCode silently substitutes another if it is unavailable. */
export function getConfiguredModel(env: NodeJS.ProcessEnv, cwd: string): string | undefined {
  const inlineConfigs = parseConfigs([env.OPENCODE_CONFIG_CONTENT]);
  const model = [...readUserConfigs(env), ...readProjectConfigs(cwd), ...inlineConfigs].findLast(
    (config) => config.model,
  )?.model;
  return typeof model === "string" && !model.includes("{") ? model.split("#")[0] : undefined;
}

/**
 * Returns the model that the config assigns to the agent `mode`. Neither generation reliably switches a session to it.
 */
export function getModeModel(mode: string, cwd: string, env: NodeJS.ProcessEnv): string | undefined {
  const directories = [
    getOpenCodeDirectories(env).config,
    ...getProjectDirectories(cwd).map((directory) => join(directory, ".opencode")),
  ];
  const model = readAgentConfigs(mode, [...readUserConfigs(env), ...readProjectConfigs(cwd)], directories).findLast(
    (config) => config.model,
  )?.model;
  return typeof model === "string" ? model : undefined;
}

/**
 * Returns the definitions of the agent `name` in `configs` and in the Markdown files under `directories`, in ascending
 * priority. The deprecated `tools` map of each is merged into its `permission`.
 */
export function readAgentConfigs(name: string, configs: Config[], directories: string[]): Config[] {
  const inlineConfigs = configs
    .flatMap((config) => [config.agent, config.mode, config.agents])
    .map((agents) => isRecord(agents) && agents[name]);
  const frontMatters = directories
    .flatMap((directory) => listAgentFiles(directory))
    .map((file) => {
      const config = parseMarkdownConfig(tryReadTextFile(file.path) ?? "");
      const data = config.type === "parsed" ? config.data : undefined;
      // 1.x names an agent by its `name` field if it has one. 2.x always names it by its path.
      return isRecord(data) && (file.name === name || data.name === name) && data;
    });
  return [...inlineConfigs, ...frontMatters].filter(isRecord).map((config) => convertToolsToPermission(config));
}

function convertToolsToPermission({ tools, ...config }: Config): Config {
  if (!isRecord(tools)) {
    return config;
  }
  const toolRules = Object.entries(tools).map(([tool, isEnabled]) => [
    tool === "write" || tool === "patch" ? "edit" : tool,
    isEnabled === true ? "allow" : "deny",
  ]);
  const permission = typeof config.permission === "string" ? { "*": config.permission } : config.permission;
  return { ...config, permission: Object.assign(Object.fromEntries(toolRules), permission) };
}

/** Replaces `{env:NAME}` and `{file:PATH}` in JSON `text`. A missing variable or file yields an empty string. */
export function substituteVariables(text: string, directory: string, env: NodeJS.ProcessEnv): string {
  const substitute = (encodeValue: (value: string) => string) =>
    text
      .replace(/\{env:([^{}]+)\}/g, (_, name: string) => encodeValue(env[name] ?? ""))
      .replace(/\{file:([^{}]+)\}/g, (_, path: string) => {
        const content = tryReadTextFile(resolve(directory, expandHome(path, getOpenCodeDirectories(env).home)));
        return escapeJsonString(content?.trim() ?? "");
      });
  // 2.x escapes the values only if the unescaped result is not valid JSON, as with a Windows path.
  const unescaped = substitute((value) => value);
  return parseJsoncObject(unescaped) ? unescaped : substitute(escapeJsonString);
}

function escapeJsonString(value: string): string {
  return JSON.stringify(value).slice(1, -1);
}

export const CONFIG_FILE_NAMES = ["opencode.json", "opencode.jsonc"];

/** Substitutes variables only if the text is not valid JSON without that, as with an unquoted `{env:NAME}`. */
function readConfigText(file: string, env: NodeJS.ProcessEnv): string | undefined {
  const text = tryReadTextFile(file);
  return !text || parseJsoncObject(text) ? text : substituteVariables(text, dirname(file), env);
}

function parseConfigs(texts: (string | undefined)[]): Config[] {
  return texts.map((text) => (text ? parseJsoncObject(text) : undefined)).filter((config) => config !== undefined);
}
