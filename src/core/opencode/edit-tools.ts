import type { ToolInput } from "../../companion/protocol";
import { planEdit } from "../tools/edit-plan";
import { parsePatch } from "../tools/patch-parser";
import { planPatch } from "../tools/patch-plan";
import { createWriteError } from "../tools/text-file";
import { OPENCODE_2_WRITE_BEHAVIOR, type WriteBehavior } from "../tools/write-behavior";
import { createEditAction, planWrite } from "../tools/write-plan";
import type { ToolAction } from "../tools/action";

export const EDIT_TOOLS = new Set(["edit", "write", "patch", "apply_patch"]);

export interface ToolContext {
  /** The directory that `~` stands for in the agent's environment. */
  home?: string;
  writeBehavior?: WriteBehavior | undefined;
}

/** Creates the action for a call of one of `EDIT_TOOLS`. `path` is its resolved path argument. */
export function createEditToolAction(
  tool: string,
  input: ToolInput,
  options: { path: string; resolvePath: (path: string) => string; behavior: WriteBehavior | undefined },
): ToolAction {
  const { path, resolvePath, behavior = OPENCODE_2_WRITE_BEHAVIOR } = options;
  const getString = (key: string) => {
    const value = input[key];
    if (typeof value !== "string") {
      throw createWriteError(`The argument ${key} must be a string.`);
    }
    return value;
  };
  if (tool === "write") {
    return createEditAction([path], [path], async (getUnsavedText) =>
      planWrite(path, getString("content"), getUnsavedText),
    );
  }
  if (tool === "edit") {
    return createEditAction([path], [], async (getUnsavedText) => {
      const replaceAll = input.replaceAll === true;
      const edit = { oldString: getString("oldString"), newString: getString("newString"), replaceAll };
      return planEdit(path, edit, behavior, getUnsavedText);
    });
  }
  const patch = parsePatch(typeof input.patchText === "string" ? input.patchText : "", resolvePath);
  const paths = patch.sections.flatMap((section) => [section.path, section.movePath ?? section.path]);
  const overwrittenPaths = patch.sections.flatMap((section) =>
    section.operation === "Add" ? section.path : (section.movePath ?? []),
  );
  return createEditAction([...new Set(paths)], overwrittenPaths, (getUnsavedText) =>
    planPatch(patch, behavior, getUnsavedText),
  );
}
