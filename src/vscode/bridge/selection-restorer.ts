import * as vscode from "vscode";
import { createOffsetMapper } from "../../core/tools/text-merge";
import type { Baselines } from "./baselines";

interface Reload {
  version: number;
  previousText: string;
  selections: readonly vscode.Selection[];
}

/**
 * VS Code reloads a clean buffer with one edit from its first changed line to its last, which moves a cursor in between
 * to the line below. This moves each selection back to its text.
 */
export class SelectionRestorer implements vscode.Disposable {
  readonly #reloads = new WeakMap<vscode.TextEditor, Reload>();
  readonly #subscriptions = [
    vscode.workspace.onDidChangeTextDocument((event) => this.#handleDocumentChange(event)),
    vscode.window.onDidChangeTextEditorSelection((event) => this.#handleSelectionChange(event)),
  ];

  constructor(
    private readonly baselines: Baselines,
    private readonly isSharedWithAgent: (document: vscode.TextDocument) => Promise<boolean>,
  ) {}

  dispose(): void {
    vscode.Disposable.from(...this.#subscriptions).dispose();
  }

  /** The editors still have their earlier selections during this event. */
  #handleDocumentChange({ document, contentChanges: [change], reason }: vscode.TextDocumentChangeEvent): void {
    const previousText = this.baselines.get(document)?.previousText;
    if (!change || document.isDirty || reason !== undefined || previousText === undefined) {
      return;
    }
    // After Revert File, `previousText` is not the text that the buffer had.
    if (previousText.length - change.rangeLength + change.text.length !== document.getText().length) {
      return;
    }
    for (const editor of vscode.window.visibleTextEditors.filter((candidate) => candidate.document === document)) {
      this.#reloads.set(editor, { version: document.version, previousText, selections: editor.selections });
    }
  }

  async #handleSelectionChange({ textEditor, selections, kind }: vscode.TextEditorSelectionChangeEvent): Promise<void> {
    const { document } = textEditor;
    const reload = this.#reloads.get(textEditor);
    this.#reloads.delete(textEditor);
    if (!reload || kind !== undefined || !(await this.isSharedWithAgent(document))) {
      return;
    }
    const hasMoved = !selections[0]?.isEqual(textEditor.selection);
    // The first edit of a clean buffer looks like a reload until the buffer is marked dirty.
    if (document.isDirty || document.version !== reload.version || hasMoved) {
      return;
    }
    const lines = reload.previousText.split("\n");
    const mapOffset = createOffsetMapper(reload.previousText, document.getText());
    const mapPosition = ({ line, character }: vscode.Position) => {
      const offset = lines.slice(0, line).reduce((sum, { length }) => sum + length + 1, character);
      return document.positionAt(mapOffset(offset));
    };
    textEditor.selections = reload.selections.map(
      ({ anchor, active }) => new vscode.Selection(mapPosition(anchor), mapPosition(active)),
    );
  }
}
