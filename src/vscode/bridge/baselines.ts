import { createHash } from "node:crypto";
import * as vscode from "vscode";
import { readDiskText } from "./text-codec";

/** The merge base of one document: the newest content of its file that the buffer includes. */
export class Baseline {
  /** `undefined` if the buffer was already dirty when it was first seen, and its base could not be recovered. */
  text: string | undefined;
  #previousText: string | undefined;
  /** Hashes of the buffer's recent versions, oldest first. A save during typing writes one of them. */
  #versionHashes: string[] = [];
  /** The API reports `isDirty: false` after every save, also when the user typed during it. */
  #wasEditedDuringSave = false;

  constructor(
    private readonly document: vscode.TextDocument,
    private readonly onDidChange: () => void,
  ) {
    this.text = document.isDirty ? undefined : document.getText();
    this.#previousText = this.text;
  }

  get isDirty(): boolean {
    return this.document.isDirty || this.#wasEditedDuringSave;
  }

  /** Directly after a reload from disk, the text that it replaced. */
  get previousText(): string | undefined {
    return this.#previousText;
  }

  setText(text: string | undefined): void {
    this.text = text;
    this.#previousText = text;
    this.onDidChange();
  }

  /** Call when no save is in progress. A file that returns to a discarded version is then an external change. */
  discardVersions(): void {
    this.#versionHashes = [];
  }

  /** If `diskText` is a recent version of the buffer, makes it the base and returns `true`. */
  acceptSavedText(diskText: string): boolean {
    const index = this.#versionHashes.lastIndexOf(hashText(diskText));
    if (index < 0) {
      return false;
    }
    this.#versionHashes.splice(0, index + 1);
    this.setText(diskText);
    return true;
  }

  /**
   * The first keystroke in a clean buffer arrives with `isDirty: false`, like a reload from disk. Only the event that
   * follows, which has no content changes, tells them apart.
   */
  handleChange({ contentChanges }: vscode.TextDocumentChangeEvent): void {
    const bufferText = this.document.getText();
    if (contentChanges.length && bufferText !== this.text) {
      this.#versionHashes = [...this.#versionHashes.slice(-MAX_VERSIONS), hashText(bufferText)];
    }
    if (!this.document.isDirty) {
      this.#previousText = this.text;
      this.text = bufferText;
      this.#wasEditedDuringSave = false;
    } else if (!contentChanges.length) {
      this.#versionHashes = [hashText(bufferText)];
      this.setText(this.#previousText);
    }
  }

  /** A save that leaves the buffer clean sends two change events first. One that typing overtook sends only one. */
  async handleSave(): Promise<void> {
    this.#wasEditedDuringSave = this.#previousText !== this.text;
    this.setText(this.#previousText);
    if (!this.#wasEditedDuringSave) {
      this.#versionHashes = [];
      return;
    }
    const diskText = await readDiskText(this.document).catch(() => undefined);
    if (diskText !== undefined) {
      this.acceptSavedText(diskText);
    }
  }
}

/** Tracks a `Baseline` for each open file from activation on, since it cannot be derived once the file has changed. */
export class Baselines implements vscode.Disposable {
  readonly #baselines = new Map<vscode.TextDocument, Baseline>();
  readonly #subscriptions: vscode.Disposable[];

  constructor(private readonly storage: vscode.Memento) {
    const { workspace } = vscode;
    this.#subscriptions = [
      workspace.onDidOpenTextDocument((document) => this.#addDocument(document)),
      workspace.onDidChangeTextDocument((event) => this.get(event.document)?.handleChange(event)),
      workspace.onDidSaveTextDocument((document) => this.get(document)?.handleSave()),
      // A change of language also closes and opens the document, but leaves `isClosed` false.
      workspace.onDidCloseTextDocument((document) => document.isClosed && this.#baselines.delete(document)),
    ];
    for (const document of workspace.textDocuments) {
      this.#addDocument(document);
    }
  }

  get(document: vscode.TextDocument): Baseline | undefined {
    return this.#baselines.get(document);
  }

  /** Whether the file at `uri` has a dirty buffer and content that did not come from that buffer. */
  async hasExternalChange(uri: vscode.Uri): Promise<boolean> {
    for (const [document, baseline] of this.#baselines) {
      if (baseline.isDirty && document.uri.toString() === uri.toString()) {
        const diskText = await readDiskText(document).catch(() => undefined);
        return diskText !== undefined && diskText !== baseline.text && !baseline.acceptSavedText(diskText);
      }
    }
    return false;
  }

  dispose(): void {
    vscode.Disposable.from(...this.#subscriptions).dispose();
  }

  #addDocument(document: vscode.TextDocument): void {
    if (document.uri.scheme !== "file" || this.#baselines.has(document)) {
      return;
    }
    // Hot exit restores dirty buffers. The stored hash shows whether the file is still their base.
    const key = `baseline:${document.uri.toString()}`;
    const storedHash = this.storage.get<string>(key);
    const baseline: Baseline = new Baseline(document, () => {
      const { isDirty, text } = baseline;
      void this.storage.update(key, isDirty && text !== undefined ? hashText(text) : undefined);
    });
    this.#baselines.set(document, baseline);
    if (storedHash === undefined) {
      return;
    }
    // A restored buffer may be announced as clean, and marked dirty by the next event.
    baseline.setText(undefined);
    const restoreBaseline = (diskText: string) => {
      if (hashText(diskText) === storedHash || diskText === document.getText()) {
        baseline.setText(diskText);
      }
    };
    readDiskText(document).then(restoreBaseline, () => undefined);
  }
}

const MAX_VERSIONS = 200;

function hashText(text: string): string {
  return createHash("sha256").update(text).digest("base64");
}
