import { basename } from "node:path";
import * as vscode from "vscode";

/** Provides read-only virtual documents, such as diff sides, full command lines and long tool output. */
export class VirtualDocuments implements vscode.Disposable {
  readonly #contentProviders = new Map<string, () => string>();
  readonly #changeEmitter = new vscode.EventEmitter<vscode.Uri>();
  readonly #provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: this.#changeEmitter.event,
    provideTextDocumentContent: (uri) => this.#contentProviders.get(uri.toString())?.() ?? "",
  });

  /**
   * Registers a virtual document. `path` determines its title and language; `key` distinguishes documents with the
   * same `path`.
   */
  registerDocument(path: string, key: string, getContent: () => string): vscode.Uri {
    const uri = vscode.Uri.file(path).with({ scheme: SCHEME, query: key });
    this.#contentProviders.delete(uri.toString());
    this.#contentProviders.set(uri.toString(), getContent);
    const [oldestUri = ""] = this.#contentProviders.keys();
    if (this.#contentProviders.size > MAX_DOCUMENTS) {
      this.#contentProviders.delete(oldestUri);
    }
    this.#changeEmitter.fire(uri);
    return uri;
  }

  /** Reloads the content of the open documents registered under `key`. */
  refreshDocuments(key: string): void {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === SCHEME && uri.query === key) {
        this.#changeEmitter.fire(uri);
      }
    }
  }

  async showDocument(name: string, key: string, text: string | (() => string)): Promise<void> {
    await vscode.window.showTextDocument(
      this.registerDocument(`/${name}`, key, typeof text === "string" ? () => text : text),
    );
  }

  /**
   * Opens `pairs` in the multi-file diff editor if `layout` is "multiFile", or else the first pair in the diff editor.
   */
  async showDiffs(
    title: string,
    pairs: { path: string; left: vscode.Uri; right: vscode.Uri }[],
    layout: DiffLayout = pairs.length > 1 ? "multiFile" : "singleFile",
  ): Promise<void> {
    const [firstPair] = pairs;
    if (layout === "multiFile") {
      await vscode.commands.executeCommand(
        "vscode.changes",
        title,
        pairs.map(({ path, left, right }) => [vscode.Uri.file(path), left, right]),
      );
    } else if (firstPair) {
      await vscode.commands.executeCommand(
        "vscode.diff",
        firstPair.left,
        firstPair.right,
        `${basename(firstPair.path)} (${title})`,
      );
    }
  }

  /** Closes and unregisters the documents whose key starts with `key`. */
  closeDocuments(key: string): void {
    const matchesKey = (uri: vscode.Uri | undefined) => uri?.scheme === SCHEME && uri.query.startsWith(key);
    const tabs = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(({ input }) => {
        const { uri, modified, textDiffs } = (input ?? {}) as {
          uri?: vscode.Uri;
          modified?: vscode.Uri;
          textDiffs?: vscode.TabInputTextDiff[];
        };
        return [uri, modified, textDiffs?.[0]?.modified].some(matchesKey);
      });
    if (tabs.length) {
      const preserveFocus = true;
      void vscode.window.tabGroups.close(tabs, preserveFocus);
    }
    for (const name of this.#contentProviders.keys()) {
      if (matchesKey(vscode.Uri.parse(name))) {
        this.#contentProviders.delete(name);
      }
    }
  }

  dispose(): void {
    this.#provider.dispose();
    this.#changeEmitter.dispose();
  }
}

export type DiffLayout = "singleFile" | "multiFile";

const SCHEME = "pillion";
const MAX_DOCUMENTS = 20_000;
