import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import type { Chat } from "../core/chat/chat";
import { toErrorInfo, getErrorMessage } from "../core/base/errors";
import { redactSecrets } from "../core/base/log";
import { getRecoveryActionLabel } from "../shared/labels";
import type { ErrorInfo, RecoveryAction } from "../shared/transcript";
import type { Services } from "./services";

/** Inserts a zero-width space into `](` and `$(`, so that VS Code renders no link or theme icon from `text`. */
export function escapeLinksAndIcons(text: string): string {
  return text.replace(/(?<=[\]$])(?=\()/g, "\u200B");
}

/** Shows `message` with one button per key of `actions`, and calls the selected action. Returns immediately. */
export function showNotification(
  services: Pick<Services, "showError">,
  level: "info" | "warning" | "error",
  message: string,
  actions: Record<string, () => unknown> = {},
): void {
  const { window } = vscode;
  const showMessage = {
    info: window.showInformationMessage,
    warning: window.showWarningMessage,
    error: window.showErrorMessage,
  }[level];
  Promise.resolve(showMessage(escapeLinksAndIcons(message), ...Object.keys(actions)))
    .then((label) => label && actions[label]?.())
    .catch(services.showError);
}

export function logAndShowError(
  services: Pick<Services, "workspace" | "getCurrentChat" | "executeCommand" | "showError">,
  error: unknown,
): void {
  services.workspace.log.warn(
    error instanceof Error && error.name !== "Error" ? (error.stack ?? getErrorMessage(error)) : getErrorMessage(error),
  );
  showErrorInfo(services, toErrorInfo(error));
}

export function showErrorInfo(
  services: Pick<Services, "getCurrentChat" | "executeCommand" | "showError">,
  { message, detail, remedies = [] }: ErrorInfo,
): void {
  const actions = remedies
    .filter((recoveryAction) => recoveryAction !== "retry")
    .map(
      (recoveryAction) =>
        [
          getRecoveryActionLabel(recoveryAction),
          () => runRecoveryAction(services, recoveryAction, services.getCurrentChat()),
        ] as const,
    );
  showNotification(services, "error", redactSecrets(`${message} ${detail ?? ""}`.trim()), Object.fromEntries(actions));
}

export function runRecoveryAction(
  { executeCommand }: Pick<Services, "executeCommand">,
  recoveryAction: RecoveryAction,
  chat: Chat,
): unknown {
  if (recoveryAction === "retry") {
    return chat.retry();
  }
  if (recoveryAction === "takeOver") {
    return chat.requestTakeover();
  }
  switch (recoveryAction) {
    case "editFallback":
      return executeCommand("editFallbackModels");
    case "restart":
      return executeCommand("restartAgent");
    case "signIn":
    case "switchModel":
    case "undoRewind":
      return executeCommand(recoveryAction, [chat]);
    default:
      return executeCommand(recoveryAction);
  }
}

/** Shows a modal dialog and returns whether the user selected `action`. `detail` is plain text. */
export async function confirmAction(question: string, detail: string, action: string): Promise<boolean> {
  return (
    (await vscode.window.showWarningMessage(
      escapeLinksAndIcons(question),
      { modal: true, detail: escapeLinksAndIcons(detail) },
      action,
    )) === action
  );
}

/** Shows `rows` in a quick pick and calls `run` of the selected row. */
export async function pickAction(
  title: string,
  rows: ActionRow[],
  options: Pick<vscode.QuickPickOptions, "placeHolder" | "ignoreFocusOut"> = {},
): Promise<void> {
  const selectedRow = await vscode.window.showQuickPick(rows, {
    title: escapeLinksAndIcons(title),
    matchOnDescription: true,
    ...options,
  });
  await selectedRow?.run?.();
}

export type ActionRow = vscode.QuickPickItem & { run?: () => unknown };

export function createSeparator(label: string): vscode.QuickPickItem {
  return { label: escapeLinksAndIcons(label), kind: vscode.QuickPickItemKind.Separator };
}

export function formatList(names: string[], maxCount = 20): string {
  return [
    ...names.slice(0, maxCount),
    ...(names.length > maxCount ? [t("and {0} more", names.length - maxCount)] : []),
  ].join("\n");
}
