import { quoteShellWord } from "../process/shell-quote";
import { MAX_SOURCE_LENGTH, parseShell, type ShellCommand } from "../process/shell-syntax";
import { getWrappedCode } from "../process/shell-wrappers";

/**
 * Returns the commands of a line that only joins plain commands with `&&`, `||`, `;` or `|`. Returns `undefined` for a
 * substitution, a variable, a redirection, a second line, or quoting on which sh, PowerShell and cmd could disagree.
 */
export function getPlainCommands(line: string): string[] | undefined {
  const source = line.trim();
  const { listItems } = parseShell(source);
  return listItems?.length && isPortable(source) ? listItems : undefined;
}

/** A command that a line may execute. */
export interface Invocation extends ShellCommand {
  /** The command that runs this one, such as `sudo` or `bash -c`. */
  wrapper?: Invocation | undefined;
}

/**
 * Returns every command that `line` may execute, including those that wrappers and nested shells run. `isComplete` is
 * `false` if it may execute others: it cannot be parsed, exceeds a limit, or computes a program name or a script.
 */
export function listInvocations(line: string): { invocations: Invocation[]; isComplete: boolean } {
  const invocations: Invocation[] = [];
  let isComplete = process.platform !== "win32" || !WINDOWS_SYNTAX.test(line);
  let remainingLength = Math.min(MAX_REPETITIONS * line.length, MAX_EXPANDED_LENGTH);
  function addScript(source: string, wrapper: Invocation | undefined, depth: number): void {
    const script = parseShell(source);
    isComplete &&= script.isComplete;
    for (const command of script.commands) {
      addInvocation({ ...command, wrapper }, depth);
    }
  }
  function addInvocation(invocation: Invocation, depth: number): void {
    remainingLength -= invocation.text.length;
    if (depth > MAX_WRAPPER_DEPTH || remainingLength < 0) {
      isComplete = false;
      return;
    }
    invocations.push(invocation);
    const { commands = [], scripts = [], isOpaque } = getWrappedCode(invocation);
    if (isOpaque || invocation.words[0]?.isStatic === false || scripts.flat().some((word) => !word.isStatic)) {
      isComplete = false;
    }
    for (const words of commands) {
      const text = words.flatMap((word) => word.text || []).join(" ");
      addInvocation({ ...invocation, text, words, assignments: [], wrapper: invocation }, depth + 1);
    }
    for (const words of scripts) {
      const source = words.map((word) => word.value).join(" ");
      remainingLength -= source.length;
      addScript(source, invocation, depth + 1);
    }
  }
  addScript(line, undefined, 0);
  return { invocations, isComplete };
}

const MAX_WRAPPER_DEPTH = 16;
/** Bounds the work for one line: each nested script or wrapped command repeats a part of its text. */
const MAX_REPETITIONS = 64;
const MAX_EXPANDED_LENGTH = 8 * MAX_SOURCE_LENGTH;
/** Escapes, variables, blocks and quotes with which PowerShell or cmd can run what Bash reads as an argument. */
const WINDOWS_SYNTAX = /[`^{\u2018-\u201f]|\r(?!\n)|\\['";&|\n]|%\w+%|['#][^'\n]{0,1000}[&|]/;

/** Whether `source` avoids every character that has a special meaning in only some of sh, PowerShell and cmd. */
function isPortable(source: string): boolean {
  if (/[$`<>\p{C}\p{Zl}\p{Zp}\u2018-\u201f]|\\['";&|\s]|%\w+%|;$/u.test(source.replaceAll("\t", " "))) {
    return false;
  }
  return !/["'(){}#!^&]/.test(source.replace(/"[^";&|]*"|'[^';&|]*'|&&/g, "_"));
}

/** Formats `words` and `env` as an sh command line. The result is for display only and is never executed. */
export function formatCommandLine(words: string[], env: Record<string, string> = {}): string {
  return [
    ...Object.entries(env).map(([name, value]) => `${name}=${quoteShellWord(value)}`),
    ...words.map(quoteShellWord),
  ].join(" ");
}
