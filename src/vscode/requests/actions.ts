import { t } from "@vscode/l10n";
import type { Chat } from "../../core/chat/chat";
import { getAllowLabel, getDetailsLabel, getSandboxOffer } from "../../shared/labels";
import type { PendingRequest, PermissionRequest, RequestAnswer } from "../../shared/requests";
import { escapeInvisibleCharacters } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import { showNotification } from "../notify";
import type { Services } from "../services";
import { promptForFormFields } from "./question-steps";
import { pickRule } from "./rule-picker";

export interface ChatRequest {
  chat: Chat;
  request: PendingRequest;
}

/** What the buttons of a native dialog, and the rows of Answer Pending Request, do with a request. */
export class RequestActions {
  readonly #detailedRequestIds = new Set<string>();

  constructor(
    private readonly services: Pick<Services, "workspace" | "documents" | "registerDisposable" | "showError"> & {
      panels: PanelManager;
    },
  ) {
    services.registerDisposable(services.panels.onDidChange(() => this.#closeResolvedDetails()));
  }

  /** The request that each chat's card shows. */
  get currentRequests(): ChatRequest[] {
    return this.services.workspace.chats.openChats.flatMap((chat) => {
      const request = chat.controller.requests.current;
      return request ? { chat, request } : [];
    });
  }

  isPending(requestId: string): boolean {
    return this.services.workspace.chats.openChats.some(({ controller }) =>
      controller.requests.pending.some(({ id }) => id === requestId),
    );
  }

  /** Returns the actions for `request`, keyed by button label. The last one does not answer it. */
  getActions({ chat, request }: ChatRequest): Record<string, () => unknown> {
    if (request.type === "question") {
      return {
        [t("Answer")]: () => this.#runIfPending(request, () => promptForFormFields(chat, request.id)),
        [t("Show in Chat")]: () => this.showInChat({ chat, request }),
      };
    }
    const submitAnswer = (answer: RequestAnswer) => this.answerRequest(chat, request, answer);
    const actions: Record<string, () => unknown> = {};
    if (request.alternativeLabel) {
      actions[request.alternativeLabel] = () => submitAnswer({ type: "alternative" });
    }
    actions[getAllowLabel(request)] = () => submitAnswer({ type: "allow" });
    if (request.scopes.length) {
      actions[t("Always allow")] = () => this.#runIfPending(request, () => pickRule(request, submitAnswer));
    }
    if (request.sandboxOffer === "prominent") {
      actions[getSandboxOffer().label] = () => submitAnswer({ type: "enableSandbox" });
    }
    actions[t("Reject")] = () => submitAnswer({ type: "reject" });
    actions[getDetailsLabel(request)] = () =>
      this.#runIfPending(request, () =>
        Promise.all([
          this.showDetails(chat, request),
          this.services.panels.isVisible(chat) || this.showInChat({ chat, request }),
        ]),
      );
    return actions;
  }

  answerRequest(chat: Chat, request: PendingRequest, answer: RequestAnswer): void {
    const errorMessage = chat.controller.requests.submitAnswer(request.id, answer);
    if (errorMessage) {
      showNotification(this.services, "info", errorMessage);
    }
  }

  showInChat({ chat, request }: ChatRequest): Promise<void> {
    chat.controller.requests.selectRequest(request.id);
    return this.services.panels.revealChat(chat.id, { focus: "request" });
  }

  async showDetails(chat: Chat, request: PermissionRequest): Promise<void> {
    const { documents } = this.services;
    this.#detailedRequestIds.add(request.id);
    const pairs = chat.controller.requests.getFileChanges(request.id).map(({ path, before, after }, index) => {
      const createSideUri = (name: string, text: string | null) =>
        documents.registerDocument(path, `${request.id}-${index}-${name}`, () => text ?? "");
      return { path, left: createSideUri("now", before), right: createSideUri("proposed", after) };
    });
    if (pairs.length) {
      await documents.showDiffs(t("Proposed edit"), pairs);
    } else {
      await documents.showDocument(
        request.kind === "command" ? "command.sh" : "request.txt",
        request.id,
        escapeInvisibleCharacters(request.subject),
      );
    }
  }

  #closeResolvedDetails(): void {
    for (const id of this.#detailedRequestIds) {
      if (!this.isPending(id)) {
        this.#detailedRequestIds.delete(id);
        this.services.documents.closeDocuments(id);
      }
    }
  }

  #runIfPending({ id }: PendingRequest, action: () => unknown): unknown {
    return this.isPending(id)
      ? action()
      : showNotification(this.services, "info", t("That request was already answered."));
  }
}
