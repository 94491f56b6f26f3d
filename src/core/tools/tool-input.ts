import { stringify } from "yaml";
import { isRecord } from "../base/json";

/** Formats the arguments of a tool call as YAML. Returns the empty string for an empty object. */
export function formatToolInput(input: unknown): string {
  return isRecord(input) && !Object.keys(input).length ? "" : stringify(input ?? "", { lineWidth: 0 }).trimEnd();
}
