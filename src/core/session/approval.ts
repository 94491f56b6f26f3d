import type { ToolEvent } from "../../shared/transcript";
import type { FileChange } from "../tools/action";

/** The authorizer's decision that a call may run. */
export interface Approval {
  type: "approval";
  /** Only the user's OpenCode config allowed the call, so OpenCode may still ask about it. */
  isAllowedByConfig: boolean;
  /** The changes that the user was shown. Absent if the call runs without asking. */
  changes?: FileChange[];
  /** Where a command runs. "outside" is set only at the `sandbox` level. */
  sandbox?: ToolEvent["sandbox"];
  /** The paths that the user has made writable for this command alone. */
  allowedPaths?: string[];
}
