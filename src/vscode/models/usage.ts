import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorMessage } from "../../core/base/errors";
import { fetchGoUsage, type GoUsage } from "../../core/opencode/go-usage";
import { formatContextUsage, formatTokenUsage } from "../../shared/labels";
import { formatDuration } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers } from "../command-map";
import { escapeLinksAndIcons, createSeparator, type ActionRow } from "../notify";
import type { Services } from "../services";

export function createUsageCommands({
  workspace,
  panels,
  executeCommand,
  showError,
}: Pick<Services, "workspace" | "executeCommand" | "showError"> & { panels: PanelManager }) {
  function createPlanRows(usage: GoUsage, signIn: () => unknown): ActionRow[] {
    if (usage.state !== "ok") {
      const needsSignIn = usage.state === "signed-out" || usage.state === "expired";
      return [
        { label: `$(info) ${escapeLinksAndIcons(usage.message)}` },
        ...(needsSignIn ? [{ label: `$(account) ${t("Sign In")}`, run: signIn }] : []),
      ];
    }
    const windowLabels = { "five-hour": t("Five hours"), weekly: t("Week"), monthly: t("Month") };
    return usage.windows.map(({ name, percent, limited, resetsAt }) => ({
      label: `$(${limited ? "warning" : "pie-chart"}) ${t("{0}: {1}% used", windowLabels[name], Math.round(percent))}`,
      description: t(
        "resets in {0}, {1}",
        formatDuration(Date.parse(resetsAt) - Date.now()),
        new Date(resetsAt).toLocaleString(vscode.env.language),
      ),
    }));
  }

  return {
    async showUsage(argument?: unknown) {
      const chat = panels.resolveChat(argument);
      const { context, totalUsage } = chat.state;
      const turnUsage = chat.transcript.latestTurn?.end?.spent;
      const launch = workspace.agents.getLaunchConfig(chat.record.agent);
      const chatRows: ActionRow[] = [
        createSeparator(chat.title),
        {
          label: t("This chat"),
          description: totalUsage.input ? formatTokenUsage(totalUsage) : t("nothing reported yet"),
        },
        ...(turnUsage ? [{ label: t("Last turn"), description: formatTokenUsage(turnUsage) }] : []),
        { label: t("Context"), description: context ? formatContextUsage(context) : t("not measured yet") },
      ];
      const quickPick = Object.assign(vscode.window.createQuickPick<ActionRow>(), {
        title: t("Usage"),
        items: chatRows,
        busy: launch.providerUsage,
      });
      quickPick.onDidAccept(() => {
        Promise.resolve(quickPick.selectedItems[0]?.run?.()).catch(showError);
        quickPick.hide();
      });
      quickPick.onDidHide(() => quickPick.dispose());
      quickPick.show();
      if (!launch.providerUsage) {
        return;
      }
      const usage = await workspace.pool.getAgent(launch, workspace.root).then(
        ({ env, dialect }) => fetchGoUsage(env, dialect, PILLION_VERSION),
        (error): GoUsage => ({ state: "unreadable", message: getErrorMessage(error) }),
      );
      Object.assign(quickPick, {
        busy: false,
        items: [
          ...chatRows,
          createSeparator("OpenCode Go"),
          ...createPlanRows(usage, () => executeCommand("signIn", [chat])),
        ],
      });
    },
  } satisfies Partial<CommandHandlers>;
}
