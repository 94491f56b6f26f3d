import { rejectArgument } from "./rejection";

/** A word after tilde and glob expansion. */
export interface Argument {
  value: string;
  /** Set if it comes from a glob that matches files. Its position among the other matches is then unknown. */
  glob?: string;
}

/** The allowlist of a program's options. */
export interface OptionSyntax {
  /** The letters of the short options without a value. Digits allow a count such as `-20`. */
  flags?: string;
  /** The letters of the short options that require a value. */
  valued?: string;
  /** The letters of the short options whose value is optional, and so must be attached. */
  optional?: string;
  /** Long options, separated by whitespace: `name` has no value, `name=` an attached one, and `name:` either form. */
  long?: string;
}

export interface ParsedArguments {
  /** `name` has no dashes. */
  options: { name: string; value: string }[];
  operands: Argument[];
  /** The number of `operands` before `--`. */
  separatorIndex: number;
  /** Every argument from the first operand on. BSD programs read all of them as operands. */
  trailingArguments: Argument[];
}

/** Splits `args` as `getopt_long` does, and rejects an option that `syntax` does not list. */
export function parseArguments(program: string, args: Argument[], syntax: OptionSyntax): ParsedArguments {
  const longOptions = new Set(syntax.long?.split(/\s+/));
  const options: ParsedArguments["options"] = [];
  const operands: Argument[] = [];
  let separatorIndex: number | undefined;
  let firstOperandIndex = args.length;
  let index = 0;

  function consumeValue(name: string): string {
    index++;
    const value = getLiteralValue(program, args[index]);
    // If an implementation took no value here, it would read this word as an option.
    return /^-[-a-z]/i.test(value) && name !== "e" ? rejectArgument(program, value) : value;
  }
  function addLongOption(word: string): void {
    const [name = "", ...valueParts] = word.slice(2).split("=");
    if (longOptions.has(`${name}:`)) {
      options.push({ name, value: valueParts.length ? valueParts.join("=") : consumeValue(name) });
    } else if (name && !name.endsWith(":") && longOptions.has(valueParts.length ? `${name}=` : name)) {
      options.push({ name, value: valueParts.join("=") });
    } else {
      rejectArgument(program, `--${name}`);
    }
  }
  function addShortOptions(word: string): void {
    for (let offset = 1; offset < word.length; offset++) {
      const name = word.charAt(offset);
      const isValueRequired = syntax.valued?.includes(name);
      if (isValueRequired || syntax.optional?.includes(name)) {
        const attachedValue = word.slice(offset + 1);
        options.push({ name, value: isValueRequired && !attachedValue ? consumeValue(name) : attachedValue });
        return;
      }
      if (!syntax.flags?.includes(name)) {
        rejectArgument(program, `-${name}`);
      }
      options.push({ name, value: "" });
    }
  }

  for (let argument = args[0]; argument; argument = args[++index]) {
    if (separatorIndex !== undefined || !/^-./s.test(argument.value)) {
      firstOperandIndex = Math.min(firstOperandIndex, index);
      operands.push(argument);
    } else if (getLiteralValue(program, argument) === "--") {
      separatorIndex = operands.length;
    } else if (argument.value.startsWith("--")) {
      addLongOption(argument.value);
    } else {
      addShortOptions(argument.value);
    }
  }
  const trailingArguments = args.slice(firstOperandIndex);
  return { options, operands, separatorIndex: separatorIndex ?? operands.length, trailingArguments };
}

/** Returns the value of an argument whose position matters, such as a pattern. A glob's match is rejected. */
export function getLiteralValue(program: string, argument: Argument | undefined): string {
  return argument?.glob === undefined ? (argument?.value ?? "") : rejectArgument(program, argument.glob);
}

export function getOptionValues({ options }: ParsedArguments, ...names: string[]): string[] {
  return options.filter(({ name }) => names.includes(name)).map(({ value }) => value);
}

export function hasOption(parsed: ParsedArguments, ...names: string[]): boolean {
  return getOptionValues(parsed, ...names).length > 0;
}

/** Separates the patterns or scripts of a program such as `grep` from its files. They follow `-e`, or come first. */
export function splitExpressions(
  program: string,
  parsed: ParsedArguments,
): { expressions: string[]; files: Argument[]; possibleFiles: Argument[] } {
  const { operands, trailingArguments } = parsed;
  const expressions = getOptionValues(parsed, "e", "regexp", "expression");
  if (expressions.length) {
    return { expressions, files: operands, possibleFiles: trailingArguments };
  }
  const expression = getLiteralValue(program, operands[0]);
  return { expressions: [expression], files: operands.slice(1), possibleFiles: trailingArguments.slice(1) };
}

export const DIGITS = "0123456789";
