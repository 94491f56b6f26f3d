import * as z from "zod";
import { excludeRules, SAVED_RULE, type SavedRule } from "./saved-rule";
import { keepUnchanged, type JsonFile } from "./json-file";

const WORKSPACE_STATE = z.object({
  /** The id of the chat shown in the side bar. */
  currentChat: z.string().optional(),
  /** Maps an agent id to its last selected model, which is the default for a new chat. */
  lastModels: z.record(z.string(), z.string()).default({}),
  rules: z.array(SAVED_RULE).default([]),
  /** The ids of sessions that the agent still stores but the history must not list. */
  hiddenSessions: z.array(z.string()).default([]),
  memoryOff: z.boolean().default(false),
  /** The memory revision. Incremented when a note is deleted, so that chats in every window reload their memory. */
  forgotten: z.number().default(0),
});
/** Version 2 adds `safeArgumentsOnly` to command rules, and version 3 the sandbox's rules. */
export const WORKSPACE_FORMAT = { schema: WORKSPACE_STATE, migrations: [keepUnchanged, keepUnchanged] };

export type WorkspaceStateFile = JsonFile<z.infer<typeof WORKSPACE_STATE>>;

export async function addSavedRules(state: WorkspaceStateFile, newRules: SavedRule[]): Promise<void> {
  await state.update(({ rules }) => {
    rules.push(...excludeRules(newRules, rules));
  });
}
