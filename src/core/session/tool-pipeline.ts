import type { ToolEvent, TranscriptEvent } from "../../shared/transcript";
import type { PolicyContext } from "../approval/policy";
import type { HostContext } from "../base/host-context";
import type { Review } from "../review/review";
import { ApprovalPrompter, type ApprovalPrompterOptions } from "./approval-prompter";
import type { PendingRequests } from "./pending-requests";
import type { ProcessRegistry } from "./process-registry";
import { ReadHistory } from "./read-history";
import type { Role } from "./role";
import { getSandboxConditions } from "./sandbox-conditions";
import { startSandboxedCall } from "./sandboxed-call";
import { ToolAuthorizer } from "./tool-authorizer";
import { ToolCallTracker } from "./tool-call-tracker";
import type { WorkingTree } from "./working-tree";

/** What a chat supplies for its tool calls. */
export interface ToolServices extends Pick<ApprovalPrompterOptions, "saveRules" | "enableSandbox"> {
  host: HostContext;
  tree: WorkingTree;
  role: Role;
  review: Review;
  processes: ProcessRegistry;
  getApprovalState(): Pick<PolicyContext, "level" | "rules">;
  emit(event: TranscriptEvent): void;
}

export interface ToolPipelineOptions extends ToolServices {
  requests: PendingRequests;
  isPlanning(): boolean;
  updateToolRow(event: ToolEvent): void;
  getFileContext(paths: string[]): Promise<string | undefined>;
  sendFollowUp(message: string): void;
}

/** Connects the parts that a session's tool call passes: the authorizer, the prompter, the tracker and the sandbox. */
export function createToolPipeline(options: ToolPipelineOptions): {
  authorizer: ToolAuthorizer;
  callTracker: ToolCallTracker;
} {
  const { host, tree, role } = options;
  const readHistory = new ReadHistory();
  const prompter = new ApprovalPrompter({ ...options, getRoots: () => tree.getRoots() });
  const isUnattended = !!role.onUnansweredQuestion;
  const sandboxOptions = {
    ...options,
    getRules: () => options.getApprovalState().rules,
    prompter: isUnattended ? undefined : prompter,
  };
  const callTracker = new ToolCallTracker({
    ...options,
    readHistory,
    shellEnv: role.shellEnv,
    startSandboxedCall: (request, approval, signal) => startSandboxedCall(sandboxOptions, request, approval, signal),
  });
  const authorizer = new ToolAuthorizer({
    ...options,
    readHistory,
    prompter,
    callTracker,
    env: host.env,
    getPolicyContext: () => ({
      ...options.getApprovalState(),
      isPlanning: options.isPlanning(),
      allowReadOnlyCommands: host.getSettings().allowReadOnlyCommands,
    }),
    getSandboxConditions: (request) =>
      getSandboxConditions(request, tree, { settings: host.getSettings(), ...options.getApprovalState() }),
  });
  return { authorizer, callTracker };
}
