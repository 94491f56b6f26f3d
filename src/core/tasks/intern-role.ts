import { t } from "@vscode/l10n";
import { formatDisplayPath, getFirstLine } from "../../shared/text";
import { tryReadTextFile } from "../base/text-file";
import { INTERN_MODE } from "../agent/options";
import { findRuleFile } from "../instructions/sources";
import { PillionError } from "../base/errors";
import { describeAction } from "../session/permission-request";
import type { Role } from "../session/role";
import type { TaskRecord } from "./task-record";
import { evaluateInternPolicy } from "./intern-policy";

/** Set in the environment of the intern's commands. The CLI refuses to delegate if it is set. */
export const INTERN_ENV_VARIABLE = "PILLION_INTERN";
export const PROMPT_FILE = ".opencode/prompts/intern.md";

export const INTERN_PROMPT = `# You are the intern

Someone has handed you one task and is not watching. Do exactly that task.

- Precision comes before initiative. Follow the instructions to the letter, and the conventions of the code around you.
- Stay inside the scope. Change no file, line, name or format that the task does not call for, however tempting.
- Do not guess. If something is unclear, missing or refused, stop there and say what blocks you, in a line that starts with "Blocked:".
- Do the work yourself. You cannot delegate.
- Say little: when you are done, a few lines on what you changed, and anything that you could not do.
`;

export interface TaskReporter {
  /** Adds `message` to the task's errors. */
  reportError(message: string): void;
  /** Adds `message` to the task's errors, and makes the task fail. */
  reportBlocker(message: string): void;
}

/** `reporter` receives each denied tool call as an error, and each unanswered question as a blocker. */
export function createInternRole(getTask: () => TaskRecord, reporter: TaskReporter): Role {
  const { root, agent } = getTask();
  let mode = INTERN_MODE;
  return {
    getRequesterName: () => t("The intern ({0})", getTask().title),
    evaluatePolicy: (request, context) => evaluateInternPolicy(request, context, getTask()),
    canSaveRules: false,
    shellEnv: { [INTERN_ENV_VARIABLE]: "1" },
    selectMode(availableModes) {
      if (availableModes.includes(agent)) {
        mode = agent;
      } else if (agent === "intern") {
        mode = INTERN_MODE;
      } else {
        throw new PillionError("bad-input", t("OpenCode has no primary agent called “{0}” here.", agent));
      }
      return mode;
    },
    getInstructions: async () => (mode === INTERN_MODE ? readInternPrompt(root) : ""),
    onUnansweredQuestion:
      getTask().unattended && ((question) => reporter.reportBlocker(t("Blocked on a question: {0}", question))),
    onSandboxBlocked: (message) => reporter.reportError(message),
    onToolDenied(request) {
      const { actionDescription, subject } = describeAction(request, (paths) =>
        paths.map((path) => formatDisplayPath(path, [root])).join(", "),
      );
      reporter.reportError(t("Not allowed to {0}: {1}", actionDescription, getFirstLine(subject, MAX_SUBJECT_LENGTH)));
    },
  };
}

/** Returns the path of `PROMPT_FILE` under `root`, matched case-insensitively. */
export function findProjectPromptFile(root: string): string | undefined {
  return PROMPT_FILE.split("/").reduce<string | undefined>(
    (directory, name) => directory && findRuleFile(directory, name),
    root,
  );
}

function readInternPrompt(root: string): string {
  return tryReadTextFile(findProjectPromptFile(root) ?? "")?.replaceAll("\r\n", "\n") ?? INTERN_PROMPT;
}

const MAX_SUBJECT_LENGTH = 300;
