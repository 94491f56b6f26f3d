import { t } from "@vscode/l10n";
import { OPENCODE_1_WRITE_BEHAVIOR } from "../tools/write-behavior";
import { getConfiguredModel } from "./config";
import type { OpenCodeDialect } from "./dialect";
import { getInstructionLocations } from "./instruction-locations";
import { readPluginSources } from "./plugins";
import { TOOL_CATALOG } from "./tools";
import { expandCommandV1 } from "./slash-commands";

export const OPENCODE_1_DIALECT: OpenCodeDialect = {
  tools: TOOL_CATALOG,
  getConfiguredModel: ({ env, cwd }) => getConfiguredModel(env, cwd),
  switchesMidTurn: false,
  continuesOnEmptyPrompt: true,
  countsWholePrompt: false,
  classifyError(errorName, _, providerError) {
    if (errorName === "ContextOverflowError") {
      return "context-overflow";
    }
    if (errorName === "ProviderAuthError" || providerError?.status === 401 || providerError?.status === 403) {
      return "signed-out";
    }
    if (errorName !== "APIError") {
      return undefined;
    }
    const status = providerError?.status ?? 0;
    const isTransient = providerError?.retryable || status === 402 || status === 429 || status >= 500;
    return isTransient ? "provider-unavailable" : "provider-refused";
  },
  reportsErrors: true,
  cancelsLate: true,
  listsChildSessions: false,
  writeBehavior: OPENCODE_1_WRITE_BEHAVIOR,
  configLayout: "1.x",
  expandCommand: expandCommandV1,
  listCommands: (advertised) => [
    ...advertised.filter(({ name }) => name !== "compact"),
    { name: "compact", description: t("Compact the conversation") },
  ],
  // 1.x drops a prompt that starts with a slash and names no command, even after a space.
  escapeSlashPrefix: (text) => `\u200B${text}`,
  getInstructionLocations: (scope) =>
    getInstructionLocations(scope, { projectFileNames: ["AGENTS.md", "CLAUDE.md"], homeFiles: [".claude/CLAUDE.md"] }),
  hasPlugin: (namePattern, scope) => readPluginSources(namePattern, scope).length > 0,
  credentialStore: "file",
};
