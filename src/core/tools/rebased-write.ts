import { applyReplacements, mergeText } from "./text-merge";
import { createWriteError, normalizeText, readEditableText, type UnsavedTextReader } from "./text-file";
import { createWritePlan } from "./write-plan";
import { type WritePlan } from "./action";

/**
 * Plans a whole-file write whose `content` the agent derived from `baseText`, keeping what others have changed in the
 * file since. Throws if both changed the same text.
 */
export async function planRebasedWrite(
  path: string,
  { content, baseText }: { content: string; baseText: string | undefined },
  getUnsavedText?: UnsavedTextReader,
): Promise<WritePlan> {
  const before = await readEditableText(path, getUnsavedText);
  if (baseText === undefined || before === null || normalizeText(before) === normalizeText(baseText)) {
    return createWritePlan(path, before, content);
  }
  const currentText = normalizeText(before);
  const { replacements, hasConflict } = mergeText(normalizeText(baseText), currentText, normalizeText(content));
  if (hasConflict || !replacements.length) {
    throw createWriteError(`${path} has changed since you read it. Read it, then redo your edit.`);
  }
  return createWritePlan(path, before, applyReplacements(currentText, replacements));
}
