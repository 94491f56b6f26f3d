import type { CommandDefinition } from "../../companion/protocol";
import { isRecord } from "../base/json";
import { tryReadTextFile } from "../base/text-file";
import { COMMAND_SCHEMA } from "./config-schema";
import { listConfigSources, loadConfig, type ConfigScope, type ConfigSource } from "./config-sources";
import { listCommandFiles, parseMarkdownConfig } from "./markdown-config";

/** Reads the commands of config files and command files. The plugin API of 2.x does not expose their templates. */
export function readCommandDefinitions(scope: ConfigScope): CommandDefinition[] {
  const definitions = new Map<string, CommandDefinition>();
  for (const [name, value] of listConfigSources(scope).flatMap((source) => readEntries(source, scope))) {
    const parsed = COMMAND_SCHEMA.safeParse(value).data;
    if (parsed) {
      const { variant, subagent, subtask, model, ...fields } = parsed;
      const modelWithVariant = model && variant && !model.includes("#") ? `${model}#${variant}` : model;
      definitions.set(name, { ...fields, name, model: modelWithVariant, subtask: subagent ?? subtask });
    }
  }
  // 2.x handles `/compact` before it looks up a command.
  definitions.delete("compact");
  return [...definitions.values()];
}

function readEntries(source: ConfigSource, scope: ConfigScope): [string, unknown][] {
  if (source.type !== "directory") {
    const config = loadConfig(source, scope);
    return [config?.command, config?.commands].filter(isRecord).flatMap((commands) => Object.entries(commands));
  }
  return listCommandFiles(source.path).flatMap(({ name, path }): [string, unknown][] => {
    const text = tryReadTextFile(path);
    const config = text === undefined ? undefined : parseMarkdownConfig(text);
    if (config?.type !== "parsed" || !isRecord(config.data)) {
      return [];
    }
    return [[name, { ...config.data, template: config.body.trim() }]];
  });
}
