import { t } from "@vscode/l10n";
import { runInNewContext } from "node:vm";
import {
  validateFieldValue,
  type RequestAnswer,
  type QuestionField,
  type PendingRequest,
  type FieldValues,
} from "../../shared/requests";
import { getErrorMessage } from "../base/errors";
import type { FileChange } from "../tools/action";

export interface RequestOptions {
  changes?: FileChange[];
  /** Returns `true` if the request no longer follows from the current rules, level and settings. */
  isOutdated?: () => boolean;
  /** Throws if `answer` must leave the request pending. The user is shown the error's message. */
  assertValidAnswer?: (answer: RequestAnswer) => void;
}

export type RequestOutcome = RequestAnswer | { type: "outdated" } | undefined;

/**
 * The permission requests and questions that an agent waits for. Each resolves exactly once: with an answer, with
 * "outdated", or with `undefined` if it is aborted.
 */
export class PendingRequests {
  readonly #entries: PendingEntry[] = [];
  #currentIndex = 0;

  constructor(
    private readonly options: {
      onDidChange(): void;
      /** Returns the index of the call among the turn's tool calls, or `undefined` if it has no row yet. */
      getRowIndex(toolId: string): number | undefined;
    },
  ) {}

  get pending(): PendingRequest[] {
    return this.#entries.map(({ request }) => request);
  }

  /** The request that every view shows. It changes only when it resolves, or by `selectRequest`. */
  get current(): PendingRequest | undefined {
    return this.#entries[this.#currentIndex]?.request;
  }

  selectRequest(id: string): void {
    const entry = this.#findEntry(id);
    if (entry) {
      this.#currentIndex = this.#entries.indexOf(entry);
      this.options.onDidChange();
    }
  }

  /** Returns the full before and after texts of the files in the edit request `id`. */
  getFileChanges(id: string): FileChange[] {
    return this.#findEntry(id)?.changes ?? [];
  }

  async requestAnswer(
    request: PendingRequest,
    signal: AbortSignal,
    options: RequestOptions = {},
  ): Promise<RequestOutcome> {
    if (signal.aborted) {
      return undefined;
    }
    if (options.isOutdated?.()) {
      return { type: "outdated" };
    }
    return new Promise((resolve) => {
      const onAbort = () => entry.settle(undefined);
      const entry: PendingEntry = {
        ...options,
        request,
        settle: (outcome) => {
          signal.removeEventListener("abort", onAbort);
          this.#removeEntry(entry);
          resolve(outcome);
          this.options.onDidChange();
        },
      };
      signal.addEventListener("abort", onAbort);
      this.#insertEntry(entry);
      this.options.onDidChange();
    });
  }

  /** Resolves the request `id` with `answer`. Returns an error message if `answer` is not valid for it. */
  submitAnswer(id: string, answer: RequestAnswer): string | undefined {
    const entry = this.#findEntry(id);
    if (!entry) {
      return t("That request was already answered.");
    }
    const errorMessage = validateRequestAnswer(entry.request, answer);
    if (errorMessage) {
      return errorMessage;
    }
    try {
      entry.assertValidAnswer?.(answer);
    } catch (error) {
      return getErrorMessage(error);
    }
    entry.settle(answer);
    return undefined;
  }

  /** Allows or rejects the permission requests `ids`. Skips a question, and a request that is no longer pending. */
  submitBatchAnswer(ids: string[], type: "allow" | "reject"): void {
    for (const id of ids) {
      this.submitAnswer(id, { type });
    }
  }

  /** Resolves each request whose `isOutdated` returns `true`. */
  settleOutdatedRequests(): void {
    for (const entry of this.#entries.filter(({ isOutdated }) => isOutdated?.())) {
      entry.settle({ type: "outdated" });
    }
  }

  saveDraftValues(id: string, values: FieldValues): void {
    const entry = this.#findEntry(id);
    if (entry?.request.type !== "question") {
      return;
    }
    entry.request = { ...entry.request, values };
    this.options.onDidChange();
  }

  #findEntry(id: string): PendingEntry | undefined {
    return this.#entries.find(({ request }) => request.id === id);
  }

  /** Parallel calls ask in any order, so the entries after the current one are sorted like their rows. */
  #insertEntry(entry: PendingEntry): void {
    const getSortKey = ({ request }: PendingEntry) =>
      (request.type === "permission" ? this.options.getRowIndex(request.toolId) : undefined) ?? Infinity;
    const successorIndex = this.#entries.findIndex(
      (other, index) => index > this.#currentIndex && getSortKey(other) > getSortKey(entry),
    );
    this.#entries.splice(successorIndex < 0 ? this.#entries.length : successorIndex, 0, entry);
  }

  #removeEntry(entry: PendingEntry): void {
    const index = this.#entries.indexOf(entry);
    if (index < 0) {
      return;
    }
    this.#entries.splice(index, 1);
    if (index < this.#currentIndex) {
      this.#currentIndex--;
    } else if (this.#currentIndex === this.#entries.length) {
      this.#currentIndex = 0;
    }
  }
}

/** Returns an error message if `request` does not offer `answer`. */
function validateRequestAnswer(request: PendingRequest, answer: RequestAnswer): string | undefined {
  if (!getAnswerTypes(request).includes(answer.type)) {
    return t('Answer type "{0}" is not valid for a {1} request.', answer.type, request.type);
  }
  if (request.type === "permission" && answer.type === "always") {
    if (!request.scopes[answer.scope]) {
      return t("The request has no rule scope at index {0}.", answer.scope);
    }
    if (answer.text !== undefined && !request.editableScopes[answer.scope]) {
      return t("The rule scope at index {0} is not editable.", answer.scope);
    }
  }
  if (request.type === "question" && answer.type === "values") {
    for (const field of request.fields) {
      const validationError = validateAnswer(field, answer.values[field.key]);
      if (validationError) {
        return `${field.title}: ${validationError}`;
      }
    }
  }
  return undefined;
}

function getAnswerTypes(request: PendingRequest): RequestAnswer["type"][] {
  if (request.type === "question") {
    return ["values", "skip"];
  }
  const types: RequestAnswer["type"][] = ["allow", "always", "reject"];
  if (request.alternativeLabel) {
    types.push("alternative");
  }
  if (request.sandboxOffer) {
    types.push("enableSandbox");
  }
  return types;
}

/**
 * Returns a validation error if `value` violates the constraints of `field`. `field.pattern` comes from the agent, so
 * it runs with a timeout.
 */
export function validateAnswer(field: QuestionField, value: FieldValues[string] | undefined): string | undefined {
  const validationError = validateFieldValue(field, value);
  if (validationError || field.type !== "text" || !field.pattern || value === undefined) {
    return validationError;
  }
  try {
    const isMatch: unknown = runInNewContext(
      "new RegExp(pattern, 'u').test(value)",
      { pattern: field.pattern, value },
      { timeout: PATTERN_TIMEOUT_MS },
    );
    return isMatch ? undefined : t("The answer must match {0}", field.pattern);
  } catch {
    // An invalid or slow pattern must not make the question unanswerable. The agent validates the answer too.
    return undefined;
  }
}

interface PendingEntry extends RequestOptions {
  request: PendingRequest;
  settle(outcome: RequestOutcome): void;
}

const PATTERN_TIMEOUT_MS = 200;
