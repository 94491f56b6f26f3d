import type { SavedRule } from "../storage/saved-rule";
import type { CommandStep } from "./command-analysis";
import { listInvocations } from "./shell";

export type CommandRule = Extract<SavedRule, { kind: "command" }>;

/** Returns `true` if one of `rules` equals `line`, or if each of its `steps` matches one or needs none. */
export function matchesCommandRules(rules: SavedRule[], line: string, steps: CommandStep[]): boolean {
  const commandRules = rules.filter((rule) => rule.kind === "command");
  if (commandRules.some((rule) => rule.command === line.trim())) {
    return true;
  }
  const matchesRule = (step: CommandStep) => commandRules.some((rule) => matchesStep(rule, step));
  return steps.some(matchesRule) && (steps.every(matchesRule) || !findUncoveredSteps(rules, steps).length);
}

/** Returns the `steps` that are not read-only and that match none of `rules`. */
export function findUncoveredSteps(rules: SavedRule[], steps: CommandStep[]): CommandStep[] {
  const commandRules = rules.filter((rule) => rule.kind === "command");
  return steps.filter(
    (step) =>
      step.approvalReason !== undefined &&
      // A rule for exactly `sh` or `xargs rm` must not accept whatever a read-only command pipes into it.
      !commandRules.some((rule) => matchesStep(rule, step) && (rule.anyArguments || !step.hasPipedInput)),
  );
}

/** Returns the first `outsideSandbox` rule that names `line` or a command in it, whatever its arguments are. */
export function findOutsideRule(rules: SavedRule[], line: string, steps: CommandStep[]): CommandRule | undefined {
  const outsideRules = rules.filter((rule) => rule.kind === "command").filter((rule) => rule.outsideSandbox);
  if (!outsideRules.length) {
    return undefined;
  }
  const texts = [
    ...steps.map(({ text }) => text),
    ...listInvocations(line).invocations.map(({ words }) => words.map(({ text }) => text).join(" ")),
  ];
  return outsideRules.find((rule) => rule.command === line.trim() || texts.some((text) => matchesText(rule, text)));
}

function matchesStep(rule: CommandRule, step: CommandStep): boolean {
  // A rule for `rm -rf build` is about the workspace's directory of that name.
  if (step.isDestructive && step.mayStartOutside) {
    return false;
  }
  if (rule.command === step.source || rule.command === step.text) {
    return true;
  }
  const acceptsArguments = !step.hasFileRedirection && (!rule.safeArgumentsOnly || step.hasSafeArguments);
  return acceptsArguments && (matchesText(rule, step.text) || matchesText(rule, step.source));
}

function matchesText({ command, anyArguments }: CommandRule, text: string): boolean {
  return text === command || (anyArguments && text.startsWith(`${command} `));
}
