import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useEffect, useRef } from "preact/hooks";
import { formatRequestTitle } from "../../src/shared/labels";
import {
  validateFieldValue,
  parseFieldInput,
  type RequestAnswer,
  type QuestionField,
  type QuestionRequest,
  type FieldValue,
} from "../../src/shared/requests";
import { Button, Icon } from "../controls";
import { host } from "../store";

/** A form with all fields of `request`. The host stores each edit as a draft, as it does for the native dialog. */
export function QuestionForm({ request }: { request: QuestionRequest }) {
  const { id, fields, values: savedValues } = request;
  const values = useSignal(savedValues);
  const validationError = useSignal<string | undefined>(undefined);
  const headerRef = useRef<HTMLElement>(null);
  useEffect(() => {
    // While the form has the focus, `savedValues` is a stale copy of the local `values`.
    if (!(document.hasFocus() && headerRef.current?.closest(".card")?.contains(document.activeElement))) {
      values.value = savedValues;
    }
  }, [savedValues]);
  function setFieldValue(key: string, value: FieldValue | undefined): void {
    const { [key]: _, ...otherValues } = values.value;
    values.value = value === undefined ? otherValues : { ...otherValues, [key]: value };
    validationError.value = undefined;
    void host.saveDraftValues(id, values.value);
  }
  async function submitAnswer(answer: RequestAnswer): Promise<void> {
    validationError.value = await host.answerRequest(id, answer);
  }
  return (
    <>
      <header ref={headerRef}>
        <Icon name="question" />
        <span class="grow">{formatRequestTitle(request)}</span>
      </header>
      <div class="card-body">
        {fields.map((field) => (
          <FieldView
            key={field.key}
            name={id + field.key}
            field={field}
            value={values.value[field.key]}
            onChange={(value) => setFieldValue(field.key, value)}
          />
        ))}
      </div>
      {validationError.value && (
        <div class="card-note removed" role="alert">
          {validationError.value}
        </div>
      )}
      <div class="buttons">
        <Button primary onClick={() => submitAnswer({ type: "values", values: values.value })}>
          {t("Submit")}
        </Button>
        <Button onClick={() => submitAnswer({ type: "skip" })}>{t("Skip")}</Button>
      </div>
    </>
  );
}

function FieldView({
  name,
  field,
  value,
  onChange,
}: {
  name: string;
  field: QuestionField;
  value: FieldValue | undefined;
  onChange(value: FieldValue | undefined): void;
}) {
  const typedText = useSignal("");
  const isMultiSelect = field.type === "choice" && field.multiple;
  const choices = getChoices(field);
  const allValues = value === undefined ? [] : [value].flat();
  const selectedValues = allValues.filter((item) => choices.some((choice) => choice.value === item));
  const customValue = allValues.find((item) => !selectedValues.includes(item));
  const setMultipleValues = (items: unknown[]) => onChange(items.length ? (items as string[]) : undefined);
  function handleTextInput(text: string): void {
    typedText.value = text;
    const parsedValue = parseFieldInput(field, text);
    if (isMultiSelect) {
      setMultipleValues([...selectedValues, ...(parsedValue === undefined ? [] : [parsedValue])]);
    } else {
      onChange(parsedValue);
    }
  }
  function handleChoiceChange(choiceValue: string | boolean): void {
    if (!isMultiSelect) {
      onChange(choiceValue);
    } else if (selectedValues.includes(choiceValue)) {
      setMultipleValues(allValues.filter((item) => item !== choiceValue));
    } else {
      setMultipleValues([...allValues, choiceValue]);
    }
  }
  const validationError = value === undefined ? undefined : validateFieldValue(field, value);
  // Preserves the typed text while it parses to the current value: "1." must not be replaced with "1".
  const inputText =
    parseFieldInput(field, typedText.value) === customValue ? typedText.value : String(customValue ?? "");
  return (
    <fieldset>
      <legend dir="auto">{field.question}</legend>
      {choices.map((choice) => (
        <label dir="auto">
          <input
            type={isMultiSelect ? "checkbox" : "radio"}
            name={name}
            checked={selectedValues.includes(choice.value)}
            onChange={() => handleChoiceChange(choice.value)}
          />
          <span>
            {choice.label} {choice.description && <span class="muted">{choice.description}</span>}
          </span>
        </label>
      ))}
      {(field.type === "choice" ? field.allowsCustomAnswer : field.type !== "boolean") && (
        <input
          type="text"
          dir="auto"
          aria-label={choices.length ? t("Your own answer: {0}", field.title) : field.title}
          placeholder={choices.length ? t("Your own answer") : field.title}
          value={inputText}
          onInput={(event) => handleTextInput(event.currentTarget.value)}
        />
      )}
      {validationError && <div class="removed">{validationError}</div>}
    </fieldset>
  );
}

function getChoices(field: QuestionField): { value: string | boolean; label: string; description?: string }[] {
  if (field.type === "boolean") {
    return [
      { value: true, label: t("Yes") },
      { value: false, label: t("No") },
    ];
  }
  return field.type === "choice" ? field.choices : [];
}
