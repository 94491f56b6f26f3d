import type { Rule } from "../../companion/protocol";
import { isPathInside, resolveInRoots } from "../base/paths";
import { isSecretFile } from "../base/secret-files";
import { getActionPaths, type RuleDecision, type ToolAction, type ToolRequest } from "../tools/action";
import { analyzeCommand, type CommandAnalysis } from "./command-analysis";
import { findGitHooks } from "./configured-files";
import { isProtectedPath } from "./protected-paths";

/** A `ToolRequest` whose paths have their symlinks resolved and are classified. */
export interface ResolvedToolRequest {
  action: ToolAction;
  effect: RuleDecision["effect"];
  unconfirmedRules: Rule[];
  paths: string[];
  /** The subset of `paths` outside every workspace root. */
  externalPaths: string[];
  /** Edited files that make tools run code, and `secretPaths`. */
  protectedPaths: string[];
  /** Edited files whose content the agent may not read without approval. */
  secretPaths: string[];
  /** A deny rule could match the command at run time, so only the user can approve it. */
  mayBeDenied: boolean;
  /** The agent's own permission check asks, so the call is not exempt as read-only. */
  isAgentInitiated?: boolean;
  /** Set for a command. */
  command?: CommandAnalysis | undefined;
}

export async function resolveToolRequest(
  request: ToolRequest,
  roots: string[],
  env: NodeJS.ProcessEnv = process.env,
  allowReadOnlyCommands = true,
): Promise<ResolvedToolRequest> {
  const { action, findFormatterCode } = request;
  const decision = request.ruleDecision;
  const askDecision = decision.effect === "ask" ? decision : undefined;
  const files = await Promise.all(
    getActionPaths(action).map(async (path) => ({ path, ...(await resolveInRoots(path, roots)) })),
  );
  const editedFiles = action.kind === "edit" ? files : [];
  const editedPaths = editedFiles.map(({ realPath }) => realPath);
  // Both a symlink's own name and its target's name are checked.
  const secretPaths = editedFiles
    .filter(
      ({ path, realPath }) => isSecretFile(path) || isSecretFile(realPath) || askDecision?.secretPaths?.includes(path),
    )
    .map(({ realPath }) => realPath);
  const pathsProtectedByName = editedFiles
    .filter(
      ({ path, realPath, realRoot }) =>
        (realRoot !== undefined && isProtectedPath(realRoot, realPath)) ||
        [...roots, realRoot ?? []].flat().some((root) => isPathInside(root, path) && isProtectedPath(root, path)),
    )
    .map(({ realPath }) => realPath);
  const pathsProtectedByConfig: string[] = [];
  if (editedPaths.length) {
    const [cwd = ""] = roots;
    const matches = await Promise.all([findGitHooks(editedPaths, roots, env), findFormatterCode?.(editedPaths, cwd)]);
    pathsProtectedByConfig.push(...editedPaths.filter((path) => matches.some((paths) => paths?.includes(path))));
  }
  const commandRules = action.kind === "command" ? await request.loadCommandRules?.() : undefined;
  const options = { roots, env, commandRules, allowReadOnlyCommands };
  return {
    action,
    isAgentInitiated: request.isAgentInitiated,
    command: action.kind === "command" ? await analyzeCommand(action, options) : undefined,
    effect: decision.effect,
    unconfirmedRules: askDecision?.unconfirmedRules ?? [],
    paths: files.map(({ realPath }) => realPath),
    externalPaths: files.filter(({ realRoot }) => !realRoot).map(({ realPath }) => realPath),
    protectedPaths: [...new Set([...pathsProtectedByName, ...pathsProtectedByConfig, ...secretPaths])],
    secretPaths,
    mayBeDenied: askDecision?.mayBeDenied ?? false,
  };
}
