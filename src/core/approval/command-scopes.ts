import { hasSecret } from "../base/log";
import { isSensitiveFile } from "../base/secret-files";
import type { SavedRule } from "../storage/saved-rule";
import type { CommandAnalysis, CommandStep } from "./command-analysis";
import { findOutsideRule, findUncoveredSteps, type CommandRule } from "./command-matching";
import { findOutsideCommand } from "./outside-commands";

/** Returns the scopes to offer for `line`, narrowest first. They name only the commands that `savedRules` do not cover. */
export function getCommandScopes(
  line: string,
  analysis: CommandAnalysis | undefined,
  savedRules: SavedRule[],
): CommandRule[][] {
  const steps = findUncoveredSteps(savedRules, analysis?.steps ?? []);
  if (!steps.length || !steps.every(canHaveOwnRule)) {
    const isOutside = !!analysis?.outsideCommand || !!findOutsideRule(savedRules, line, analysis?.steps ?? []);
    return [[createRule(line.trim(), false, isOutside)]];
  }
  const createScope = (usesPrefix: boolean) => {
    const rules = steps.map(({ text, safePrefix }) => {
      const prefix = usesPrefix ? safePrefix : undefined;
      return createRule(prefix ?? text, prefix !== undefined, !!findOutsideCommand(text));
    });
    return [...new Map(rules.map((rule) => [rule.command, rule])).values()];
  };
  return steps.some(({ safePrefix }) => safePrefix) ? [createScope(false), createScope(true)] : [createScope(false)];
}

function createRule(command: string, anyArguments: boolean, isOutside: boolean): CommandRule {
  return {
    kind: "command",
    command,
    anyArguments,
    ...(anyArguments && { safeArgumentsOnly: true }),
    ...(isOutside && { outsideSandbox: true }),
  };
}

/** A command's own rule applies in any line. One whose effect depends on the rest of the line gets none. */
function canHaveOwnRule(step: CommandStep): boolean {
  const { text, words, safePrefix } = step;
  // Where a relative path or `cd -` leads depends on the previous directory.
  const hasRelativeTarget = step.leavesWorkspace && !/^cd ["']?[/~]/.test(text);
  if (step.hasPipedInput || step.isDestructive || hasRelativeTarget || !words.length) {
    return false;
  }
  const isSensitive = words.some(({ value }) => isSensitiveFile(value)) || hasSecret(text);
  return safePrefix !== undefined || !isSensitive;
}
