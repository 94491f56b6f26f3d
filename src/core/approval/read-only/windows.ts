import { t } from "@vscode/l10n";
import { readdir } from "node:fs/promises";
import type { ShellCommand } from "../../process/shell-syntax";
import type { ReadScope } from "./read-scope";
import { rejectCommand, shortenText } from "./rejection";

/** Rejects `command` unless it means the same in sh, PowerShell and cmd, or fails in one of them. */
export async function assertPortable({ words }: ShellCommand, scope: ReadScope): Promise<void> {
  const [program = "", ...args] = words.map(({ text }) => text);
  const isAlias = POWERSHELL_ALIASES.has(program);
  const unportableWord =
    isAlias || EXECUTABLES.has(program) ? args.find((text) => !isPortableWord(text, isAlias)) : program;
  if (unportableWord !== undefined) {
    rejectCommand(t("“{0}” may mean something else in PowerShell or cmd.", shortenText(unportableWord)));
  }
  // cmd searches the working directory before PATH.
  const names = await readdir(scope.cwd).catch(() => []);
  const localProgram = names.find((name) => name.toLowerCase().replace(EXECUTABLE_EXTENSION, "/") === `${program}/`);
  if (localProgram) {
    rejectCommand(t("“{0}” could run {1} from the workspace.", program, localProgram));
  }
}

/** PowerShell maps these to cmdlets, which take other options. */
const POWERSHELL_ALIASES = new Set(["cat", "cd", "echo", "ls", "pwd"]);
const EXECUTABLES = new Set(["git", "grep", "head", "rg", "tail", "wc"]);
const EXECUTABLE_EXTENSION = /\.(?:bat|cmd|com|exe|jse?|msc|py|vb[es]|ws[fh])$/;

/** Excludes drives, providers, arrays, wildcards, 8.3 names, and the trailing dots and spaces that Windows drops. */
function isPortableWord(text: string, isAlias: boolean): boolean {
  const value = /^"[^"]+"$/.test(text) ? text.slice(1, -1) : text;
  if (value.startsWith("-")) {
    // PowerShell splits `-a.b` into two arguments.
    return !isAlias && /^(?:-\w+|--[\w=./-]*)$/.test(value);
  }
  const segments = value.replace(/\bHEAD~\d*/g, "HEAD").split("/");
  return segments[0] !== "" && segments.every((segment) => /^(?:\.{0,2}|[\w. =-]*[\w=-])$/.test(segment));
}
