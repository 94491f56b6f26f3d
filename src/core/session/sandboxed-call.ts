import { t } from "@vscode/l10n";
import { homedir, tmpdir } from "node:os";
import { dirname } from "node:path";
import type { AuthorizationResult, CommandResult } from "../../companion/protocol";
import { getFirstLine } from "../../shared/text";
import type { ToolEvent } from "../../shared/transcript";
import type { ResolvedToolRequest } from "../approval/resolved-request";
import { getOutsideRuleScopes } from "../approval/saved-rules";
import { getErrorMessage, PillionError } from "../base/errors";
import type { HostContext } from "../base/host-context";
import { findRealPath } from "../review/file-state";
import * as blockedAccess from "../sandbox/blocked-access";
import { findLoopbackPorts } from "../sandbox/port-forwarding";
import type { QuarantinedPath } from "../sandbox/quarantine";
import type { SandboxedCommand } from "../sandbox/sandbox";
import { EMPTY_WRITE_REPORT } from "../sandbox/worker-protocol";
import type { SavedRule } from "../storage/saved-rule";
import type { ToolRequest } from "../tools/action";
import type { Approval } from "./approval";
import { ConnectionAuthorizer } from "./connection-authorizer";
import { offerQuarantinedPaths, type QuarantineOfferOptions } from "./quarantine-offer";
import type { Role } from "./role";
import { listAllowedPaths } from "./sandbox-conditions";
import {
  describeBlockedAccess,
  formatBlockedAccessNotes,
  formatPaths,
  formatRefusal,
  formatRerunNote,
} from "./sandbox-notes";
import type { BlockedAccess } from "./sandbox-notes";

export interface SandboxedCallOptions extends QuarantineOfferOptions {
  host: HostContext;
  role: Role;
  getRules(): SavedRule[];
  updateToolRow(event: ToolEvent): void;
}

/** Runs a call's command again, with its changes tracked. */
export interface SandboxFollowUps {
  resolvedRequest: ResolvedToolRequest;
  start(approval: Approval): Promise<AuthorizationResult>;
  complete(result: CommandResult | undefined): Promise<string | undefined>;
}

/** Prepares the command of `request` in the sandbox. Returns `undefined` if `approval` lets it run outside. */
export async function startSandboxedCall(
  options: SandboxedCallOptions,
  request: ToolRequest,
  approval: Approval,
  signal: AbortSignal,
): Promise<SandboxedCall | undefined> {
  const { host, tree, prompter, getRules } = options;
  const { action, shellTool } = request;
  if (action.kind !== "command" || !approval.sandbox || approval.sandbox === "outside") {
    return undefined;
  }
  if (!shellTool) {
    throw new PillionError("bad-input", t("This agent's commands cannot run in the sandbox."));
  }
  const getAllowedHosts = () => [
    ...host.getSettings().sandbox.allowedHosts,
    ...getRules().flatMap((rule) => (rule.kind === "host" ? rule.host : [])),
  ];
  const endController = new AbortController();
  const connections = new ConnectionAuthorizer({
    prompter,
    request,
    command: getFirstLine(action.command, MAX_COMMAND_LENGTH),
    stopSignal: signal,
    endSignal: endController.signal,
    getAllowedHosts,
  });
  const command = await tree.sandbox.prepareCommand({
    mode: approval.sandbox,
    restrictions: await shellTool.getRestrictions(),
    allowedPaths: [...listAllowedPaths(host.getSettings(), getRules(), tree), ...(approval.allowedPaths ?? [])],
    loopbackPorts: findLoopbackPorts([action.command, ...getAllowedHosts()]),
    authorizeConnection: (hostName, port) => connections.authorize(hostName, port),
  });
  const resumeReload = approval.sandbox === "workspace" ? shellTool.suspendConfigReload() : undefined;
  return new SandboxedCall(options, {
    resumeReload,
    request,
    line: action.command,
    approval,
    signal,
    command,
    connections,
    endController,
  });
}

/** One command in the sandbox. When it has ended, this tells the model what was blocked, and offers the user a rerun. */
export class SandboxedCall {
  #report = EMPTY_WRITE_REPORT;

  constructor(
    private readonly options: SandboxedCallOptions,
    private readonly call: {
      request: ToolRequest;
      line: string;
      approval: Approval;
      signal: AbortSignal;
      command: SandboxedCommand;
      connections: ConnectionAuthorizer;
      endController: AbortController;
      resumeReload: (() => void) | undefined;
    },
  ) {}

  get scriptPath(): string {
    return this.call.command.scriptPath;
  }

  async finish(): Promise<void> {
    this.call.endController.abort();
    this.#report = await this.call.command.finish();
  }

  /** Call after `finish`. `result` is absent if the agent reported none. Returns text to add to the tool's result. */
  async handleResult(result: CommandResult | undefined, followUps: SandboxFollowUps): Promise<string | undefined> {
    const { command, connections, signal, approval } = this.call;
    const audit = this.#runAudit();
    const notes: string[] = [];
    // The audit waits for a snapshot, so it delays the result only if it is likely to find something.
    if (result && this.#report.hasProtectedWrite) {
      notes.push(...(await offerQuarantinedPaths(this.options, this.call, await audit)));
    } else {
      void this.#offerInBackground(audit);
    }
    if (!result || signal.aborted) {
      return undefined;
    }
    const roots = this.#getRealRoots();
    const hasFailed = result.exitCode !== undefined && result.exitCode !== 0;
    const access: BlockedAccess = {
      writePaths: [
        ...blockedAccess.findBlockedWritePaths(this.#report.blockedWrites, command.profile),
        ...blockedAccess.findPinningPaths(result.output, this.#report.writtenPaths, command.profile),
      ],
      readPaths: blockedAccess.findBlockedReadPaths(result.output, command.profile, roots),
      hasDirectConnection:
        hasFailed &&
        approval.sandbox === "workspace" &&
        !connections.refusals.size &&
        blockedAccess.hasBlockedConnection(result.output),
    };
    notes.push(...formatBlockedAccessNotes(access, connections.refusals, roots));
    for (const target of connections.refusals.keys()) {
      this.options.role.onSandboxBlocked?.(t("The sandbox refused a connection to {0}.", target));
    }
    // A pipeline's exit code is that of its last command.
    if (approval.sandbox === "workspace" && (hasFailed || ACCESS_ERROR.test(result.output))) {
      const readPaths = blockedAccess.findRequiredReadPaths(this.call.line, result.output, command.profile, roots);
      notes.push(...(await this.#offerRerun({ ...access, readPaths }, followUps)));
    }
    return notes.join("\n") || undefined;
  }

  /** After a failure the agent's config stays frozen, since the workspace may hold a new one. */
  async #runAudit(): Promise<QuarantinedPath[]> {
    try {
      const entries = await this.call.command.audit(this.#report);
      this.call.resumeReload?.();
      return entries;
    } catch (error) {
      this.options.host.warn(t("The sandbox could not remove a new protected file. {0}", getErrorMessage(error)));
      return [];
    }
  }

  async #offerRerun(access: BlockedAccess, followUps: SandboxFollowUps): Promise<string[]> {
    const { host, tree, prompter, getRules } = this.options;
    const { request, line, approval, signal, command } = this.call;
    const roots = this.#getRealRoots();
    // The model can use $TMPDIR instead of the system's temporary directory without the user's help.
    const temporaryDirectories = ["/tmp", tmpdir()].map((path) => findRealPath(path));
    const writePaths = access.writePaths.filter(
      (path) => !temporaryDirectories.includes(blockedAccess.findExistingAncestor(dirname(path))),
    );
    const reason = describeBlockedAccess({ ...access, writePaths }, roots);
    if (!reason) {
      return [];
    }
    const wideDirectories = [host.env.HOME ?? homedir(), ...roots, ...temporaryDirectories];
    const candidates = writePaths.map((path) => blockedAccess.findPathToAllow(path, command.profile, wideDirectories));
    const paths = candidates.includes(undefined) ? [] : [...new Set(candidates.flatMap((path) => path ?? []))];
    const arePathsAllowed = () => {
      const allowedPaths = listAllowedPaths(host.getSettings(), getRules(), tree);
      return paths.length > 0 && paths.every((path) => allowedPaths.includes(path));
    };
    const canAllowPaths = paths.length > 0 && !arePathsAllowed();
    const writeScopes = canAllowPaths ? [paths.map((path): SavedRule => ({ kind: "write", path }))] : [];
    const answer = await prompter?.prompt(
      {
        toolId: request.toolId,
        subagent: request.subagent,
        kind: "command",
        actionDescription: t("run a command again"),
        subject: line,
        reason,
        warnings: canAllowPaths ? [t("Undo does not cover {0}", formatPaths(paths, roots))] : [],
        allowLabel: t("Run outside"),
        ...(canAllowPaths && { alternative: { label: t("Allow this path") }, isCovered: arePathsAllowed }),
        scopes: [...writeScopes, ...getOutsideRuleScopes(followUps.resolvedRequest)],
      },
      signal,
    );
    if (!answer || answer.type === "reject") {
      this.options.role.onSandboxBlocked?.(reason);
      return [formatRefusal(answer)];
    }
    if (answer.type === "alternative" || (canAllowPaths && arePathsAllowed())) {
      const allowedPaths = [...(approval.allowedPaths ?? []), ...paths];
      return this.#rerun({ ...approval, allowedPaths }, "with that path writable", followUps);
    }
    return this.#rerun({ ...approval, sandbox: "outside" }, "outside the sandbox", followUps);
  }

  async #rerun(approval: Approval, location: string, followUps: SandboxFollowUps): Promise<string[]> {
    const { request, signal } = this.call;
    const authorization = await followUps.start(approval).catch((error: unknown) => ({
      type: "deny" as const,
      message: getErrorMessage(error),
    }));
    if (authorization.type === "deny") {
      return [authorization.message];
    }
    const result = await request.shellTool?.rerun(authorization, signal);
    if (result) {
      const output = { text: result.output };
      this.options.updateToolRow({ type: "tool", id: request.toolId, exit: result.exitCode, output });
    }
    return [formatRerunNote(location, result), (await followUps.complete(result)) ?? []].flat();
  }

  /** The model has its result by then, so it gets the notes with its next prompt. */
  async #offerInBackground(audit: Promise<QuarantinedPath[]>): Promise<void> {
    const { host, review } = this.options;
    try {
      const notes = await offerQuarantinedPaths(this.options, this.call, await audit);
      if (notes.length) {
        await review.addNote(notes.join(" "));
      }
    } catch (error) {
      host.warn(getErrorMessage(error));
    }
  }

  #getRealRoots(): string[] {
    return this.options.tree.getRoots().map((root) => findRealPath(root));
  }
}

const ACCESS_ERROR = /read-only file system|permission denied|not permitted|resource busy|EROFS|EACCES|EPERM/i;
const MAX_COMMAND_LENGTH = 200;
