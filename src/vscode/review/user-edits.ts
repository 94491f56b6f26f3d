import * as vscode from "vscode";
import { getErrorMessage } from "../../core/base/errors";
import type { Services } from "../services";

/** Reports the user's file operations to the change tracker, and refreshes reviews on file changes and commits. */
export function registerUserEditTracking({
  workspace,
  registerDisposable,
}: Pick<Services, "workspace" | "registerDisposable">): void {
  const { tracker, reviews } = workspace;
  const logFailure = (promise: Promise<unknown>) =>
    void promise.catch((error) => workspace.log.warn(getErrorMessage(error)));
  const finishCallbacks = new Map<string, () => void>();

  /** Attributes changes of `uris` to the user. Otherwise a running command would be recorded as their author. */
  async function beginOperation(uris: readonly vscode.Uri[]): Promise<void> {
    const paths = uris.filter(({ scheme }) => scheme === "file").map(({ fsPath }) => fsPath);
    if (!tracker.isCommandRunning || !paths.length) {
      return;
    }
    finishOperation(uris);
    const operation = tracker.beginUserOperation(paths);
    // An operation that fails sends no second event.
    const timer = setTimeout(() => finishOperation(uris), OPERATION_TIMEOUT_MS);
    finishCallbacks.set(uris.join(), () => {
      clearTimeout(timer);
      logFailure(operation.then((finish) => finish()));
    });
    await operation;
  }
  function finishOperation(uris: readonly vscode.Uri[]): void {
    finishCallbacks.get(uris.join())?.();
    finishCallbacks.delete(uris.join());
  }
  const getRenameUris = (files: readonly { oldUri: vscode.Uri; newUri: vscode.Uri }[]) =>
    files.flatMap(({ oldUri, newUri }) => [oldUri, newUri]);
  // `SyncedBuffer` does the same for the save of a text document.
  registerDisposable(
    vscode.workspace.onWillSaveNotebookDocument((event) => event.waitUntil(beginOperation([event.notebook.uri]))),
  );
  registerDisposable(vscode.workspace.onDidSaveNotebookDocument(({ uri }) => finishOperation([uri])));
  registerDisposable(vscode.workspace.onWillCreateFiles((event) => event.waitUntil(beginOperation(event.files))));
  registerDisposable(vscode.workspace.onDidCreateFiles(({ files }) => finishOperation(files)));
  registerDisposable(vscode.workspace.onWillDeleteFiles((event) => event.waitUntil(beginOperation(event.files))));
  registerDisposable(vscode.workspace.onDidDeleteFiles(({ files }) => finishOperation(files)));
  registerDisposable(
    vscode.workspace.onWillRenameFiles((event) => event.waitUntil(beginOperation(getRenameUris(event.files)))),
  );
  registerDisposable(vscode.workspace.onDidRenameFiles(({ files }) => finishOperation(getRenameUris(files))));

  const changedPaths = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  function scheduleRefresh({ fsPath }: vscode.Uri): void {
    if (!reviews.listActive().length) {
      return;
    }
    changedPaths.add(fsPath);
    timer ??= setTimeout(() => {
      for (const review of reviews.listActive()) {
        logFailure(review.refresh([...changedPaths]));
      }
      changedPaths.clear();
      timer = undefined;
    }, REFRESH_DEBOUNCE_MS);
  }
  const refreshAll = () => reviews.listActive().forEach((review) => logFailure(review.refresh()));
  const watcher = registerDisposable(vscode.workspace.createFileSystemWatcher("**"));
  registerDisposable(watcher.onDidChange(scheduleRefresh));
  // A directory that is deleted or moved is reported once, not file by file.
  for (const event of [watcher.onDidDelete, watcher.onDidCreate]) {
    registerDisposable(
      event(({ fsPath }) => {
        for (const path of reviews.listActive().flatMap(({ trackedPaths }) => trackedPaths)) {
          if (path.startsWith(fsPath)) {
            scheduleRefresh(vscode.Uri.file(path));
          }
        }
      }),
    );
  }
  registerDisposable(
    vscode.window.onDidChangeWindowState(({ focused }) => {
      if (focused) {
        refreshAll();
      }
    }),
  );
  // The repository may be above the workspace, or a worktree, where no watcher sees a commit.
  const pollTimer = setInterval(() => {
    if (!vscode.window.state.focused) {
      return;
    }
    // A CLI task may have been killed.
    void tracker.recoverAbandonedOperations();
    for (const review of reviews.listPending()) {
      logFailure(review.checkCommits());
    }
  }, POLL_INTERVAL_MS);
  registerDisposable({
    dispose: () => {
      clearInterval(pollTimer);
      clearTimeout(timer);
    },
  });
  try {
    reviews.startWatching();
  } catch (error) {
    workspace.warn(getErrorMessage(error));
  }
  void tracker.recoverAbandonedOperations().then(refreshAll);
}

const OPERATION_TIMEOUT_MS = 10_000;
const REFRESH_DEBOUNCE_MS = 200;
const POLL_INTERVAL_MS = 3000;
