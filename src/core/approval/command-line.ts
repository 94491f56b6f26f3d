import { t } from "@vscode/l10n";
import { listFlowCommands } from "../process/shell-flow";
import { parseShell, type ShellCommand, type ShellFlow, type ShellRedirection } from "../process/shell-syntax";
import { shortenText } from "./read-only/rejection";
import { getPlainCommands } from "./shell";

/**
 * Returns the flow of `line` if each of its commands can be judged by itself. Otherwise returns a localized `problem`,
 * and only a rule for the whole line applies. `isPosixShell` is `false` if PowerShell or cmd may run it.
 */
export function splitCommandLine(line: string, isPosixShell: boolean): { flow: ShellFlow } | { problem: string } {
  const { flow, isComplete, compoundRedirections } = parseShell(line);
  if (!isComplete || AMBIGUOUS_SYNTAX.test(line)) {
    return { problem: t("Pillion cannot parse this command.") };
  }
  if (!isPosixShell && !getPlainCommands(line.replace(/ 2>&1(?= |$)/g, ""))) {
    return { problem: t("Its syntax may mean something else in PowerShell or cmd.") };
  }
  const commands = flow ? listFlowCommands(flow) : [];
  if (!flow || !commands.length) {
    return { problem: t("It has a loop, a condition, a background job or other shell syntax.") };
  }
  const compoundRedirection = compoundRedirections.find(
    (redirection) => redirection.operator === "<" || !isHarmlessRedirection(redirection),
  );
  if (compoundRedirection) {
    return { problem: t("It redirects to “{0}”.", shortenText(compoundRedirection.target?.value ?? "")) };
  }
  const redirections = [...commands.flatMap((command) => command.redirections), ...compoundRedirections];
  if (redirections.some(({ operator }) => operator.startsWith("<<"))) {
    return { problem: t("It passes inline text to a program.") };
  }
  // dash reads `a &>file b` as the background job `a`, which may include a `cd`, and the command `b`.
  const hasCd = commands.some(({ words }) => words[0]?.value === "cd");
  if (redirections.some(({ operator }) => operator.startsWith("&")) && (hasCd || WORD_AFTER_REDIRECTION.test(line))) {
    return { problem: t("“&>” means something else in some shells.") };
  }
  const dynamicText = commands.map(findDynamicText).find((text) => text !== undefined);
  return dynamicText === undefined
    ? { flow }
    : { problem: t("“{0}” is known only when it runs.", shortenText(dynamicText)) };
}

/** Whether `redirection` only joins or discards output, or provides empty input. */
export function isHarmlessRedirection({ operator, descriptor = 1, target }: ShellRedirection): boolean {
  if (descriptor !== 1 && descriptor !== 2) {
    return false;
  }
  if (operator === ">&") {
    return target?.text === "1" || target?.text === "2";
  }
  return [">", ">>", "&>", "&>>", "<"].includes(operator) && target?.plain?.value === "/dev/null";
}

/** Control characters other than tab and newline, and a line continuation inside a word or an operator. */
const AMBIGUOUS_SYNTAX = /(?![\t\n])\p{Cc}|(?<![ \t])\\\n|\\$/u;
const WORD_AFTER_REDIRECTION = /&>(?!>? *[\w./-]+ *(?:$|[;|)\n]|&&))/;
/** `$?` is a number. */
const EXIT_STATUS_WORD = /^(?:[\w=:]*\$\?|"[^"$`\\]*\$\?(?![[:])[^"$`\\]*")$/;
const LITERAL_ASSIGNMENT = /^\w+=(?:[\w.,:/=@+-]*|'[^']*'|"[^"$`\\]*")$/;

function findDynamicText({ words, assignments, redirections }: ShellCommand): string | undefined {
  const isEcho = words[0]?.text === "echo";
  const targets = redirections.flatMap(({ target }) => target ?? []);
  const dynamicWord =
    words.find(({ plain, text }, index) =>
      plain ? index === 0 && plain.isGlob : !(isEcho && EXIT_STATUS_WORD.test(text)),
    ) ?? targets.find(({ plain }) => !plain || plain.isGlob);
  return (dynamicWord ?? assignments.find(({ text }) => !LITERAL_ASSIGNMENT.test(text)))?.text;
}
