import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { resolveExecutableOrThrow, getHostPlatform } from "../core/process/find-executable";
import { INSTALL_COMMANDS } from "../core/opencode/cli-arguments";
import { listSignInMethods } from "../core/agent/sign-in";
import type { Chat } from "../core/chat/chat";
import { PillionError } from "../core/base/errors";
import { checkSetup, formatChecks } from "../core/maintenance/doctor";
import type { PanelManager } from "./chat/panels";
import type { CommandHandlers } from "./command-map";
import { escapeLinksAndIcons, showNotification, pickAction, showErrorInfo } from "./notify";
import type { Services } from "./services";
import { updateSetting } from "./settings";

export function createSetupCommands(
  services: Pick<
    Services,
    "workspace" | "output" | "documents" | "getCurrentChat" | "registerDisposable" | "executeCommand" | "showError"
  > & {
    panels: PanelManager;
  },
) {
  const { workspace, panels, output, documents, executeCommand } = services;

  /** Starts the agent's executable as the terminal's process, so that no shell parses `args`. */
  function runInTerminal(chat: Chat, name: string, args: string[], env: Record<string, string> = {}): vscode.Terminal {
    const launch = workspace.agents.getLaunchConfig(chat.record.agent);
    const shellPath = resolveExecutableOrThrow(
      launch.name,
      launch.command,
      getHostPlatform({ ...process.env, ...launch.env }),
    );
    const terminal = vscode.window.createTerminal({
      name,
      shellPath,
      shellArgs: args,
      cwd: workspace.root,
      env: { ...launch.env, ...env },
      isTransient: true,
    });
    terminal.show();
    return terminal;
  }

  function onTerminalClosed(terminal: vscode.Terminal, callback: () => unknown): void {
    const listener = services.registerDisposable(
      vscode.window.onDidCloseTerminal((closedTerminal) => {
        if (closedTerminal === terminal) {
          listener.dispose();
          callback();
        }
      }),
    );
  }

  return {
    showLog() {
      const preserveFocus = true;
      output.show(preserveFocus);
    },

    async restartAgent() {
      for (const chat of workspace.chats.openChats) {
        if (chat.isBusy) {
          chat.cancel();
        }
      }
      await workspace.pool.restart();
      await Promise.all(panels.displayedChats.map((chat) => chat.waitUntilIdle().then(() => chat.preloadSession())));
    },

    async checkSetup() {
      const options = { location: vscode.ProgressLocation.Notification, title: t("Checking Pillion's set-up…") };
      const checks = await vscode.window.withProgress(options, () => checkSetup(workspace));
      await documents.showDocument(
        t("Pillion Setup"),
        "setup",
        `Pillion ${PILLION_VERSION}\n\n${formatChecks(checks)}\n`,
      );
      const failedCheck = checks.find(({ ok }) => !ok);
      if (failedCheck) {
        showErrorInfo(services, { message: failedCheck.detail, remedies: failedCheck.remedies });
      } else {
        showNotification(services, "info", t("Pillion is ready."));
      }
    },

    install() {
      const createInstallAction = (installCommand: string) => () => {
        const terminal = vscode.window.createTerminal({ name: t("Install OpenCode"), cwd: process.env.HOME });
        terminal.show();
        const shouldExecute = false;
        terminal.sendText(installCommand, shouldExecute);
        showNotification(
          services,
          "info",
          t("Press Enter in the terminal to install OpenCode, then restart the agent."),
          {
            [t("Restart Agent")]: () => executeCommand("restartAgent"),
          },
        );
      };
      return pickAction(t("Install OpenCode"), [
        {
          label: t("OpenCode 2, with npm"),
          description: INSTALL_COMMANDS[2],
          run: createInstallAction(INSTALL_COMMANDS[2]),
        },
        {
          label: t("OpenCode 1, with npm"),
          description: INSTALL_COMMANDS[1],
          run: createInstallAction(INSTALL_COMMANDS[1]),
        },
        {
          label: t("Other ways"),
          description: "opencode.ai",
          run: () => vscode.env.openExternal(vscode.Uri.parse("https://opencode.ai/docs")),
        },
      ]);
    },

    async locate() {
      const [file] =
        (await vscode.window.showOpenDialog({
          title: t("Locate the OpenCode program"),
          openLabel: t("Use This Program"),
        })) ?? [];
      if (file) {
        await updateSetting("opencode.path", file.fsPath);
      }
    },

    async signIn(chat: Chat = panels.currentChat) {
      const launch = workspace.agents.getLaunchConfig(chat.record.agent);
      const restart = () => executeCommand("restartAgent");
      const signInArguments = launch.adapter.getSignInArguments?.(launch);
      if (signInArguments) {
        return onTerminalClosed(runInTerminal(chat, t("Sign in"), signInArguments), restart);
      }
      const methods = listSignInMethods(await workspace.pool.getAgent(launch, workspace.root));
      if (!methods.length) {
        throw new PillionError(
          "signed-out",
          t("{0} offers no way to sign in from here. Sign in with its own command.", launch.name),
        );
      }
      const rows = methods.map(({ name, description, terminal, authenticate }) => ({
        label: escapeLinksAndIcons(name),
        detail: escapeLinksAndIcons(description),
        async run() {
          if (terminal) {
            return onTerminalClosed(runInTerminal(chat, t("Sign in"), terminal.args, terminal.env), restart);
          }
          await authenticate();
          await chat.preloadSession();
        },
      }));
      return pickAction(t("Sign in to {0}", launch.name), rows);
    },

    async continueInTerminal() {
      const chat = panels.currentChat;
      chat.assertWritable();
      const { sessionId, used } = chat.record.session;
      const launch = workspace.agents.getLaunchConfig(chat.record.agent);
      const args = launch.adapter.getSessionArguments?.(launch, sessionId);
      if (!args || !used) {
        throw new PillionError("bad-input", t("This chat has no OpenCode session yet."));
      }
      if (chat.isBusy) {
        throw new PillionError("busy", t("Stop the running turn first."));
      }
      // Detaching makes the chat synchronize the session's history on its next use.
      await chat.controller.detachSession();
      onTerminalClosed(runInTerminal(chat, "OpenCode", args), () => chat.preloadSession());
    },
  } satisfies Partial<CommandHandlers>;
}
