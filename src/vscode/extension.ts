import * as vscode from "vscode";
import { Baselines } from "./bridge/baselines";
import { codeActionProvider } from "./code-actions";
import type { App } from "./editor";
import { loadWebviewPage } from "./page";
import { TerminalOutput } from "./terminal-output";

let app: App | undefined;

/** Registers only the entry points. The second bundle, editor.js, is loaded when one of them is first used. */
export function activate(context: vscode.ExtensionContext): void {
  const { window, workspace, commands, lm, l10n } = vscode;
  const terminal = new TerminalOutput();
  const baselines = new Baselines(context.workspaceState);
  const statusBarItem = window.createStatusBarItem("model", vscode.StatusBarAlignment.Right, 100);
  Object.assign(statusBarItem, {
    name: "Pillion",
    text: "$(sparkle) Pillion",
    tooltip: l10n.t("Open the chat"),
    command: "pillion.openChat",
  });
  const isUsable = () => workspace.isTrusted && workspace.workspaceFolders?.[0]?.uri.scheme === "file";

  function loadApp(): App {
    // A hidden command can still be called, so this is checked here and not only in the manifest.
    if (!workspace.isTrusted) {
      throw new Error(l10n.t("Pillion starts nothing in Restricted Mode. Trust this folder first."));
    }
    if (!isUsable()) {
      throw new Error(l10n.t("Open a folder to use Pillion."));
    }
    app ??= (require("./editor.js") as typeof import("./editor")).createApp(
      context,
      statusBarItem,
      terminal,
      baselines,
    );
    void context.workspaceState.update(WAS_USED_KEY, true);
    return app;
  }
  function initialize(): void {
    if (!isUsable()) {
      return;
    }
    statusBarItem.show();
    // Load eagerly, because an earlier window may have left pending changes.
    if (context.workspaceState.get(WAS_USED_KEY)) {
      setTimeout(loadApp);
    }
    // A CLI task may edit a file that has a dirty buffer before Pillion is first used in this window.
    const watcher = workspace.createFileSystemWatcher("**");
    const loadOnExternalChange = async (uri: vscode.Uri) => {
      if (app || (await baselines.hasExternalChange(uri))) {
        watcher.dispose();
        loadApp();
      }
    };
    context.subscriptions.push(
      watcher,
      watcher.onDidChange(loadOnExternalChange),
      watcher.onDidCreate(loadOnExternalChange),
    );
  }
  async function runCommand(id: string, args: unknown[]): Promise<unknown> {
    if (!isUsable()) {
      return commands.executeCommand("pillion.unavailable.focus");
    }
    if (wasRestricted) {
      await unblockChatView();
    }
    return loadApp().run(id, args);
  }

  // Trust is granted in a modal editor, and VS Code destroys a webview made meanwhile when that editor closes.
  // A chat view that would be visible at that time is therefore blocked until the next command.
  let wasRestricted = !workspace.isTrusted;
  function unblockChatView(): Thenable<unknown> {
    wasRestricted = false;
    return commands.executeCommand("setContext", "pillion.wasRestricted", false);
  }
  if (wasRestricted) {
    void commands.executeCommand("setContext", "pillion.wasRestricted", true);
    const treeDataProvider = { getChildren: () => [], getTreeItem: (item: vscode.TreeItem) => item };
    const placeholderView = window.createTreeView("pillion.unavailable", { treeDataProvider });
    context.subscriptions.push(
      placeholderView,
      workspace.onDidGrantWorkspaceTrust(() => {
        if (!placeholderView.visible) {
          void unblockChatView();
        }
      }),
    );
  }

  const contributedCommands = (context.extension.packageJSON as { contributes: { commands: { command: string }[] } })
    .contributes.commands;
  context.subscriptions.push(
    statusBarItem,
    terminal,
    baselines,
    workspace.onDidGrantWorkspaceTrust(initialize),
    ...contributedCommands.map(({ command }) =>
      commands.registerCommand(command, (...args: unknown[]) => runCommand(command.replace("pillion.", ""), args)),
    ),
    window.registerWebviewViewProvider(
      "pillion.chat",
      {
        resolveWebviewView(view) {
          // VS Code sets its context keys for trust seconds after start-up, and until then the manifest shows this view.
          if (!workspace.isTrusted) {
            return;
          }
          loadWebviewPage(view.webview, context.extensionUri, "side-bar");
          return loadApp().panels.attachSideBarView(view);
        },
      },
      { webviewOptions: { retainContextWhenHidden: true } },
    ),
    window.registerWebviewPanelSerializer("pillion.chatTab", {
      deserializeWebviewPanel: async (tab, state: { chatId?: string } | undefined) =>
        loadApp().panels.restoreTab(tab, state?.chatId),
    }),
    vscode.languages.registerCodeActionsProvider({ scheme: "file" }, codeActionProvider, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix, vscode.CodeActionKind.RefactorRewrite],
    }),
    lm.registerTool<{ task: string; files?: string[] }>("pillion_delegate_to_intern", {
      prepareInvocation: (options) => loadApp().internTool.prepareInvocation(options),
      invoke: (options, token) => loadApp().internTool.invoke(options, token),
    }),
  );
  const modelsChanged = new vscode.EventEmitter<void>();
  const getProvider = () => loadApp().provider(modelsChanged);
  context.subscriptions.push(
    modelsChanged,
    lm.registerLanguageModelChatProvider("pillion", {
      onDidChangeLanguageModelChatInformation: modelsChanged.event,
      provideLanguageModelChatInformation: (options, token) =>
        isUsable() ? getProvider().provideLanguageModelChatInformation(options, token) : [],
      provideLanguageModelChatResponse: (...args) => getProvider().provideLanguageModelChatResponse(...args),
      provideTokenCount: (...args) => getProvider().provideTokenCount(...args),
    }),
  );
  initialize();
}

export async function deactivate(): Promise<void> {
  await app?.close();
}

const WAS_USED_KEY = "wasUsed";
