import { t } from "@vscode/l10n";
import { resolve } from "node:path";
import type { PolicyContext } from "../approval/policy";
import { expandHome } from "../base/paths";
import type { Settings } from "../base/settings";
import type { SavedRule } from "../storage/saved-rule";
import type { ToolRequest } from "../tools/action";
import type { WorkingTree } from "./working-tree";

export type SandboxConditions = Pick<PolicyContext, "sandboxProblem" | "hasSnapshots">;

/** Returns whether the command of `request` can run in the sandbox, and whether Undo would cover it. */
export async function getSandboxConditions(
  request: ToolRequest,
  tree: WorkingTree,
  { settings, level, rules }: { settings: Settings } & Pick<PolicyContext, "level" | "rules">,
): Promise<SandboxConditions> {
  if (!request.canSandbox) {
    return { sandboxProblem: t("This agent's commands cannot run in the sandbox."), hasSnapshots: false };
  }
  if (level === "auto") {
    return { sandboxProblem: t("The approval level “Auto” does not use the sandbox."), hasSnapshots: false };
  }
  const allowedPaths = listAllowedPaths(settings, rules, tree);
  const [problem, hasSnapshots] = await Promise.all([tree.sandbox.getProblem(), tree.tracker.hasSnapshots()]);
  if (problem !== undefined) {
    return { sandboxProblem: problem, hasSnapshots };
  }
  return { sandboxProblem: await tree.sandbox.getWorkspaceProblem(allowedPaths, request.shellTool), hasSnapshots };
}

/** Returns the absolute paths that the settings and `rules` make writable in the sandbox. */
export function listAllowedPaths(settings: Settings, rules: SavedRule[], tree: WorkingTree): string[] {
  return [
    ...settings.sandbox.writablePaths.map((path) => resolve(tree.cwd, expandHome(path))),
    ...rules.flatMap((rule) => (rule.kind === "write" ? rule.path : [])),
  ];
}
