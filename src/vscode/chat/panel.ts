import { createBirpc, type BirpcReturn } from "birpc";
import type * as vscode from "vscode";
import type { Chat } from "../../core/chat/chat";
import { toErrorInfo } from "../../core/base/errors";
import type { HostApi, PanelState, PanelSnapshot, ViewApi } from "../../shared/protocol";
import { coalesceEvent, type TranscriptEvent } from "../../shared/transcript";
import { createHostApi, type HostApiServices } from "./host-api";
import { mergeBuiltInCommands } from "./slash";

/** Binds one webview to a chat. The webview receives a snapshot, then sequence-numbered batches of changes. */
export class ChatPanel {
  readonly view: BirpcReturn<ViewApi, HostApi>;
  #chat: Chat | undefined;
  #openError: unknown;
  #chatSubscriptions: vscode.Disposable[] = [];
  readonly #messageSubscription: vscode.Disposable;
  #sequenceNumber = 0;
  /** Maps each state field to its last sent JSON. `undefined` until the webview has requested a snapshot. */
  #sentState: Map<string, string> | undefined;
  #sentRevision: number | undefined;
  /**
   * Events buffered while the webview is hidden. Webviews can share a thread, so hidden rendering would slow visible
   * ones.
   */
  #bufferedEvents: TranscriptEvent[] = [];
  #pendingFocus: Parameters<ViewApi["focus"]>[0] | undefined;

  constructor(
    private readonly services: HostApiServices,
    readonly surface: vscode.WebviewView | vscode.WebviewPanel,
    readonly activate: () => void,
  ) {
    const { webview } = surface;
    let handleMessage: (message: unknown) => void = () => {};
    this.#messageSubscription = webview.onDidReceiveMessage((message) => handleMessage(message));
    this.view = createBirpc<ViewApi, HostApi>(createHostApi(services, this), {
      post: (message) => void webview.postMessage(message),
      on: (listener) => {
        handleMessage = listener;
      },
      eventNames: ["applyBatch", "reset", "focus"],
      onFunctionError: (error) => void services.showError(error),
      onGeneralError: () => true,
    });
  }

  get chat(): Chat | undefined {
    return this.#chat;
  }

  /** Shows the chat that `openChat` returns, or the error that it throws. */
  showChat(openChat: () => Chat): void {
    for (const subscription of this.#chatSubscriptions.splice(0)) {
      subscription.dispose();
    }
    try {
      const chat = openChat();
      this.#chat = chat;
      this.#chatSubscriptions = [
        chat.transcript.onDidFlush((events) => this.#sendBatch(events)),
        chat.outbox.onDidReplaceDraft((draft) => this.#sendBatch([], draft)),
        chat.review.onDidChange(() => this.refresh()),
        chat.onDidReset(() => this.#reset()),
      ];
    } catch (error) {
      this.#chat = undefined;
      this.#openError = error;
    }
    this.#reset();
  }

  createSnapshot(): PanelSnapshot {
    const chat = this.#chat;
    this.#sentState = undefined;
    if (!chat) {
      return { type: "unavailable", problem: toErrorInfo(this.#openError) };
    }
    const page = chat.transcript.readLatestPage();
    this.#sentState = new Map();
    this.#bufferedEvents = [];
    const state = this.#computeStateDelta(chat) as PanelState;
    // The stored chat is painted first. Starting the agent would compete with that.
    setTimeout(
      () => {
        if (this.#pendingFocus) {
          this.focus(this.#pendingFocus);
        }
        if (this.#chat === chat && chat.traits.isInteractive && !chat.controller.session) {
          void chat.preloadSession();
        }
      },
      page.turns.length ? PRELOAD_DELAY_MS : 0,
    );
    return { type: "chat", seq: this.#sequenceNumber, state, draft: chat.record.draft, ...page };
  }

  /** Recomputes the panel state. Call after a change that does not increment `chat.revision`. */
  refresh(): void {
    this.#sentRevision = undefined;
    this.#chat?.transcript.scheduleFlush();
  }

  focus(target: Parameters<ViewApi["focus"]>[0]): void {
    this.#pendingFocus = this.#sentState ? undefined : target;
    if (this.#sentState) {
      void this.view.focus(target);
    }
  }

  dispose(): void {
    for (const subscription of [...this.#chatSubscriptions, this.#messageSubscription]) {
      subscription.dispose();
    }
    this.#chat = undefined;
    this.#sentState = undefined;
    this.view.$close();
  }

  #reset(): void {
    this.#sentState = undefined;
    void this.view.reset();
  }

  #sendBatch(newEvents: TranscriptEvent[], draft?: string): void {
    const chat = this.#chat;
    if (!this.#sentState || !chat) {
      return;
    }
    for (const event of newEvents) {
      coalesceEvent(this.#bufferedEvents, event);
    }
    if (!this.surface.visible && draft === undefined) {
      return;
    }
    const events = this.#bufferedEvents.splice(0);
    const changes = chat.revision === this.#sentRevision ? {} : this.#computeStateDelta(chat);
    const state = Object.keys(changes).length ? changes : undefined;
    if (events.length || state || draft !== undefined) {
      void this.view.applyBatch({ seq: ++this.#sequenceNumber, events, state, draft });
    }
  }

  #computeStateDelta(chat: Chat): Partial<PanelState> {
    this.#sentRevision = chat.revision;
    const { state: chatState } = chat;
    const state: PanelState = {
      ...chatState,
      commands: mergeBuiltInCommands(chatState.commands),
      changes: chat.review.visibleFiles.map(({ path, added, removed }) => ({ path, added, removed })),
      activeFile: this.services.activeFile.chip,
      banner: process.env.PILLION_BANNER ?? null,
    };
    const changedEntries = Object.entries(state).filter(([key, value]) => {
      const json = JSON.stringify(value);
      return this.#sentState?.get(key) !== json && this.#sentState?.set(key, json);
    });
    return Object.fromEntries(changedEntries);
  }
}

const PRELOAD_DELAY_MS = 30;
