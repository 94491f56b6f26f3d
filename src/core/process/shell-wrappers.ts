import type { ShellCommand, ShellWord } from "./shell-syntax";

/** The code that a wrapper program runs, as determined from its arguments. */
export interface WrappedCode {
  /** Argument vectors that it executes. */
  commands?: ShellWord[][];
  /** Shell source that it evaluates. The words of one script are joined with spaces. */
  scripts?: ShellWord[][];
  /** `true` if it may also run code that does not appear in the command line. */
  isOpaque?: boolean;
}

/** Returns what `command` runs if its program is a wrapper such as `env`, `xargs`, `find`, `eval` or a shell. */
export function getWrappedCode(command: ShellCommand): WrappedCode {
  const [programWord, ...args] = command.words;
  const program = programWord ? getProgramName(programWord) : "";
  const syntax = WRAPPERS.get(program);
  if (syntax) {
    return unwrapCommand(program, args, syntax);
  }
  if (/^(?:r?ba|da|a|k|mk|z|fi|t?c)?sh$/.test(program)) {
    return unwrapShell(args, command);
  }
  switch (program) {
    case "eval":
      return { scripts: [skipEndOfOptions(args)] };
    case "trap":
      return { scripts: [skipEndOfOptions(args).slice(0, 1)] };
    case "source":
    case ".":
      return isStream(skipEndOfOptions(args)[0]) ? getStandardInputScript(command) : {};
    case "find":
      return unwrapFind(args);
    case "alias":
      return { isOpaque: args.some((word) => !word.isStatic || word.value.includes("=")) };
    case "hash":
    case "mapfile":
    case "readarray":
    case "compgen":
      return { isOpaque: args.some(({ value }) => /^-\w*[pCW]/.test(value)) };
    case "su":
    case "runuser":
    case "script":
    case "cmd":
    case "powershell":
    case "pwsh": {
      // Their options and languages differ, so the script is only a best effort.
      const index = args.findIndex(({ value }) => /^(?:-\w?c|--?command|\/{1,2}[ck])$/i.test(value));
      return { scripts: index < 0 ? [] : [args.slice(index + 1)], isOpaque: true };
    }
    default:
      return /^(?:parallel|iex|invoke-expression|start-process)$/i.test(program)
        ? { scripts: [args], isOpaque: true }
        : {};
  }
}

/** Returns the program's file name without its directory, as the platform compares it. */
export function getProgramName({ text, value }: ShellWord): string {
  const isWindows = process.platform === "win32";
  // In PowerShell and cmd a backslash separates directories, which Bash's quote removal would join.
  const path = isWindows && /^["']?(?:[a-z]:|\.{1,2})\\/i.test(text) ? text.replace(/["']/g, "") : value;
  const name = path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
  const foldedName = isWindows || process.platform === "darwin" ? name.toLowerCase() : name;
  return foldedName.replace(/\.(?:exe|cmd|bat)$/, "");
}

/** Returns the arguments of `git` from its subcommand on. */
export function skipGitOptions(args: ShellWord[]): ShellWord[] {
  return parseOptions(args, { short: "Cc", long: "git-dir work-tree namespace config-env attr-source" }).operands;
}

interface OptionSyntax {
  /** The letters of the short options that take a value. */
  short?: string;
  /** The letters of the short options whose value is optional, and so must be attached. */
  optional?: string;
  /** The long options that take a value, separated by spaces. */
  long?: string;
  /** The number of operands before the command. */
  operandCount?: number;
}

const WRAPPERS = new Map<string, OptionSyntax>([
  ..."builtin command nohup setsid busybox unbuffer noglob"
    .split(" ")
    .map((name): [string, OptionSyntax] => [name, {}]),
  ["exec", { short: "a" }],
  ["env", { short: "uCSaP", long: "unset chdir split-string argv0" }],
  ["sudo", { short: "CDghpRrTtUu", long: "close-from chdir group host prompt chroot role type other-user user" }],
  ["doas", { short: "Cu" }],
  ["time", { short: "fo", long: "format output" }],
  ["timeout", { short: "ks", long: "kill-after signal", operandCount: 1 }],
  ["nice", { short: "n", long: "adjustment" }],
  ["ionice", { short: "cn", long: "class classdata" }],
  ["stdbuf", { short: "ioe", long: "input output error" }],
  ["chroot", { long: "userspec groups", operandCount: 1 }],
  ["taskset", { operandCount: 1 }],
  ["chrt", { short: "TPD", operandCount: 1 }],
  ["flock", { short: "wE", long: "wait timeout conflict-exit-code", operandCount: 1 }],
  ["strace", { short: "abeEIoOpPsSuUX", long: "output trace" }],
  ["caffeinate", { short: "tw" }],
  ["xvfb-run", { short: "efnpsw", long: "error-file auth-file server-num server-args wait" }],
  ["watch", { short: "nq", optional: "d", long: "interval equexit" }],
  ["npx", { short: "pcw", long: "package call workspace" }],
  ["bunx", { short: "p", long: "package" }],
  [
    "xargs",
    {
      short: "adEIJLnPRSs",
      optional: "eil",
      long: "arg-file delimiter max-args max-procs max-chars process-slot-var",
    },
  ],
]);

/** Splits `args` as `getopt_long` does when it stops at the first operand. `options` maps names to values. */
function parseOptions(args: ShellWord[], syntax: OptionSyntax) {
  const options = new Map<string, string>();
  let index = 0;
  function consumeArgument(): string {
    const value = args[index]?.value ?? "";
    index++;
    return value;
  }
  while (args[index]?.staticPrefix.startsWith("-")) {
    const option = consumeArgument();
    if (option === "--") {
      break;
    }
    if (option.startsWith("--")) {
      const [name = "", ...valueParts] = option.slice(2).split("=");
      // A long option may be abbreviated.
      const fullName = syntax.long?.split(" ").find((candidate) => candidate.startsWith(name));
      const hasSeparateValue = fullName && !valueParts.length;
      options.set(fullName ?? name, hasSeparateValue ? consumeArgument() : valueParts.join("="));
      continue;
    }
    for (let offset = 1; offset < option.length; offset++) {
      const letter = option.charAt(offset);
      const needsValue = syntax.short?.includes(letter);
      if (needsValue || syntax.optional?.includes(letter)) {
        const attachedValue = option.slice(offset + 1);
        options.set(letter, needsValue && !attachedValue ? consumeArgument() : attachedValue);
        break;
      }
      options.set(letter, "");
    }
  }
  return { options, operands: args.slice(index) };
}

function unwrapCommand(program: string, args: ShellWord[], syntax: OptionSyntax): WrappedCode {
  const { options, operands } = parseOptions(args, syntax);
  const getOption = (...names: string[]) => names.map((name) => options.get(name)).find((value) => value !== undefined);
  let start = syntax.operandCount ?? 0;
  while (["env", "sudo"].includes(program) && operands[start]?.staticPrefix.includes("=")) {
    start++;
  }
  const words = operands.slice(start);
  const skippedWords = args.slice(0, args.length - words.length);
  const isOpaque = skippedWords.some((word) => word.canSplit);
  if (program === "command" && getOption("v", "V") !== undefined) {
    return {};
  }
  const inlineScript = getOption(...(SCRIPT_OPTIONS.get(program) ?? []));
  if (inlineScript !== undefined) {
    return { scripts: [[createDynamicWord(inlineScript), ...words]] };
  }
  if (program === "watch") {
    return { scripts: [words], isOpaque };
  }
  if (program === "flock" && ["-c", "--command"].includes(words[0]?.value ?? "")) {
    return { scripts: [words.slice(1)], isOpaque };
  }
  if (!words.length) {
    // Without a command these can start a shell that reads standard input.
    return { isOpaque: isOpaque || ["sudo", "doas", "chroot"].includes(program) };
  }
  if (program === "xargs") {
    const placeholder = getOption("I", "J", "i", "replace");
    const filledWords =
      placeholder === undefined ? [...words, createDynamicWord("")] : markPlaceholders(words, placeholder || "{}");
    return { commands: [filledWords], isOpaque };
  }
  return { commands: [words], isOpaque };
}

/** The options whose value is a command line. */
const SCRIPT_OPTIONS = new Map([
  ["env", ["S", "split-string"]],
  ["npx", ["c", "call"]],
]);

function unwrapShell(args: ShellWord[], command: ShellCommand): WrappedCode {
  let flags = "";
  let index = 0;
  while (/^[-+]/.test(args[index]?.staticPrefix ?? "")) {
    const option = args[index]?.value ?? "";
    index++;
    if (option === "--version" || option === "--help") {
      return {};
    }
    if (option === "--" || option === "-") {
      break;
    }
    if (option.startsWith("--")) {
      index += ["--rcfile", "--init-file"].includes(option) ? 1 : 0;
    } else {
      flags += option;
      // Each `o` or `O` in a group, as in `-euo pipefail`, takes the next word.
      index += option.replace(/[^oO]/g, "").length;
    }
  }
  const operand = args[index];
  const hasDynamicOption = args.slice(0, index).some((word) => !word.isStatic);
  if (flags.includes("c")) {
    return { scripts: operand ? [[operand]] : [], isOpaque: hasDynamicOption || !operand };
  }
  if (!operand || flags.includes("s") || isStream(operand)) {
    return getStandardInputScript(command);
  }
  // An operand that starts with an expansion may turn out to be `-c`.
  return { isOpaque: hasDynamicOption || (!operand.isStatic && !operand.staticPrefix) };
}

function getStandardInputScript({ redirections }: ShellCommand): WrappedCode {
  const input = redirections.findLast(({ operator, descriptor }) => operator.startsWith("<") && !descriptor);
  return input?.target && input.operator.startsWith("<<") ? { scripts: [[input.target]] } : { isOpaque: true };
}

function isStream(word: ShellWord | undefined): boolean {
  return /^(?:\/dev\/|\/proc\/|<\()/.test(word?.value ?? "");
}

function unwrapFind(args: ShellWord[]): WrappedCode {
  const commands: ShellWord[][] = [];
  let words: ShellWord[] | undefined;
  for (const word of args) {
    if (!words && /^-(?:exec|ok)(?:dir)?$/.test(word.value)) {
      words = [];
      commands.push(words);
    } else if (word.value === ";" || (word.value === "+" && words?.at(-1)?.value === "{}")) {
      words = undefined;
    } else {
      words?.push(word);
    }
  }
  return {
    commands: commands.map((command) => markPlaceholders(command, "{}")),
    isOpaque: args.some((word) => word.canSplit),
  };
}

/** Marks the words in which the wrapper replaces `placeholder` as dynamic. */
function markPlaceholders(words: ShellWord[], placeholder: string): ShellWord[] {
  return words.map((word) => {
    const index = word.value.indexOf(placeholder);
    return index < 0 ? word : { ...word, isStatic: false, staticPrefix: word.staticPrefix.slice(0, index) };
  });
}

function createDynamicWord(value: string): ShellWord {
  return { text: value, value, isStatic: false, staticPrefix: "", canSplit: true };
}

function skipEndOfOptions(args: ShellWord[]): ShellWord[] {
  return args[0]?.value === "--" ? args.slice(1) : args;
}
