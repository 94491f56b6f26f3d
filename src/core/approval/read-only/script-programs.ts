import { t } from "@vscode/l10n";
import { parseArguments, splitExpressions, type OptionSyntax } from "./options";
import { assertFilesReadable, type ProgramCheck } from "./program-check";
import { rejectCommand, shortenText } from "./rejection";

/** For a program that takes a script and then files. */
function createScriptCheck(syntax: OptionSyntax, isReadOnlyScript: (script: string) => boolean): ProgramCheck {
  return async ({ program, args, scope }) => {
    const parsed = parseArguments(program, args, syntax);
    const { expressions, files, possibleFiles } = splitExpressions(program, parsed);
    // BSD sed takes the first operand as the script if `-e` only follows it.
    const hasLateScript = parsed.trailingArguments.length > parsed.operands.length && files === parsed.operands;
    const scripts = hasLateScript ? [...expressions, files[0]?.value ?? ""] : expressions;
    for (const script of scripts) {
      if (script.length > MAX_SCRIPT_LENGTH || !isReadOnlyScript(script)) {
        rejectCommand(t("The {0} script “{1}” is not known to be read-only.", program, shortenText(script)));
      }
    }
    await assertFilesReadable(possibleFiles, scope);
  };
}

const MAX_SCRIPT_LENGTH = 2000;

/** Implementations disagree on a delimiter inside a bracket expression, so none is accepted there. */
function createRegexSource(delimiter: string): string {
  const bracket = String.raw`\[\^?(?:\[:[a-z]+:\]|\\[nst]|[^\]\[\\\n^${delimiter}])+\]`;
  return String.raw`(?:\\[^\nc]|${bracket}|[^\[\\\n${delimiter}])*`;
}

const SED_ADDRESS = String.raw`(?:\d+(?:~\d+)?|\+\d+|\$|/${createRegexSource("/")}/I?)`;
const SED_SUBSTITUTIONS = ["/", "|", "#", ":", ",", "@"].map(
  (delimiter) =>
    String.raw`s[${delimiter}]${createRegexSource(delimiter)}[${delimiter}](?:\\[^\nc]|[^\\\n${delimiter}])*[${delimiter}][gpiI\d]*`,
);
/** One command that only prints or edits the pattern space. It excludes `e`, `r`, `w`, and those flags of `s`. */
const SED_COMMAND = new RegExp(
  String.raw`[\s;]*(?:${SED_ADDRESS}(?:, *${SED_ADDRESS})? *)?(?:! *)?(?:\{|(?:[pPdDqQnNgGhHxl=}]|${SED_SUBSTITUTIONS.join("|")}) *(?=[;\n}]|$))`,
  "gy",
);

function isReadOnlySedScript(script: string): boolean {
  return /^[\s;]*$/.test(script.replace(SED_COMMAND, ""));
}

/** `>` and `|` redirect only in a `print` or `printf` statement, or with `getline`. */
function isReadOnlyAwkScript(script: string): boolean {
  return !/system|getline|extension|ARG[CV]|ENVIRON|SYMTAB|PROCINFO|@|\\\r?\n|print.*[>|]/s.test(script);
}

/** `env` and `$ENV` print the environment, and modules are read from any path. */
function isReadOnlyJqFilter(filter: string): boolean {
  return !/(?<![.\w])env\b|\.\.env|\d\.env|ENV|\b(?:import|include|modulemeta|get_search_list)\b/.test(filter);
}

export const SCRIPT_PROGRAMS: Record<string, ProgramCheck> = {
  sed: createScriptCheck(
    { flags: "nErsuz", valued: "e", long: "expression: quiet regexp-extended silent" },
    isReadOnlySedScript,
  ),
  awk: createScriptCheck({ valued: "Fv" }, isReadOnlyAwkScript),
  jq: createScriptCheck(
    { flags: "acCjMnrRsS", long: "compact-output join-output null-input raw-input raw-output slurp sort-keys tab" },
    isReadOnlyJqFilter,
  ),
};
