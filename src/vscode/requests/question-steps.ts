import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import type { Chat } from "../../core/chat/chat";
import { validateAnswer } from "../../core/session/pending-requests";
import { parseFieldInput, type QuestionField, type FieldValue } from "../../shared/requests";
import { escapeLinksAndIcons } from "../notify";

type StepResult = { value: FieldValue | undefined } | "back" | "closed";
type ChoiceRow = vscode.QuickPickItem & { value?: string | boolean };

/** Prompts for the form's fields one at a time. Each value is saved as a draft, so closing the input loses none. */
export async function promptForFormFields(chat: Chat, id: string): Promise<void> {
  const { requests } = chat.controller;
  const findRequest = () =>
    requests.pending.flatMap((request) => (request.id === id && request.type === "question" ? request : []))[0];
  const { fields = [], values: draftValues = {} } = findRequest() ?? {};
  const values = { ...draftValues };
  let activeInput: vscode.QuickInput | undefined;
  const listener = chat.transcript.onDidFlush(() => {
    if (!findRequest()) {
      activeInput?.hide();
    }
  });

  function showStep<Box extends vscode.QuickPick<ChoiceRow> | vscode.InputBox>(
    input: Box,
    fieldIndex: number,
    field: QuestionField,
    accept: () => StepResult | undefined,
  ): Promise<StepResult> {
    const skipButton = {
      iconPath: new vscode.ThemeIcon("debug-step-over"),
      tooltip: field.required ? t("Skip the Whole Form") : t("Skip"),
    };
    const buttons = [...(fieldIndex ? [vscode.QuickInputButtons.Back] : []), skipButton];
    activeInput = Object.assign(input, {
      title: escapeLinksAndIcons(field.question),
      step: fieldIndex + 1,
      totalSteps: fields.length,
      ignoreFocusOut: true,
      buttons,
    });
    return new Promise<StepResult>((resolve) => {
      input.onDidTriggerButton((button) => {
        if (button !== skipButton) {
          resolve("back");
        } else if (field.required) {
          requests.submitAnswer(id, { type: "skip" });
        } else {
          resolve({ value: undefined });
        }
      });
      input.onDidHide(() => resolve("closed"));
      input.onDidAccept(() => {
        const result = accept();
        if (result) {
          resolve(result);
        }
      });
      input.show();
    }).finally(() => input.dispose());
  }

  function promptForText(
    fieldIndex: number,
    field: QuestionField,
    value: string,
    validate: (text: string) => string | undefined,
  ): Promise<StepResult> {
    const input = Object.assign(vscode.window.createInputBox(), {
      value,
      placeholder: escapeLinksAndIcons(field.title),
    });
    input.onDidChangeValue((text) => {
      input.validationMessage = escapeLinksAndIcons(validate(text) ?? "");
    });
    return showStep(input, fieldIndex, field, () => {
      input.validationMessage = escapeLinksAndIcons(validate(input.value) ?? "");
      return input.validationMessage ? undefined : { value: parseFieldInput(field, input.value) };
    });
  }

  async function promptForChoice(
    fieldIndex: number,
    field: QuestionField & { type: "choice" | "boolean" },
  ): Promise<StepResult> {
    const isMultiSelect = field.type === "choice" && field.multiple;
    const choiceRows: ChoiceRow[] =
      field.type === "boolean"
        ? [
            { label: t("Yes"), value: true },
            { label: t("No"), value: false },
          ]
        : field.choices.map(({ label, description, value }) => ({
            label: escapeLinksAndIcons(label),
            detail: description && escapeLinksAndIcons(description),
            value,
          }));
    const previousValues: unknown[] = [values[field.key]].flat();
    const customText = previousValues.find(
      (item) => typeof item === "string" && !choiceRows.some(({ value }) => value === item),
    ) as string | undefined;
    const customRow: ChoiceRow = {
      label: `$(edit) ${t("Type your own answer…")}`,
      description: customText && escapeLinksAndIcons(customText),
      alwaysShow: true,
    };
    const quickPick = Object.assign(vscode.window.createQuickPick<ChoiceRow>(), {
      canSelectMany: isMultiSelect,
      placeholder: escapeLinksAndIcons(field.title),
    });
    quickPick.items = field.type === "choice" && field.allowsCustomAnswer ? [...choiceRows, customRow] : choiceRows;
    const preselectedRows = quickPick.items.filter((row) =>
      row === customRow ? customText : previousValues.includes(row.value),
    );
    if (preselectedRows.length) {
      quickPick[isMultiSelect ? "selectedItems" : "activeItems"] = preselectedRows;
    }
    let isCustomSelected = false;
    let filterText = "";
    const result = await showStep(quickPick, fieldIndex, field, () => {
      isCustomSelected = quickPick.selectedItems.includes(customRow);
      filterText = quickPick.value;
      const selectedValues = quickPick.selectedItems.flatMap(({ value }) => value ?? []);
      const value = isMultiSelect && selectedValues.length ? (selectedValues as string[]) : selectedValues[0];
      const validationError = isCustomSelected ? undefined : validateAnswer(field, value);
      if (validationError) {
        quickPick.placeholder = validationError;
      }
      return validationError ? undefined : { value };
    });
    if (typeof result === "string" || !isCustomSelected) {
      return result;
    }
    const text = await promptForText(fieldIndex, field, filterText || (customText ?? ""), (value) =>
      value.trim() ? undefined : t("Enter text."),
    );
    if (text === "back") {
      return promptForChoice(fieldIndex, field);
    }
    return typeof text === "string" || !isMultiSelect || text.value === undefined
      ? text
      : { value: [...((result.value as string[] | undefined) ?? []), String(text.value)] };
  }

  try {
    const firstUnansweredIndex = fields.findIndex(({ key }) => !(key in values));
    for (
      let fieldIndex = Math.max(firstUnansweredIndex, 0), field = fields[fieldIndex];
      field;
      field = fields[fieldIndex]
    ) {
      const currentField = field;
      const result = await (currentField.type === "choice" || currentField.type === "boolean"
        ? promptForChoice(fieldIndex, currentField)
        : promptForText(fieldIndex, currentField, String(values[currentField.key] ?? ""), (text) =>
            validateAnswer(currentField, parseFieldInput(currentField, text)),
          ));
      if (result === "closed") {
        return;
      }
      fieldIndex += result === "back" ? -1 : 1;
      if (result === "back") {
        continue;
      }
      if (result.value === undefined) {
        delete values[currentField.key];
      } else {
        values[currentField.key] = result.value;
      }
      requests.saveDraftValues(id, { ...values });
    }
    const errorMessage = requests.submitAnswer(id, { type: "values", values });
    if (errorMessage) {
      void vscode.window.showInformationMessage(escapeLinksAndIcons(errorMessage));
    }
  } finally {
    listener.dispose();
  }
}
