import * as z from "zod";
import type { FieldChoice, QuestionField, FieldValues } from "../../shared/requests";

/**
 * Parses an ACP form `schema`. OpenCode's `<key>_custom` property becomes the free-text answer of the choice field
 * `<key>`.
 */
export function parseFormFields(schema: unknown, message: string): QuestionField[] {
  const { properties, required } = FORM.parse(schema);
  const isCustomAnswerKey = (key: string) =>
    key.endsWith(CUSTOM_KEY_SUFFIX) && parseChoices(properties[key.slice(0, -CUSTOM_KEY_SUFFIX.length)]).length > 0;
  return Object.entries(properties).flatMap(([key, property], index): QuestionField[] => {
    if (isCustomAnswerKey(key)) {
      return [];
    }
    const title = property.title ?? key;
    const isOnlyField = Object.keys(properties).length === 1;
    const fieldQuestion = property.description ?? (isOnlyField ? message : title);
    // Prefix the first question with `message`, unless that is OpenCode's fixed heading.
    const question =
      index === 0 && ![fieldQuestion, "Questions", ""].includes(message)
        ? `${message} — ${fieldQuestion}`
        : fieldQuestion;
    const baseField = { key, title, question, required: required?.includes(key) ?? false };
    const createRange = (min?: number | null, max?: number | null) => ({
      min: min ?? undefined,
      max: max ?? undefined,
    });
    const choices = parseChoices(property);
    if (choices.length) {
      const constraints = {
        multiple: property.type === "array",
        allowsCustomAnswer: key + CUSTOM_KEY_SUFFIX in properties,
      };
      return [
        { ...baseField, type: "choice", choices, ...constraints, ...createRange(property.minItems, property.maxItems) },
      ];
    }
    if (property.type === "boolean") {
      return [{ ...baseField, type: "boolean" }];
    }
    if (property.type === "number" || property.type === "integer") {
      return [
        {
          ...baseField,
          type: "number",
          integer: property.type === "integer",
          ...createRange(property.minimum, property.maximum),
        },
      ];
    }
    const constraints = { format: property.format ?? undefined, pattern: property.pattern ?? undefined };
    return [{ ...baseField, type: "text", ...constraints, ...createRange(property.minLength, property.maxLength) }];
  });
}

/** Converts `values` to the `content` of an elicitation response. Free-text answers go under `<key>_custom`. */
export function createFormContent(fields: QuestionField[], values: FieldValues): FieldValues {
  const content: FieldValues = {};
  for (const field of fields) {
    const value = values[field.key];
    if (value === undefined) {
      continue;
    }
    if (field.type !== "choice") {
      content[field.key] = value;
      continue;
    }
    const selectedValues = [value].flat().map(String);
    const choiceValues = selectedValues.filter((item) => field.choices.some((choice) => choice.value === item));
    const customValues = selectedValues.filter((item) => !choiceValues.includes(item));
    if (choiceValues[0] !== undefined) {
      content[field.key] = field.multiple ? choiceValues : choiceValues[0];
    }
    if (customValues.length) {
      content[field.key + CUSTOM_KEY_SUFFIX] = customValues.join(", ");
    }
  }
  return content;
}

const CUSTOM_KEY_SUFFIX = "_custom";
const OPTIONAL_STRING = z.string().nullish();
const OPTIONAL_NUMBER = z.number().nullish();
const TITLED_CHOICES = z
  .array(z.object({ const: z.string(), title: z.string(), description: OPTIONAL_STRING }))
  .nullish();
const CHOICE_LISTS = z.object({ enum: z.array(z.string()).nullish(), oneOf: TITLED_CHOICES, anyOf: TITLED_CHOICES });
const PROPERTY = CHOICE_LISTS.extend({
  type: z.string(),
  title: OPTIONAL_STRING,
  description: OPTIONAL_STRING,
  format: OPTIONAL_STRING,
  pattern: OPTIONAL_STRING,
  items: CHOICE_LISTS.nullish(),
  minimum: OPTIONAL_NUMBER,
  maximum: OPTIONAL_NUMBER,
  minLength: OPTIONAL_NUMBER,
  maxLength: OPTIONAL_NUMBER,
  minItems: OPTIONAL_NUMBER,
  maxItems: OPTIONAL_NUMBER,
});
const FORM = z.object({
  properties: z.record(z.string(), PROPERTY).default({}),
  required: z.array(z.string()).nullish(),
});

function parseChoices(property: z.infer<typeof PROPERTY> | undefined): FieldChoice[] {
  const source = property?.items ?? property;
  const titledChoices = source?.oneOf ?? source?.anyOf;
  return (
    titledChoices?.map((choice) => ({
      value: choice.const,
      label: choice.title,
      description: choice.description ?? undefined,
    })) ??
    source?.enum?.map((value) => ({ value, label: value })) ??
    []
  );
}
