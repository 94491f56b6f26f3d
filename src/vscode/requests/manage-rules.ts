import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { describeRule } from "../../core/approval/saved-rules";
import { excludeRules, type SavedRule } from "../../core/storage/saved-rule";
import { formatDisplayPath, getFirstLine } from "../../shared/text";
import { createSeparator, showNotification } from "../notify";
import type { Services } from "../services";
import { createScopeRow } from "./rule-picker";

/** `chatId` is absent for a rule of the workspace. A separator has no `rule`. */
type RuleRow = vscode.QuickPickItem & { rule?: SavedRule; chatId?: string | undefined };

/** Lists the saved rules of the workspace and of its chats, and revokes the selected ones. */
export async function manageRules(services: Pick<Services, "workspace" | "showError">): Promise<void> {
  const { state, chats, roots } = services.workspace;
  function createRows(heading: string, rules: readonly SavedRule[], chatId?: string): RuleRow[] {
    const ruleRows = rules.map((rule) => {
      const description = describeRule(rule, (path) => formatDisplayPath(path, roots));
      return { ...createScopeRow(description), rule, chatId };
    });
    return ruleRows.length ? [createSeparator(heading), ...ruleRows] : [];
  }
  const chatRows = chats.list().flatMap(({ id, record }) => {
    const title = getFirstLine(record.title || t("New chat"), MAX_TITLE_LENGTH);
    return createRows(t("Only in “{0}”", title), record.rules, id);
  });
  const rows = [...createRows(t("All chats"), state.read().rules), ...chatRows];
  if (!rows.length) {
    return showNotification(services, "info", t("This workspace has no “Always allow” rules."));
  }
  const selectedRows = await vscode.window.showQuickPick(rows, {
    title: t("“Always allow” rules of this workspace"),
    placeHolder: t("Tick the rules to revoke"),
    canPickMany: true,
  });
  if (!selectedRows) {
    return;
  }
  const workspaceRules = selectedRows.flatMap(({ rule, chatId }) => (rule && !chatId ? rule : []));
  await state.update((stored) => {
    stored.rules = excludeRules(stored.rules, workspaceRules);
  });
  chats.reevaluateRequests();
  for (const { rule, chatId } of selectedRows) {
    if (rule && chatId && chats.exists(chatId)) {
      chats.get(chatId).approvalState.revokeChatRules([rule]);
    }
  }
}

const MAX_TITLE_LENGTH = 30;
