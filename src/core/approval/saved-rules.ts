import { t } from "@vscode/l10n";
import { dirname } from "node:path";
import type { ToolAction } from "../tools/action";
import { foldPath, isPathInside } from "../base/paths";
import { matchesCommandRules, type CommandRule } from "./command-matching";
import { getCommandScopes } from "./command-scopes";
import type { ResolvedToolRequest } from "./resolved-request";
import { type SavedRule } from "../storage/saved-rule";

/** Returns `true` if the saved `rules` allow the whole of `request`. */
export function matchesSavedRule(rules: SavedRule[], request: ResolvedToolRequest): boolean {
  const { action, paths } = request;
  const isConfirmed = (projectRule: { action: string; resource: string }) =>
    rules.some(
      (rule) => rule.kind === "project" && rule.action === projectRule.action && rule.resource === projectRule.resource,
    );
  if (request.unconfirmedRules.length && request.unconfirmedRules.every(isConfirmed)) {
    return true;
  }
  switch (action.kind) {
    case "command":
      return !request.externalPaths.length && matchesCommandRules(rules, action.command, request.command?.steps ?? []);
    case "edit":
      return paths.every((path) =>
        rules.some((rule) =>
          rule.kind === "edit"
            ? foldPath(rule.path) === foldPath(path)
            : rule.kind === "edits" && !request.externalPaths.includes(path) && !request.protectedPaths.includes(path),
        ),
      );
    case "read":
      return paths.every((path) =>
        rules.some((rule) => rule.kind === "read" && isPathInside(foldPath(rule.path), foldPath(path))),
      );
    case "fetch":
      return rules.some((rule) => rule.kind === "fetch" && rule.origin === parseHttpOrigin(action.target));
    case "subagent":
    case "skill":
    case "internal":
    case "other":
      return rules.some((rule) => rule.kind === "tool" && rule.name === getRuleToolName(action));
  }
}

/** Returns the scopes that "Always allow" can save for `request`, narrowest first. Each scope is a list of rules. */
export function getRuleScopes(request: ResolvedToolRequest, savedRules: SavedRule[] = []): SavedRule[][] {
  if (request.mayBeDenied) {
    return [];
  }
  const { action, paths } = request;
  const hasExternalPath = request.externalPaths.length > 0;
  const scopes: SavedRule[][] = [];
  if (action.kind === "command") {
    scopes.push(...(hasExternalPath ? [] : getCommandScopes(action.command, request.command, savedRules)));
  } else if (action.kind === "edit") {
    scopes.push(paths.map((path) => ({ kind: "edit", path })));
    if (!hasExternalPath && !request.protectedPaths.length) {
      scopes.push([{ kind: "edits" }]);
    }
  } else if (action.kind === "read") {
    scopes.push(paths.map((path) => ({ kind: "read", path })));
    if (hasExternalPath) {
      scopes.push(paths.map((path) => ({ kind: "read", path: dirname(path) })));
    }
  } else if (action.kind === "fetch") {
    const origin = parseHttpOrigin(action.target);
    if (origin) {
      scopes.push([{ kind: "fetch", origin }]);
    }
  } else {
    scopes.push([{ kind: "tool", name: getRuleToolName(action) }]);
  }
  if (request.unconfirmedRules.length) {
    scopes.push(
      request.unconfirmedRules.map((rule) => ({ kind: "project", action: rule.action, resource: rule.resource })),
    );
  }
  return scopes;
}

/** Returns the scopes that let the command of `request` run outside the sandbox from now on, narrowest first. */
export function getOutsideRuleScopes(request: ResolvedToolRequest): SavedRule[][] {
  return getRuleScopes(request)
    .map((rules) => rules.filter((rule) => rule.kind === "command").map((rule) => ({ ...rule, outsideSandbox: true })))
    .filter((rules) => rules.length);
}

export function describeRule(rule: SavedRule, formatPath: (path: string) => string): string {
  switch (rule.kind) {
    case "command":
      return describeCommandRule(rule);
    case "edits":
      return t("Edits to any file in this workspace, except protected files");
    case "edit":
      return t("Edits to {0}", formatPath(rule.path));
    case "read":
      return t("Reading {0} and anything in it", formatPath(rule.path));
    case "fetch":
      return t("Fetching any page from {0}", rule.origin);
    case "tool":
      return t("Any use of {0}", rule.name);
    case "project":
      return t("What this project's OpenCode config allows: {0} {1}", rule.action, rule.resource);
    case "sandbox":
      return t("Edits in this workspace, and commands inside the sandbox");
    case "host":
      return t("Connections from the sandbox to {0}", rule.host);
    case "write":
      return t("Writing from the sandbox to {0} and anything in it", formatPath(rule.path));
  }
}

function describeCommandRule({ command, anyArguments, outsideSandbox }: CommandRule): string {
  if (outsideSandbox) {
    return anyArguments
      ? t("With any arguments, outside the sandbox: {0}", command)
      : t("Exactly this command, outside the sandbox: {0}", command);
  }
  return anyArguments ? t("With any arguments: {0}", command) : t("Exactly this command: {0}", command);
}

function parseHttpOrigin(target: string): string | undefined {
  return /^https?:\/\//i.test(target) && URL.canParse(target) ? new URL(target).origin : undefined;
}

function getRuleToolName(action: ToolAction & { name: string }): string {
  return action.kind === "subagent" || action.kind === "skill" ? `${action.kind} ${action.name}` : action.name;
}
