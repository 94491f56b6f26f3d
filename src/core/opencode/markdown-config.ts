import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { isNode, parseDocument, type Document } from "yaml";

/** An agent or command file. `name` is its path below the scanned subdirectory, without the extension. */
export interface MarkdownFile {
  name: string;
  path: string;
}

export type MarkdownConfig =
  | {
      type: "parsed";
      data: unknown;
      body: string;
      /** The line of a YAML error that quoting the values with colons resolved. */
      recoveredErrorLine?: number;
      findLine(keyPath: PropertyKey[]): number;
    }
  | { type: "invalid"; line: number };

/** Lists the agent files of a config directory, as OpenCode scans for them. */
export function listAgentFiles(configDirectory: string): MarkdownFile[] {
  const modeFiles = listMarkdownFiles(configDirectory, ["mode", "modes"]).filter(({ name }) => !name.includes("/"));
  return [...listMarkdownFiles(configDirectory, ["agent", "agents"]), ...modeFiles];
}

export function listCommandFiles(configDirectory: string): MarkdownFile[] {
  return listMarkdownFiles(configDirectory, ["command", "commands"]);
}

/** Splits `text` into YAML front matter and body. An unterminated front matter extends to the end of `text`. */
export function parseMarkdownConfig(text: string): MarkdownConfig {
  const opening = /^---(?!-).*\r?\n/.exec(text)?.[0];
  if (!opening) {
    return { type: "parsed", data: {}, body: text, findLine: () => 1 };
  }
  const closingIndex = text.indexOf("\n---", opening.length - 1);
  const header = indentContinuationLines(text.slice(opening.length, closingIndex < 0 ? undefined : closingIndex + 1));
  const body = closingIndex < 0 ? "" : text.slice(closingIndex + "\n---".length);
  const strictResult = parseHeader(header, body);
  if (strictResult.type === "parsed") {
    return strictResult;
  }
  const result = parseHeader(quoteColonValues(header), body);
  return result.type === "parsed" ? { ...result, recoveredErrorLine: strictResult.line } : result;
}

export function getLineNumber(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

function parseHeader(header: string, body: string): MarkdownConfig {
  const document = parseDocument(header, { merge: true, logLevel: "error" });
  // The opening delimiter is line 1 of the file.
  const getFileLine = (offset: number) => getLineNumber(header, offset) + 1;
  const [error] = document.errors;
  if (error) {
    return { type: "invalid", line: getFileLine(error.pos[0]) };
  }
  try {
    const data: unknown = document.toJS() ?? {};
    return { type: "parsed", data, body, findLine: (keyPath) => getFileLine(findOffset(document, keyPath)) };
  } catch {
    // `toJS` throws for an alias without an anchor, which is how YAML reads an unquoted pattern such as `*.env`.
    return { type: "invalid", line: getFileLine(Math.max(header.search(/(?<=^|\s)\*\S/), 0)) };
  }
}

function findOffset(document: Document, keyPath: PropertyKey[]): number {
  const keepScalar = true;
  const node = document.getIn(keyPath, keepScalar);
  if (isNode(node) && node.range) {
    return node.range[0];
  }
  return keyPath.length ? findOffset(document, keyPath.slice(0, -1)) : 0;
}

/** OpenCode's YAML parser accepts a quoted or bracketed value whose further lines are not indented. */
function indentContinuationLines(header: string): string {
  const multilineValue = /^( *)\w+: +(?:"(?:[^"\\]|\\[^])*"|'[^']*(?:''[^']*)*'|\{[^{}]*\}|\[[^[\]]*\])/gm;
  return header.replace(multilineValue, (entry, indent: string) => entry.replaceAll("\n", `\n${indent} `));
}

/** After a YAML error, OpenCode parses again with each top-level value that contains a colon taken literally. */
function quoteColonValues(header: string): string {
  return header.replace(/^([a-z_]\w*)[ \t]*:(.*)$/gim, (line, key: string, rawValue: string) => {
    const value = rawValue.trim();
    return value.includes(":") && !/^["']/.test(value) ? `${key}: ${JSON.stringify(value)}` : line;
  });
}

function listMarkdownFiles(configDirectory: string, subdirectories: string[]): MarkdownFile[] {
  return subdirectories.flatMap((subdirectory) => scanDirectory(join(configDirectory, subdirectory), "", []));
}

/** Follows symlinks. `ancestorPaths` holds the real paths being scanned, which ends a symlink cycle. */
function scanDirectory(directory: string, namePrefix: string, ancestorPaths: string[]): MarkdownFile[] {
  let realPath: string;
  let entries: string[];
  try {
    realPath = realpathSync(directory);
    entries = readdirSync(directory).sort();
  } catch {
    return [];
  }
  if (ancestorPaths.includes(realPath)) {
    return [];
  }
  return entries.flatMap((entry) => {
    const path = join(directory, entry);
    if (entry.endsWith(".md") && statSync(path, { throwIfNoEntry: false })?.isFile()) {
      return { name: namePrefix + entry.slice(0, -".md".length), path };
    }
    return scanDirectory(path, `${namePrefix}${entry}/`, [...ancestorPaths, realPath]);
  });
}
