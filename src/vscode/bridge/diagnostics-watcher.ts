import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { waitUntil, raceTimeout } from "../../core/base/async";
import { formatDiagnostics } from "../chat/attachments";
import { getSetting } from "../settings";

/** Finds the errors that an edit has caused, by comparing the language servers' diagnostics before and after. */
export class DiagnosticsWatcher {
  /** Consecutive diagnostics timeouts by language id. Waiting for a language without a server only delays the agent. */
  readonly #timeoutCounts = new Map<string, number>();
  /** Language ids whose server has published diagnostics. It sends no event if they are unchanged. */
  readonly #responsiveLanguages = new Set<string>();
  #openedTabUris: string[] = [];

  async watchFiles(paths: string[]): Promise<() => Promise<string | undefined>> {
    if (getSetting("shareProblems") === false) {
      return async () => undefined;
    }
    const uris = paths.slice(0, MAX_FILES).map((path) => vscode.Uri.file(path));
    // Opening waits for the workbench, which continuous typing can delay without limit.
    const openDocument = (uri: vscode.Uri) => raceTimeout(OPEN_TIMEOUT_MS, this.openInBackground(uri));
    const documents = await Promise.all(uris.map(openDocument));
    const versions = documents.map((document) => document?.version);
    const previousKeysByUri = new Map(
      vscode.languages
        .getDiagnostics()
        .map(([uri, diagnostics]) => [uri.toString(), diagnostics.map(getDiagnosticKey)]),
    );
    return async () => {
      const diagnosticUpdates = uris.map(async (uri, index) => {
        const document = documents[index];
        if (!document || !existsSync(uri.fsPath)) {
          return openDocument(uri);
        }
        await waitUntil(RELOAD_TIMEOUT_MS, () => document.version !== versions[index]);
        return this.#waitForDiagnostics(document, DIAGNOSTICS_TIMEOUT_MS);
      });
      await Promise.all(diagnosticUpdates);
      const newErrors = vscode.languages.getDiagnostics().map(([uri, diagnostics]) => {
        // An edit shifts lines, so errors are compared as a multiset of source and message.
        const previousKeys = previousKeysByUri.get(uri.toString()) ?? [];
        const isNew = (error: vscode.Diagnostic) =>
          !previousKeys.includes(getDiagnosticKey(error)) ||
          !previousKeys.splice(previousKeys.indexOf(getDiagnosticKey(error)), 1);
        return [
          uri,
          diagnostics.filter(
            (diagnostic) => diagnostic.severity === vscode.DiagnosticSeverity.Error && isNew(diagnostic),
          ),
        ] as const;
      });
      const text = formatDiagnostics(
        newErrors.filter(([uri]) => uri.scheme === "file" && vscode.workspace.getWorkspaceFolder(uri)),
        MAX_REPORTED_ERRORS,
      );
      return text ? `The editor reports new errors since this edit:\n${text}` : undefined;
    };
  }

  /**
   * Opens `uri` in a background tab, since language servers check only files with a tab. Returns `undefined` if no
   * server handles it.
   */
  async openInBackground(uri: vscode.Uri): Promise<vscode.TextDocument | undefined> {
    if (!vscode.workspace.getWorkspaceFolder(uri)) {
      return undefined;
    }
    const document = await Promise.resolve(vscode.workspace.openTextDocument(uri)).catch(() => undefined);
    if (!document || !this.#hasLanguageServer(document)) {
      return undefined;
    }
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const findTab = (uriString: string) =>
      tabs.find(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uriString);
    if (findTab(uri.toString())) {
      return document;
    }
    const isFirstWait = !this.#timeoutCounts.has(document.languageId);
    const diagnosticsPromise = this.#waitForDiagnostics(
      document,
      isFirstWait ? SERVER_START_TIMEOUT_MS : DIAGNOSTICS_TIMEOUT_MS,
    );
    await vscode.commands.executeCommand("vscode.open", uri, { background: true, preserveFocus: true, preview: false });
    this.#openedTabUris.push(uri.toString());
    const evictedTabs = this.#openedTabUris
      .splice(0, this.#openedTabUris.length - MAX_FILES)
      .flatMap((uriString) => findTab(uriString) ?? []);
    await Promise.all([
      diagnosticsPromise,
      vscode.window.tabGroups.close(
        evictedTabs.filter(({ isActive, isDirty, isPinned }) => !isActive && !isDirty && !isPinned),
        true,
      ),
    ]);
    return document;
  }

  #hasLanguageServer({ languageId, uri }: vscode.TextDocument): boolean {
    if (vscode.languages.getDiagnostics(uri).length) {
      return true;
    }
    if (
      (this.#timeoutCounts.get(languageId) ?? 0) >= MAX_TIMEOUT_COUNT ||
      ["plaintext", "markdown"].includes(languageId)
    ) {
      return false;
    }
    return vscode.extensions.all.some(({ packageJSON }) => {
      const {
        main,
        activationEvents = [],
        contributes,
      } = packageJSON as { main?: string; activationEvents?: string[]; contributes?: { languages?: { id: string }[] } };
      return (
        main &&
        (activationEvents.includes(`onLanguage:${languageId}`) ||
          contributes?.languages?.some(({ id }) => id === languageId))
      );
    });
  }

  /** Waits up to `timeoutMs` for the file's diagnostics to change, then until they are stable for `DEBOUNCE_MS`. */
  async #waitForDiagnostics({ uri, languageId }: vscode.TextDocument, timeoutMs: number): Promise<void> {
    let resolveChange = () => {};
    const waitForChange = () =>
      new Promise<true>((resolve) => {
        resolveChange = () => resolve(true);
      });
    const listener = vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      if (uris.some((changedUri) => changedUri.toString() === uri.toString())) {
        resolveChange();
      }
    });
    const hasChanged = await raceTimeout(timeoutMs, waitForChange());
    for (let round = 0; hasChanged && round < MAX_DEBOUNCE_ROUNDS; round++) {
      if (!(await raceTimeout(DEBOUNCE_MS, waitForChange()))) {
        break;
      }
    }
    listener.dispose();
    if (hasChanged) {
      this.#responsiveLanguages.add(languageId);
    }
    const timeoutCount = this.#timeoutCounts.get(languageId) ?? 0;
    this.#timeoutCounts.set(languageId, this.#responsiveLanguages.has(languageId) ? 0 : timeoutCount + 1);
  }
}

const MAX_FILES = 5;
const MAX_REPORTED_ERRORS = 20;
const MAX_TIMEOUT_COUNT = 3;
const MAX_DEBOUNCE_ROUNDS = 5;
const RELOAD_TIMEOUT_MS = 1000;
const SERVER_START_TIMEOUT_MS = 3000;
const OPEN_TIMEOUT_MS = 5000;
const DIAGNOSTICS_TIMEOUT_MS = 1200;
const DEBOUNCE_MS = 250;

function getDiagnosticKey({ source, message }: vscode.Diagnostic): string {
  return `${source} ${message}`;
}
