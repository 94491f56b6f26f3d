import { forEachChild, parse } from "unbash";
import type { Assignment, Command, ParsedScript, Redirection, SyntaxNode, Word, WordPart } from "unbash";
import { buildFlow, type Flow } from "./shell-flow";
import { getPlainWord, type PlainWord } from "./shell-plain-word";

/** A command line parsed with Bash syntax. */
export interface ShellScript {
  /** Every simple command, including those in compound commands, functions, substitutions and here-documents. */
  commands: ShellCommand[];
  /** The source of each command if the line only joins simple commands with `&&`, `||`, `;`, `|` or newlines. */
  listItems: string[] | undefined;
  /** The control flow, if the line has only simple commands, lists, pipelines, subshells and groups. */
  flow?: ShellFlow | undefined;
  /** The redirections of compound commands, as in `{ a; b; } > file`. */
  compoundRedirections: ShellRedirection[];
  /** `false` after a syntax error, past a limit, or if Bash would evaluate data as code. `commands` may then lack some. */
  isComplete: boolean;
}

export type ShellFlow = Flow<ShellCommand>;

export interface ShellCommand {
  /** The source, with assignments and redirections. */
  text: string;
  assignments: { name: string; text: string }[];
  /** The program and its arguments. Empty if the command only assigns or redirects. */
  words: ShellWord[];
  redirections: ShellRedirection[];
}

export interface ShellWord {
  /** The source, with quotes. */
  text: string;
  /** The text after quote removal. Expansions stay as written. */
  value: string;
  /** `false` if it has a parameter, substitution, glob or brace expansion. A leading `~` counts as static. */
  isStatic: boolean;
  /** The part of `value` before the first expansion. */
  staticPrefix: string;
  /** Whether an expansion other than a glob can turn it into several words or none. */
  canSplit: boolean;
  /** Set if bash, dash and zsh all read the word as the same literal text or glob. */
  plain?: PlainWord | undefined;
}

export interface ShellRedirection {
  operator: string;
  descriptor: number | undefined;
  /** The file or descriptor, or the content of a here-document or here-string. */
  target: ShellWord | undefined;
}

/** Parses `source` without running it. For invalid input, `isComplete` is `false`. */
export function parseShell(source: string): ShellScript {
  const script: ShellScript = { commands: [], listItems: undefined, compoundRedirections: [], isComplete: false };
  if (source.length > MAX_SOURCE_LENGTH) {
    return script;
  }
  // Each level of substitution scans its text again.
  let remainingLength = MAX_SCANNED_LENGTH;
  function visitNode(node: SyntaxNode, parentSource: string, depth: number): void {
    remainingLength -= node.type === "Script" ? node.end - node.pos : 0;
    if (depth > MAX_TREE_DEPTH || remainingLength < 0) {
      script.isComplete = false;
      return;
    }
    if (hasSyntaxError(node) || evaluatesData(node)) {
      script.isComplete = false;
    }
    // Positions inside escaped backticks index the decoded text.
    const nodeSource = (node.type === "Script" ? node.source : undefined) ?? parentSource;
    if (node.type === "Command") {
      script.commands.push(convertCommand(node, nodeSource));
    } else if (node.type === "Redirected") {
      script.compoundRedirections.push(...node.redirects.map(convertRedirection));
    }
    forEachChild(node, (child) => visitNode(child, nodeSource, depth + 1));
  }
  try {
    const tree = parse(source);
    script.isComplete = true;
    visitNode(tree, source, 0);
    script.listItems = script.isComplete ? getListItems(tree, source) : undefined;
    script.flow = script.isComplete ? buildFlow(tree, (command) => convertCommand(command, source)) : undefined;
  } catch (error) {
    // The parser recurses, so extreme nesting overflows the stack.
    if (!(error instanceof RangeError)) {
      throw error;
    }
    script.isComplete = false;
  }
  return script;
}

/** In UTF-16 code units. Linux passes at most 128 KiB in one argument of `bash -c`. */
export const MAX_SOURCE_LENGTH = 128 * 1024;
/** The total length of a script and its nested substitutions. */
const MAX_SCANNED_LENGTH = 3 * MAX_SOURCE_LENGTH;
/** In syntax nodes: about 20 levels of `$(...)`. */
const MAX_TREE_DEPTH = 100;

function hasSyntaxError(node: SyntaxNode): boolean {
  if (node.type === "Script") {
    return !!node.errors?.length;
  }
  return "script" in node && !node.script;
}

/** Bash runs even a quoted substitution in arithmetic, in an array subscript or initializer, and in a prompt string. */
function evaluatesData(node: SyntaxNode): boolean {
  const hasSubscriptCode = ({ text }: Word | Assignment) => SUBSCRIPT_SUBSTITUTION.test(text);
  if (node.type === "Assignment") {
    return EVALUATED_VARIABLE.test(node.text) || hasSubscriptCode(node);
  }
  if (node.type === "Command") {
    const program = node.name?.value ?? "";
    return node.args.some(
      (argument) =>
        (program === "env" && EVALUATED_VARIABLE.test(argument.text)) ||
        (SUBSCRIPT_BUILTINS.has(program) && (hasSubscriptCode(argument) || /=["']\(/.test(argument.text))),
    );
  }
  if (node.type === "ParameterExpansion") {
    const { index, operation } = node;
    const expressions = operation?.type === "Slice" ? [index, operation.offset, operation.length] : [index];
    return (
      (operation?.type === "Transform" && operation.operand.value === "P") || expressions.some(hasQuotedSubstitution)
    );
  }
  if (node.type === "For") {
    return !!node.wordlist?.some(hasSubscriptCode);
  }
  if (node.type === "TestUnary") {
    return hasSubscriptCode(node.operand);
  }
  if (node.type === "TestBinary") {
    return [node.left, node.right].some(hasSubscriptCode);
  }
  return node.type === "ArithmeticWord" && hasQuotedSubstitution(node);
}

function hasQuotedSubstitution(word: { value: string; parts?: readonly WordPart[] | undefined } | undefined): boolean {
  const literals = word?.parts ? flattenParts(word.parts).filter(isLiteral) : [word];
  return literals.some((literal) => /\$\(|`/.test(literal?.value ?? ""));
}

const EVALUATED_VARIABLE = /^["']?(?:PS4|PROMPT_COMMAND|BASH_ENV)\+?=/;
const SUBSCRIPT_BUILTINS = new Set("let declare typeset local printf read test [ unset".split(" "));
const SUBSCRIPT_SUBSTITUTION = /\w\[[^[\]]*(?:\$\\?\(|`)/;

function getListItems(script: ParsedScript, source: string): string[] | undefined {
  const items: string[] = [];
  for (const { command: list, background } of script.commands) {
    for (const pipeline of list.type === "AndOr" ? list.commands : [list]) {
      const commands = pipeline.type === "Pipeline" ? pipeline.commands : [pipeline];
      if (background || !commands.length || commands.some(({ type }) => type !== "Command")) {
        return undefined;
      }
      for (const [index, { pos, end }] of commands.entries()) {
        // The first item includes the pipeline's `time` or `!`.
        items.push(source.slice(index === 0 ? pipeline.pos : pos, end));
      }
    }
  }
  return items;
}

function convertCommand(command: Command, source: string): ShellCommand {
  return {
    text: source.slice(command.pos, command.end),
    assignments: command.prefix.filter((node) => node.type === "Assignment").map(({ name, text }) => ({ name, text })),
    words: command.name ? [command.name, ...command.args].map(convertArgument) : [],
    redirections: command.redirects.map(convertRedirection),
  };
}

/** An argument is an `Assignment` after `export`, `declare` and the like. */
function convertArgument(argument: Word | Assignment): ShellWord {
  if (argument.type === "Word") {
    return { ...convertWord(argument.text, argument.value, argument.parts), plain: getPlainWord(argument) };
  }
  const { text, value, name, append, index } = argument;
  if (value.type === "ArrayValue" || index) {
    return { text, value: text, isStatic: false, staticPrefix: name, canSplit: false };
  }
  const word = convertArgument(value);
  const prefix = name + (append ? "+=" : "=");
  const plain = word.plain && { ...word.plain, value: prefix + word.plain.value };
  return {
    ...word,
    text,
    plain,
    value: prefix + word.value,
    staticPrefix: prefix + word.staticPrefix,
    canSplit: false,
  };
}

function convertRedirection(redirection: Redirection): ShellRedirection {
  const { operator } = redirection;
  const descriptor = redirection.descriptor?.type === "FileDescriptor" ? redirection.descriptor.value : undefined;
  if (redirection.type !== "HereDoc") {
    return { operator, descriptor, target: redirection.target && convertArgument(redirection.target) };
  }
  const { text, parts } = redirection.body;
  // Without quotes on the delimiter, a backslash escapes these characters and joins lines.
  const value = redirection.delimiter?.quoted ? text : text.replace(/\\([$`\\])|\\\n/g, "$1");
  return { operator, descriptor, target: convertWord(text, value, parts) };
}

function convertWord(text: string, value: string, parts: readonly WordPart[] = []): ShellWord {
  const leaves = flattenParts(parts);
  const expansionIndex = leaves.findIndex((part) => !isLiteral(part));
  if (expansionIndex < 0) {
    return { text, value, isStatic: true, staticPrefix: value, canSplit: false };
  }
  const literals = leaves.slice(0, expansionIndex).filter(isLiteral);
  const canSplit =
    parts.some((part) => !isLiteral(part) && !isDoubleQuoted(part) && part.type !== "Glob") ||
    leaves.some((part) => !isLiteral(part) && part.type !== "CommandExpansion" && part.text.includes("@"));
  return { text, value, isStatic: false, staticPrefix: literals.map((part) => part.value).join(""), canSplit };
}

function flattenParts(parts: readonly WordPart[]): WordPart[] {
  return parts.flatMap((part): readonly WordPart[] => (isDoubleQuoted(part) ? part.parts : [part]));
}

function isDoubleQuoted(part: WordPart) {
  return part.type === "DoubleQuoted" || part.type === "LocaleString";
}

function isLiteral(part: WordPart) {
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
}
