import type { Denial } from "../../companion/protocol";
import type { ApprovalLevel } from "../../shared/protocol";
import type { SandboxMode } from "../../shared/transcript";
import type { SavedRule } from "../storage/saved-rule";

/** `reason` is a localized sentence for the user. `sandbox` is where a command runs, after approval if it asks. */
export type PolicyDecision =
  /** `isAllowedByConfig`: only the user's OpenCode rules allow the call, so OpenCode may still ask about it. */
  | { type: "allow"; reason: string; sandbox?: SandboxMode | undefined; isAllowedByConfig?: boolean }
  | { type: "ask"; reason: string; sandbox?: SandboxMode | undefined }
  | Denial;

/** Everything other than the request that a decision depends on. */
export interface PolicyContext {
  level: ApprovalLevel;
  isPlanning: boolean;
  /** The rules of the workspace and of the chat. */
  rules: SavedRule[];
  allowReadOnlyCommands: boolean;
  /** A localized sentence that says why this command cannot run in the sandbox. Absent if it can. */
  sandboxProblem?: string | undefined;
  /** `false` if a root has no snapshot, so that Undo would not cover a command. */
  hasSnapshots: boolean;
}
