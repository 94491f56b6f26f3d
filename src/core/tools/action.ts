import type { Authorization, CommandResult, Rule, ToolInput } from "../../companion/protocol";
import type { UnsavedTextReader } from "./text-file";

/** An agent-independent description of the effect of a tool call. Paths are absolute. */
export type ToolAction =
  /** `overwrittenPaths` are replaced entirely. `createPlan` is absent if the agent supplies the diff. */
  | {
      kind: "edit";
      paths: string[];
      overwrittenPaths?: string[];
      previewChanges(): Promise<FileChange[]>;
      createPlan?: WritePlanner;
    }
  | { kind: "command"; command: string; cwd: string }
  | { kind: "read"; path: string; isSearch?: boolean }
  | { kind: "fetch"; target: string }
  | { kind: "subagent"; name: string }
  | { kind: "skill"; name: string }
  | { kind: "internal"; name: string }
  | { kind: "other"; name: string; detail: string };

/** `before` or `after` is `null` if the file does not exist at that point. */
export interface FileChange {
  path: string;
  before: string | null;
  after: string | null;
}

/** The exact effect of a call, and the arguments with which the tool has that effect. */
export interface WritePlan {
  changes: FileChange[];
  input: ToolInput;
}

/** Computes a plan from the files' current text. Throws a `PillionError` if the effect cannot be predicted. */
export type WritePlanner = (getUnsavedText?: UnsavedTextReader) => Promise<WritePlan>;

export interface ToolRequest {
  toolId: string;
  action: ToolAction;
  /** The title of the subagent that makes the call. */
  subagent?: string | undefined;
  ruleDecision: RuleDecision;
  /** `true` if the agent's permission check initiated the request, in which case a denial may end its prompt. */
  isAgentInitiated: boolean;
  /** Returns those of `realPaths` that a formatter configured for `cwd` runs or loads. */
  findFormatterCode?: (realPaths: string[], cwd: string) => Promise<string[]>;
  /** Absent for an agent whose rules Pillion cannot read. */
  loadCommandRules?: () => Promise<CommandRules>;
  /** Whether the agent lets Pillion replace the shell of this command. */
  canSandbox?: boolean;
  /** Required to run the command in the sandbox. */
  shellTool?: ShellTool | undefined;
  /** Called if the turn is stopped while the authorized call runs. */
  onStop?: () => void;
}

export interface ShellTool {
  getRestrictions(): Promise<AgentRestrictions>;
  /** Keeps the agent from loading new config files until the returned function is called. */
  suspendConfigReload(): () => void;
  /** Runs the command again, as the agent would. Returns `undefined` if `signal` or the call's timeout stops it. */
  rerun(authorization: Authorization, signal: AbortSignal): Promise<CommandResult | undefined>;
}

/** What the sandbox must keep from an agent's commands, apart from the usual credentials. */
export interface AgentRestrictions {
  /** The environment that the command would inherit. */
  env: NodeJS.ProcessEnv;
  /** Whether a file is secret, or is singled out by a read rule. */
  isReadRestricted(realPath: string): boolean;
  hiddenPaths: string[];
  /** Exceptions to `hiddenPaths`. */
  readablePaths: string[];
  secretVariableNames: string[];
  /** The names that must not be created in a root, because the agent would load them at once. */
  placeholderNames: string[];
}

/**
 * The result of evaluating the agent's permission rules. `unconfirmedRules` are matching allow rules from outside the
 * user's global config.
 */
export type RuleDecision =
  | { effect: "deny" }
  | { effect: "allow" }
  /**
   * `mayBeDenied`: a deny rule could match the command at run time. `secretPaths`: moved files that a read rule
   * restricts.
   */
  | { effect: "ask"; unconfirmedRules: Rule[]; mayBeDenied?: boolean; secretPaths?: string[] };

/** The parts of the agent's config that decide whether a command may run without approval. */
export interface CommandRules {
  /** `false` if the configured shell does not have the syntax of sh. */
  isPosixShell: boolean;
  /** Returns the pattern of an `ask` rule that may match a command of `line`. Any other pattern is preferred to `*`. */
  findAskPattern(line: string): string | undefined;
  /** Whether a `read` rule asks for or denies the absolute `path`. Does not resolve symlinks. */
  isReadRestricted(path: string): boolean;
}

export const DEFAULT_RULE_DECISION: RuleDecision = { effect: "ask", unconfirmedRules: [] };

export function getActionPaths(action: ToolAction): string[] {
  if (action.kind === "edit") {
    return action.paths;
  }
  if (action.kind === "read") {
    return [action.path];
  }
  return action.kind === "command" ? [action.cwd] : [];
}
