import { resolve } from "node:path";
import type { ToolCall } from "../../companion/protocol";
import { createReadRestrictionPredicate } from "./rules";

/** Removes from a grep `result` the matches of each file that a specific read rule restricts. */
export async function redactGrepResults(
  call: ToolCall,
  result: string,
  env: NodeJS.ProcessEnv,
  roots: string[] = [],
): Promise<string> {
  const isRestricted = await createReadRestrictionPredicate(call, roots, env);
  const restrictedPaths = new Set<string>();
  for (const [, path = ""] of result.matchAll(FILE_MATCHES)) {
    if (await isRestricted(resolve(call.base, path))) {
      restrictedPaths.add(path);
    }
  }
  return result.replace(FILE_MATCHES, (matches, path: string) =>
    restrictedPaths.has(path) ? `${path}:\n  ${REDACTION_NOTICE}` : matches,
  );
}

/** Matches a file's path and all its match lines. A match line may include its own line terminator. */
const FILE_MATCHES = /^(\S[^\n]*):(?:\n+ {2}Line \d+: [^\n]*)+/gm;
const REDACTION_NOTICE = "(Its matches are hidden by a permission rule. To see them, ask to read the file.)";
