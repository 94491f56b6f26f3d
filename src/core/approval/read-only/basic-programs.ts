import { DIGITS, getLiteralValue, parseArguments, type OptionSyntax } from "./options";
import { assertFilesReadable, assertPathsInside, type ProgramCheck } from "./program-check";
import { rejectArgument } from "./rejection";

// An option is listed only if the GNU and BSD versions agree on whether it takes a value, or one of them rejects it.

/** For a program that opens no file. Each operand must match `operandPattern`. */
function createTextCheck(syntax: OptionSyntax, operandPattern = /^/): ProgramCheck {
  return ({ program, args }) => {
    for (const argument of parseArguments(program, args, syntax).operands) {
      if (!operandPattern.test(argument.value)) {
        rejectArgument(program, argument.value);
      }
    }
  };
}

/** For a program that prints the names or metadata of its operands, or of the working directory. */
function createListingCheck(syntax: OptionSyntax): ProgramCheck {
  return async ({ program, args, scope }) => {
    const { operands, trailingArguments } = parseArguments(program, args, syntax);
    await assertPathsInside(operands.length ? trailingArguments : [{ value: "." }], scope);
  };
}

/** For a program that reads its operands. An operand after the first `maxOperandCount` would be an output file. */
function createContentCheck(syntax: OptionSyntax, maxOperandCount = Infinity): ProgramCheck {
  return async ({ program, args, scope }) => {
    const { trailingArguments } = parseArguments(program, args, syntax);
    const outputFile = trailingArguments[maxOperandCount];
    if (outputFile) {
      rejectArgument(program, outputFile.value);
    }
    const [directory] = await assertFilesReadable(trailingArguments, scope);
    // Given a directory, `diff` prints the files in it.
    if (directory !== undefined && program === "diff") {
      rejectArgument(program, directory);
    }
  };
}

/** `printf -v` and `%n` assign a variable, and zsh evaluates the argument of a numeric conversion. */
const checkPrintf: ProgramCheck = ({ program, args }) => {
  const format = getLiteralValue(program, args[0]);
  if (/^-|%|\\[0-7xuU]/.test(format.replace(/%%|%-?\d*s/g, "_"))) {
    rejectArgument(program, format);
  }
};

const checkTest: ProgramCheck = async ({ program, args, scope }) => {
  const operands = program === "[" ? args.slice(0, -1) : args;
  const [operator, ...paths] = operands[0]?.value === "!" ? operands.slice(1) : operands;
  if (!/^-[defhLrswx]$/.test(getLiteralValue(program, operator)) || paths.length !== 1) {
    rejectArgument(program, operator?.value ?? "");
  }
  await assertPathsInside(paths, scope);
};

const checkCommandLookup: ProgramCheck = (call) => {
  const [option, ...names] = call.args;
  if (option?.value !== "-v") {
    rejectArgument(call.program, option?.value ?? "");
  }
  return createTextCheck({}, PROGRAM_NAME)({ ...call, args: names });
};

const checkTree: ProgramCheck = (call) => {
  // In `-Io pattern file`, `tree` takes the value of `-I` from the next word and then reads `-o`.
  const bundle = call.args.find(({ value }) => /^-[^-]*[ILP](?!\d*$)/.test(value));
  if (bundle) {
    rejectArgument(call.program, bundle.value);
  }
  const long = "charset= dirsfirst du filelimit= gitignore noreport prune";
  return createListingCheck({ flags: "aCdDfFhinprst", valued: "ILP", long })(call);
};

const PROGRAM_NAME = /^\w[\w.+-]*$/;
const acceptAnyArguments: ProgramCheck = () => undefined;
const checkDigest = createContentCheck({ flags: "bt" });

export const BASIC_PROGRAMS: Record<string, ProgramCheck> = {
  ":": acceptAnyArguments,
  true: acceptAnyArguments,
  false: acceptAnyArguments,
  echo: acceptAnyArguments,
  printf: checkPrintf,
  test: checkTest,
  "[": checkTest,
  command: checkCommandLookup,
  which: createTextCheck({ flags: "a" }, PROGRAM_NAME),
  type: createTextCheck({ flags: "apt" }, PROGRAM_NAME),
  pwd: createTextCheck({ flags: "LP" }),
  whoami: createTextCheck({}),
  nproc: createTextCheck({}),
  uname: createTextCheck({ flags: "amnoprsv" }),
  sleep: createTextCheck({}, /^[\d.]+s?$/),
  // Any other operand sets the clock.
  date: createTextCheck({ flags: "uR", optional: "I", long: "utc iso-8601 iso-8601=" }, /^\+/),
  seq: createTextCheck({ flags: "w", valued: "s" }, /^\d+$/),
  basename: createTextCheck({ flags: "a", valued: "s" }),
  dirname: createTextCheck({}),
  tr: createTextCheck({ flags: "cCds" }),

  ls: createListingCheck({
    flags: "1aAbBcCdfFgGhiklmnopqrRsStuUvxX",
    long: `all almost-all classify color color= directory full-time group-directories-first human-readable recursive
      reverse size sort= time= time-style=`,
  }),
  tree: checkTree,
  du: createListingCheck({
    flags: "achkmsx",
    valued: "d",
    long: "apparent-size exclude= human-readable max-depth= summarize total",
  }),
  stat: createListingCheck({ flags: "fLt", valued: "c", long: "format= printf=" }),
  realpath: createListingCheck({ flags: "emq" }),
  readlink: createListingCheck({ flags: "efn" }),

  cat: createContentCheck({ flags: "AbeEnstTuv", long: "number number-nonblank show-all show-ends squeeze-blank" }),
  head: createContentCheck({ flags: `qv${DIGITS}`, valued: "cn", long: "bytes: lines: quiet verbose" }),
  tail: createContentCheck({ flags: `qrv${DIGITS}`, valued: "cn", long: "bytes: lines: quiet verbose" }),
  wc: createContentCheck({ flags: "clLmw", long: "bytes chars lines max-line-length words" }),
  nl: createContentCheck({ valued: "bnsvw" }),
  tac: createContentCheck({}),
  rev: createContentCheck({}),
  cut: createContentCheck({ flags: "s", valued: "bcdf", long: "characters: complement delimiter: fields:" }),
  paste: createContentCheck({ flags: "s", valued: "d" }),
  fold: createContentCheck({ flags: "bs", valued: "w" }),
  column: createContentCheck({ flags: "tx", valued: "cs" }),
  sort: createContentCheck({
    flags: "bdfghiMnrsuVz",
    valued: "kt",
    long: "field-separator: human-numeric-sort ignore-case key: numeric-sort reverse stable unique version-sort",
  }),
  uniq: createContentCheck({ flags: "cdiu", valued: "fs", long: "count ignore-case repeated unique" }, 1),
  comm: createContentCheck({ flags: "123" }),
  cmp: createContentCheck({ flags: "bls" }),
  diff: createContentCheck({
    flags: "abBciNqsuwy",
    valued: "U",
    long: "brief color color= ignore-all-space side-by-side strip-trailing-cr unified unified=",
  }),
  file: createContentCheck({ flags: "bi", long: "brief mime mime-encoding mime-type" }),
  od: createContentCheck({ flags: "abcdxv", valued: "AjNt" }),
  hexdump: createContentCheck({ flags: "bcCdvx", valued: "ns" }),
  xxd: createContentCheck({}, 1),
  cksum: createContentCheck({}),
  md5sum: checkDigest,
  sha1sum: checkDigest,
  sha256sum: checkDigest,
  sha512sum: checkDigest,
  shasum: createContentCheck({ flags: "bt", valued: "a" }),
};
