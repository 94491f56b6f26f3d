import { getProgramName, skipGitOptions } from "../process/shell-wrappers";
import { listInvocations } from "./shell";

/** Whether `line` runs a command that is known to delete data or to gain privileges. */
export function isDestructive(line: string): boolean {
  return listInvocations(line).invocations.some(({ words: [programWord, ...args] }) => {
    const program = programWord ? getProgramName(programWord) : "";
    const values = (program === "git" ? skipGitOptions(args) : args).map(({ value }) => value);
    const [subcommand = ""] = values;
    const pattern = DESTRUCTIVE_ARGUMENTS.get(program === "git" ? `git ${subcommand}` : program);
    return DESTRUCTIVE_PROGRAMS.has(program) || values.some((value) => pattern?.test(value));
  });
}

const DESTRUCTIVE_PROGRAMS = new Set(["rm", "rmdir", "unlink", "shred", "truncate", "dd", "sudo", "doas"]);
const ANY_ARGUMENT = /^/;
const DESTRUCTIVE_ARGUMENTS = new Map([
  ["find", /^-delete$/],
  ["git clean", ANY_ARGUMENT],
  ["git restore", ANY_ARGUMENT],
  ["git rm", ANY_ARGUMENT],
  ["git reset", /^--hard$/],
  ["git checkout", /^(?:--|\.|-f|--force)$/],
  ["git stash", /^(?:drop|clear)$/],
  ["git branch", /^-D$/],
  ["git push", /^(?:--force|--delete|--mirror|-[fd]$|[+:])/],
]);
