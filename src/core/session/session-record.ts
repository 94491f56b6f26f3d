import * as z from "zod";

/** The stored state needed to resume a session in a new process, and to display it before its agent starts. */
export const SESSION_RECORD = z.object({
  sessionId: z.string().optional(),
  /** Whether the session has received a prompt. If so, a new session cannot replace it without losing history. */
  used: z.boolean().default(false),
  /** Maps an option id to the value that the user selected. */
  chosen: z.record(z.string(), z.string()).default({}),
  /** The option labels that were last displayed. */
  shown: z.array(z.object({ id: z.string(), name: z.string(), category: z.string(), label: z.string() })).default([]),
  /** The context window usage in tokens, as measured by `model`. */
  context: z.object({ used: z.number(), size: z.number(), model: z.string() }).nullable().default(null),
  total: z
    .object({ input: z.number(), output: z.number(), cost: z.number().optional() })
    .default({ input: 0, output: 0 }),
  /** The timestamp at which the transcript last held the session's whole history. */
  syncedAt: z.number().default(0),
});

export type SessionRecord = z.infer<typeof SESSION_RECORD>;
