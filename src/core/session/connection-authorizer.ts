import { t } from "@vscode/l10n";
import { once } from "node:events";
import { matchesWildcard } from "../approval/wildcard";
import type { ToolRequest } from "../tools/action";
import type { ApprovalPrompter } from "./approval-prompter";

export interface ConnectionAuthorizerOptions {
  /** Absent if no user can be prompted. */
  prompter: ApprovalPrompter | undefined;
  request: ToolRequest;
  command: string;
  stopSignal: AbortSignal;
  /** Aborted when the command has ended. */
  endSignal: AbortSignal;
  /** Returns the host patterns of the settings and of the saved rules. */
  getAllowedHosts(): string[];
}

/** Decides the network connections of one sandboxed command. Each host and port is asked about once. */
export class ConnectionAuthorizer {
  /** Maps each refused `host:port` to the user's reason, if they gave one. */
  readonly refusals = new Map<string, string | undefined>();
  readonly #decisions = new Map<string, Promise<boolean>>();

  constructor(private readonly options: ConnectionAuthorizerOptions) {}

  authorize(hostName: string, port: number | undefined): Promise<boolean> {
    const host = hostName.toLowerCase();
    const target = port === undefined ? host : `${host}:${port}`;
    const decision = this.#decisions.get(target) ?? this.#decide(host, target);
    this.#decisions.set(target, decision);
    return decision;
  }

  async #decide(host: string, target: string): Promise<boolean> {
    const { prompter, request, command, stopSignal, endSignal, getAllowedHosts } = this.options;
    const isCovered = () =>
      getAllowedHosts().some((pattern) =>
        [host, target].some((text) => matchesWildcard(normalizeHost(pattern), normalizeHost(text))),
      );
    if (isCovered()) {
      return true;
    }
    this.refusals.set(target, undefined);
    if (!prompter || this.#decisions.size >= MAX_REQUEST_COUNT) {
      return false;
    }
    // A rule for a loopback host would otherwise open every local service.
    const ruleHost = LOOPBACK_HOST.test(host) ? target : host;
    const result = await prompter.prompt(
      {
        toolId: request.toolId,
        subagent: request.subagent,
        kind: "fetch",
        actionDescription: t("connect to a host"),
        subject: target,
        reason: t("The sandbox's network is closed, and this command is waiting: {0}", command),
        scopes: [[{ kind: "host", host: ruleHost }]],
        isCovered,
      },
      AbortSignal.any([stopSignal, endSignal]),
    );
    if (!result && !endSignal.aborted) {
      // An answer would let a stopped command go on to its next step before it is killed.
      await once(endSignal, "abort");
    }
    if (result?.type === "allow") {
      this.refusals.delete(target);
    } else if (result?.type === "reject") {
      this.refusals.set(target, result.reason);
    }
    return result?.type === "allow";
  }
}

function normalizeHost(text: string): string {
  return text.toLowerCase().replace(/^127\.0\.0\.1(?=:|$)/, "localhost");
}

const LOOPBACK_HOST = /^(?:127\.|\[?::1\]?$)|(?:^|\.)localhost$/;
/** A command's further hosts are refused without a request. */
const MAX_REQUEST_COUNT = 50;
