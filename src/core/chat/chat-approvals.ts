import type { ApprovalLevel } from "../../shared/protocol";
import type { RuleDuration } from "../../shared/requests";
import { getWorkspaceLevel } from "../approval/policy";
import { excludeRules, type SavedRule } from "../storage/saved-rule";
import { addSavedRules } from "../storage/workspace-state";
import type { ChatDependencies } from "./chat-dependencies";
import type { ChatStorage } from "./chat-storage";

/** A chat's approval level and saved rules. Each change re-evaluates the pending requests. */
export class ChatApprovals {
  constructor(
    private readonly dependencies: Pick<ChatDependencies, "host" | "state" | "reevaluateRequests">,
    private readonly storage: ChatStorage,
  ) {}

  get level(): ApprovalLevel {
    return this.storage.record.approvals ?? this.#getWorkspaceLevel();
  }

  /** The rules of the workspace, then those of the chat. */
  get rules(): SavedRule[] {
    return [...this.dependencies.state.read().rules, ...this.storage.record.rules];
  }

  setLevel(level: ApprovalLevel): void {
    this.storage.getWritableRecord().approvals = level;
    this.#commitChange();
  }

  async saveRules(rules: SavedRule[], duration: RuleDuration): Promise<void> {
    if (duration === "chat") {
      const record = this.storage.getWritableRecord();
      record.rules.push(...excludeRules(rules, record.rules));
    } else {
      await addSavedRules(this.dependencies.state, rules);
    }
    this.#commitChange();
  }

  revokeChatRules(revokedRules: SavedRule[]): void {
    const record = this.storage.getWritableRecord();
    record.rules = excludeRules(record.rules, revokedRules);
    this.#commitChange();
  }

  /** Selects the `sandbox` level for the workspace, and for this chat even if it has a level of its own. */
  async enableSandbox(): Promise<void> {
    await addSavedRules(this.dependencies.state, [{ kind: "sandbox" }]);
    // `auto` in the settings overrides the rule. Clearing the chat's level would then select `auto`.
    this.storage.getWritableRecord().approvals = this.#getWorkspaceLevel() === "sandbox" ? undefined : "sandbox";
    this.#commitChange();
  }

  #getWorkspaceLevel(): ApprovalLevel {
    const { host, state } = this.dependencies;
    return getWorkspaceLevel(host.getSettings().approvals, state.read().rules);
  }

  #commitChange(): void {
    this.storage.saveNow();
    this.dependencies.reevaluateRequests();
  }
}
