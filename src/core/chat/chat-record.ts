import * as z from "zod";
import { APPROVAL_LEVELS } from "../../shared/protocol";
import { SESSION_RECORD } from "../session/session-record";
import { keepUnchanged } from "../storage/json-file";
import { SAVED_RULE } from "../storage/saved-rule";

const ATTACHMENT = z.object({
  id: z.string(),
  kind: z.enum(["text", "image", "link"]),
  label: z.string(),
  path: z.string().optional(),
  lines: z.tuple([z.number(), z.number()]).optional(),
  mime: z.string().optional(),
});

/** The stored state of a chat, other than its transcript. */
export const CHAT_RECORD = z.object({
  /** A `task` is the intern's, and a `model` chat serves another extension's requests until the window closes. */
  kind: z.enum(["chat", "task", "model"]).default("chat"),
  agent: z.string().default("opencode"),
  title: z.string().default(""),
  /** Whether the user set `title`. If so, the agent's title does not replace it. */
  renamed: z.boolean().default(false),
  updatedAt: z.number().default(0),
  draft: z.string().default(""),
  attachments: z.array(ATTACHMENT).default([]),
  queue: z.array(z.object({ id: z.string(), text: z.string(), attachments: z.array(ATTACHMENT) })).default([]),
  /** Absent if the chat uses the level from the settings. */
  approvals: z.enum(APPROVAL_LEVELS).optional(),
  /** The "Always allow" rules that last for this chat only. */
  rules: z.array(SAVED_RULE).default([]),
  /** The last message may not have reached the agent, so a retry sends it again. */
  unheard: z.boolean().default(false),
  /** `injected` is reused, for prompt caching, until the workspace's memory revision differs from `forgotten`. */
  memory: z
    .object({ off: z.boolean().default(false), injected: z.string().optional(), forgotten: z.number().default(0) })
    .prefault({}),
  session: SESSION_RECORD.prefault({}),
  /** The real path of the session's working directory. Absent in a chat that version 1 stored. */
  sessionDirectory: z.string().optional(),
  /** A session in another directory, whose replacement has not been sent the transcript yet. */
  previousSession: z.object({ id: z.string(), directory: z.string() }).optional(),
});
/** Version 2 adds the session's directory, and version 3 `rules` and the `sandbox` level. */
export const CHAT_FORMAT = { schema: CHAT_RECORD, migrations: [keepUnchanged, keepUnchanged] };

export type ChatRecord = z.infer<typeof CHAT_RECORD>;
export type ReadonlyChatRecord = DeepReadonly<ChatRecord>;

type DeepReadonly<Value> = Value extends (infer Item)[]
  ? readonly Item[]
  : { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> };
