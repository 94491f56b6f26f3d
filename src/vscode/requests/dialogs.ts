import { t } from "@vscode/l10n";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { PanelManager } from "../chat/panels";
import { escapeLinksAndIcons } from "../notify";
import type { Services } from "../services";
import { getSetting } from "../settings";
import type { ChatRequest, RequestActions } from "./actions";
import { formatDialogTitle, formatModalDetail, formatNotificationText, selectNotificationLabels } from "./dialog-text";

interface Dialog extends ChatRequest {
  isModal: boolean;
  /** `false` while the dialog is delayed. */
  isShown: boolean;
}

type DialogServices = Pick<Services, "registerDisposable" | "showError"> & { panels: PanelManager };

export function registerRequestDialogs(services: DialogServices, actions: RequestActions): void {
  const dialogs = new RequestDialogs(services, actions);
  services.registerDisposable(services.panels.onDidChange(() => dialogs.syncDialogs()));
}

/**
 * Shows a native dialog for the request on each chat's card: one notification per chat, or one modal at a time.
 * Dismissing a dialog leaves its request pending.
 */
class RequestDialogs {
  /** A notification that has timed out is still in the notification centre, and so in this set. */
  readonly #openDialogs = new Set<Dialog>();
  /** The pending requests that get no further dialog. */
  readonly #dismissedRequestIds = new Set<string>();
  #previousRequests: ChatRequest[] = [];
  #isHidingToasts = false;
  #lastEditTime = 0;
  #lastClickTime = 0;
  #lastNavigationTime = 0;

  constructor(
    private readonly services: DialogServices,
    private readonly actions: RequestActions,
  ) {
    const { registerDisposable } = services;
    registerDisposable(
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.isDirty) {
          this.#lastEditTime = Date.now();
        }
      }),
    );
    registerDisposable(
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
        if (kind === vscode.TextEditorSelectionChangeKind.Keyboard) {
          this.#lastEditTime = Date.now();
        }
      }),
    );
  }

  syncDialogs(): void {
    const { currentRequests } = this.actions;
    const style = getSetting("dialogs");
    for (const id of this.#dismissedRequestIds) {
      if (!this.actions.isPending(id)) {
        this.#dismissedRequestIds.delete(id);
      }
    }
    this.#detectNavigation(currentRequests);
    this.#closeOutdatedDialogs(currentRequests);
    for (const chatRequest of currentRequests) {
      const { chat, request } = chatRequest;
      const isBlocked = [...this.#openDialogs].some((dialog) => dialog.isModal || dialog.chat === chat);
      if (isBlocked || this.#isHidingToasts || this.#dismissedRequestIds.has(request.id)) {
        continue;
      }
      if (style === "panel" && this.services.panels.isVisible(chat)) {
        this.#dismissedRequestIds.add(request.id);
      } else {
        this.#runDialog({ ...chatRequest, isModal: style === "modal", isShown: false }).catch(this.services.showError);
      }
    }
  }

  /** Detects that the user has moved a card to another request, without answering the previous one. */
  #detectNavigation(currentRequests: ChatRequest[]): void {
    for (const { chat, request } of currentRequests) {
      const previousId = this.#previousRequests.find((previous) => previous.chat === chat)?.request.id;
      if (!previousId || previousId === request.id || !this.actions.isPending(previousId)) {
        continue;
      }
      this.#lastNavigationTime = Date.now();
      // A modal would block the card that the user is working in.
      if (getSetting("dialogs") === "modal") {
        this.#dismissedRequestIds.add(request.id);
      }
    }
    this.#previousRequests = currentRequests;
  }

  #closeOutdatedDialogs(currentRequests: ChatRequest[]): void {
    for (const dialog of this.#openDialogs) {
      if (currentRequests.some(({ request }) => request.id === dialog.request.id)) {
        continue;
      }
      if (!dialog.isShown) {
        this.#openDialogs.delete(dialog);
      } else if (!dialog.isModal) {
        this.#hideToasts().catch(this.services.showError);
      }
    }
  }

  /** VS Code has no API to close one notification with buttons. So all are hidden, and the current ones shown again. */
  async #hideToasts(): Promise<void> {
    for (const dialog of this.#openDialogs) {
      if (!dialog.isModal) {
        this.#openDialogs.delete(dialog);
      }
    }
    this.#isHidingToasts = true;
    try {
      await vscode.commands.executeCommand("notifications.hideToasts");
    } finally {
      this.#isHidingToasts = false;
    }
    this.syncDialogs();
  }

  async #runDialog(dialog: Dialog): Promise<void> {
    const actions =
      getSetting("dialogs") === "panel"
        ? { [t("Show in Chat")]: () => this.actions.showInChat(dialog) }
        : this.actions.getActions(dialog);
    this.#openDialogs.add(dialog);
    while (this.#isDelayed(dialog)) {
      await sleep(POLL_INTERVAL_MS);
    }
    if (!this.#openDialogs.has(dialog)) {
      return;
    }
    dialog.isShown = true;
    const clickedLabel = await showDialog(dialog, Object.keys(actions));
    const wasOpen = this.#openDialogs.delete(dialog);
    // A click closes a notification, and that of another chat moves under the pointer. It is shown again.
    const isSecondClick = !!clickedLabel && Date.now() - this.#lastClickTime < DOUBLE_CLICK_MS;
    if (wasOpen && !isSecondClick) {
      this.#dismissedRequestIds.add(dialog.request.id);
    }
    try {
      if (clickedLabel && !isSecondClick) {
        this.#lastClickTime = Date.now();
        await actions[clickedLabel]?.();
      }
    } finally {
      this.syncDialogs();
    }
  }

  #isDelayed({ isModal }: Dialog): boolean {
    // A dialog's buttons take the position of the previous one's, where the second click of a double click lands.
    // VS Code also drops notifications that follow each other quickly, as they would while the user pages through cards.
    if (Date.now() - Math.max(this.#lastClickTime, this.#lastNavigationTime) < DOUBLE_CLICK_MS) {
      return true;
    }
    return isModal && Date.now() - Math.max(this.#lastEditTime, this.services.panels.lastTypingTime) < TYPING_PAUSE_MS;
  }
}

/** Returns the label of the clicked button, or `undefined` if the dialog is dismissed. */
function showDialog(dialog: Dialog, labels: string[]): Thenable<string | undefined> {
  if (!dialog.isModal) {
    return vscode.window.showInformationMessage(
      formatNotificationText(dialog),
      ...selectNotificationLabels(dialog.request, labels),
    );
  }
  // Enter and Space activate the first button, so the read-only action goes first.
  return vscode.window.showWarningMessage(
    escapeLinksAndIcons(formatDialogTitle(dialog)),
    { modal: true, detail: formatModalDetail(dialog.request) },
    ...labels.slice(-1),
    ...labels.slice(0, -1),
  );
}

const TYPING_PAUSE_MS = 1500;
/** The default double-click interval of Windows and macOS. */
const DOUBLE_CLICK_MS = 500;
const POLL_INTERVAL_MS = 50;
