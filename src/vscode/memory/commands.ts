import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorCode, PillionError } from "../../core/base/errors";
import { hasSecret } from "../../core/base/log";
import { AgentMemoryConnection } from "../../core/memory/agentmemory-connection";
import { formatDisplayPath } from "../../shared/text";
import { getLineNumbers } from "../chat/attachments";
import { getActiveEditorOrThrow } from "../chat/commands";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers } from "../command-map";
import { showNotification, pickAction } from "../notify";
import type { Services } from "../services";

export function createMemoryCommands(
  services: Pick<Services, "context" | "workspace" | "showError"> & { panels: PanelManager },
) {
  const { workspace, context, panels } = services;
  const { memory } = workspace;
  const connection = new AgentMemoryConnection(workspace);
  Promise.resolve()
    .then(async () => {
      if (!connection.isConnected) {
        return;
      }
      // Resume before the secret is read, so that no note is written to the local store in the meantime.
      connection.restoreConnection(undefined);
      connection.restoreConnection(await context.secrets.get(SECRET_STORAGE_KEY));
    })
    .catch(services.showError);

  async function updateMcpConfig(options: { server: boolean; guideline: boolean }): Promise<void> {
    const env = { ...process.env, ...workspace.settings.opencode.env };
    const { changedPaths, backupPaths } = await workspace.userWrites.updateMcpConfig(env, options);
    const successMessage =
      t("Changed {0}. Restart OpenCode to use it.", changedPaths.join(", ")) +
      (backupPaths.length ? ` ${t("Backups: {0}", backupPaths.join(", "))}` : "");
    showNotification(
      services,
      "info",
      changedPaths.length ? successMessage : t("OpenCode's config is already that way."),
    );
  }

  return {
    async connectAgentmemory() {
      const prompt = t("Prompts, tool results and notes will be sent here, with secrets redacted.");
      const url =
        process.env.AGENTMEMORY_URL ||
        (
          await vscode.window.showInputBox({ title: t("The address of agentmemory"), value: connection.url, prompt })
        )?.trim();
      if (!url) {
        return;
      }
      let secret: string | undefined;
      const version = await connection.connect({ url, secret }).catch(async (error: unknown) => {
        if (getErrorCode(error) !== "signed-out" || process.env.AGENTMEMORY_SECRET) {
          throw error;
        }
        secret = (
          await vscode.window.showInputBox({
            title: t("The server's secret (AGENTMEMORY_SECRET)"),
            password: true,
            ignoreFocusOut: true,
          })
        )?.trim();
        return secret && connection.connect({ url, secret });
      });
      if (!version) {
        return;
      }
      await (secret ? context.secrets.store(SECRET_STORAGE_KEY, secret) : context.secrets.delete(SECRET_STORAGE_KEY));
      showNotification(services, "info", t("Connected to agentmemory {0} at {1}.", version, url));
    },

    async disconnectAgentmemory() {
      connection.disconnect();
      await context.secrets.delete(SECRET_STORAGE_KEY);
    },

    wireAgentmemory: () =>
      pickAction(t("agentmemory's MCP server, in your global OpenCode config"), [
        {
          label: t("Add it"),
          detail: t("For every OpenCode client. Some of its tools answer across projects."),
          run: () => updateMcpConfig({ server: true, guideline: false }),
        },
        {
          label: t("Add it, with a guideline"),
          detail: t("Also adds a paragraph on using it to your global AGENTS.md."),
          run: () => updateMcpConfig({ server: true, guideline: true }),
        },
        {
          label: t("Remove it"),
          detail: t("Takes out the server and the guideline."),
          run: () => updateMcpConfig({ server: false, guideline: false }),
        },
      ]),

    async rememberSelection() {
      const { document, selection } = getActiveEditorOrThrow();
      if (!memory.isEnabled) {
        throw new PillionError("bad-input", t("Memory is turned off here."));
      }
      if (selection.isEmpty) {
        throw new PillionError("bad-input", t("Select the text to remember."));
      }
      const comment = await vscode.window.showInputBox({
        title: t("Remember the selection"),
        prompt: t("Say why it matters, if you like."),
      });
      if (comment === undefined) {
        return;
      }
      const location = `${formatDisplayPath(document.fileName, workspace.roots)}:${getLineNumbers(selection)[0]}`;
      const text = `${comment} (${location})\n${document.getText(selection)}`;
      const note = await memory.saveNote(text, document.isUntitled ? [] : [document.fileName]);
      const messages = [t("Remembered for when this file comes up.")];
      if (hasSecret(text)) {
        messages.push(t("What looked like a secret was saved as [redacted]."));
      }
      showNotification(services, "info", messages.join(" "), {
        [t("Undo")]: () => memory.deleteNote(note.id),
      });
    },

    toggleMemory() {
      const chat = panels.currentChat;
      const isEnabledInWorkspace = !workspace.state.read().memoryOff;
      const isEnabledInChat = !chat.record.memory.off;
      return pickAction(
        workspace.settings.memory ? t("Memory") : t("Memory is off everywhere (pillion.memory.enabled)"),
        [
          {
            label: isEnabledInChat ? t("Turn off for this chat") : t("Turn on for this chat"),
            run: () => chat.toggleMemory(),
          },
          {
            label: isEnabledInWorkspace ? t("Turn off for this workspace") : t("Turn on for this workspace"),
            run: () => memory.setEnabled(!isEnabledInWorkspace),
          },
        ],
      );
    },
  } satisfies Partial<CommandHandlers>;
}

const SECRET_STORAGE_KEY = "agentmemory.secret";
