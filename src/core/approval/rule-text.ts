import { t } from "@vscode/l10n";
import { PillionError } from "../base/errors";
import { parseShell } from "../process/shell-syntax";
import type { SavedRule } from "../storage/saved-rule";
import type { CommandRule } from "./command-matching";

/**
 * Formats command rules one per line, where a trailing ` *` means any arguments. Returns `undefined` if `rules` has
 * another kind of rule, or one that this syntax cannot express.
 */
export function formatEditableRules(rules: SavedRule[]): string | undefined {
  const lines: string[] = [];
  for (const rule of rules) {
    if (rule.kind !== "command" || /[\r\n]/.test(rule.command) || ANY_ARGUMENTS_SUFFIX.test(rule.command)) {
      return undefined;
    }
    lines.push(formatRule(rule));
  }
  return lines.length ? lines.join("\n") : undefined;
}

/** Parses the user's edit of `formatEditableRules(originalRules)`. Throws a `PillionError` if `text` is invalid. */
export function parseEditableRules(text: string, originalRules: SavedRule[]): SavedRule[] {
  const originals = originalRules.filter((rule) => rule.kind === "command");
  const lines = new Set(text.split(/[\r\n]+/).flatMap((line) => line.trim() || []));
  if (!lines.size) {
    throw new PillionError("bad-input", t("Enter a command, such as “npm test *”."));
  }
  return Array.from(lines, (line) => {
    const unchangedRule = originals.find((rule) => formatRule(rule) === line);
    if (unchangedRule) {
      return unchangedRule;
    }
    const rule = parseRule(line);
    return inheritsOutsideSandbox(rule, originals) ? { ...rule, outsideSandbox: true } : rule;
  });
}

const ANY_ARGUMENTS_SUFFIX = /(?:^|\s)\*$/;

function formatRule({ command, anyArguments }: CommandRule): string {
  return anyArguments ? `${command} *` : command;
}

function parseRule(line: string): CommandRule {
  const command = line.replace(ANY_ARGUMENTS_SUFFIX, "").trim();
  const { commands, listItems, isComplete } = parseShell(command);
  if (!command || commands[0]?.words[0]?.text.startsWith("*")) {
    throw new PillionError("bad-input", t("Start the rule with a program, such as “npm test *”."));
  }
  if (!isComplete || !commands.length) {
    throw new PillionError("bad-input", t("“{0}” is not a valid shell command.", line));
  }
  if (command === line) {
    return { kind: "command", command, anyArguments: false };
  }
  const isPlainCommand = commands.every(
    ({ words, redirections }) => words.length && words.every((word) => word.isStatic) && !redirections.length,
  );
  if (listItems?.length !== 1 || listItems[0] !== command || !isPlainCommand) {
    throw new PillionError("bad-input", t("Put “*” only at the end of one plain command, such as “npm test *”."));
  }
  return { kind: "command", command, anyArguments: true, safeArgumentsOnly: true };
}

/** An edited rule takes the flag from the originals for the same program, or from all of them if there is none. */
function inheritsOutsideSandbox(rule: CommandRule, originals: CommandRule[]): boolean {
  const getProgram = ({ command }: CommandRule) => command.split(/\s/, 1)[0];
  const relatedRules = originals.filter((original) => getProgram(original) === getProgram(rule));
  const sourceRules = relatedRules.length ? relatedRules : originals;
  return sourceRules.length > 0 && sourceRules.every((original) => original.outsideSandbox);
}
