import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { getAncestorPaths } from "../base/paths";
import { parseJsoncObject } from "../base/json";
import { tryReadTextFile } from "../base/text-file";
import {
  CONFIG_FILE_NAMES,
  getOpenCodeDirectories,
  getProjectDirectories,
  substituteVariables,
  type Config,
} from "./config";

/** Selects the config locations of one generation. `common` selects those that both generations read. */
export type ConfigLayout = "common" | "1.x" | "2.x";

export interface ConfigScope {
  env: NodeJS.ProcessEnv;
  cwd: string;
  layout: ConfigLayout;
}

/** A JSON file, a directory of agent and command files, or the value of `OPENCODE_CONFIG_CONTENT`. */
export type ConfigSource = { type: "file" | "directory"; path: string } | { type: "inline"; text: string };

/** Lists every location that OpenCode reads config from, in ascending priority. The paths need not exist. */
export function listConfigSources(scope: ConfigScope): ConfigSource[] {
  const { env, cwd, layout } = scope;
  const { home, config: globalDirectory } = getOpenCodeDirectories(env);
  const customDirectory = env.OPENCODE_CONFIG_DIR && resolve(cwd, env.OPENCODE_CONFIG_DIR);
  const projectDirectories = listProjectDirectories(scope);
  const sources: ConfigSource[] = [];
  if (layout === "1.x") {
    sources.push({ type: "file", path: join(globalDirectory, "config.json") });
  }
  // `OPENCODE_CONFIG_DIR` replaces the global directory on 2.x, and is an additional directory on 1.x.
  sources.push(...listDirectorySources(customDirectory && layout !== "1.x" ? customDirectory : globalDirectory));
  if (env.OPENCODE_CONFIG) {
    sources.push({ type: "file", path: resolve(cwd, env.OPENCODE_CONFIG) });
  }
  sources.push(...projectDirectories.flatMap((directory) => listJsonFiles(directory)));
  sources.push(...projectDirectories.flatMap((directory) => listDirectorySources(join(directory, ".opencode"))));
  if (layout === "1.x") {
    sources.push(...listDirectorySources(join(home, ".opencode")));
    sources.push(...(customDirectory ? listDirectorySources(customDirectory) : []));
  }
  if (env.OPENCODE_CONFIG_CONTENT) {
    sources.push({ type: "inline", text: env.OPENCODE_CONFIG_CONTENT });
  }
  const systemDirectory = getSystemDirectory(env);
  return [...sources, ...(layout === "2.x" ? listDirectorySources(systemDirectory) : listJsonFiles(systemDirectory))];
}

/** Returns the config of a JSON source after variable substitution, or `undefined` if it has none. */
export function loadConfig(source: ConfigSource, { env, cwd }: ConfigScope): Config | undefined {
  if (source.type === "inline") {
    return parseJsoncObject(substituteVariables(source.text, cwd, env));
  }
  const text = source.type === "file" ? tryReadTextFile(source.path) : undefined;
  return text === undefined ? undefined : parseJsoncObject(substituteVariables(text, dirname(source.path), env));
}

/** Returns the `shell` that the config sets for commands. */
export function readConfiguredShell(scope: ConfigScope): string | undefined {
  return listConfigSources(scope)
    .map((source) => loadConfig(source, scope)?.shell)
    .findLast((shell) => typeof shell === "string");
}

/** 1.x stops its upward search at the repository root. 2.x, and 1.x outside a repository, do not stop. */
function listProjectDirectories({ env, cwd, layout }: ConfigScope): string[] {
  const override = layout === "1.x" ? undefined : env.OPENCODE_CONFIG_PROJECT_DISABLE;
  if (/^(1|true)$/i.test(override ?? env.OPENCODE_DISABLE_PROJECT_CONFIG ?? "")) {
    return [];
  }
  const isInRepository = getAncestorPaths(cwd).some((directory) => existsSync(join(directory, ".git")));
  return layout !== "2.x" && isInRepository ? getProjectDirectories(cwd) : getAncestorPaths(cwd).reverse();
}

function listJsonFiles(directory: string): ConfigSource[] {
  return CONFIG_FILE_NAMES.map((name) => ({ type: "file", path: join(directory, name) }));
}

function listDirectorySources(directory: string): ConfigSource[] {
  return [...listJsonFiles(directory), { type: "directory", path: directory }];
}

function getSystemDirectory(env: NodeJS.ProcessEnv): string {
  if (process.platform === "win32") {
    return join(env.ProgramData ?? "C:\\ProgramData", "opencode");
  }
  return process.platform === "darwin" ? "/Library/Application Support/opencode" : "/etc/opencode";
}
