import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import type { Chat } from "../../core/chat/chat";
import { formatContextUsage, formatContextPercent, isContextNearLimit, formatTokenUsage } from "../../shared/labels";
import { getFirstLine } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import { escapeLinksAndIcons } from "../notify";
import type { Services } from "../services";

/** Keeps `item` showing the current chat's model and context usage, or the number of pending requests. */
export function registerStatusBar(
  {
    panels,
    workspace,
    registerDisposable,
  }: Pick<Services, "workspace" | "registerDisposable"> & { panels: PanelManager },
  item: vscode.StatusBarItem,
): void {
  let cooldownTimer: NodeJS.Timeout | undefined;
  let previousCanCompact: boolean | undefined;

  function updateItem(): void {
    let chat: Chat | undefined;
    try {
      chat = panels.existingCurrentChat;
    } catch {
      // The panel displays the error.
    }
    const pendingRequests = workspace.chats.openChats.flatMap(({ controller }) => controller.requests.pending);
    const { options = [], context, totalUsage, canCompact } = chat?.state ?? {};
    const model = options.find(({ category }) => category === "model");
    const idleIcon = model?.fallbackFrom ? "arrow-swap" : "sparkle";
    const icon = chat?.isBusy ? "loading~spin" : idleIcon;
    const name = [model?.label ?? "Pillion", model?.pending]
      .flatMap((label) => (label ? escapeLinksAndIcons(getFirstLine(label, 40)) : []))
      .join(" → ");
    const isNearLimit = !!context && isContextNearLimit(context);
    item.text = pendingRequests.length
      ? `$(bell-dot) ${t("{0} waiting", pendingRequests.length)} · ${name}`
      : `$(${icon}) ${name}${context ? ` · ${formatContextPercent(context)}` : ""}`;
    item.backgroundColor =
      pendingRequests.length || isNearLimit ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.command = pendingRequests.length ? "pillion.showWaiting" : "pillion.switchModel";
    const tooltipLines = [
      model?.fallbackFrom && t("Fallback for {0}, which is in cooldown.", model.fallbackFrom),
      model?.pending && t("{0} takes over when this turn ends.", model.pending),
      context && t("Context: {0}", formatContextUsage(context)),
      isNearLimit && t("The context is nearly full. Compact the conversation to make room."),
      totalUsage?.input && t("This chat: {0}", formatTokenUsage(totalUsage)),
      pendingRequests.length ? t("Click to see what is waiting.") : t("Click to switch the model or compact."),
    ];
    item.tooltip = escapeLinksAndIcons(tooltipLines.filter(Boolean).join("\n"));
    if (canCompact !== previousCanCompact) {
      void vscode.commands.executeCommand("setContext", "pillion.canCompact", canCompact);
    }
    previousCanCompact = canCompact;
    clearTimeout(cooldownTimer);
    const cooldownMs =
      chat && model?.fallbackFrom
        ? workspace.cooldowns.getRemainingMs(chat.controller.optionController.selectedModel)
        : 0;
    if (cooldownMs) {
      cooldownTimer = setTimeout(() => chat?.markChanged(), Math.min(cooldownMs + 10, 60_000));
    }
  }

  registerDisposable(panels.onDidChange(updateItem));
  registerDisposable({ dispose: () => clearTimeout(cooldownTimer) });
  updateItem();
}
