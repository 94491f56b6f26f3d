import * as z from "zod";
import type { ToolInput, ToolSpec } from "../../companion/protocol";
import { formatFieldValue, type QuestionField, type FieldValues } from "../../shared/requests";

/** Replaces the question tool of 1.x, with the same argument schema. */
export const QUESTION_TOOL: ToolSpec = {
  name: "question",
  description:
    "Ask the user one or more questions and wait for the answers. Use it for a decision or a preference that you " +
    "cannot work out yourself. The user can always type an answer of their own, so add no 'Other' option.",
  properties: {
    questions: {
      type: "array",
      items: {
        type: "object",
        required: ["question", "header", "options"],
        properties: {
          question: { type: "string", description: "The whole question" },
          header: { type: "string", description: "A label of a few words" },
          multiple: { type: "boolean", description: "Whether several options may be chosen" },
          options: {
            type: "array",
            items: {
              type: "object",
              required: ["label"],
              properties: { label: { type: "string" }, description: { type: "string" } },
            },
          },
        },
      },
    },
  },
};

export async function askQuestions(
  input: ToolInput,
  ask: (fields: QuestionField[]) => Promise<FieldValues | undefined>,
): Promise<string> {
  const parsed = QUESTIONS.safeParse(input.questions);
  if (!parsed.success) {
    throw new Error(`The questions are not valid: ${z.prettifyError(parsed.error)}`);
  }
  const fields = parsed.data.map(({ question, header, options, multiple }, index): QuestionField => {
    const baseField = { key: `q${index}`, title: header, question, required: false };
    const choices = options.map(({ label, description }) => ({ value: label, label, description }));
    return choices.length
      ? { ...baseField, type: "choice", choices, multiple, allowsCustomAnswer: true }
      : { ...baseField, type: "text" };
  });
  const values = await ask(fields);
  if (!values) {
    throw new Error("The user did not answer.");
  }
  const answers = fields.map((field) => {
    const value = values[field.key];
    return `${JSON.stringify(field.question)}=${JSON.stringify(value === undefined ? "Unanswered" : formatFieldValue(field, value))}`;
  });
  return `The user answered: ${answers.join(", ")}. Carry on with these answers in mind.`;
}

const QUESTIONS = z
  .array(
    z.object({
      question: z.string(),
      header: z.string().default(""),
      multiple: z.boolean().default(false),
      options: z.array(z.object({ label: z.string(), description: z.string().optional() })).default([]),
    }),
  )
  .min(1);
