import { dirname, isAbsolute, join } from "node:path";
import type { ToolCall } from "../../companion/protocol";
import { matchesWildcard } from "../approval/wildcard";
import { tryReadDirectory } from "../base/directory-entries";
import { isSecretFile } from "../base/secret-files";
import type { AgentRestrictions } from "../tools/action";
import { isSpecificRule, PathMatcher, type PermissionRule } from "./path-rules";
import { filterByAction, getRuleLists } from "./rule-lists";

/** Returns the files that the rules of `call` keep from the read tool, which the sandbox must hide too. */
export async function loadReadRestrictions(
  call: ToolCall,
  roots: string[],
  env: NodeJS.ProcessEnv,
): Promise<Pick<AgentRestrictions, "isReadRestricted" | "hiddenPaths">> {
  const ruleLists = getRuleLists(call, env);
  const readRuleLists = ruleLists.map((rules) => filterByAction(rules, "read"));
  const matcher = await PathMatcher.create(call.base, roots, readRuleLists.flat());
  const pathRules = readRuleLists.flat().filter((rule) => isRestriction(rule) && !rule.matchesSecrets);
  const directoryRules = filterByAction(ruleLists.flat(), "external_directory").filter(
    ({ effect }) => effect === "deny",
  );
  return {
    isReadRestricted: (path) =>
      (pathRules.length > 0 || isSecretFile(path)) &&
      readRuleLists.some((rules) => isRestriction(rules.findLast(matcher.createBaseMatcher(path)))),
    hiddenPaths: [...pathRules, ...directoryRules].flatMap(({ resource }) => expandAbsolutePattern(resource)),
  };
}

/** An `ask` for `*` says how the user wants to be prompted, and marks no file as secret. */
function isRestriction(rule: PermissionRule | undefined): boolean {
  return rule?.effect === "deny" || (rule?.effect === "ask" && isSpecificRule(rule));
}

/** Returns the paths that `pattern` names, or its matches in the directory before its first wildcard. */
function expandAbsolutePattern(pattern: string): string[] {
  const path = pattern.replace(/(?:\/\*+)+$/, "");
  if (!isAbsolute(path)) {
    return [];
  }
  const wildcardIndex = path.search(/[*?]/);
  if (wildcardIndex < 0) {
    return [path];
  }
  const directory = dirname(path.slice(0, wildcardIndex + 1));
  return tryReadDirectory(directory)
    .map(({ name }) => join(directory, name))
    .filter((candidate) => matchesWildcard(path, candidate));
}
