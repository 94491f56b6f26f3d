import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { Chat } from "../../core/chat/chat";
import { getErrorMessage } from "../../core/base/errors";
import type { Note } from "../../core/memory/store";
import { getFirstLine } from "../../shared/text";
import { createCommandReference, type CommandHandlers } from "../command-map";
import { escapeLinksAndIcons, showNotification } from "../notify";
import type { Services } from "../services";

/** Registers the tree view of the project's notes, and returns its commands. */
export function registerMemoryView(
  services: Pick<Services, "workspace" | "documents" | "registerDisposable" | "showError">,
) {
  const { workspace, documents, registerDisposable } = services;
  const { memory } = workspace;
  const changeEmitter = registerDisposable(new vscode.EventEmitter<void>());
  let query = "";

  async function getChildren(parent?: Note): Promise<Note[]> {
    if (parent) {
      return [];
    }
    try {
      const terms = query.toLowerCase().split(/\s+/);
      const notes = (await memory.listNotes()).filter(({ text }) =>
        terms.every((term) => text.toLowerCase().includes(term)),
      );
      view.message = query ? escapeLinksAndIcons(t("{0} found for “{1}”.", notes.length, query)) : "";
      return notes;
    } catch (error) {
      view.message = escapeLinksAndIcons(getErrorMessage(error));
      return [];
    }
  }

  function getTreeItem(note: Note): vscode.TreeItem {
    return {
      id: note.id,
      label: escapeLinksAndIcons(getFirstLine(note.text, 100)),
      description: new Date(note.at).toLocaleDateString(vscode.env.language),
      tooltip: escapeLinksAndIcons(note.text.slice(0, 1000)),
      iconPath: new vscode.ThemeIcon(note.files.length ? "file" : "note"),
      contextValue: "note",
      command: createCommandReference(t("Open"), "openNote", [note]),
    };
  }

  const view = registerDisposable(
    vscode.window.createTreeView("pillion.memory", {
      treeDataProvider: { onDidChangeTreeData: changeEmitter.event, getChildren, getTreeItem },
    }),
  );
  function getStatusLabel(): string {
    if (!memory.isEnabled) {
      return t("off");
    }
    if (memory.isOffline) {
      return t("agentmemory is offline");
    }
    return memory.isRemote ? "agentmemory" : "";
  }
  function updateView(): void {
    view.description = getStatusLabel();
    void vscode.commands.executeCommand("setContext", "pillion.memoryConnected", memory.isRemote);
    changeEmitter.fire();
  }
  registerDisposable(memory.onDidChange(updateView));
  registerDisposable(view.onDidChangeVisibility(updateView));
  updateView();

  return {
    openNote: ({ id, text }: Note) => documents.showDocument(t("Note"), id, text),
    async searchMemory() {
      query =
        (
          await vscode.window.showInputBox({
            title: t("Search the notes"),
            prompt: t("Leave it empty to show all."),
            value: query,
          })
        )?.trim() ?? query;
      changeEmitter.fire();
      await vscode.commands.executeCommand("pillion.memory.focus");
    },
    async forgetNote({ id }: Pick<Note, "id">, chat?: unknown) {
      const note = (await memory.listNotes()).find((candidate) => candidate.id === id);
      await memory.deleteNote(id);
      if (!note) {
        return showNotification(services, "info", t("That note is already forgotten."));
      }
      if (chat instanceof Chat) {
        chat.emit({ type: "memory", what: "forgotten", text: note.text, noteId: id });
      } else {
        showNotification(services, "info", t("Forgotten."), {
          [t("Undo")]: () => memory.saveNote(note.text, note.files),
        });
      }
    },
  } satisfies Partial<CommandHandlers>;
}
