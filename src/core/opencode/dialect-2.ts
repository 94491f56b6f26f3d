import { OPENCODE_2_WRITE_BEHAVIOR } from "../tools/write-behavior";
import { getConfiguredModel } from "./config";
import type { OpenCodeDialect } from "./dialect";
import { getInstructionLocations } from "./instruction-locations";
import { readPluginSources } from "./plugins";
import { TOOL_CATALOG } from "./tools";
import { readCommandDefinitions } from "./command-definitions";
import { expandCommandV2 } from "./slash-commands";

export const OPENCODE_2_DIALECT: OpenCodeDialect = {
  tools: TOOL_CATALOG,
  getConfiguredModel: ({ env, cwd }) => getConfiguredModel(env, cwd),
  switchesMidTurn: true,
  continuesOnEmptyPrompt: true,
  countsWholePrompt: true,
  classifyError(errorName, message) {
    if (/CatalogNotReady|No models are available/.test(errorName + message)) {
      return "no-models";
    }
    if (/^provider\.([a-z-]+-limit|quota|internal|transport|timeout|invalid-output)$/.test(errorName)) {
      return "provider-unavailable";
    }
    if (!errorName.startsWith("provider.")) {
      return undefined;
    }
    return /context (length|window)|too (long|large)/i.test(message) ? "context-overflow" : "provider-refused";
  },
  reportsErrors: false,
  cancelsLate: false,
  listsChildSessions: true,
  writeBehavior: OPENCODE_2_WRITE_BEHAVIOR,
  configLayout: "2.x",
  expandCommand: expandCommandV2,
  listCommands: (advertised, { env, cwd }) => [
    // `/goal` starts further turns by itself, and 2.x sends no updates for those.
    ...advertised.filter(({ name }) => name !== "goal"),
    ...readCommandDefinitions({ env, cwd, layout: "2.x" }).map(({ name, description = "" }) => ({ name, description })),
  ],
  escapeSlashPrefix: (text) => (/^\s*\/goal\b/.test(text) ? `\u200B${text}` : text),
  getInstructionLocations: (scope) =>
    getInstructionLocations(scope, { projectFileNames: ["AGENTS.md"], homeFiles: [] }),
  hasPlugin: (namePattern, scope) => readPluginSources(namePattern, scope).some((source) => /\bsetup\b/.test(source)),
  credentialStore: "database",
};
