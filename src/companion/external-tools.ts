import type { ExternalToolSet } from "./protocol";

export const EXTERNAL_TOOL_PATTERN = "lm0??_*";

/**
 * Maps sessions to their external tools. OpenCode shares tools across sessions, so each distinct set gets a name
 * prefix.
 */
export class ExternalToolRegistry {
  readonly toolsByPrefix = new Map<string, ExternalToolSet["tools"]>();
  readonly #prefixes = new Map<string, string>();
  readonly #toolSetsBySession = new Map<string, ExternalToolSet & { prefix: string }>();

  registerToolSet(sessionId: string, toolSet: ExternalToolSet): { prefix: string; isNew: boolean } {
    const key = JSON.stringify(toolSet.tools);
    const existingPrefix = this.#prefixes.get(key);
    const prefix = existingPrefix ?? `lm${this.toolsByPrefix.size.toString(36).padStart(3, "0")}`;
    this.#prefixes.set(key, prefix);
    this.toolsByPrefix.set(prefix, toolSet.tools);
    this.#toolSetsBySession.set(sessionId, { ...toolSet, prefix });
    return { prefix, isNew: !existingPrefix };
  }

  getToolSet(sessionId: string): ExternalToolSet | undefined {
    return this.#toolSetsBySession.get(sessionId);
  }

  /** Returns the unprefixed name of `prefixedName`, if that tool is registered for `sessionId`. */
  findOriginalName(sessionId: string, prefixedName: string): string | undefined {
    const toolSet = this.#toolSetsBySession.get(sessionId);
    return toolSet?.tools.find(({ name }) => getPrefixedToolName(toolSet.prefix, name) === prefixedName)?.name;
  }
}

/** Returns the name that OpenCode 1.x assigns to tool `name` of the MCP server `prefix`. */
export function getPrefixedToolName(prefix: string, name: string): string {
  return `${prefix}_${name.replace(/[^\w-]/g, "_")}`;
}

export function isExternalTool(prefixedName: string): boolean {
  return /^lm0[\da-z]{2}_/.test(prefixedName);
}
