import type { ToolAction, WritePlan, WritePlanner } from "./action";
import { assertWritable, preserveEncoding, readEditableText, type UnsavedTextReader } from "./text-file";

export function createEditAction(paths: string[], overwrittenPaths: string[], createPlan: WritePlanner): ToolAction {
  return {
    kind: "edit",
    paths,
    overwrittenPaths,
    createPlan,
    previewChanges: async () => (await createPlan()).changes,
  };
}

/** Plans replacing the whole of `path` with `content`. */
export async function planWrite(path: string, content: string, getUnsavedText?: UnsavedTextReader): Promise<WritePlan> {
  return createWritePlan(path, await readEditableText(path, getUnsavedText), content);
}

export function createWritePlan(path: string, before: string | null, content: string): WritePlan {
  const after = preserveEncoding(content, before);
  assertWritable(path, after);
  return { changes: [{ path, before, after }], input: { content: after } };
}
