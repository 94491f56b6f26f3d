import { isDeepStrictEqual } from "node:util";
import * as z from "zod";

/** An "Always allow" rule that the user saved for one workspace or chat. It is never sent to OpenCode. */
export const SAVED_RULE = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("command"),
    command: z.string(),
    anyArguments: z.boolean(),
    /** Limits `anyArguments` to those that `hasSafeArguments` accepts. Rules from before version 2 lack it. */
    safeArgumentsOnly: z.boolean().optional(),
    /** At the `sandbox` level, the command runs outside the sandbox. */
    outsideSandbox: z.boolean().optional(),
  }),
  z.object({ kind: z.literal("edits") }),
  z.object({ kind: z.literal("edit"), path: z.string() }),
  z.object({ kind: z.literal("read"), path: z.string() }),
  z.object({ kind: z.literal("fetch"), origin: z.string() }),
  z.object({ kind: z.literal("tool"), name: z.string() }),
  /** An allow rule from the project's OpenCode config that the user has confirmed. */
  z.object({ kind: z.literal("project"), action: z.string(), resource: z.string() }),
  /** Selects the `sandbox` level for the workspace's chats, unless the chat or `auto` in the settings overrides it. */
  z.object({ kind: z.literal("sandbox") }),
  /** Sandboxed commands may connect to `host`. */
  z.object({ kind: z.literal("host"), host: z.string() }),
  /** Sandboxed commands may write to `path` and anything in it. */
  z.object({ kind: z.literal("write"), path: z.string() }),
]);
export type SavedRule = z.infer<typeof SAVED_RULE>;

/** Returns the `rules` that equal none of `excludedRules`. */
export function excludeRules(rules: readonly SavedRule[], excludedRules: readonly SavedRule[]): SavedRule[] {
  return rules.filter((rule) => !excludedRules.some((excludedRule) => isDeepStrictEqual(excludedRule, rule)));
}
