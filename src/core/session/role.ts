import { t } from "@vscode/l10n";
import type { ToolInput, EnvOverrides } from "../../companion/protocol";
import type { PolicyContext, PolicyDecision } from "../approval/policy";
import type { ResolvedToolRequest } from "../approval/resolved-request";

/** The behaviour that differs between a chat, an intern task and a language model request. */
export interface Role {
  /** Returns the name that permission requests and questions display. */
  getRequesterName(): string;
  evaluatePolicy(request: ResolvedToolRequest, context: PolicyContext): PolicyDecision;
  /** Whether permission requests offer "Always allow". */
  canSaveRules: boolean;
  /** Set if no user can be prompted. It receives each question, and the agent gets an empty answer. */
  onUnansweredQuestion?: (question: string) => void;
  /** Returns text for the system prompt, which precedes the shared instructions. */
  getInstructions?: () => Promise<string>;
  /** Selects the session's mode from `availableModes`. If it is set, the user cannot change the mode. */
  selectMode?: (availableModes: string[]) => string | undefined;
  shellEnv?: EnvOverrides;
  /** Set if the session serves another extension, whose tool it runs. Such a session gets no shared instructions. */
  runExternalTool?: (name: string, input: ToolInput) => Promise<string>;
  /** Receives a localized sentence for each command that the sandbox has blocked. */
  onSandboxBlocked?: (message: string) => void;
  onToolDenied?: (request: ResolvedToolRequest, message: string) => void;
}

export function formatRequesterName(role: Role, subagent: string | undefined): string {
  return subagent === undefined ? role.getRequesterName() : t("Subagent “{0}”", subagent);
}
