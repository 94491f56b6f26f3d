import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { raceTimeout } from "../../core/base/async";
import { PillionError, getErrorMessage } from "../../core/base/errors";
import { isPathInside, resolveSymlinks } from "../../core/base/paths";
import type { Workspace } from "../../core/workspace";
import type { Baselines } from "./baselines";
import { SelectionRestorer } from "./selection-restorer";
import { SyncedBuffer } from "./synced-buffer";

/** Routes the editor's events and the core's save requests to the `SyncedBuffer` of each open file. */
export class BufferSync implements vscode.Disposable {
  readonly #buffers = new WeakMap<vscode.TextDocument, SyncedBuffer>();
  readonly #merging = new Set<SyncedBuffer>();
  readonly #subscriptions: vscode.Disposable[];
  /** File watchers miss excluded directories and symlink targets. Only dirty buffers cost a `stat`. */
  readonly #pollTimer = setInterval(() => this.#mergeExternalChanges(), POLL_INTERVAL_MS);

  constructor(
    private readonly workspace: Workspace,
    private readonly baselines: Baselines,
  ) {
    this.#subscriptions = [
      new SelectionRestorer(baselines, async (document) => this.#getBuffer(document)?.checkSharedWithAgent() ?? false),
      workspace.reviews.onDidChange(() => {
        this.#mergeExternalChanges();
        // VS Code reloads a hidden buffer when it is shown.
        for (const { document } of vscode.window.visibleTextEditors) {
          void this.#logFailure(this.#getBuffer(document)?.reloadIfSymlinked());
        }
      }),
      vscode.workspace.onWillSaveTextDocument((event) =>
        event.waitUntil(
          raceTimeout(WILL_SAVE_TIMEOUT_MS, this.#logFailure(this.#getBuffer(event.document)?.handleWillSave())),
        ),
      ),
      vscode.workspace.onDidSaveTextDocument((document) => this.#getBuffer(document)?.handleDidSave()),
      vscode.window.onDidChangeActiveTextEditor(
        (editor) => editor && this.#logFailure(this.#getBuffer(editor.document)?.clearDirtyMarker()),
      ),
    ];
  }

  /** See `EditorIntegration.saveDirtyBuffers`. */
  async save(paths: string[]): Promise<void> {
    const targets = await Promise.all(paths.map((path) => resolveSymlinks(path)));
    const { textDocuments, notebookDocuments } = vscode.workspace;
    const errors: string[] = [];
    for (const document of [...textDocuments, ...notebookDocuments].filter(({ uri }) => uri.scheme === "file")) {
      const realPath = await resolveSymlinks(document.uri.fsPath);
      if (!targets.some((target) => isPathInside(target, realPath))) {
        continue;
      }
      try {
        await ("notebookType" in document ? saveNotebook(document) : this.#getBuffer(document)?.save());
      } catch (error) {
        this.workspace.log.warn(getErrorMessage(error));
        if (targets.includes(realPath)) {
          errors.push(t("{0} has unsaved changes that could not be saved. Save or revert it first.", realPath));
        }
      }
    }
    if (errors.length) {
      throw new PillionError("save-failed", errors.join("\n"));
    }
  }

  dispose(): void {
    clearInterval(this.#pollTimer);
    vscode.Disposable.from(...this.#subscriptions).dispose();
  }

  #mergeExternalChanges(): void {
    for (const document of vscode.workspace.textDocuments) {
      const buffer = this.#getBuffer(document);
      if (buffer?.hasUnsavedChanges && !this.#merging.has(buffer)) {
        this.#merging.add(buffer);
        void this.#logFailure(buffer.mergeExternalChange()).then(() => this.#merging.delete(buffer));
      }
    }
  }

  #getBuffer(document: vscode.TextDocument): SyncedBuffer | undefined {
    const baseline = this.baselines.get(document);
    if (baseline && !this.#buffers.has(document)) {
      this.#buffers.set(document, new SyncedBuffer(document, baseline, this.workspace));
    }
    return this.#buffers.get(document);
  }

  async #logFailure(operation: Promise<void> | undefined): Promise<void> {
    await operation?.catch((error) => this.workspace.log.warn(getErrorMessage(error)));
  }
}

const POLL_INTERVAL_MS = 250;
/** After 1500 ms VS Code skips the other will-save listeners, and after the fourth time it ignores this one for good. */
const WILL_SAVE_TIMEOUT_MS = 1400;

/** Only its serializer can turn a notebook into bytes, so this is an ordinary save. */
async function saveNotebook(notebook: vscode.NotebookDocument): Promise<void> {
  // A save also returns `false` when the user has typed during it.
  if (notebook.isDirty && !(await notebook.save()) && !(await notebook.save())) {
    throw new Error(`NotebookDocument.save failed for ${notebook.uri.fsPath}`);
  }
}
