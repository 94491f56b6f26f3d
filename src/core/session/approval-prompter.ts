import { randomUUID } from "node:crypto";
import type { PermissionRequest, RequestAnswer, RuleDuration } from "../../shared/requests";
import { formatDisplayPath } from "../../shared/text";
import { formatEditableRules, parseEditableRules } from "../approval/rule-text";
import { describeRule } from "../approval/saved-rules";
import type { SavedRule } from "../storage/saved-rule";
import type { FileChange } from "../tools/action";
import { createFileDiff } from "../tools/file-diff";
import type { PendingRequests } from "./pending-requests";
import { formatRequesterName, type Role } from "./role";

export interface ApprovalPrompt extends Pick<
  PermissionRequest,
  "toolId" | "kind" | "actionDescription" | "subject" | "reason" | "sandbox" | "allowLabel"
> {
  subagent?: string | undefined;
  warnings?: string[];
  /** The request shows a diff of each. */
  changes?: FileChange[];
  /** The choices of "Always allow", narrowest first. Ignored if the role cannot save rules. */
  scopes: SavedRule[][];
  /** Adds a narrower permission as the primary button, which resolves the prompt with `{ type: "alternative" }`. */
  alternative?: { label: string };
}

export type PromptResult = { type: "allow" } | { type: "alternative" } | { type: "reject"; reason?: string };

export interface ApprovalPrompterOptions {
  role: Role;
  requests: PendingRequests;
  getRoots(): string[];
  saveRules(rules: SavedRule[], duration: RuleDuration): Promise<void>;
  /** Selects the `sandbox` level for the workspace. */
  enableSandbox(): Promise<void>;
}

/** Shows a permission request to the user, and saves the rules or the level that the answer selects. */
export class ApprovalPrompter {
  #hasDeclinedSandbox = false;

  constructor(private readonly options: ApprovalPrompterOptions) {}

  /**
   * Resolves with the user's answer, or with `undefined` if `signal` aborts. `isCovered` is called first, and after each
   * change of a rule, level or setting. If it returns `true`, the result is "allow".
   */
  async prompt(
    { isCovered = () => false, ...prompt }: ApprovalPrompt & { isCovered?: () => boolean },
    signal: AbortSignal,
  ): Promise<PromptResult | undefined> {
    const result = await this.promptUntilOutdated({ ...prompt, canOfferSandbox: false, isOutdated: isCovered }, signal);
    return result?.type === "outdated" ? { type: "allow" } : result;
  }

  /** Like `prompt`, but resolves with "outdated" if `isOutdated` returns `true` or the user selects the sandbox. */
  async promptUntilOutdated(
    prompt: ApprovalPrompt & { canOfferSandbox: boolean; isOutdated: () => boolean },
    signal: AbortSignal,
  ): Promise<PromptResult | { type: "outdated" } | undefined> {
    const { role, requests } = this.options;
    const scopes = role.canSaveRules ? prompt.scopes : [];
    const request = this.#buildRequest({ ...prompt, scopes });
    if (prompt.canOfferSandbox) {
      request.sandboxOffer = this.#hasDeclinedSandbox ? "quiet" : "prominent";
    }
    const answer = await requests.requestAnswer(request, signal, {
      changes: prompt.changes,
      isOutdated: prompt.isOutdated,
      assertValidAnswer: (candidate) => void getAnswerRules(candidate, scopes),
    });
    if (!answer || answer.type === "outdated") {
      return answer;
    }
    if (answer.type === "enableSandbox") {
      await this.options.enableSandbox();
      return { type: "outdated" };
    }
    this.#hasDeclinedSandbox ||= prompt.canOfferSandbox;
    switch (answer.type) {
      case "always":
        await this.options.saveRules(getAnswerRules(answer, scopes), answer.duration ?? "workspace");
        return { type: "allow" };
      case "allow":
      case "alternative":
        return { type: answer.type };
      case "reject":
        return { type: "reject", reason: answer.reason?.trim() || undefined };
      case "values":
      case "skip":
        throw new Error(`Answer type "${answer.type}" is not valid for a permission request.`);
    }
  }

  #buildRequest(prompt: ApprovalPrompt): PermissionRequest {
    const { toolId, kind, actionDescription, subject, reason, sandbox, allowLabel, scopes } = prompt;
    const formatPath = (path: string) => formatDisplayPath(path, this.options.getRoots());
    return {
      type: "permission",
      id: randomUUID(),
      toolId,
      requesterName: formatRequesterName(this.options.role, prompt.subagent),
      kind,
      actionDescription,
      subject,
      reason,
      sandbox,
      diffs: (prompt.changes ?? []).map((change) => createFileDiff(change)),
      warnings: prompt.warnings ?? [],
      scopes: scopes.map((rules) => rules.map((rule) => describeRule(rule, formatPath)).join("\n")),
      editableScopes: scopes.map((rules) => formatEditableRules(rules) ?? null),
      allowLabel,
      alternativeLabel: prompt.alternative?.label,
    };
  }
}

/** Returns the rules that `answer` saves. Throws a `PillionError` if `answer.text` is invalid. */
function getAnswerRules(answer: RequestAnswer, scopes: SavedRule[][]): SavedRule[] {
  if (answer.type !== "always") {
    return [];
  }
  const offeredRules = scopes[answer.scope] ?? [];
  return answer.text === undefined ? offeredRules : parseEditableRules(answer.text, offeredRules);
}
