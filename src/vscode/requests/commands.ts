import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import type { Chat } from "../../core/chat/chat";
import { getRequestSubject } from "../../shared/labels";
import { truncateLine } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers } from "../command-map";
import { escapeLinksAndIcons, showNotification, pickAction, type ActionRow } from "../notify";
import type { Services } from "../services";
import type { ChatRequest, RequestActions } from "./actions";
import { formatDialogTitle } from "./dialog-text";
import { pickApprovalLevel } from "./level-picker";
import { manageRules } from "./manage-rules";

export function createApprovalCommands(
  services: Pick<Services, "workspace" | "executeCommand" | "showError"> & { panels: PanelManager },
  actions: RequestActions,
) {
  const { panels } = services;

  /** Prefers the current chat, whose card the user sees. */
  function findWaitingRequest(): ChatRequest | undefined {
    const { currentRequests } = actions;
    return currentRequests.find(({ chat }) => chat === panels.existingCurrentChat) ?? currentRequests[0];
  }

  return {
    manageRules: () => manageRules(services),

    async answerRequest() {
      const waiting = findWaitingRequest();
      if (!waiting) {
        return showNotification(services, "info", t("Nothing is waiting for an answer."));
      }
      const { chat, request } = waiting;
      const rows: ActionRow[] = Object.entries(actions.getActions(waiting)).map(([label, run]) => ({ label, run }));
      if (request.type === "question") {
        return rows[0]?.run?.();
      }
      const rejectWithReason = async () => {
        const reason = await vscode.window.showInputBox({
          title: t("Why not? The agent gets your words and carries on."),
          ignoreFocusOut: true,
        });
        if (reason !== undefined) {
          actions.answerRequest(chat, request, { type: "reject", reason });
        }
      };
      // The read-only details row comes first, so that an accidental Enter does not answer the request.
      const details = rows
        .splice(-1)
        .map((row) => ({ ...row, detail: escapeLinksAndIcons(truncateLine(getRequestSubject(request), 60)) }));
      const allRows = [...details, ...rows, { label: t("Reject with a reason…"), run: rejectWithReason }];
      // When the palette closes, a chat's webview regains the focus asynchronously, which would dismiss the quick pick.
      return pickAction(formatDialogTitle(waiting), allRows, { ignoreFocusOut: true });
    },

    async showWaiting() {
      const waiting = findWaitingRequest();
      if (waiting) {
        await actions.showInChat(waiting);
      }
    },

    async showRequest(chat: Chat, id: string) {
      const request = chat.controller.requests.pending.find((candidate) => candidate.id === id);
      if (request?.type === "permission") {
        await actions.showDetails(chat, request);
      }
    },

    setApprovals: (argument?: unknown) => pickApprovalLevel(services, panels.resolveChat(argument)),
  } satisfies Partial<CommandHandlers>;
}
