import { parse, type ParseError } from "jsonc-parser";

export const JSONC_OPTIONS = { allowTrailingComma: true, allowEmptyContent: true };

/**
 * Parses JSON with comments and trailing commas, as OpenCode does. Returns `undefined` unless `text` is a valid object.
 */
export function parseJsoncObject(text: string): Record<string, unknown> | undefined {
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, JSONC_OPTIONS) ?? {};
  return !errors.length && isRecord(value) ? value : undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
