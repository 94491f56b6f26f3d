import type { ToolInput } from "../../companion/protocol";
import { formatDisplayPath, getFirstLine } from "../../shared/text";
import type { PlanEntry, ToolEntry } from "../../shared/transcript";
import { resolveToolPath } from "../tools/tool-path";
import { getActionPaths, type ToolAction } from "../tools/action";
import { formatToolInput } from "../tools/tool-input";
import type { ToolCatalog } from "../agent/dialect";
import { isRecord } from "../base/json";
import { createEditToolAction, EDIT_TOOLS, type ToolContext } from "./edit-tools";

/** Parses a call of OpenCode's `tool` into an `ToolAction`. An unknown tool has kind `other`, which requires approval. */
export function parseToolAction(
  tool: string,
  input: ToolInput,
  cwd: string,
  hostToolNames: string[] = [],
  context: ToolContext = {},
): ToolAction {
  const getString = (key: string) => (typeof input[key] === "string" ? input[key] : "");
  const resolvePath = (path: string) => resolveToolPath(path, cwd, context.home);
  // Each generation reads only one of the two keys, so with different values the wrong path could be authorized.
  const isAmbiguous = getString("filePath") && getString("path") && getString("filePath") !== getString("path");
  const path = resolvePath(getString("filePath") || getString("path"));
  if (EDIT_TOOLS.has(tool) && !isAmbiguous) {
    return createEditToolAction(tool, input, { path, resolvePath, behavior: context.writeBehavior });
  }
  switch (isAmbiguous ? "" : tool) {
    case "read":
    case "glob":
    case "grep":
    case "list":
    case "lsp":
      return { kind: "read", path, isSearch: tool !== "read" };
    case "bash":
    case "shell":
      return { kind: "command", command: getString("command"), cwd: resolvePath(getString("workdir")) };
    case "webfetch":
      // A script's fetch can also send data, and the user should see that it does.
      return {
        kind: "fetch",
        target:
          (getString("method") && getString("method") !== "GET" ? `${getString("method")} ` : "") + getString("url"),
      };
    case "websearch":
    case "codesearch":
      return { kind: "fetch", target: getString("query") };
    case "task":
    case "subagent":
      return { kind: "subagent", name: getString("subagent_type") || getString("agent") };
    case "skill":
      return { kind: "skill", name: getString("name") || getString("id") };
    default:
      if (INTERNAL_TOOL_NAMES.has(tool) || hostToolNames.includes(tool)) {
        return { kind: "internal", name: tool };
      }
  }
  return { kind: "other", name: tool, detail: formatToolInput(input) };
}

/** Returns the path arguments of a call as they were authorized, so that OpenCode cannot resolve them differently. */
export function getResolvedPathArguments(action: ToolAction, input: ToolInput): ToolInput {
  const [path] = getActionPaths(action);
  const keys = action.kind === "command" ? ["workdir"] : ["filePath", "path"];
  const presentKeys = path === undefined ? [] : keys.filter((key) => typeof input[key] === "string");
  return Object.fromEntries(presentKeys.map((key) => [key, path]));
}

/** Returns the fields of the transcript row for a call. */
function describeToolCall(tool: string, input: ToolInput, cwd: string): Partial<ToolEntry> {
  const action = parseToolAction(tool, input, cwd);
  const hasInput = Object.keys(input).length > 0;
  const formatTarget = (value: unknown) => (typeof value === "string" ? getFirstLine(value, MAX_TARGET_LENGTH) : "");
  switch (action.kind) {
    case "read": {
      if (tool !== "read") {
        return { kind: "search", target: formatTarget(input.pattern) };
      }
      const startLine = typeof input.offset === "number" ? input.offset : undefined;
      return { kind: "read", path: hasInput ? action.path : undefined, line: startLine };
    }
    case "edit":
      if (action.paths.length > 1) {
        const displayPaths = action.paths.map((path) => formatDisplayPath(path, [cwd]));
        return { kind: "edit", target: formatTarget(displayPaths.join(", ")) };
      }
      return { kind: "edit", path: hasInput ? action.paths[0] : undefined };
    case "command":
      return { kind: "command", target: formatTarget(action.command), input: { text: action.command } };
    case "fetch":
      return { kind: "fetch", target: formatTarget(action.target) };
    case "subagent":
      return {
        kind: "subagent",
        target: formatTarget(input.description),
        input: { text: formatTarget(input.prompt) && String(input.prompt) },
      };
    case "skill":
      return { kind: "other", target: formatTarget(action.name) };
    case "internal":
    case "other": {
      // The arguments of a malformed edit may quote a secret file.
      if (EDIT_TOOLS.has(tool)) {
        return { kind: "edit" };
      }
      const target = formatTarget(Object.values(input).find((value) => typeof value === "string"));
      return { kind: "other", target, input: { text: formatToolInput(input) } };
    }
  }
}

/** These tools get no row. The transcript shows their effect instead: a plan, an answered question or a saved note. */
const HIDDEN_TOOL_NAMES = new Set(["todowrite", "todoread", "question", "memory_remember"]);

export const TOOL_CATALOG: ToolCatalog = {
  describeCall: describeToolCall,
  getPaths: (tool, input, cwd) => getActionPaths(parseToolAction(tool, input, cwd)),
  hiddenToolNames: HIDDEN_TOOL_NAMES,
  getPlan: parsePlan,
};

function parsePlan(input: ToolInput): PlanEntry | undefined {
  if (!Array.isArray(input.todos)) {
    return undefined;
  }
  const knownStatuses = ["in_progress", "completed", "cancelled"] as const;
  const items = input.todos.filter(isRecord).map(({ content, status }) => ({
    text: String(content),
    status: knownStatuses.find((knownStatus) => knownStatus === status) ?? ("pending" as const),
  }));
  return { type: "plan", items };
}

const MAX_TARGET_LENGTH = 200;

// `execute` runs a sandboxed script. Each of its tool calls and fetches is authorized separately.
const INTERNAL_TOOL_NAMES = new Set(["todowrite", "todoread", "question", "execute", "invalid", "opencode_models"]);
