import { t } from "@vscode/l10n";
import { createScanner, findNodeAtLocation, parseTree } from "jsonc-parser";
import { copyFileSync, existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isRecord, parseJsoncObject } from "../base/json";
import { CONFIG_FILE_NAMES, getOpenCodeDirectories } from "./config";
import { appendTextBlock } from "../base/text-file";
import { writeFileAtomically } from "../storage/atomic-file";
import { PillionError } from "../base/errors";

export interface ConfigUpdateResult {
  changedPaths: string[];
  backupPaths: string[];
}

/** Returns every path that `updateMcpConfig` may write when it is called with the same `timestamp`. */
export function getMcpConfigPaths(env: NodeJS.ProcessEnv, timestamp: number): string[] {
  const files = [...CONFIG_FILE_NAMES, "AGENTS.md"].map((name) => join(getOpenCodeDirectories(env).config, name));
  return files.flatMap((file) => [file, getBackupPath(file, timestamp)]);
}

/** Adds or removes agentmemory's MCP server and guideline in the user's OpenCode config. It is idempotent. */
export function updateMcpConfig(
  env: NodeJS.ProcessEnv,
  options: { server: boolean; guideline: boolean },
  timestamp = Date.now(),
): ConfigUpdateResult {
  const { config: configDirectory } = getOpenCodeDirectories(env);
  const result: ConfigUpdateResult = { changedPaths: [], backupPaths: [] };
  const backUpFile = (file: string) => {
    mkdirSync(configDirectory, { recursive: true });
    result.changedPaths.push(file);
    if (!existsSync(file)) {
      return;
    }
    const backupPath = getBackupPath(file, timestamp);
    copyFileSync(file, backupPath);
    result.backupPaths.push(backupPath);
  };
  for (const { file, text, config } of selectConfigsToEdit(configDirectory, options)) {
    const newText = options.server ? addServerEntry(text) : removeServerEntry(text);
    const newConfig = parseJsoncObject(newText.replace(BOM, ""));
    if (
      !newConfig ||
      !isDeepStrictEqual(getServerEntry(newConfig), options.server ? SERVER_ENTRY : undefined) ||
      serializeWithoutServerEntry(newConfig) !== serializeWithoutServerEntry(config)
    ) {
      throw new PillionError("bad-input", t("{0} could not be changed safely, so it was left alone.", file));
    }
    backUpFile(file);
    writeFileAtomically(existsSync(file) ? realpathSync(file) : file, newText);
  }
  const instructionsPath = join(configDirectory, "AGENTS.md");
  const text = existsSync(instructionsPath) ? readFileSync(instructionsPath, "latin1") : "";
  if (GUIDELINE_BLOCK.test(text) === options.guideline || (options.server && !options.guideline)) {
    return result;
  }
  backUpFile(instructionsPath);
  if (options.guideline) {
    appendTextBlock(instructionsPath, GUIDELINE);
  } else {
    writeFileAtomically(realpathSync(instructionsPath), Buffer.from(text.replace(GUIDELINE_BLOCK, ""), "latin1"));
  }
  return result;
}

interface ConfigFile {
  file: string;
  text: string;
  config: Record<string, unknown>;
}

// With no `environment`, the server inherits the user's own AGENTMEMORY_URL and secret.
const SERVER_ENTRY = { type: "local", command: ["npx", "-y", "@agentmemory/mcp"], enabled: true };
const BOM = /^\uFEFF/;
const GUIDELINE_BLOCK = /((?<=\n)\r?\n)?<!-- agentmemory:start -->[^]*?<!-- agentmemory:end -->(\r?\n)?/;
const GUIDELINE = `<!-- agentmemory:start -->
## Memory

Before work that may have a history, search agentmemory with its recall tool. Save decisions and lasting facts with its save tool.
<!-- agentmemory:end -->`;

function getBackupPath(file: string, timestamp: number): string {
  return `${file}.backup-${timestamp}`;
}

/** The entry is removed from every file that has it, and added to the file of highest priority if none has it. */
function selectConfigsToEdit(configDirectory: string, options: { server: boolean }): ConfigFile[] {
  const configs = CONFIG_FILE_NAMES.map((name) => join(configDirectory, name))
    .filter((file) => existsSync(file))
    .map((file) => readConfigFile(file));
  const configsWithEntry = configs.filter(({ config }) => getServerEntry(config));
  if (!options.server) {
    return configsWithEntry;
  }
  if (configsWithEntry.length) {
    return [];
  }
  return [configs.at(-1) ?? { file: join(configDirectory, "opencode.json"), text: "{}\n", config: {} }];
}

function readConfigFile(file: string): ConfigFile {
  const text = readFileSync(file, "utf8");
  const config = text.includes("\uFFFD") ? undefined : parseJsoncObject(text.replace(BOM, ""));
  if (!config || (config.mcp !== undefined && !isRecord(config.mcp))) {
    throw new PillionError(
      "bad-input",
      t("{0} is not valid JSON in UTF-8, so it was left alone. Correct it and try again.", file),
    );
  }
  return { file, text, config };
}

function getServerEntry({ mcp }: Record<string, unknown>): unknown {
  return isRecord(mcp) && mcp.agentmemory ? structuredClone(mcp.agentmemory) : undefined;
}

function serializeWithoutServerEntry({ mcp, ...otherKeys }: Record<string, unknown>): string {
  return JSON.stringify([otherKeys, { ...(mcp as object), agentmemory: undefined }]);
}

// The following functions splice the text, because jsonc-parser's `modify` reformats adjacent properties and deletes
// their comments on a removal. They parse a copy with a space in place of the BOM, which preserves the offsets.

function addServerEntry(original: string): string {
  const text = original.replace(BOM, " ");
  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) {
    return addServerEntry(`${original}\n{}\n`);
  }
  const servers = findNodeAtLocation(root, ["mcp"]);
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const entry = `${eol}${indent}${indent}"agentmemory": ${JSON.stringify(SERVER_ENTRY).replace(/(?<=[:,])/g, " ")}`;
  const parent = servers ?? root;
  const property = servers ? entry : `${eol}${indent}"mcp": {${entry}${eol}${indent}}`;
  const insertOffset = parent.offset + 1;
  return spliceText(original, insertOffset, insertOffset, property + (parent.children?.length ? "," : eol));
}

function removeServerEntry(original: string): string {
  const text = original.replace(BOM, " ");
  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) {
    return original;
  }
  const servers = findNodeAtLocation(root, ["mcp"]);
  const isOnlyContent =
    servers?.children?.length === 1 && !/\/[/*]/.test(text.slice(servers.offset, servers.offset + servers.length));
  const property = (isOnlyContent ? servers : findNodeAtLocation(root, ["mcp", "agentmemory"]))?.parent ?? root;
  const start = text.slice(0, property.offset).replace(/\r?\n[ \t]*$/, "").length;
  const end = property.offset + property.length;
  const trailingCommaOffset = findCommaOffset(text, end);
  if (trailingCommaOffset !== undefined) {
    return spliceText(spliceText(original, trailingCommaOffset, trailingCommaOffset + 1), start, end);
  }
  const siblings = property.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(property) - 1];
  const leadingCommaOffset = previous && findCommaOffset(text, previous.offset + previous.length);
  const newText = spliceText(original, start, end);
  return leadingCommaOffset === undefined ? newText : spliceText(newText, leadingCommaOffset, leadingCommaOffset + 1);
}

/** Returns the offset of the first token from `startOffset`, if that token is a comma. */
function findCommaOffset(text: string, startOffset: number): number | undefined {
  const scanner = createScanner(text, /* ignoreTrivia */ true);
  scanner.setPosition(startOffset);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

function spliceText(text: string, start: number, end: number, replacement = ""): string {
  return text.slice(0, start) + replacement + text.slice(end);
}
