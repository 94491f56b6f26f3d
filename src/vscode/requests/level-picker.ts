import { t } from "@vscode/l10n";
import type { Chat } from "../../core/chat/chat";
import { getApprovalLevelLabel } from "../../shared/labels";
import { APPROVAL_LEVELS, type ApprovalLevel } from "../../shared/protocol";
import { createSeparator, escapeLinksAndIcons, pickAction, showNotification, type ActionRow } from "../notify";
import type { Services } from "../services";
import { manageRules } from "./manage-rules";

/** Lets the user select the approval level of `chat`. An unavailable sandbox is listed with the cause. */
export async function pickApprovalLevel(
  services: Pick<Services, "workspace" | "executeCommand" | "showError">,
  chat: Chat,
): Promise<void> {
  const { hasPreToolHook } = chat.state;
  const sandboxProblem = hasPreToolHook
    ? await chat.tree.sandbox.getProblem()
    : t("This agent's commands cannot run in the sandbox.");
  function createLevelRow(level: ApprovalLevel): ActionRow {
    const label = `$(${level === chat.approvals ? "check" : "blank"}) ${getApprovalLevelLabel(level)}`;
    if (level !== "sandbox" || sandboxProblem === undefined) {
      return { label, detail: describeLevel(level), run: () => chat.setApprovals(level) };
    }
    const actions = hasPreToolHook ? { [t("Check Setup")]: () => services.executeCommand("checkSetup") } : {};
    return {
      label,
      description: t("unavailable"),
      detail: escapeLinksAndIcons(sandboxProblem),
      // The quick pick clips `detail` to one line.
      run: () => showNotification(services, "warning", sandboxProblem, actions),
    };
  }
  const title = hasPreToolHook
    ? t("Approvals for this chat")
    : t("{0} decides for itself when to ask. When it does:", chat.agentName);
  await pickAction(title, [
    ...APPROVAL_LEVELS.map(createLevelRow),
    createSeparator(""),
    { label: `$(checklist) ${t("“Always allow” rules…")}`, run: () => manageRules(services) },
  ]);
}

function describeLevel(level: ApprovalLevel): string {
  return {
    ask: t("Edits, fetches, reads outside the workspace, and commands that may change something ask."),
    acceptEdits: t("Edits in the workspace go ahead, except to files that make tools run code."),
    sandbox: t("Edits go ahead, and commands run in a sandbox that Undo covers."),
    auto: t("Nothing asks. Your OpenCode deny rules and plan mode still hold."),
  }[level];
}
