import type { Rule, ToolCall } from "../../companion/protocol";
import { matchesWildcard } from "../approval/wildcard";
import { isRecord } from "../base/json";
import { expandHome } from "../base/paths";
import { getOpenCodeDirectories, readAgentConfigs, readUserConfigs, type Config } from "./config";
import { listConfigSources, loadConfig } from "./config-sources";
import type { PermissionRule } from "./path-rules";

export type RuleLists = [effectiveRules: PermissionRule[], userRules: PermissionRule[]];

/** Returns the rules that OpenCode applies, and those of the user's global config alone. */
export function getRuleLists({ rules, agent }: ToolCall, env: NodeJS.ProcessEnv): RuleLists {
  const effectiveRules = rules.map((permissionRule) => ({
    ...permissionRule,
    action: normalizeActionName(permissionRule.action),
  }));
  return [replaceDefaultSecretRules(effectiveRules), [...DEFAULT_RULES, ...readUserRules(agent, env)]];
}

/** OpenCode's defaults miss `.envrc` and match `options.env.test.js`, so `SECRET_RULE` takes their position. */
function replaceDefaultSecretRules(rules: Rule[]): PermissionRule[] {
  const start = rules.findIndex((_, index) =>
    DEFAULT_SECRET_RULES.every((expected, offset) => {
      const actual = rules[index + offset];
      return actual?.action === "read" && actual.resource === expected.resource && actual.effect === expected.effect;
    }),
  );
  if (start < 0) {
    return rules;
  }
  const laterRules = replaceDefaultSecretRules(rules.slice(start + DEFAULT_SECRET_RULES.length));
  return [...rules.slice(0, start), SECRET_RULE, ...laterRules];
}

export function filterByAction(rules: PermissionRule[], name: string): PermissionRule[] {
  return rules.filter(({ action }) => matchesWildcard(action, name));
}

export const createAllowRule = (action: string, resource = "*"): Rule => ({ action, resource, effect: "allow" });

const DEFAULT_SECRET_RULES = [
  { resource: "*.env", effect: "ask" },
  { resource: "*.env.*", effect: "ask" },
  { resource: "*.env.example", effect: "allow" },
];
const SECRET_RULE: PermissionRule = { action: "read", resource: "*", effect: "ask", matchesSecrets: true };

/** The defaults that apply unless the user's config overrides them. */
const DEFAULT_RULES: PermissionRule[] = [
  ...["read", "grep", "glob", "list", "lsp", "subagent", "skill"].map((action) => createAllowRule(action)),
  SECRET_RULE,
];

const ACTION_ALIASES = new Map([
  ["bash", "shell"],
  ["task", "subagent"],
  ["write", "edit"],
  ["patch", "edit"],
  ["apply_patch", "edit"],
]);

export function normalizeActionName(name: string): string {
  return ACTION_ALIASES.get(name) ?? name;
}

/**
 * Returns the rules that OpenCode would resolve for `agent` in `cwd`, from the config files alone. They lack the
 * built-in rules of agents other than `build`.
 */
export function readConfiguredRules(agent: string, cwd: string, env: NodeJS.ProcessEnv): Rule[] {
  const scope = { env, cwd, layout: "common" } as const;
  const sources = listConfigSources(scope);
  const configs = sources.map((source) => loadConfig(source, scope)).filter((config) => config !== undefined);
  const directories = sources.flatMap((source) => (source.type === "directory" ? source.path : []));
  return [createAllowRule("*"), ...collectRules(agent, configs, directories, env)];
}

function readUserRules(agent: string, env: NodeJS.ProcessEnv): Rule[] {
  return collectRules(agent, readUserConfigs(env), [getOpenCodeDirectories(env).config], env);
}

function collectRules(agent: string, configs: Config[], directories: string[], env: NodeJS.ProcessEnv): Rule[] {
  const { home } = getOpenCodeDirectories(env);
  return [...configs, ...readAgentConfigs(agent, configs, directories)]
    .flatMap((config) => parseRules(config))
    .map((permissionRule) => ({
      ...permissionRule,
      resource: expandHome(permissionRule.resource.replace(/^\$HOME/, "~"), home),
    }));
}

/** Parses both formats: the `permission` map of 1.x and the `permissions` list of 2.x. */
export function parseRules({ permission, permissions }: Config): Rule[] {
  const getEntries = (value: unknown) => (isRecord(value) ? Object.entries(value) : [["*", value] as const]);
  const mapRules = getEntries(permission).flatMap(([action, value]) =>
    getEntries(value).map(([resource, effect]) => ({ action, resource, effect })),
  );
  return [...mapRules, ...(Array.isArray(permissions) ? permissions.filter(isRecord) : [])].flatMap(
    ({ action, resource, effect }): Rule[] =>
      typeof action === "string" &&
      typeof resource === "string" &&
      (effect === "allow" || effect === "ask" || effect === "deny")
        ? [{ action: normalizeActionName(action), resource, effect }]
        : [],
  );
}
