import { randomUUID } from "node:crypto";
import { formatFieldValue, type QuestionField, type FieldValues } from "../../shared/requests";
import type { TranscriptEvent } from "../../shared/transcript";
import type { PendingRequests } from "./pending-requests";
import { formatRequesterName, type Role } from "./role";

/** Asks the user for `fields`, and emits the answers. Returns `{}` if they are skipped, or `undefined` on abort. */
export async function askQuestion(
  { role, requests, emit }: { role: Role; requests: PendingRequests; emit: (event: TranscriptEvent) => void },
  fields: QuestionField[],
  subagent: string | undefined,
  signal: AbortSignal,
): Promise<FieldValues | undefined> {
  if (role.onUnansweredQuestion) {
    for (const { question } of fields) {
      role.onUnansweredQuestion(question);
    }
    return {};
  }
  const requesterName = formatRequesterName(role, subagent);
  const answer = await requests.requestAnswer(
    { type: "question", id: randomUUID(), requesterName, fields, values: {} },
    signal,
  );
  const values = answer && (answer.type === "values" ? answer.values : {});
  const pairs = fields.map((field) => {
    const value = values?.[field.key];
    return { question: field.question, answer: value === undefined ? null : formatFieldValue(field, value) };
  });
  emit({ type: "answers", pairs });
  return values;
}
