import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { Chat } from "../../core/chat/chat";
import { PillionError } from "../../core/base/errors";
import { waitUntil } from "../../core/base/async";
import type { ViewApi } from "../../shared/protocol";
import { getFirstLine } from "../../shared/text";
import type { TurnEnd } from "../../shared/transcript";
import { escapeLinksAndIcons, showNotification } from "../notify";
import { loadWebviewPage } from "../page";
import type { Services } from "../services";
import { ActiveFileTracker } from "./active-file";
import { MentionProvider } from "./mentions";
import { ChatPanel } from "./panel";

/** Manages the chat webviews: one in the side bar and any number in editor tabs. A chat is shown in at most one. */
export class PanelManager {
  readonly activeFile: ActiveFileTracker;
  readonly mentions: MentionProvider;
  /** Timestamp of the last edit in any composer. */
  lastTypingTime = 0;
  readonly #changeEmitter = new vscode.EventEmitter<void>();
  /** Fires when the state of any chat, or the current chat, may have changed. */
  readonly onDidChange = this.#changeEmitter.event;
  #sideBarPanel: ChatPanel | undefined;
  #sideBarChatId: string | undefined;
  readonly #tabs = new Set<ChatPanel>();
  #activePanel: ChatPanel | undefined;
  readonly #unreadChatIds = new Set<string>();

  constructor(
    private readonly services: Pick<
      Services,
      "context" | "workspace" | "terminal" | "documents" | "registerDisposable" | "executeCommand" | "showError"
    >,
  ) {
    const { workspace, registerDisposable } = services;
    this.activeFile = registerDisposable(
      new ActiveFileTracker(() => this.#allPanels.forEach((panel) => panel.refresh())),
    );
    this.mentions = new MentionProvider(services);
    workspace.chats.onDidOpen((chat) => {
      let revision: number | undefined;
      chat.transcript.onDidFlush(() => {
        if (revision !== chat.revision) {
          revision = chat.revision;
          this.#updateTitlesAndBadge();
        }
      });
      chat.onDidEndTurn((end) => this.#handleTurnEnd(chat, end));
    });
    workspace.chats.onDidClose(() => this.#updateTitlesAndBadge());
    workspace.taskScheduler.onDidFinish(() => setTimeout(() => this.#closeIdleChats()));
  }

  /** The target of commands: the most recently focused chat. */
  get currentChat(): Chat {
    return this.#activePanel?.chat ?? this.#getSideBarChat();
  }

  /** Like `current`, but `undefined` instead of creating a chat. */
  get existingCurrentChat(): Chat | undefined {
    const { state, chats } = this.services.workspace;
    const id = this.#sideBarChatId ?? state.read().currentChat;
    return this.#activePanel?.chat ?? (id && chats.exists(id) ? this.#getSideBarChat() : undefined);
  }

  /** Returns `argument` if it is a `Chat`, or else the current chat. Menus pass values of other types. */
  resolveChat(argument: unknown): Chat {
    return argument instanceof Chat ? argument : this.currentChat;
  }

  get displayedChats(): Chat[] {
    return this.#allPanels.flatMap(({ chat }) => chat ?? []);
  }

  getChatStatus(chat: Chat): { icon: string; label: string } | undefined {
    if (chat.controller.requests.pending.length) {
      return { icon: "bell-dot", label: t("waiting for you") };
    }
    if (chat.isBusy) {
      return { icon: "loading~spin", label: t("working") };
    }
    return this.#unreadChatIds.has(chat.id) ? { icon: "circle-filled", label: t("finished") } : undefined;
  }

  isVisible(chat: Chat): boolean {
    return this.#allPanels.some((panel) => panel.chat === chat && panel.surface.visible);
  }

  attachSideBarView(view: vscode.WebviewView): void {
    const panel = this.#createPanel(view, () => this.#getSideBarChat());
    this.#sideBarPanel = panel;
    view.onDidChangeVisibility(() => {
      panel.refresh();
      this.#updateTitlesAndBadge();
    });
    view.onDidDispose(() => {
      if (this.#sideBarPanel === panel) {
        this.#sideBarPanel = undefined;
      }
    });
  }

  restoreTab(tab: vscode.WebviewPanel, chatId: string | undefined): void {
    const { chats } = this.services.workspace;
    if (!chatId || !chats.exists(chatId) || this.displayedChats.some(({ id }) => id === chatId)) {
      tab.dispose();
    } else {
      this.#createTabPanel(tab, chatId);
    }
  }

  /** Reveals the chat's existing panel, or else shows the chat in the side bar or a new tab. */
  async revealChat(
    chatId: string,
    { inTab = false, focus = "composer" }: { inTab?: boolean; focus?: Parameters<ViewApi["focus"]>[0] } = {},
  ): Promise<void> {
    const { chats } = this.services.workspace;
    let pendingWrite: Promise<void> | undefined;
    let panel = [...this.#tabs].find(({ chat }) => chat?.id === chatId);
    if (panel && "reveal" in panel.surface) {
      panel.surface.reveal();
    } else if (inTab || !chats.get(chatId).traits.isInteractive) {
      const tab = vscode.window.createWebviewPanel("pillion.chatTab", "", vscode.ViewColumn.Active, {
        retainContextWhenHidden: true,
      });
      panel = this.#createTabPanel(tab, chatId);
      if (this.#sideBarChatId === chatId) {
        await this.#showInSideBar(this.createChat(chats.get(chatId).record.agent));
      }
    } else {
      // Storing the chat's id can wait for a lock. Focusing after that could close a quick pick opened meanwhile.
      if (this.#sideBarChatId !== chatId || !this.#sideBarPanel?.chat) {
        pendingWrite = this.#showInSideBar(chatId);
      }
      await this.#openSideBar();
      panel = this.#sideBarPanel;
    }
    this.activatePanel(panel);
    panel?.focus(focus);
    await pendingWrite;
  }

  /** Creates a chat with the model last selected for `agent`, and returns its id. */
  createChat(agent = this.services.workspace.settings.defaultAgent): string {
    const { chats, state } = this.services.workspace;
    const model = state.read().lastModels[agent];
    return chats.create({ agent, session: { chosen: model ? { model } : {} } });
  }

  /** Removes the chat from every panel. Call before deleting it. */
  async hideChat(chatId: string): Promise<void> {
    for (const { chat, surface } of this.#tabs) {
      if (chat?.id === chatId && "dispose" in surface) {
        surface.dispose();
      }
    }
    if (this.#sideBarChatId === chatId) {
      await this.#showInSideBar(this.createChat());
    }
  }

  activatePanel(panel: ChatPanel | undefined): void {
    if (this.#activePanel === panel) {
      return;
    }
    this.#activePanel = panel;
    this.#updateTitlesAndBadge();
  }

  /** Makes the chat of the side bar, or of the active editor tab, current. A click on a menu moves no focus. */
  activateSurface(kind: "sideBar" | "tab"): void {
    const activeTab = [...this.#tabs].find(({ surface }) => "active" in surface && surface.active);
    this.activatePanel(kind === "tab" ? (activeTab ?? this.#activePanel) : this.#sideBarPanel);
  }

  get #allPanels(): ChatPanel[] {
    return [...(this.#sideBarPanel ? [this.#sideBarPanel] : []), ...this.#tabs];
  }

  #getSideBarChat(): Chat {
    const { chats, state } = this.services.workspace;
    const storedId = this.#sideBarChatId ?? state.read().currentChat;
    const id = storedId && chats.exists(storedId) ? storedId : this.createChat();
    if (id !== storedId) {
      void this.#persistCurrentChatId(id);
    }
    this.#sideBarChatId = id;
    return chats.get(id);
  }

  /** The view is resolved a moment after the command that opens it, which a window that is starting may drop. */
  async #openSideBar(): Promise<void> {
    for (let attempt = 0; attempt < MAX_FOCUS_ATTEMPTS; attempt++) {
      // By the second attempt the user may have moved the focus.
      await vscode.commands.executeCommand("pillion.chat.focus", { preserveFocus: attempt > 0 });
      if (await waitUntil(VIEW_RESOLVE_TIMEOUT_MS, () => this.#sideBarPanel?.surface.visible)) {
        return;
      }
    }
  }

  async #showInSideBar(chatId: string): Promise<void> {
    this.#sideBarChatId = chatId;
    this.#sideBarPanel?.showChat(() => this.#getSideBarChat());
    this.#updateTitlesAndBadge();
    await this.#persistCurrentChatId(chatId);
    this.#closeIdleChats();
  }

  async #persistCurrentChatId(chatId: string): Promise<void> {
    const { state, warn } = this.services.workspace;
    await state
      .update((stored) => {
        stored.currentChat = chatId;
      })
      .catch((error: Error) => warn(error.message));
  }

  #createPanel(surface: vscode.WebviewView | vscode.WebviewPanel, open: () => Chat): ChatPanel {
    const { services, activeFile, mentions } = this;
    const recordTyping = () => {
      this.lastTypingTime = Date.now();
    };
    const panel: ChatPanel = new ChatPanel({ ...services, activeFile, mentions, recordTyping }, surface, () =>
      this.activatePanel(panel),
    );
    panel.showChat(open);
    surface.onDidDispose(() => {
      panel.dispose();
      if (this.#activePanel === panel) {
        this.#activePanel = undefined;
      }
      this.#tabs.delete(panel);
      // Deferred: a moved view is recreated immediately, and a closing window closes its chats itself.
      setTimeout(() => {
        this.#closeIdleChats();
        this.#updateTitlesAndBadge();
      }, IDLE_CLOSE_DELAY_MS);
    });
    queueMicrotask(() => this.#updateTitlesAndBadge());
    return panel;
  }

  #createTabPanel(tab: vscode.WebviewPanel, chatId: string): ChatPanel {
    const { context, workspace } = this.services;
    loadWebviewPage(tab.webview, context.extensionUri, "tab");
    tab.iconPath = vscode.Uri.joinPath(context.extensionUri, "media", "icon.png");
    const panel = this.#createPanel(tab, () => {
      if (workspace.chats.exists(chatId)) {
        return workspace.chats.get(chatId);
      }
      throw new PillionError("bad-input", t("This chat was deleted."), { remedies: ["newChat"] });
    });
    this.#tabs.add(panel);
    tab.onDidChangeViewState(() => {
      if (tab.active) {
        this.activatePanel(panel);
      }
      panel.refresh();
      this.#updateTitlesAndBadge();
    });
    return panel;
  }

  /** Closes chats that are neither shown, unread nor busy, to release their memory and locks. */
  #closeIdleChats(): void {
    const { chats, taskScheduler } = this.services.workspace;
    for (const chat of chats.openChats) {
      const isInUse =
        chat.isBusy ||
        chat.id === this.#sideBarChatId ||
        this.displayedChats.includes(chat) ||
        this.#unreadChatIds.has(chat.id);
      if (!isInUse && !chat.traits.isTransient && !taskScheduler.isRunning(chat.id)) {
        chats.close(chat).catch(this.services.showError);
      }
    }
  }

  #handleTurnEnd(chat: Chat, { outcome }: TurnEnd): void {
    if (this.isVisible(chat) || !chat.traits.isInteractive || outcome === "stopped" || chat.outbox.nextMessage) {
      return;
    }
    this.#unreadChatIds.add(chat.id);
    const message =
      outcome === "done" ? t("“{0}” has finished.", chat.title) : t("“{0}” ended with an error.", chat.title);
    showNotification(this.services, outcome === "done" ? "info" : "warning", message, {
      [t("Show")]: () => this.revealChat(chat.id),
    });
  }

  #updateTitlesAndBadge(): void {
    const { openChats } = this.services.workspace.chats;
    for (const { chat, surface } of this.#allPanels) {
      if (!chat) {
        continue;
      }
      if (surface.visible) {
        this.#unreadChatIds.delete(chat.id);
      }
      const status = this.getChatStatus(chat);
      const title = escapeLinksAndIcons(getFirstLine(chat.title, "reveal" in surface ? 30 : 100));
      if ("reveal" in surface) {
        surface.title = status ? `${title} (${status.label})` : title;
      } else {
        const value = openChats.reduce(
          (sum, openChat) => sum + openChat.controller.requests.pending.length,
          this.#unreadChatIds.size,
        );
        surface.description = chat.record.title && title;
        if (value !== (surface.badge?.value ?? 0)) {
          surface.badge = { value, tooltip: value ? t("{0} waiting for you", value) : "" };
        }
      }
    }
    this.#changeEmitter.fire();
  }
}

const MAX_FOCUS_ATTEMPTS = 20;
const VIEW_RESOLVE_TIMEOUT_MS = 500;
const IDLE_CLOSE_DELAY_MS = 500;
