import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorMessage } from "../core/base/errors";
import type { DetachedData } from "../core/maintenance/workspace-storage";
import type { CommandHandlers } from "./command-map";
import { escapeLinksAndIcons, showNotification, pickAction } from "./notify";
import type { Services } from "./services";

/** Records changes of the workspace roots, and offers to reattach stored data that was not migrated automatically. */
export function registerReattachment(
  services: Pick<Services, "workspace" | "registerDisposable" | "executeCommand" | "showError">,
) {
  const { workspace, registerDisposable } = services;
  const { storage } = workspace;

  function reattach({ id }: DetachedData): void {
    const { kind } = storage.reattach(id);
    if (kind === "orphaned") {
      showNotification(services, "info", t("The chats, notes, rules, tasks and pending changes are reattached."), {
        [t("Chat History")]: () => services.executeCommand("chatHistory"),
      });
    } else {
      showNotification(services, "info", t("Reload the window to use the reattached data."), {
        [t("Reload Window")]: () => vscode.commands.executeCommand("workbench.action.reloadWindow"),
      });
    }
  }

  async function reattachData(): Promise<void> {
    const rows = storage.findDetachedData().map((data) => ({
      label: escapeLinksAndIcons(data.root ?? data.id),
      description: describeData(data),
      run: () => reattach(data),
    }));
    if (rows.length) {
      const placeholder = t("Its chats, notes, tasks, pending changes and “Always allow” rules will apply here");
      await pickAction(t("Reattach Workspace Data"), rows, { placeHolder: placeholder });
    } else {
      showNotification(services, "info", t("There is no data to reattach."));
    }
  }

  function showOffer(): void {
    const offers = storage.findReattachSuggestions();
    if (offers.length) {
      const names = offers.slice(0, 3).map(({ root, id }) => root ?? id);
      showNotification(
        services,
        "info",
        t("Pillion has chats and other data that may belong to this workspace, from {0}.", names.join(", ")),
        {
          [t("Reattach…")]: reattachData,
          [t("Don't Ask Again")]: () => storage.dismissReattachSuggestions(offers),
        },
      );
    }
  }

  registerDisposable(vscode.workspace.onDidChangeWorkspaceFolders(() => storage.recordRoots()));
  // The search reads other workspaces' files, so the panel is painted first.
  const timer = setTimeout(() => {
    try {
      showOffer();
    } catch (error) {
      workspace.log.warn(getErrorMessage(error));
    }
  }, OFFER_DELAY_MS);
  registerDisposable({ dispose: () => clearTimeout(timer) });
  return { reattachData } satisfies Partial<CommandHandlers>;
}

function describeData({ kind, root }: DetachedData): string {
  if (kind === "related") {
    return t("shares a folder with this workspace");
  }
  return root ? t("no longer exists") : t("location unknown; the project may still exist");
}

const OFFER_DELAY_MS = 500;
