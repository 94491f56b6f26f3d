import * as z from "zod";
import { keepUnchanged } from "../storage/json-file";

export const TASK_RECORD = z.object({
  title: z.string(),
  root: z.string(),
  state: z.enum(["queued", "running", "done", "failed", "cancelled", "timed out"]),
  /** The id of the process that runs the task, or has queued it. */
  pid: z.number(),
  createdAt: z.number(),
  elapsedMs: z.number().default(0),
  /** The task's target files. Tasks that share a file run sequentially. */
  files: z.array(z.string()).default([]),
  lines: z.tuple([z.number(), z.number()]).optional(),
  /** The OpenCode agent to run as. */
  agent: z.string().default("intern"),
  timeoutSeconds: z.number(),
  /** Set if no user can be prompted. It lists the commands that may run without approval. */
  unattended: z.object({ allow: z.array(z.string()), allowAll: z.boolean() }).optional(),
  /** Whether commands run in the sandbox, whatever level the user has chosen. */
  sandbox: z.boolean().default(false),
  response: z.string().default(""),
  tools: z.array(z.object({ name: z.string(), status: z.string() })).default([]),
  errors: z.array(z.string()).default([]),
  /** The error code of an agent that could not be started. */
  fault: z.string().optional(),
  changedFiles: z.array(z.string()).default([]),
  model: z.string().optional(),
  usage: z.object({ input: z.number(), output: z.number(), cost: z.number().optional() }).optional(),
});
/** Version 2 adds `sandbox`. */
export const TASK_FORMAT = { schema: TASK_RECORD, migrations: [keepUnchanged] };

export type TaskRecord = z.infer<typeof TASK_RECORD>;
export type Task = TaskRecord & { id: string };

export function isFinished({ state }: TaskRecord): boolean {
  return state !== "queued" && state !== "running";
}
