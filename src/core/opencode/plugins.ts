import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AgentScope } from "../agent/dialect";
import { tryReadTextFile } from "../base/text-file";
import { getOpenCodeDirectories, readProjectConfigs, readUserConfigs } from "./config";

/** Returns the source of each plugin whose path or package name matches `namePattern`. A package's source is empty. */
export function readPluginSources(namePattern: RegExp, { env, cwd }: AgentScope): string[] {
  const { config } = getOpenCodeDirectories(env);
  const directories = [config, join(cwd, ".opencode")].flatMap((directory) => [
    join(directory, "plugins"),
    join(directory, "plugin"),
  ]);
  const pluginPaths = directories
    .filter((directory) => existsSync(directory))
    .flatMap((directory) => readdirSync(directory).map((name) => join(directory, name)));
  const configuredPlugins = [...readUserConfigs(env), ...readProjectConfigs(cwd)]
    .flatMap(({ plugin, plugins }) => [plugin, plugins].flat(2))
    .map(String);
  return [...pluginPaths, ...configuredPlugins]
    .filter((name) => namePattern.test(name))
    .map((name) => tryReadTextFile(resolve(config, name)) ?? "");
}
