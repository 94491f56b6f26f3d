import * as vscode from "vscode";
import { isSensitiveFile } from "../../core/base/secret-files";
import type { Chat } from "../../core/chat/chat";

import type { PanelState } from "../../shared/protocol";
import type { Attachment } from "../../shared/transcript";
import { formatAttachmentLabel, createLinkAttachment, createRangeAttachment } from "./attachments";

/** Tracks the active file, which is attached to each message: as text if it has a selection, or else as a path. */
export class ActiveFileTracker implements vscode.Disposable {
  #lastEditor = vscode.window.activeTextEditor;
  #isDisabled = false;
  #allowedSensitivePath: string | undefined;
  readonly #listeners: vscode.Disposable[];

  constructor(private readonly onChange: () => void) {
    let previousChipJson = "";
    const update = () => {
      // Focusing a chat tab clears `activeTextEditor`, so keep the previous editor.
      this.#lastEditor = vscode.window.activeTextEditor ?? this.#lastEditor;
      const chipJson = JSON.stringify(this.chip);
      if (chipJson !== previousChipJson) {
        previousChipJson = chipJson;
        onChange();
      }
    };
    const { window } = vscode;
    this.#listeners = [
      window.onDidChangeActiveTextEditor(update),
      window.onDidChangeTextEditorSelection(update),
      window.onDidChangeVisibleTextEditors(update),
    ];
  }

  get chip(): PanelState["activeFile"] {
    const editor = this.#editor;
    if (!editor) {
      return null;
    }
    const { document, selection } = editor;
    const on = isSensitiveFile(document.fileName)
      ? this.#allowedSensitivePath === document.fileName
      : !this.#isDisabled;
    return { label: formatAttachmentLabel(document.uri, selection.isEmpty ? undefined : selection), on };
  }

  toggle(): void {
    const fileName = this.#editor?.document.fileName ?? "";
    if (isSensitiveFile(fileName)) {
      this.#allowedSensitivePath = this.#allowedSensitivePath === fileName ? undefined : fileName;
    } else {
      this.#isDisabled = !this.#isDisabled;
    }
    this.onChange();
  }

  createAttachments(chat: Chat): Attachment[] {
    const editor = this.#editor;
    if (!editor || !this.chip?.on || chat.record.attachments.some(({ path }) => path === editor.document.fileName)) {
      return [];
    }
    const { document, selection } = editor;
    return [
      selection.isEmpty ? createLinkAttachment(document.uri) : createRangeAttachment(chat.files, document, selection),
    ];
  }

  dispose(): void {
    for (const listener of this.#listeners) {
      listener.dispose();
    }
  }

  get #editor(): vscode.TextEditor | undefined {
    const editor = vscode.window.visibleTextEditors.find(({ document }) => document === this.#lastEditor?.document);
    return editor?.document.uri.scheme === "file" && vscode.workspace.getWorkspaceFolder(editor.document.uri)
      ? editor
      : undefined;
  }
}
