import { t } from "@vscode/l10n";
import { isDeepStrictEqual } from "node:util";
import type { AuthorizationResult, CommandResult, EnvOverrides } from "../../companion/protocol";
import type { ToolEvent, TranscriptEvent } from "../../shared/transcript";
import type { ResolvedToolRequest } from "../approval/resolved-request";
import { raceAbort } from "../base/async";
import { getErrorMessage } from "../base/errors";
import { resolveSymlinks } from "../base/paths";
import type { FileStateChange } from "../review/change-set";
import type { FinishToolCall } from "../review/change-tracker";
import { ABSENT_STATE, decodeUtf8, type FileState } from "../review/file-state";
import type { Review } from "../review/review";
import { getActionPaths, type ToolAction, type ToolRequest, type WritePlan } from "../tools/action";
import { haveSameChangedLines } from "../tools/change-comparison";
import { STOPPED_DENIAL } from "../tools/denial";
import { createFileDiff } from "../tools/file-diff";
import { requestFileLock } from "../tools/file-locks";
import { omitDiffLines } from "../tools/secret-content";
import { createWriteError } from "../tools/text-file";
import type { Approval } from "./approval";
import type { ProcessRegistry, RegisteredCommand } from "./process-registry";
import { createStaleFileError, type ReadHistory } from "./read-history";
import type { SandboxedCall, SandboxFollowUps } from "./sandboxed-call";
import type { WorkingTree } from "./working-tree";

export interface ToolCallTrackerOptions {
  tree: WorkingTree;
  review: Review;
  processes: ProcessRegistry;
  readHistory: ReadHistory;
  shellEnv: EnvOverrides | undefined;
  /** Prepares the command of `request` in the sandbox, if `approval` says so. */
  startSandboxedCall(request: ToolRequest, approval: Approval, signal: AbortSignal): Promise<SandboxedCall | undefined>;
  emit(event: TranscriptEvent): void;
  /** Adds fields to a tool's row, now or when the row appears. */
  updateToolRow(event: ToolEvent): void;
  /** Returns the remembered notes about `paths`, for the model. */
  getFileContext(paths: string[]): Promise<string | undefined>;
}

/** Tracks each approved tool call until it completes: locks its files, saves their buffers, and records its changes. */
export class ToolCallTracker {
  /** Maps a tool id to its open calls. The calls of a script share the script's id. */
  readonly #openCalls = new Map<string, OpenCall[]>();
  #pendingCompletions: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: ToolCallTrackerOptions) {}

  /** Throws if the files' previous state cannot be stored, or if the call's effect differs from `approval`. */
  async startCall(
    request: ToolRequest,
    resolvedRequest: ResolvedToolRequest,
    approval: Approval,
    signal: AbortSignal,
  ): Promise<AuthorizationResult> {
    const { tree, review, processes, readHistory, shellEnv } = this.options;
    const { action, toolId } = request;
    const isDirectEdit = action.kind === "edit" && !request.isAgentInitiated;
    // Serialize parallel edits of one file, so that each has its own before and after state.
    const lock = requestFileLock(isDirectEdit ? resolvedRequest.paths : []);
    let endTracking: FinishToolCall = async () => [];
    try {
      await raceAbort(signal, lock.acquired);
      if (signal.aborted) {
        lock.release();
        return STOPPED_DENIAL;
      }
      const getNewErrors = isDirectEdit ? await tree.editor?.watchDiagnostics(action.paths) : undefined;
      // The tracking of an announcement also covers the request that executes it.
      if (!this.findAnnouncement(request)) {
        if (getActionPaths(action).length) {
          await tree.editor?.saveDirtyBuffers(action.kind === "command" ? tree.getRoots() : getActionPaths(action));
        }
        endTracking = await tree.tracker.beginToolCall(review, action);
      }
      const stalePaths = action.kind === "edit" ? await readHistory.findStalePaths(action.paths) : [];
      const plan = await this.#verifyEffect(request, resolvedRequest, approval, stalePaths);
      const sandboxedCall = await this.options.startSandboxedCall(request, approval, signal);
      if (approval.sandbox && request.canSandbox) {
        this.options.updateToolRow({ type: "tool", id: toolId, sandbox: approval.sandbox });
      }
      const command = action.kind === "command" ? processes.register(toolId, action.command) : undefined;
      const onAbort = () => request.onStop?.();
      signal.addEventListener("abort", onAbort);
      const call: OpenCall = {
        request,
        resolvedRequest,
        sandboxedCall,
        approval,
        signal,
        command,
        stalePaths,
        // A move copies a secret file's lines to another path, so one secret path marks the whole call.
        touchesSecret: resolvedRequest.secretPaths.length > 0,
        onAbort,
        endTracking: (hasFailed) => endTracking({ plannedChanges: plan?.changes, hasFailed }),
        releaseLock: () => lock.release(),
        getNewErrors,
      };
      this.#openCalls.set(toolId, [...(this.#openCalls.get(toolId) ?? []), call]);
      if (!signal.aborted) {
        const env = { ...shellEnv, ...(command && { [command.marker]: "1" }) };
        return { type: "allow", env, input: plan?.input, sandboxScript: sandboxedCall?.scriptPath };
      }
    } catch (error) {
      await endTracking().finally(() => lock.release());
      throw error;
    }
    await this.completeCall(toolId);
    return STOPPED_DENIAL;
  }

  /** Completes the newest open call with `toolId`. Returns text to add to its result. */
  async completeCall(
    toolId: string,
    { hasFailed = false, result }: { hasFailed?: boolean; result?: CommandResult | undefined } = {},
  ): Promise<string | undefined> {
    const call = this.#openCalls.get(toolId)?.pop();
    if (!this.#openCalls.get(toolId)?.length) {
      this.#openCalls.delete(toolId);
    }
    if (!call) {
      return undefined;
    }
    const completion = this.#endCall(call, hasFailed).finally(call.releaseLock);
    this.#pendingCompletions = Promise.allSettled([this.#pendingCompletions, completion]).then(() => undefined);
    const changes = await completion.catch((error) => {
      const message = t("This change could not be recorded, so it cannot be undone.");
      this.options.emit({ type: "notice", level: "warning", message, detail: getErrorMessage(error) });
      return [];
    });
    if (call.sandboxedCall) {
      return call.sandboxedCall.handleResult(result, this.#createFollowUps(call));
    }
    const { action } = call.request;
    if (action.kind !== "edit" && action.kind !== "read") {
      return undefined;
    }
    const diffs = changes
      .map(({ path, before, after }) =>
        createFileDiff({ path, before: decodeFileState(before), after: decodeFileState(after) }),
      )
      .map((diff) => (call.touchesSecret ? omitDiffLines(diff) : diff));
    if (diffs.length) {
      this.options.updateToolRow({ type: "tool", id: toolId, diffs });
    }
    const notes = await Promise.all([
      diffs.length ? call.getNewErrors?.() : undefined,
      this.options.getFileContext(getActionPaths(action)),
    ]);
    return notes.filter(Boolean).join("\n\n") || undefined;
  }

  /** Completes every open call with `toolId`, or with any id. An agent does not report the end of a failed call. */
  async completeAllCalls(toolId?: string): Promise<void> {
    for (const id of toolId === undefined ? Array.from(this.#openCalls.keys()) : [toolId]) {
      while (this.#openCalls.has(id)) {
        await this.completeCall(id, { hasFailed: toolId !== undefined });
      }
    }
    await this.#pendingCompletions;
  }

  /**
   * Whether the agent requests permission for a call that is already open. A command that only the user's config
   * allowed is evaluated again.
   */
  isAlreadyAuthorized({ toolId, isAgentInitiated }: ToolRequest): boolean {
    const call = isAgentInitiated ? this.#openCalls.get(toolId)?.at(-1) : undefined;
    if (!call || call.request.isAgentInitiated) {
      return false;
    }
    return !(call.approval.isAllowedByConfig && call.request.action.kind === "command");
  }

  /**
   * Returns the approval of an announcement: the agent's earlier permission request for the `action` that it now
   * executes through the client's file system or terminal.
   */
  findAnnouncement({ action, isAgentInitiated }: ToolRequest): Approval | undefined {
    const calls = isAgentInitiated ? [] : [...this.#openCalls.values()].flat();
    return calls.findLast(({ request }) => request.isAgentInitiated && coversAction(request.action, action))?.approval;
  }

  #createFollowUps({ request, resolvedRequest, signal }: OpenCall): SandboxFollowUps {
    return {
      resolvedRequest,
      start: (approval) => this.startCall(request, resolvedRequest, approval, signal),
      complete: (result) => this.completeCall(request.toolId, { result }),
    };
  }

  async #endCall(call: OpenCall, hasFailed: boolean): Promise<FileStateChange[]> {
    const { request, signal, command, stalePaths, onAbort } = call;
    const { processes, readHistory } = this.options;
    const { action } = request;
    signal.removeEventListener("abort", onAbort);
    if (command && signal.aborted) {
      // OpenCode's cancel misses what a command has detached, and on 2.x at times a command that has just started.
      await Promise.allSettled([processes.kill(command)]);
    } else if (command) {
      processes.unregister(command);
    }
    await call.sandboxedCall?.finish();
    // A stopped call is reported as failed even if its tool has finished writing.
    const changes = await call.endTracking(hasFailed && !signal.aborted);
    if (action.kind === "edit" || (action.kind === "read" && !action.isSearch)) {
      // An edit does not show the agent the external changes to a file, so `stalePaths` stay stale.
      await readHistory.recordRead(getActionPaths(action).filter((path) => !stalePaths.includes(path)));
    }
    return changes;
  }

  /** Throws unless the call's effect still matches `approval`. Returns an editing tool's plan for that effect. */
  async #verifyEffect(
    { action }: ToolRequest,
    resolvedRequest: ResolvedToolRequest,
    approval: Approval,
    stalePaths: string[],
  ): Promise<WritePlan | undefined> {
    const realPaths = await Promise.all(getActionPaths(action).map((path) => resolveSymlinks(path)));
    if (!isDeepStrictEqual(realPaths, resolvedRequest.paths)) {
      throw createWriteError("A symbolic link in the path changed after the call was checked. Repeat the call.");
    }
    if (action.kind !== "edit") {
      return undefined;
    }
    // A file that the agent has never read may be replaced only if the user has seen the diff.
    const requiresRead = (path: string) => !approval.changes || this.options.readHistory.hasRead(path);
    if (action.overwrittenPaths?.some((path) => stalePaths.includes(path) && requiresRead(path))) {
      throw createStaleFileError();
    }
    const plan = await action.createPlan?.();
    if (plan && approval.changes && !haveSameChangedLines(approval.changes, plan.changes)) {
      throw createStaleFileError();
    }
    return plan;
  }
}

interface OpenCall {
  request: ToolRequest;
  resolvedRequest: ResolvedToolRequest;
  sandboxedCall: SandboxedCall | undefined;
  approval: Approval;
  signal: AbortSignal;
  command: RegisteredCommand | undefined;
  /** The edited files that had changed since the agent last read them. */
  stalePaths: string[];
  touchesSecret: boolean;
  onAbort(): void;
  endTracking(hasFailed: boolean): Promise<FileStateChange[]>;
  releaseLock(): void;
  getNewErrors: (() => Promise<string | undefined>) | undefined;
}

function decodeFileState({ bytes, mode }: FileState): string | null {
  return mode === ABSENT_STATE.mode ? null : decodeUtf8(bytes);
}

function coversAction(announcedAction: ToolAction, action: ToolAction): boolean {
  if (announcedAction.kind === "command" && action.kind === "command") {
    return announcedAction.command === action.command && announcedAction.cwd === action.cwd;
  }
  const isFileAccess = announcedAction.kind === action.kind && (action.kind === "edit" || action.kind === "read");
  return isFileAccess && getActionPaths(action).every((path) => getActionPaths(announcedAction).includes(path));
}
