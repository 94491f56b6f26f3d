import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { parseEditableRules } from "../../core/approval/rule-text";
import { getErrorMessage } from "../../core/base/errors";
import { getRuleSyntaxHint } from "../../shared/labels";
import type { PermissionRequest, RequestAnswer, RuleDuration } from "../../shared/requests";
import { truncateLine } from "../../shared/text";
import { createSeparator, escapeLinksAndIcons, pickAction, type ActionRow } from "../notify";

/** The native "Always allow" step. Calls `submitAnswer` with the selected scope, unless the user cancels. */
export function pickRule(
  request: PermissionRequest,
  submitAnswer: (answer: RequestAnswer) => void,
  duration: RuleDuration = "workspace",
): Promise<void> {
  const isChatOnly = duration === "chat";
  const title = isChatOnly ? t("Always allow, in this chat") : t("Always allow, in this workspace");
  const rows: ActionRow[] = request.scopes.map((description, scope) =>
    createScopeRow(description, () => submitAnswer({ type: "always", scope, duration })),
  );
  rows.push(createSeparator(""));
  const editableScope = request.editableScopes.findLastIndex((text) => text !== null);
  const editableText = request.editableScopes[editableScope];
  if (editableText) {
    rows.push({
      label: `$(edit) ${t("Edit the rule…")}`,
      async run() {
        const text = await promptForRuleText(title, editableText);
        if (text !== undefined) {
          submitAnswer({ type: "always", scope: editableScope, duration, text });
        }
      },
    });
  }
  rows.push({
    label: isChatOnly ? `$(folder) ${t("For the whole workspace…")}` : `$(comment) ${t("For this chat only…")}`,
    run: () => pickRule(request, submitAnswer, isChatOnly ? "workspace" : "chat"),
  });
  // When a quick pick closes, a chat's webview regains the focus asynchronously, which would dismiss the next one.
  return pickAction(title, rows, { ignoreFocusOut: true });
}

/**
 * Creates a row for `scope`. A quick pick clips long labels silently, so it is truncated here with a visible marker.
 */
export function createScopeRow(scope: string, run?: () => unknown): ActionRow {
  return {
    label: escapeLinksAndIcons(truncateLine(scope, 60)),
    ...(scope.length > 60 && { detail: escapeLinksAndIcons(truncateLine(scope, 1000)) }),
    run,
  };
}

/** An input box holds one line, so each rule of `text` is edited in its own. Returns `undefined` if cancelled. */
async function promptForRuleText(title: string, text: string): Promise<string | undefined> {
  const lines = text.split("\n");
  const editedLines: string[] = [];
  for (const [index, line] of lines.entries()) {
    const canOmitLine = index < lines.length - 1 || editedLines.length > 0;
    const editedLine = await vscode.window.showInputBox({
      title: lines.length > 1 ? `${title} (${index + 1}/${lines.length})` : title,
      value: line,
      prompt: getRuleSyntaxHint(),
      placeHolder: canOmitLine ? t("Leave it empty to omit this rule") : undefined,
      ignoreFocusOut: true,
      validateInput: (value) => (value === line || (canOmitLine && !value.trim()) ? undefined : validateRule(value)),
    });
    if (editedLine === undefined) {
      return undefined;
    }
    if (editedLine.trim()) {
      editedLines.push(editedLine);
    }
  }
  return editedLines.join("\n");
}

function validateRule(text: string): string | undefined {
  try {
    parseEditableRules(text, []);
    return undefined;
  } catch (error) {
    return escapeLinksAndIcons(getErrorMessage(error));
  }
}
