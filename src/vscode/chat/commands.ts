import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import type { ChatFiles } from "../../core/chat/chat-files";
import { exportChat } from "../../core/chat/export";
import { PillionError } from "../../core/base/errors";
import { formatCommandLine } from "../../core/approval/shell";
import type { Attachment } from "../../shared/transcript";
import type { CommandHandlers, CodeActionTarget } from "../command-map";
import { escapeLinksAndIcons } from "../notify";
import type { Services } from "../services";
import {
  createFileAttachment,
  createDiagnosticAttachments,
  createRangeAttachment,
  createTerminalAttachment,
  getFullLineRange,
} from "./attachments";
import type { PanelManager } from "./panels";

export function createChatCommands(services: Pick<Services, "workspace" | "terminal"> & { panels: PanelManager }) {
  const { panels, workspace, terminal } = services;

  async function attachToCurrentChat(
    createAttachments: (files: ChatFiles) => Attachment[] | Promise<Attachment[]>,
  ): Promise<void> {
    const chat = panels.currentChat;
    for (const attachment of await createAttachments(chat.files)) {
      chat.outbox.addAttachment(attachment);
    }
    await panels.revealChat(chat.id);
  }

  async function submitPrompt(text: string, createAttachments: (files: ChatFiles) => Attachment[]): Promise<void> {
    const chat = panels.currentChat.traits.isInteractive
      ? panels.currentChat
      : workspace.chats.get(panels.createChat());
    chat.submit({ text, attachments: createAttachments(chat.files) });
    await panels.revealChat(chat.id);
  }

  async function startChat(agentId: unknown, { inTab }: { inTab: boolean }): Promise<void> {
    const { defaultAgent } = workspace.settings;
    const usableAgents = workspace.agents
      .listUsable()
      .sort((left, right) => Number(right.id === defaultAgent) - Number(left.id === defaultAgent));
    const rows = usableAgents.map(({ id, name, command, args }) => ({
      id,
      label: escapeLinksAndIcons(name),
      description: escapeLinksAndIcons(formatCommandLine([command, ...args])),
    }));
    const onlyAgentId = rows.length < 2 ? (rows[0]?.id ?? defaultAgent) : undefined;
    const preselectedId = typeof agentId === "string" ? agentId : onlyAgentId;
    const id = preselectedId ?? (await vscode.window.showQuickPick(rows, { title: t("New chat with") }))?.id;
    if (id) {
      await panels.revealChat(panels.createChat(id), { inTab });
    }
  }

  return {
    async openChat() {
      // If the chat fails to open, the view displays the error.
      const id = await Promise.resolve()
        .then(() => panels.currentChat.id)
        .catch(() => undefined);
      await (id ? panels.revealChat(id) : vscode.commands.executeCommand("pillion.chat.focus"));
    },
    newChat: (agentId?: unknown) => startChat(agentId, { inTab: false }),
    newChatTab: () => startChat(undefined, { inTab: true }),
    moveChatToTab: () => panels.revealChat(panels.currentChat.id, { inTab: true }),
    findInChat: () => panels.revealChat(panels.currentChat.id, { focus: "find" }),
    stop: () => panels.currentChat.cancel(),

    async exportChat() {
      const chat = panels.currentChat;
      chat.transcript.flush();
      const content = exportChat(chat.title, chat.transcript.log, workspace.roots);
      await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "markdown", content }));
    },

    addSelection() {
      const { document, selections } = getActiveEditorOrThrow();
      const ranges = selections.filter(({ isEmpty }) => !isEmpty);
      return attachToCurrentChat((files) =>
        (ranges.length ? ranges : [undefined]).map((range) => createRangeAttachment(files, document, range)),
      );
    },
    addFile: (uri?: vscode.Uri, selectedUris?: unknown) =>
      attachToCurrentChat((files) =>
        Promise.all(getTargetUris(uri, selectedUris).map((item) => createFileAttachment(files, item))),
      ),
    addTerminalOutput: () => attachToCurrentChat((files) => [createTerminalAttachment(files, terminal)]),

    explain() {
      const { document, selection } = getActiveEditorOrThrow();
      return submitPrompt(t("Explain this code."), (files) => [
        createRangeAttachment(files, document, selection.isEmpty ? undefined : selection),
      ]);
    },

    async fixProblem(target?: CodeActionTarget) {
      const document = target?.range
        ? await vscode.workspace.openTextDocument(target.uri)
        : getActiveEditorOrThrow().document;
      const { start, end } = target?.range ?? getActiveEditorOrThrow().selection;
      await submitPrompt(t("Fix this problem."), (files) => {
        const problems = createDiagnosticAttachments(
          files,
          document.uri,
          getFullLineRange(document, start.line, end.line),
        );
        if (!problems.length) {
          throw new PillionError("bad-input", t("There is no error or warning on this line."));
        }
        return [
          ...problems,
          createRangeAttachment(files, document, getFullLineRange(document, start.line - 3, end.line + 3)),
        ];
      });
    },
  } satisfies Partial<CommandHandlers>;
}

export function getActiveEditorOrThrow(): vscode.TextEditor {
  const editor = vscode.window.activeTextEditor;
  if (!editor) {
    throw new PillionError("bad-input", t("Open a file first."));
  }
  return editor;
}

/** Returns the URIs that a command targets: the Explorer selection, else `uri`, else the active editor's file. */
export function getTargetUris(uri: unknown, selectedUris: unknown): vscode.Uri[] {
  const uris = (Array.isArray(selectedUris) && selectedUris.length ? selectedUris : [uri]).filter(
    (item) => item instanceof vscode.Uri,
  );
  return uris.length ? uris : [getActiveEditorOrThrow().document.uri];
}
