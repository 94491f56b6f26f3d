import type { Rule } from "../../companion/protocol";
import { listInvocations, type Invocation } from "../approval/shell";
import { matchesWildcard, matchesWildcardPrefix } from "../approval/wildcard";
import type { ShellWord } from "../process/shell-syntax";
import { getProgramName, skipGitOptions } from "../process/shell-wrappers";

/** `possible` means that the result depends on a value that is known only at run time. */
export type DenyMatch = "certain" | "possible" | "none";

/** Matches every command that `line` may execute against each list of shell rules. In a list, the last match wins. */
export function matchDenyRules(line: string, ruleLists: Rule[][]): DenyMatch {
  const activeLists = ruleLists
    .map((rules) => dropOverriddenRules(rules))
    .filter((rules) => rules.some(({ effect }) => effect === "deny"));
  if (!activeLists.length) {
    return "none";
  }
  const { invocations, isComplete } = listInvocations(line);
  const matchesAny = (predicate: typeof isDenied) =>
    activeLists.some((rules) => invocations.some((invocation) => predicate(invocation, rules)));
  if (matchesAny(isDenied) || activeLists.some((rules) => rules.length === 1 && rules[0]?.resource === "*")) {
    return "certain";
  }
  return !isComplete || matchesAny(canExpandToDenied) ? "possible" : "none";
}

/** Returns the pattern of an `ask` rule that may match a command of `line`. Any other pattern is preferred to `*`. */
export function findAskPattern(line: string, ruleLists: Rule[][]): string | undefined {
  const patterns = ruleLists.flatMap((rules) =>
    rules
      .filter((askRule) => askRule.effect === "ask" && matchDenyRules(line, [denyOnly(askRule, rules)]) !== "none")
      .map(({ resource }) => resource),
  );
  return patterns.find((pattern) => pattern !== "*") ?? patterns[0];
}

function denyOnly(deniedRule: Rule, rules: Rule[]): Rule[] {
  return rules.map((rule) => ({ ...rule, effect: rule === deniedRule ? "deny" : "allow" }));
}

/** A rule for `*` overrides all rules before it. */
function dropOverriddenRules(rules: Rule[]): Rule[] {
  const catchAllIndex = rules.findLastIndex(({ resource }) => resource === "*");
  return rules.slice(Math.max(catchAllIndex, 0));
}

function isDenied({ text, words, redirections, wrapper }: Invocation, rules: Rule[]): boolean {
  const writtenIndex = findRuleIndex(rules, text);
  const spellings = getSpellings(words);
  const isDeniedInAnySpelling = [words.map((word) => word.text).join(" "), ...spellings.map(joinValues)]
    .map((spelling) => findRuleIndex(rules, spelling))
    // A later rule for the command as written, such as an allow for `./gradlew *`, is an exception to the deny.
    .some((index) => index > writtenIndex && rules[index]?.effect === "deny");
  const rule = rules[writtenIndex];
  if (isDeniedInAnySpelling || rule?.effect !== "deny") {
    return isDeniedInAnySpelling;
  }
  if (rule.resource !== "*") {
    return true;
  }
  // A deny for `*` does not apply to a lone assignment, or to a command named by an allow such as `sudo systemctl
  // status *`.
  const [program] = words;
  if (!program) {
    return redirections.length > 0;
  }
  return !(wrapper && (isPackageRunner(wrapper) || isNamedByWrapperRule(program, wrapper, rules)));
}

/** The operand of `npx` is a package, so an allow for `npx *` would cover nothing if a deny for `*` applied to it. */
function isPackageRunner({ words: [program] }: Invocation): boolean {
  return !!program && ["npx", "bunx"].includes(getProgramName(program));
}

function isNamedByWrapperRule(program: ShellWord, wrapper: Invocation, rules: Rule[]): boolean {
  const patternWords = rules[findRuleIndex(rules, wrapper.text)]?.resource.split(/[\s"'*]/);
  return (
    !!patternWords?.includes(program.value) ||
    (!!wrapper.wrapper && isNamedByWrapperRule(program, wrapper.wrapper, rules))
  );
}

/** Whether a deny could match once the arguments are expanded, as one for `git push*` could match `git $action`. */
function canExpandToDenied({ text, words }: Invocation, rules: Rule[]): boolean {
  const writtenIndex = findRuleIndex(rules, text);
  const denyRules = rules.slice(writtenIndex + 1).filter(({ effect }) => effect === "deny");
  return getSpellings(words).some((spelling) => {
    const dynamicIndex = spelling.findIndex((word) => !word.isStatic);
    const dynamicWord = spelling[dynamicIndex];
    if (!dynamicWord) {
      return false;
    }
    const staticText = joinValues(spelling.slice(0, dynamicIndex));
    const prefix = foldCommandCase(`${staticText} ${dynamicWord.staticPrefix}`);
    return denyRules.some(
      ({ resource }) =>
        matchesWildcardPrefix(foldCommandCase(resource), prefix) ||
        (dynamicWord.canSplit && matchesWildcard(foldCommandCase(resource), foldCommandCase(staticText))),
    );
  });
}

/** Returns the equivalent forms of a command: as given, by the program's name alone, and without git's own options. */
function getSpellings(words: ShellWord[]): ShellWord[][] {
  const [program, ...args] = words;
  if (!program) {
    return [];
  }
  const name = { ...program, value: getProgramName(program) };
  const spellings = [words, [name, ...args]];
  return name.value === "git" ? [...spellings, [name, ...skipGitOptions(args)]] : spellings;
}

function joinValues(words: ShellWord[]): string {
  return words.flatMap((word) => word.value || []).join(" ");
}

function findRuleIndex(rules: Rule[], command: string): number {
  return rules.findLastIndex(({ resource }) => matchesWildcard(foldCommandCase(resource), foldCommandCase(command)));
}

/** OpenCode's patterns ignore letter case on Windows. */
function foldCommandCase(text: string): string {
  return process.platform === "win32" ? text.toLowerCase() : text;
}
