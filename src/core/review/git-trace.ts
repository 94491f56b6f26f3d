import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ToolAction } from "../tools/action";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";

/**
 * Distinguishes the user's commits from the agent's while a command runs. Git logs each invocation by the agent to a
 * trace file: https://git-scm.com/docs/api-trace2
 */
export class GitTrace {
  /** The environment variables that enable tracing in the agent's commands. */
  readonly env: Record<string, string>;
  #commandCount = 0;

  constructor(private readonly file: string) {
    this.env = { GIT_TRACE2: file, GIT_TRACE2_BRIEF: "1" };
  }

  /** Returns the trace file, unless `action` could commit without being traced. Pair each call with `endCommand`. */
  beginCommand(action: ToolAction): string | undefined {
    this.#commandCount++;
    try {
      if (this.#commandCount === 1) {
        mkdirSync(dirname(this.file), PRIVATE_DIRECTORY_OPTIONS);
        writeFileSync(this.file, "", PRIVATE_FILE_OPTIONS);
      }
    } catch {
      // Without a trace file, any commit may be the agent's.
    }
    // Only commands are traced. One that mentions `commit` or `jj` may commit without writing to the trace.
    return action.kind === "command" && !/\b(commit|jj)\b/.test(action.command) ? this.file : undefined;
  }

  endCommand(): void {
    this.#commandCount--;
    if (this.#commandCount === 0) {
      rmSync(this.file, { force: true });
    }
  }
}

export function mayHaveCommitted(traceFile: string | undefined): boolean {
  return !traceFile || !existsSync(traceFile) || HEAD_MOVING_COMMAND_PATTERN.test(readFileSync(traceFile, "latin1"));
}

const HEAD_MOVING_COMMAND_PATTERN =
  /^cmd_name (am|checkout|cherry-pick|commit|merge|pull|rebase|reset|revert|switch|update-ref) /m;
