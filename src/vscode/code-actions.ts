import * as vscode from "vscode";
import type { QualifiedCommandId } from "./command-map";

export const codeActionProvider: vscode.CodeActionProvider = {
  provideCodeActions(document, range, { diagnostics, triggerKind }) {
    if (!vscode.workspace.isTrusted || !vscode.workspace.getWorkspaceFolder(document.uri)) {
      return [];
    }
    const { l10n, CodeActionKind } = vscode;
    const createAction = (
      title: string,
      kind: vscode.CodeActionKind,
      command: QualifiedCommandId,
      targetRange: vscode.Range,
      task?: string,
    ) =>
      Object.assign(new vscode.CodeAction(title, kind), {
        command: { title, command, arguments: [{ uri: document.uri, range: targetRange, task }] },
      });
    const actions = [];
    const diagnostic = diagnostics.find(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning);
    if (diagnostic) {
      actions.push(
        createAction(l10n.t("Fix with Pillion"), CodeActionKind.QuickFix, "pillion.fixProblem", diagnostic.range),
        createAction(
          l10n.t("Delegate the fix to the intern"),
          CodeActionKind.QuickFix,
          "pillion.delegateSelection",
          diagnostic.range,
          "fix",
        ),
      );
    }
    const line = document.lineAt(range.start.line);
    if (/(\/\/|#|\*|--|;|%)\s*(TODO|FIXME)\b/.test(line.text.slice(0, MAX_SCANNED_LINE_LENGTH))) {
      actions.push(
        createAction(
          l10n.t("Delegate this TODO to the intern"),
          CodeActionKind.QuickFix,
          "pillion.delegateSelection",
          line.range,
          "todo",
        ),
      );
    }
    // Only on explicit invocation, or every selection would show the code action light bulb.
    if (!range.isEmpty && triggerKind === vscode.CodeActionTriggerKind.Invoke) {
      actions.push(
        createAction(
          l10n.t("Delegate to the intern…"),
          CodeActionKind.RefactorRewrite,
          "pillion.delegateSelection",
          range,
        ),
      );
    }
    return actions;
  },
};

const MAX_SCANNED_LINE_LENGTH = 1000;
