import { dirname, join, resolve } from "node:path";
import type { ToolCall, Rule } from "../../companion/protocol";
import { getPlainCommands } from "../approval/shell";
import { matchesWildcard } from "../approval/wildcard";
import { resolveInRoots } from "../base/paths";
import { getActionPaths, type CommandRules, type ToolAction, type RuleDecision } from "../tools/action";
import { findAskPattern, matchDenyRules } from "./command-rules";
import { getOpenCodeDirectories } from "./config";
import { readConfiguredShell } from "./config-sources";
import { isSpecificRule, PathMatcher, type PermissionRule, type RuleMatcher } from "./path-rules";
import { createAllowRule, filterByAction, getRuleLists, normalizeActionName, type RuleLists } from "./rule-lists";

/**
 * Evaluates `call` against OpenCode's permission rules. OpenCode still applies them itself afterwards; the result only
 * decides whether the user is prompted first. An allow is accepted only if the user's global config alone also yields
 * it.
 */
export async function evaluateRules(
  call: ToolCall,
  action: ToolAction,
  roots: string[],
  env: NodeJS.ProcessEnv,
): Promise<RuleDecision> {
  const ruleLists = getRuleLists(call, env);
  const shellRules = ruleLists.map((rules) => filterByAction(rules, normalizeActionName(call.tool)));
  const denyMatch = action.kind === "command" ? matchDenyRules(action.command, shellRules) : "none";
  if (denyMatch === "certain") {
    return { effect: "deny" };
  }
  const targets = [
    ...(await listTargets(call, action, roots, ruleLists)),
    ...(await listLanguageToolTargets(call, action, roots, ruleLists)),
    ...(await listExternalTargets(call, action, roots, env, ruleLists)),
  ];
  const [effectiveRules] = ruleLists;
  const unconfirmedRules = new Set<Rule>();
  let needsApproval = false;
  for (const target of targets) {
    const matchedRules = findLastMatchingRules(target, ruleLists);
    const [matchedRule] = matchedRules;
    // `matchDenyRules` has already evaluated the deny rules for a command.
    if (!target.isCommand && matchedRules.some((candidate) => candidate?.effect === "deny")) {
      return { effect: "deny" };
    }
    if (matchedRules.every((candidate) => candidate?.effect === "allow")) {
      continue;
    }
    if (
      matchedRule?.effect === "allow" &&
      !isBuiltInAllow(effectiveRules, effectiveRules.indexOf(matchedRule), call.agent)
    ) {
      unconfirmedRules.add(matchedRule);
    } else {
      needsApproval = true;
    }
  }
  if (denyMatch === "possible") {
    return { effect: "ask", unconfirmedRules: [], mayBeDenied: true };
  }
  // An edit reveals content too: whether its text matches, and the lines around it. A move makes the whole file readable
  // under another name, so it asks even if a rule allows the edit.
  const secretPaths = needsApproval || isMove(call) ? await findRestrictedEditPaths(call, action, roots, env) : [];
  if (secretPaths.length) {
    return { effect: "ask", unconfirmedRules: [], secretPaths };
  }
  if (needsApproval) {
    return { effect: "ask", unconfirmedRules: [] };
  }
  return unconfirmedRules.size ? { effect: "ask", unconfirmedRules: [...unconfirmedRules] } : { effect: "allow" };
}

/** Returns a predicate that is `true` for a path whose matching read rule is a specific `ask` or `deny`. */
export async function createReadRestrictionPredicate(
  call: ToolCall,
  roots: string[],
  env: NodeJS.ProcessEnv,
): Promise<(path: string) => Promise<boolean>> {
  const ruleLists = getRuleLists(call, env);
  const matcher = await createPathMatcher(call, "read", roots, ruleLists);
  return async (path) => {
    const targets = await listPathTargets("read", path, matcher);
    return targets
      .flatMap((target) => findLastMatchingRules(target, ruleLists))
      .some((matchedRule) => !!matchedRule && matchedRule.effect !== "allow" && isSpecificRule(matchedRule));
  };
}

/** Returns what the read-only check and the sandbox level need from the config for the shell `call`. */
export async function loadCommandRules(call: ToolCall, roots: string[], env: NodeJS.ProcessEnv): Promise<CommandRules> {
  const ruleLists = getRuleLists(call, env);
  const shellRules = ruleLists.map((rules) => filterByAction(rules, "shell"));
  // The read-only check finds secret files itself.
  const readRules = ruleLists
    .map((rules) => filterByAction(rules, "read").filter((rule) => !rule.matchesSecrets))
    .filter((rules) => rules.some(({ effect }) => effect !== "allow"));
  const matcher = await createPathMatcher(call, "read", roots, ruleLists);
  const shell = readConfiguredShell({ env, cwd: roots[0] ?? call.base, layout: "common" }) ?? env.SHELL ?? "";
  return {
    isPosixShell: !/(?:^|[\\/])(?:pwsh|powershell|t?csh|xonsh|elvish)[^\\/]*$/i.test(shell),
    findAskPattern: (line) => findAskPattern(line, shellRules),
    isReadRestricted: (path) =>
      readRules.some((rules) => (rules.findLast(matcher.createBaseMatcher(path))?.effect ?? "allow") !== "allow"),
  };
}

function isMove({ input: { patchText } }: ToolCall): boolean {
  return typeof patchText === "string" && patchText.includes("*** Move to:");
}

/** Returns the paths of an edit that a specific read rule restricts. */
async function findRestrictedEditPaths(
  call: ToolCall,
  action: ToolAction,
  roots: string[],
  env: NodeJS.ProcessEnv,
): Promise<string[]> {
  if (action.kind !== "edit") {
    return [];
  }
  const isRestricted = await createReadRestrictionPredicate(call, roots, env);
  const results = await Promise.all(action.paths.map(isRestricted));
  return action.paths.filter((_, index) => results[index]);
}

/** One resource that a call needs permission for. */
interface PermissionTarget {
  /** The action of the rules that apply. */
  name: string;
  matches: RuleMatcher;
  isCommand?: boolean;
  /** Only a specific `ask` or `deny` rule applies. Set for a symlink, where the resolved path decides otherwise. */
  needsSpecificRule?: boolean;
}

/** Returns the last matching rule of each list. */
function findLastMatchingRules(
  { name, matches, needsSpecificRule }: PermissionTarget,
  ruleLists: RuleLists,
): (PermissionRule | undefined)[] {
  return ruleLists.map((rules) => {
    const matchedRule = filterByAction(rules, name).findLast(matches);
    return needsSpecificRule && !(matchedRule && isSpecificRule(matchedRule) && matchedRule.effect !== "allow")
      ? createAllowRule(name)
      : matchedRule;
  });
}

async function listTargets(
  call: ToolCall,
  action: ToolAction,
  roots: string[],
  ruleLists: RuleLists,
): Promise<PermissionTarget[]> {
  const name = normalizeActionName(call.tool);
  const createTarget = (text: string): PermissionTarget => ({
    name,
    matches: ({ resource }) => matchesWildcard(resource, text),
  });
  switch (action.kind) {
    case "internal":
      return [];
    case "command": {
      // Only a rule for `*` matches a line that is not a list of simple commands.
      const wholeLine: PermissionTarget = { name, matches: ({ resource }) => resource === "*" };
      const targets = getPlainCommands(action.command)?.map(createTarget) ?? [wholeLine];
      return targets.map((target) => ({ ...target, isCommand: true }));
    }
    case "edit":
    case "read": {
      if (["grep", "glob"].includes(name)) {
        return [createTarget(String(call.input.pattern))];
      }
      const matcher = await createPathMatcher(call, name, roots, ruleLists);
      return (await Promise.all(getActionPaths(action).map((path) => listPathTargets(name, path, matcher)))).flat();
    }
    case "fetch":
      return [createTarget(action.target)];
    case "subagent":
    case "skill":
      return [createTarget(action.name)];
    case "other":
      return [createTarget("*")];
  }
}

function createPathMatcher(call: ToolCall, name: string, roots: string[], ruleLists: RuleLists): Promise<PathMatcher> {
  return PathMatcher.create(call.base, roots, filterByAction(ruleLists.flat(), name));
}

async function listPathTargets(name: string, path: string, matcher: PathMatcher): Promise<PermissionTarget[]> {
  const { target, link } = await matcher.resolvePath(path);
  const realPathTarget = { name, matches: target };
  return link ? [realPathTarget, { name, matches: link, needsSpecificRule: true }] : [realPathTarget];
}

/** A language server's response can quote the file, so the specific read rules for that file apply. */
async function listLanguageToolTargets(
  call: ToolCall,
  action: ToolAction,
  roots: string[],
  ruleLists: RuleLists,
): Promise<PermissionTarget[]> {
  const { path: editorToolPath } = call.input;
  let path: string;
  if (call.tool === "lsp" && action.kind === "read") {
    path = action.path;
  } else if (action.kind === "internal" && call.tool.startsWith("editor_") && typeof editorToolPath === "string") {
    path = resolve(roots[0] ?? call.base, editorToolPath);
  } else {
    return [];
  }
  const targets = await listPathTargets("read", path, await createPathMatcher(call, "read", roots, ruleLists));
  return targets.map((target) => ({ ...target, needsSpecificRule: true }));
}

async function listExternalTargets(
  call: ToolCall,
  action: ToolAction,
  roots: string[],
  env: NodeJS.ProcessEnv,
  ruleLists: RuleLists,
): Promise<PermissionTarget[]> {
  const { home, config, data } = getOpenCodeDirectories(env);
  // OpenCode directs the model to these directories for truncated tool output and for skill files.
  const openCodeDirectories = [
    ...["tool-output", "shell"].map((name) => join(data, name)),
    ...[config, join(home, ".claude"), join(home, ".agents")].map((directory) => join(directory, "skills")),
  ];
  const allowedDirectories = [...roots, ...(action.kind === "read" ? openCodeDirectories : [])];
  const locations = await Promise.all(getActionPaths(action).map((path) => resolveInRoots(path, allowedDirectories)));
  const externalPaths = locations.filter(({ realRoot }) => !realRoot).map(({ realPath }) => realPath);
  if (!externalPaths.length) {
    return [];
  }
  const name = "external_directory";
  const matcher = await createPathMatcher(call, name, roots, ruleLists);
  return externalPaths.map((path) => ({
    name,
    matches: matcher.createMatcher(join(action.kind === "command" ? path : dirname(path), "*"), []),
  }));
}

/**
 * Whether `rules[index]` is a built-in allow: the catch-all, or an exception to the default denies of `explore` or
 * `plan`.
 */
function isBuiltInAllow(rules: Rule[], index: number, agent: string): boolean {
  const { action, resource } = rules[index] ?? createAllowRule("*");
  if (agent === "plan" && /\bplans?[\\/]\*/.test(resource)) {
    return true;
  }
  const firstAllowIndex = rules.findIndex(
    (permissionRule) =>
      permissionRule.action === action && permissionRule.resource === "*" && permissionRule.effect === "allow",
  );
  return index === 0 || (agent === "explore" && index === firstAllowIndex);
}
