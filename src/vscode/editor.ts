import { config as configureStrings, t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorMessage, PillionError } from "../core/base/errors";
import { refreshCli } from "../core/tasks/skill";
import { ModelService } from "../core/language-model/model-service";
import { pruneExpiredData } from "../core/maintenance/cleanup";
import { Workspace } from "../core/workspace";
import { createAgentCommands } from "./agents";
import type { Baselines } from "./bridge/baselines";
import { BufferSync } from "./bridge/buffer-sync";
import { EditorBridge } from "./bridge/editor-bridge";
import { createChatCommands } from "./chat/commands";
import { createHistoryCommands } from "./chat/history";
import { PanelManager } from "./chat/panels";
import { isContributedCommandId, type CommandHandlers, type CommandId } from "./command-map";
import { VirtualDocuments } from "./documents";
import { createDoubleClickFilter } from "./double-click";
import { createContextCommands, getInstallation } from "./intern/context";
import { createDelegateCommands, createInternTool } from "./intern/delegate";
import { registerInternView } from "./intern/view";
import { createMemoryCommands } from "./memory/commands";
import { registerMemoryView } from "./memory/view";
import { createModelCommands } from "./models/picker";
import { createModelProvider } from "./models/provider";
import { registerStatusBar } from "./models/status-bar";
import { createUsageCommands } from "./models/usage";
import { escapeLinksAndIcons, logAndShowError } from "./notify";
import { registerReattachment } from "./reattach";
import { createApprovalCommands } from "./requests/commands";
import { RequestActions } from "./requests/actions";
import { registerRequestDialogs } from "./requests/dialogs";
import { registerChangesView } from "./review/changes-view";
import { createReviewCommands } from "./review/commands";
import { HunkDecorations } from "./review/hunk-decorations";
import { registerUserEditTracking } from "./review/user-edits";
import type { Services } from "./services";
import { readSettings } from "./settings";
import { createSetupCommands } from "./setup";
import type { TerminalOutput } from "./terminal-output";
import { isStaleRowClick } from "./tree-rows";

export type App = ReturnType<typeof createApp>;

/** Connects the core to VS Code and registers every feature. Spawns no process. */
export function createApp(
  context: vscode.ExtensionContext,
  statusBarItem: vscode.StatusBarItem,
  terminal: TerminalOutput,
  baselines: Baselines,
) {
  if (vscode.l10n.bundle) {
    configureStrings({ contents: vscode.l10n.bundle });
  }
  const registerDisposable = <Item extends vscode.Disposable>(item: Item) => {
    context.subscriptions.push(item);
    return item;
  };
  const output = registerDisposable(vscode.window.createOutputChannel("Pillion", { log: true }));
  const warn = (message: string) => void vscode.window.showWarningMessage(escapeLinksAndIcons(message));
  const getRoots = () =>
    (vscode.workspace.workspaceFolders ?? []).flatMap(({ uri }) => (uri.scheme === "file" ? uri.fsPath : []));
  let settings = readSettings(warn);
  const workspace: Workspace = new Workspace({
    getRoots,
    getWorkspaceFile: () => vscode.workspace.workspaceFile?.toString(),
    env: process.env,
    distDirectory: context.asAbsolutePath("dist"),
    version: PILLION_VERSION,
    log: {
      info: (line) => output.info(line),
      warn: (line) => output.warn(line),
      get trace() {
        return output.logLevel === vscode.LogLevel.Trace ? (line: string) => output.trace(line) : undefined;
      },
    },
    warn,
    getSettings: () => settings,
    editor: new EditorBridge(getRoots, (paths) => bufferSync.save(paths)),
  });
  const bufferSync = registerDisposable(new BufferSync(workspace, baselines));
  const baseServices: Services = {
    context,
    workspace,
    output,
    terminal,
    documents: registerDisposable(new VirtualDocuments()),
    getCurrentChat: () => panels.currentChat,
    registerDisposable,
    executeCommand: (...[id, args = []]) => executeCommand(id, args),
    showError: (error) => logAndShowError(baseServices, error),
  };
  const panels = new PanelManager(baseServices);
  const services = { ...baseServices, panels };
  const requestActions = new RequestActions(services);
  registerRequestDialogs(services, requestActions);
  const hunkDecorations = new HunkDecorations(services);
  const modelService = new ModelService(workspace);
  const handlers: CommandHandlers = {
    ...createChatCommands(services),
    ...createHistoryCommands(services),
    ...createApprovalCommands(services, requestActions),
    ...createModelCommands(services),
    ...createUsageCommands(services),
    ...createReviewCommands(services, hunkDecorations),
    ...createDelegateCommands(services),
    ...registerInternView(services),
    ...createContextCommands(services),
    ...createMemoryCommands(services),
    ...registerMemoryView(services),
    ...createAgentCommands(services),
    ...createSetupCommands(services),
    ...registerReattachment(services),
  };

  /** `args` are unchecked here: they come from VS Code, or from `Services.executeCommand`, whose type checks them. */
  async function executeCommand(id: CommandId, args: unknown[]): Promise<unknown> {
    try {
      return await Reflect.apply(handlers[id], undefined, args);
    } catch (error) {
      return services.showError(error);
    }
  }

  void vscode.commands.executeCommand("setContext", "pillion.isLoaded", true);
  registerStatusBar(services, statusBarItem);
  registerChangesView(services);
  registerUserEditTracking(services);
  registerDisposable(
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (!event.affectsConfiguration("pillion")) {
        return;
      }
      settings = readSettings(warn);
      workspace.chats.reevaluateRequests();
      const affectsLaunch =
        event.affectsConfiguration("pillion.opencode") || event.affectsConfiguration("pillion.agents");
      if (affectsLaunch && !workspace.chats.openChats.some((chat) => chat.isBusy)) {
        void services.executeCommand("restartAgent");
      }
    }),
  );
  registerDisposable(
    vscode.workspace.onDidChangeWorkspaceFolders(() => workspace.chats.openChats.forEach((chat) => chat.markChanged())),
  );
  const cleanupTimer = setTimeout(
    () =>
      void pruneExpiredData(workspace)
        .then(() => refreshCli(getInstallation(services)))
        .catch((error) => workspace.log.warn(getErrorMessage(error))),
    CLEANUP_DELAY_MS,
  );

  const isDoubleClick = createDoubleClickFilter();

  /** Runs a contributed command. The menus of a chat use ids with the prefix `sideBar.` or `tab.`, which names it. */
  async function runContributedCommand(id: string, args: unknown[]): Promise<unknown> {
    const [prefix, commandId = id] = id.split(".");
    if (!isContributedCommandId(commandId)) {
      return services.showError(new Error(`Pillion has no command ${id}`));
    }
    if (prefix === "sideBar" || prefix === "tab") {
      panels.activateSurface(prefix);
      return executeCommand(commandId, []);
    }
    if (isStaleRowClick(commandId, args)) {
      return services.showError(new PillionError("bad-input", t("The list was being refreshed. Click again.")));
    }
    return isDoubleClick(id, args[0]) ? undefined : executeCommand(commandId, args);
  }

  let provider: vscode.LanguageModelChatProvider | undefined;
  return {
    run: runContributedCommand,
    panels,
    internTool: createInternTool(services),
    provider: (changeEmitter: vscode.EventEmitter<void>) => {
      provider ??= createModelProvider(services, modelService, changeEmitter);
      return provider;
    },
    async close() {
      clearTimeout(cleanupTimer);
      await Promise.all([
        ...workspace.chats.openChats
          .filter(({ traits }) => traits.isInteractive)
          .map((chat) => workspace.chats.close(chat)),
        modelService.close(),
      ]);
      await workspace.close();
    },
  };
}

const CLEANUP_DELAY_MS = 10_000;
