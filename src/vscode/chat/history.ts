import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import {
  getOrImportChatId,
  deleteChat,
  forkChat,
  listExternalSessions,
  listStoredChats,
  type HistoryItem,
} from "../../core/chat/history";
import { getErrorMessage } from "../../core/base/errors";
import type { CommandHandlers } from "../command-map";
import { confirmAction, escapeLinksAndIcons, showNotification } from "../notify";
import type { Services } from "../services";
import type { PanelManager } from "./panels";

type HistoryRow = vscode.QuickPickItem & { item: HistoryItem };

export function createHistoryCommands(services: Pick<Services, "workspace" | "showError"> & { panels: PanelManager }) {
  const { workspace, panels } = services;
  const getChat = (item: HistoryItem) => workspace.chats.get(getOrImportChatId(workspace, item));
  const getCurrentItem = (): HistoryItem => ({
    chatId: panels.currentChat.id,
    agent: panels.currentChat.record.agent,
    title: panels.currentChat.title,
    updatedAt: 0,
  });

  async function renameItem(item: HistoryItem): Promise<void> {
    const title = (await vscode.window.showInputBox({ title: t("Rename the chat"), value: item.title }))?.trim();
    if (!title) {
      return;
    }
    getChat(item).rename(title);
  }

  async function forkItem(item: HistoryItem): Promise<void> {
    await panels.revealChat(await forkChat(workspace, getChat(item)));
  }

  async function deleteItem(item: HistoryItem): Promise<void> {
    if (
      !(await confirmAction(
        t("Delete “{0}”?", item.title),
        t("This cannot be undone. Changes that wait for review stay."),
        t("Delete"),
      ))
    ) {
      return;
    }
    const id = getOrImportChatId(workspace, item);
    await panels.hideChat(id);
    const chat = workspace.chats.get(id);
    if (await deleteChat(workspace, chat)) {
      return;
    }
    showNotification(
      services,
      "info",
      t(
        "Pillion's copy is deleted. {0} cannot delete a session from here, so its own copy remains in its storage.",
        chat.agentName,
      ),
    );
  }

  const createButton = (icon: string, tooltip: string, run: (item: HistoryItem) => Promise<void>) => ({
    iconPath: new vscode.ThemeIcon(icon),
    tooltip,
    run,
  });
  const buttons = [
    createButton("go-to-file", t("Open in a tab"), (item) =>
      panels.revealChat(getOrImportChatId(workspace, item), { inTab: true }),
    ),
    createButton("edit", t("Rename"), renameItem),
    createButton("repo-forked", t("Fork"), forkItem),
    createButton("trash", t("Delete"), deleteItem),
  ];

  function createRow(item: HistoryItem, excerpt?: string): HistoryRow {
    const chat = workspace.chats.openChats.find(({ id }) => id === item.chatId);
    const status = chat && panels.getChatStatus(chat);
    const formattedDate = new Date(item.updatedAt).toLocaleString(vscode.env.language, {
      dateStyle: "medium",
      timeStyle: "short",
    });
    const origin = item.chatId ? item.agent !== "opencode" && item.agent : t("started outside Pillion");
    const label = (status ? `$(${status.icon}) ` : "") + escapeLinksAndIcons(item.title);
    return {
      item,
      label,
      description: [status?.label, formattedDate, origin].filter(Boolean).join(" · "),
      detail: excerpt && escapeLinksAndIcons(excerpt),
      alwaysShow: !!excerpt,
      buttons,
    };
  }

  function chatHistory(): void {
    const quickPick = Object.assign(vscode.window.createQuickPick<HistoryRow>(), {
      title: t("Chat History"),
      placeholder: t("Search titles and conversations"),
      busy: true,
    });
    let items = listStoredChats(workspace);
    let excerpts = new Map<string | undefined, string>();
    let isOpen = true;
    const renderItems = () => {
      if (isOpen) {
        quickPick.items = items
          .sort((left, right) => right.updatedAt - left.updatedAt)
          .map((item) => createRow(item, excerpts.get(item.chatId)));
      }
    };
    const hideAndRun = (run: () => Promise<void>) => {
      quickPick.hide();
      run().catch(services.showError);
    };
    quickPick.onDidChangeValue(async (query) => {
      const hits = query.trim() ? await workspace.search.search(query, { match: "all" }) : [];
      if (query !== quickPick.value) {
        return;
      }
      excerpts = new Map(hits.map(({ chatId, excerpt }) => [chatId, excerpt]));
      renderItems();
    });
    quickPick.onDidAccept(() =>
      quickPick.selectedItems
        .slice(0, 1)
        .forEach(({ item }) => hideAndRun(() => panels.revealChat(getOrImportChatId(workspace, item)))),
    );
    quickPick.onDidTriggerItemButton(({ item: { item }, button: clickedButton }) =>
      hideAndRun(() => (clickedButton as (typeof buttons)[0]).run(item)),
    );
    quickPick.onDidHide(() => {
      isOpen = false;
      quickPick.dispose();
    });
    renderItems();
    quickPick.show();
    listExternalSessions(workspace, workspace.settings.defaultAgent)
      .then((externalItems) => {
        if (externalItems.length) {
          items = [...items, ...externalItems];
          renderItems();
        }
      })
      .catch((error) => {
        quickPick.title = escapeLinksAndIcons(
          t("Chat History (Pillion's own only: {0})", getErrorMessage(error).slice(0, 100)),
        );
      })
      .finally(() => {
        if (isOpen) {
          quickPick.busy = false;
        }
      });
  }

  return {
    chatHistory,
    renameChat: () => renameItem(getCurrentItem()),
    forkChat: () => forkItem(getCurrentItem()),
    deleteChat: () => deleteItem(getCurrentItem()),
  } satisfies Partial<CommandHandlers>;
}
