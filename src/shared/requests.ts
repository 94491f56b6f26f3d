import { t } from "@vscode/l10n";
import type { FileDiff, ToolEntry, ToolKind } from "./transcript";

/**
 * A request that blocks the agent. It is part of the chat state: any view can display it, and the first answer resolves
 * it.
 */
export type PendingRequest = PermissionRequest | QuestionRequest;

export interface PermissionRequest {
  type: "permission";
  id: string;
  toolId: string;
  requesterName: string;
  kind: ToolKind;
  /** Pillion's description of the action, such as "run a command". */
  actionDescription: string;
  /** The complete command, URL or arguments, or the list of files. */
  subject: string;
  /** A localized sentence that says why the user is asked. */
  reason: string;
  /** Where an approved command runs. Absent if no sandbox is in use. */
  sandbox?: ToolEntry["sandbox"];
  diffs: FileDiff[];
  warnings: string[];
  /** The untruncated description of each rule that "Always allow" can save. */
  scopes: string[];
  /** For each of `scopes`, the rules as text that the user can edit, or `null` if they are not editable. */
  editableScopes: (string | null)[];
  /** Replaces the label "Allow once". */
  allowLabel?: string;
  /** The label of an additional button, which answers with "alternative". */
  alternativeLabel?: string;
  /** Set if the request offers the `sandbox` level. It is "quiet" once the user has declined it in this chat. */
  sandboxOffer?: "prominent" | "quiet";
}

/** Whether a saved rule applies to one chat, or to all chats of the workspace. */
export type RuleDuration = "chat" | "workspace";

export interface QuestionRequest {
  type: "question";
  id: string;
  requesterName: string;
  fields: QuestionField[];
  /** The draft values. The host stores them, so that closing a dialog or a panel does not lose them. */
  values: FieldValues;
}

export type RequestAnswer =
  | { type: "allow" }
  /** `text` is the user's edit of `editableScopes[scope]`. `duration` defaults to "workspace". */
  | { type: "always"; scope: number; duration?: RuleDuration; text?: string }
  | { type: "alternative" }
  | { type: "enableSandbox" }
  | { type: "reject"; reason?: string }
  | { type: "values"; values: FieldValues }
  | { type: "skip" };

export type FieldValue = string | number | boolean | string[];
export type FieldValues = Record<string, FieldValue>;

export type QuestionField = { key: string; title: string; question: string; required: boolean } & (
  | {
      type: "choice";
      choices: FieldChoice[];
      multiple: boolean;
      allowsCustomAnswer: boolean;
      min?: number;
      max?: number;
    }
  | { type: "text"; min?: number; max?: number; format?: string; pattern?: string }
  | { type: "number"; integer: boolean; min?: number; max?: number }
  | { type: "boolean" }
);

export interface FieldChoice {
  value: string;
  label: string;
  description?: string;
}

/**
 * Returns a validation error if `value` is invalid for `field`. `field.pattern` is checked by the host instead, which
 * can apply a timeout to the regular expression.
 */
export function validateFieldValue(field: QuestionField, value: FieldValue | undefined): string | undefined {
  if (value === undefined) {
    return field.required ? t("An answer is required.") : undefined;
  }
  switch (field.type) {
    case "boolean":
      return typeof value === "boolean" ? undefined : t("Choose yes or no.");
    case "number":
      if (typeof value !== "number" || !Number.isFinite(value)) {
        return t("Enter a number.");
      }
      if (field.integer && !Number.isInteger(value)) {
        return t("Enter a whole number.");
      }
      if (value < (field.min ?? -Infinity)) {
        return t("Enter {0} or more.", field.min ?? 0);
      }
      return value > (field.max ?? Infinity) ? t("Enter {0} or less.", field.max ?? 0) : undefined;
    case "text": {
      if (typeof value !== "string") {
        return t("Enter text.");
      }
      const { length } = Array.from(value);
      if (length < (field.min ?? 0)) {
        return t("Enter at least {0} characters.", field.min ?? 0);
      }
      if (length > (field.max ?? Infinity)) {
        return t("Enter at most {0} characters.", field.max ?? 0);
      }
      return FORMAT_PATTERNS.get(field.format)?.test(value) === false
        ? t("Enter a valid {0}.", field.format ?? "")
        : undefined;
    }
    case "choice": {
      const selectedValues = [value].flat();
      const areAllChoices = selectedValues.every((item) => field.choices.some((choice) => choice.value === item));
      if (Array.isArray(value) !== field.multiple || !(areAllChoices || field.allowsCustomAnswer)) {
        return t("Choose from the list.");
      }
      if (selectedValues.length < (field.min ?? 0)) {
        return t("Choose at least {0}.", field.min ?? 0);
      }
      return selectedValues.length > (field.max ?? Infinity) ? t("Choose at most {0}.", field.max ?? 0) : undefined;
    }
  }
}

/** Converts input `text` to a value for `field`. Returns `undefined` if `text` is blank. */
export function parseFieldInput(field: QuestionField, text: string): FieldValue | undefined {
  if (!text.trim()) {
    return undefined;
  }
  return field.type === "number" && Number.isFinite(Number(text)) ? Number(text) : text;
}

export function formatFieldValue(field: QuestionField, value: FieldValue): string {
  if (typeof value === "boolean") {
    return value ? t("Yes") : t("No");
  }
  const choices = field.type === "choice" ? field.choices : [];
  return [value]
    .flat()
    .map((item) => choices.find((choice) => choice.value === item)?.label ?? item)
    .join(", ");
}

const FORMAT_PATTERNS = new Map<string | undefined, RegExp>([
  ["email", /^[^\s@]+@[^\s@]+$/],
  ["uri", /^[a-z][a-z\d+.-]*:\S+$/i],
  ["date", /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$/],
  ["date-time", /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i],
]);
