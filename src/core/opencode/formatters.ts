import { existsSync } from "node:fs";
import { extname, relative } from "node:path";
import { formatCommandLine } from "../approval/shell";
import { FORMATTERS_SCHEMA } from "./config-schema";
import { listConfigSources, loadConfig, type ConfigScope } from "./config-sources";
import { getConfigScope } from "./dialect";
import { runAuthorizedCommand, type HostCallContext } from "./host-calls";

interface Formatter {
  disabled?: boolean | undefined;
  command?: string[] | undefined;
  extensions?: string[] | undefined;
  environment?: Record<string, string> | undefined;
}

/** Runs the configured formatters on `paths`, each as an authorized command. Returns a note for the model. */
export async function runFormatters(context: HostCallContext, paths: string[]): Promise<string | undefined> {
  const { cwd } = context.session.agent;
  const configScope = getConfigScope(context.session.agent);
  const formatters = [...(readFormatters(configScope)?.values() ?? [])];
  const formattedPaths = new Set<string>();
  for (const path of paths.filter((candidate) => existsSync(candidate))) {
    for (const { disabled, command, extensions, environment } of formatters) {
      if (disabled || !command?.length || !extensions?.includes(extname(path)) || context.signal.aborted) {
        continue;
      }
      const argv = command.map((word) => word.replace("$FILE", () => path));
      const result = await runAuthorizedCommand(context, {
        line: formatCommandLine(argv, environment),
        argv,
        env: environment,
      });
      if (result.type === "exited") {
        formattedPaths.add(relative(cwd, path));
      }
    }
  }
  if (!formattedPaths.size) {
    return undefined;
  }
  return `A formatter ran on ${[...formattedPaths].join(", ")}. Read a formatted file again before you edit it.`;
}

/** Tells whether the config relies on OpenCode's built-in formatter definitions, which Pillion does not run. */
export function usesBuiltInFormatters(scope: ConfigScope): boolean {
  const formatters = readFormatters(scope);
  if (!formatters) {
    return false;
  }
  const enabled = [...formatters.values()].filter(({ disabled }) => !disabled);
  return !enabled.length || enabled.some(({ command, extensions }) => !command || !extensions);
}

/** Merges `formatter` over all configs, where a boolean discards earlier entries. `undefined` means disabled. */
function readFormatters(scope: ConfigScope): Map<string, Formatter> | undefined {
  let formatters: Map<string, Formatter> | undefined;
  for (const source of listConfigSources(scope)) {
    const value = FORMATTERS_SCHEMA.safeParse(loadConfig(source, scope)?.formatter).data;
    if (typeof value === "boolean") {
      formatters = value ? new Map() : undefined;
    } else if (value) {
      formatters ??= new Map();
      for (const [name, entry] of Object.entries(value)) {
        const previous = formatters.get(name);
        formatters.set(name, {
          ...previous,
          ...entry,
          environment: { ...previous?.environment, ...entry.environment },
        });
      }
    }
  }
  return formatters;
}
