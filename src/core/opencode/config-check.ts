import { t } from "@vscode/l10n";
import { findNodeAtLocation, parse, parseTree, printParseErrorCode, type Node, type ParseError } from "jsonc-parser";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type * as z from "zod";
import { getErrorCode, PillionError } from "../base/errors";
import { isRecord, JSONC_OPTIONS } from "../base/json";
import { findStats } from "../review/file-state";
import { isPlaceholder } from "../review/placeholder";
import { substituteVariables } from "./config";
import { AGENT_SCHEMA, CONFIG_SCHEMA } from "./config-schema";
import { listConfigSources, type ConfigLayout, type ConfigScope } from "./config-sources";
import { getLineNumber, listAgentFiles, parseMarkdownConfig } from "./markdown-config";

/** `reason` never quotes a value, which could be a secret. */
interface Diagnostic {
  line: number;
  reason: string;
}

/** Throws `bad-config` if OpenCode would skip a config file, or drop permission rules or an agent from one. */
export function assertConfigValid(scope: ConfigScope): void {
  const { env, cwd, layout } = scope;
  for (const source of listConfigSources(scope)) {
    if (source.type === "inline") {
      assertNoDiagnostic("OPENCODE_CONFIG_CONTENT", checkJson(substituteVariables(source.text, cwd, env), layout));
    } else if (source.type === "file") {
      assertFileValid(source.path, (text) => checkJson(substituteVariables(text, dirname(source.path), env), layout));
    } else {
      for (const { path } of listAgentFiles(source.path)) {
        assertFileValid(path, (text) => checkAgentFile(text, layout));
      }
    }
  }
  if (layout === "1.x" && env.OPENCODE_PERMISSION) {
    assertNoDiagnostic("OPENCODE_PERMISSION", checkJson(`{"permission":${env.OPENCODE_PERMISSION}}`, layout));
  }
}

function assertFileValid(path: string, checkText: (text: string) => Diagnostic | undefined): void {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    const code = getErrorCode(error) ?? "";
    if (code !== "ENOENT" && code !== "ENOTDIR" && !isPlaceholder(findStats(path))) {
      assertNoDiagnostic(path, { line: 1, reason: t("The file cannot be read ({0}).", code) });
    }
    return;
  }
  const encodingDiagnostic = { line: 1, reason: t("The file is UTF-16 or binary. Save it as UTF-8.") };
  assertNoDiagnostic(path, text.includes("\0") ? encodingDiagnostic : checkText(text));
}

function assertNoDiagnostic(sourceName: string, diagnostic: Diagnostic | undefined): void {
  if (!diagnostic) {
    return;
  }
  const message = t(
    "OpenCode's config is invalid, so nothing is sent. Correct {0}, line {1}: {2}",
    sourceName,
    diagnostic.line,
    diagnostic.reason,
  );
  throw new PillionError("bad-config", message, { remedies: ["retry"] });
}

function checkJson(text: string, layout: ConfigLayout): Diagnostic | undefined {
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, JSONC_OPTIONS);
  const [error] = errors;
  if (error) {
    const reason = t("JSON syntax error ({0}).", printParseErrorCode(error.error));
    return { line: getLineNumber(text, error.offset), reason };
  }
  const findLine = (keyPath: PropertyKey[]) =>
    getLineNumber(text, findOffset(parseTree(text, [], JSONC_OPTIONS), keyPath));
  if (layout === "1.x" && isRecord(value) && "permissions" in value) {
    return { line: findLine(["permissions"]), reason: formatIgnoredRuleList() };
  }
  return value === undefined ? undefined : checkSchema(CONFIG_SCHEMA, value, findLine);
}

function findOffset(root: Node | undefined, keyPath: PropertyKey[]): number {
  if (!root) {
    return 0;
  }
  const jsonPath = keyPath.filter((key) => typeof key !== "symbol");
  return findNodeAtLocation(root, jsonPath)?.offset ?? findOffset(root, keyPath.slice(0, -1));
}

function checkAgentFile(text: string, layout: ConfigLayout): Diagnostic | undefined {
  if (/^\s/.test(text) && hasPermissionRules(text.trimStart())) {
    return { line: 1, reason: t("The front matter must start at the first character of the file.") };
  }
  if (text.startsWith("---\r") && !text.startsWith("---\r\n")) {
    return { line: 1, reason: t("The file has CR line endings. Save it with LF or CRLF.") };
  }
  const config = parseMarkdownConfig(text);
  if (config.type === "invalid") {
    return { line: config.line, reason: t("YAML syntax error in the front matter.") };
  }
  const { data, findLine, recoveredErrorLine } = config;
  if (layout === "1.x" && isRecord(data) && "permissions" in data) {
    return { line: findLine(["permissions"]), reason: formatIgnoredRuleList() };
  }
  // 1.x parses each file twice, and its parser caches the failed first attempt as an empty front matter.
  if (layout === "1.x" && recoveredErrorLine && hasPermissionRules(text)) {
    return { line: recoveredErrorLine, reason: t("Put quotes around a value that contains a colon.") };
  }
  return checkSchema(AGENT_SCHEMA, data, findLine);
}

function hasPermissionRules(text: string): boolean {
  const config = parseMarkdownConfig(text);
  const data = config.type === "parsed" ? config.data : undefined;
  return isRecord(data) && ["permission", "permissions", "tools"].some((key) => key in data);
}

function formatIgnoredRuleList(): string {
  return t("OpenCode does not apply the permissions list here. Use the permission map.");
}

function checkSchema(
  schema: z.ZodType,
  value: unknown,
  findLine: (keyPath: PropertyKey[]) => number,
): Diagnostic | undefined {
  const issue = schema.safeParse(value).error?.issues[0];
  if (!issue) {
    return undefined;
  }
  const line = findLine(issue.path);
  if (issue.code === "invalid_value") {
    return { line, reason: t("The value must be one of: {0}.", issue.values.join(", ")) };
  }
  if (issue.code === "invalid_type") {
    const expectedType = issue.expected === "record" ? "object" : issue.expected;
    return { line, reason: t("Expected a value of type {0}.", expectedType) };
  }
  return { line, reason: t("The value of {0} is not valid.", String(issue.path.at(-1))) };
}
