import { isDeepStrictEqual } from "node:util";
import type { AuthorizationResult, Denial } from "../../companion/protocol";
import type { ToolEvent, TranscriptEvent } from "../../shared/transcript";
import type { PolicyContext, PolicyDecision } from "../approval/policy";
import { resolveToolRequest, type ResolvedToolRequest } from "../approval/resolved-request";
import { getRuleScopes } from "../approval/saved-rules";
import { raceAbort } from "../base/async";
import { PillionError, getErrorMessage } from "../base/errors";
import type { SavedRule } from "../storage/saved-rule";
import type { ToolAction, FileChange, ToolRequest } from "../tools/action";
import { matchesAnnouncedChange } from "../tools/change-comparison";
import { createDenial, STOPPED_DENIAL } from "../tools/denial";
import type { Approval } from "./approval";
import type { ApprovalPrompter } from "./approval-prompter";
import { describeToolRequest } from "./permission-request";
import { PromptQueue, type PromptTicket } from "./prompt-queue";
import { createStaleFileError, type ReadHistory } from "./read-history";
import type { Role } from "./role";
import type { SandboxConditions } from "./sandbox-conditions";
import type { ToolCallTracker } from "./tool-call-tracker";
import type { WorkingTree } from "./working-tree";

export interface ToolAuthorizerOptions {
  env: NodeJS.ProcessEnv;
  tree: WorkingTree;
  role: Role;
  prompter: ApprovalPrompter;
  callTracker: ToolCallTracker;
  readHistory: ReadHistory;
  getPolicyContext(): Omit<PolicyContext, keyof SandboxConditions>;
  getSandboxConditions(request: ToolRequest): Promise<SandboxConditions>;
  emit(event: TranscriptEvent): void;
  /** Adds fields to a tool's row, now or when the row appears. */
  updateToolRow(event: ToolEvent): void;
  /**
   * Sends a denial's message as a prompt. The response to an ACP permission request has no field for it, and a
   * rejection may end the prompt.
   */
  sendFollowUp(message: string): void;
}

/** The policy's decision on a call, and what a request for it offers. A request is outdated when this changes. */
interface Evaluation {
  decision: PolicyDecision;
  sandbox?: Approval["sandbox"];
  scopes: SavedRule[][];
  canOfferSandbox: boolean;
}

/** Decides whether a tool call may run, by policy or by asking the user. It saves, locks and records nothing. */
export class ToolAuthorizer {
  readonly #reportedWarnings = new Set<string>();
  readonly #promptQueue = new PromptQueue();

  constructor(private readonly options: ToolAuthorizerOptions) {}

  /** Returns whether `request` may run. An approved call is passed to the `ToolCallTracker`. */
  async authorize(request: ToolRequest, signal: AbortSignal): Promise<AuthorizationResult> {
    const { env, tree, role, callTracker } = this.options;
    if (signal.aborted) {
      return STOPPED_DENIAL;
    }
    if (callTracker.isAlreadyAuthorized(request)) {
      return { type: "allow", env: {} };
    }
    const ticket = this.#promptQueue.takeTicket();
    try {
      const { allowReadOnlyCommands } = this.options.getPolicyContext();
      const resolvedRequest = await resolveToolRequest(request, tree.getRoots(), env, allowReadOnlyCommands);
      const decision = await this.#evaluateRequest(request, resolvedRequest, ticket, signal);
      ticket.release();
      if (decision.type === "approval") {
        return await callTracker.startCall(request, resolvedRequest, decision, signal);
      }
      role.onToolDenied?.(resolvedRequest, decision.message);
      if (decision.reason !== "stopped") {
        const deniedBy = decision.reason === "rule" || decision.reason === "policy" ? decision.reason : undefined;
        this.options.updateToolRow({ type: "tool", id: request.toolId, status: "rejected", deniedBy });
      }
      return decision;
    } catch (error) {
      if (!(error instanceof PillionError)) {
        throw error;
      }
      return this.#forwardDenialMessage(request, createDenial("invalid", getErrorMessage(error)));
    } finally {
      ticket.release();
    }
  }

  async #evaluateRequest(
    request: ToolRequest,
    resolvedRequest: ResolvedToolRequest,
    ticket: PromptTicket,
    signal: AbortSignal,
  ): Promise<Approval | Denial> {
    const { tree, callTracker, prompter } = this.options;
    const { action } = request;
    const announcement = callTracker.findAnnouncement(request);
    if (announcement && action.kind !== "edit") {
      return { type: "approval", isAllowedByConfig: false };
    }
    const sandboxConditions = await this.options.getSandboxConditions(request);
    const evaluatePolicy = () => this.#evaluatePolicy(resolvedRequest, sandboxConditions);
    const evaluation = evaluatePolicy();
    const { decision, sandbox, scopes, canOfferSandbox } = evaluation;
    if (decision.type === "deny") {
      return this.#forwardDenialMessage(request, decision);
    }
    // The sandbox makes each file that has no snapshot read-only.
    const isCoveredByUndo = sandbox === "read-only" || (sandbox === "workspace" && sandboxConditions.hasSnapshots);
    const undoWarnings = isCoveredByUndo ? [] : await tree.tracker.getUndoWarnings(action);
    if (decision.type === "allow") {
      this.#reportWarnings(undoWarnings);
      return { type: "approval", isAllowedByConfig: !!decision.isAllowedByConfig, sandbox };
    }
    const changes = await this.#previewChanges(action, resolvedRequest, announcement).catch((error: unknown) => {
      // A preview error, such as unmatched text, reveals the content of a file that the model may not read without
      // approval. So the user is asked first, and the tracker then denies the call.
      if (resolvedRequest.secretPaths.length || resolvedRequest.externalPaths.length) {
        return [];
      }
      throw error;
    });
    const approval: Approval = { type: "approval", isAllowedByConfig: false, changes, sandbox };
    const announcedChanges = announcement?.changes;
    if (
      announcedChanges &&
      (!announcedChanges.length || changes.every((change) => matchesAnnouncedChange(announcedChanges, change)))
    ) {
      return approval;
    }
    await raceAbort(signal, ticket.ready);
    ticket.release();
    const result = await prompter.promptUntilOutdated(
      {
        ...describeToolRequest(resolvedRequest, { changes, undoWarnings, roots: tree.getRoots() }),
        toolId: request.toolId,
        subagent: request.subagent,
        reason: decision.reason,
        sandbox,
        changes,
        scopes,
        canOfferSandbox,
        isOutdated: () => !isDeepStrictEqual(evaluatePolicy(), evaluation),
      },
      signal,
    );
    if (!result) {
      return STOPPED_DENIAL;
    }
    if (result.type === "outdated") {
      return this.#evaluateRequest(request, resolvedRequest, ticket, signal);
    }
    return result.type === "reject" ? this.#rejectRequest(request, result.reason) : approval;
  }

  #evaluatePolicy(resolvedRequest: ResolvedToolRequest, sandboxConditions: SandboxConditions): Evaluation {
    const { role } = this.options;
    const context = { ...this.options.getPolicyContext(), ...sandboxConditions };
    const decision = role.evaluatePolicy(resolvedRequest, context);
    if (decision.type === "deny") {
      return { decision, scopes: [], canOfferSandbox: false };
    }
    const isCommand = resolvedRequest.action.kind === "command";
    const canSaveRules = decision.type === "ask" && role.canSaveRules;
    return {
      decision,
      sandbox: decision.sandbox ?? (isCommand && context.level === "sandbox" ? "outside" : undefined),
      scopes: canSaveRules ? getRuleScopes(resolvedRequest, context.rules) : [],
      canOfferSandbox: isCommand && canSaveRules && canSwitchToSandbox(context),
    };
  }

  /** Returns the changes that `action` would make once the dirty buffers are saved. */
  async #previewChanges(
    action: ToolAction,
    resolvedRequest: ResolvedToolRequest,
    announcement: Approval | undefined,
  ): Promise<FileChange[]> {
    if (action.kind !== "edit") {
      return [];
    }
    const { tree, readHistory } = this.options;
    // The buffers were saved when the announcement was approved, and are not saved again.
    const editor = announcement ? undefined : tree.editor;
    const getUnsavedText = (path: string) =>
      editor?.getUnsavedText(path) ?? editor?.getUnsavedText(resolvedRequest.paths[action.paths.indexOf(path)] ?? path);
    const readPaths = (action.overwrittenPaths ?? []).filter((path) => readHistory.hasRead(path));
    const stalePaths = await readHistory.findStalePaths(readPaths);
    if (stalePaths.length || readPaths.some((path) => getUnsavedText(path) !== undefined)) {
      throw createStaleFileError();
    }
    return action.createPlan ? (await action.createPlan(getUnsavedText)).changes : action.previewChanges();
  }

  #rejectRequest(request: ToolRequest, reason: string | undefined): Denial {
    if (!reason) {
      return REJECTED_DENIAL;
    }
    this.options.updateToolRow({ type: "tool", id: request.toolId, rejectionReason: reason });
    const denial = createDenial("rejected", `The user rejected this tool call and said: ${reason}`);
    return this.#forwardDenialMessage(request, denial);
  }

  #forwardDenialMessage(request: ToolRequest, denial: Denial): Denial {
    if (request.isAgentInitiated) {
      this.options.sendFollowUp(denial.message);
    }
    return denial;
  }

  #reportWarnings(messages: string[]): void {
    for (const message of messages.filter((text) => !this.#reportedWarnings.has(text))) {
      this.#reportedWarnings.add(message);
      this.options.emit({ type: "notice", level: "warning", message });
    }
  }
}

function canSwitchToSandbox({ level, isPlanning, sandboxProblem, hasSnapshots }: PolicyContext): boolean {
  return (level === "ask" || level === "acceptEdits") && !isPlanning && !sandboxProblem && hasSnapshots;
}

const REJECTED_DENIAL = createDenial(
  "rejected",
  "The user rejected this tool call. Do not try another way; ask what they want instead.",
);
