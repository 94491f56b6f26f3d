import "./composer.css";
import { computed, useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useRef } from "preact/hooks";
import type { Mention } from "../../src/shared/protocol";
import { Icon, isComposing, useFocusRequest } from "../controls";
import { draft, selectState, isAutoScrolling, host, panelState } from "../store";
import { attachFiles, Attachments, containsFiles } from "./attachments";
import { Suggestions, findTrigger, useSuggestions, type SuggestionTrigger } from "./suggestions";
import { Toolbar } from "./toolbar";

const isBusy = selectState("isBusy");
const readOnly = selectState("readOnly");
const placeholder = computed(() => {
  const { isTask, agentName = "" } = panelState.value ?? {};
  if (isTask) {
    return t("Follow up with the intern");
  }
  return isBusy.value ? t("Queue a message") : t("Message {0}", agentName);
});

const ARROW_KEY_STEPS: Partial<Record<string, 1 | -1>> = { ArrowUp: -1, ArrowDown: 1 };
/** The prompt history index that precedes the most recent prompt, and selects an empty draft. */
const EMPTY_DRAFT_INDEX = -1;

export function Composer() {
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  const trigger = useSignal<SuggestionTrigger | undefined>(undefined);
  const errorMessage = useSignal<string | undefined>(undefined);
  const promptHistory = useRef<{ prompts: string[]; index: number }>(undefined);
  const pendingAttachments = useRef<Promise<string | undefined>>(undefined);
  const { items, activeIndex, isStale } = useSuggestions(trigger.value);
  useFocusRequest("composer", () => textareaRef.current?.focus());

  function updateDraft(text: string, caretOffset?: number): void {
    draft.value = text;
    void host.setDraft(text);
    if (caretOffset === undefined || !textareaRef.current) {
      return;
    }
    textareaRef.current.value = text;
    textareaRef.current.setSelectionRange(caretOffset, caretOffset);
  }

  async function sendMessage({ interrupt }: { interrupt: boolean }): Promise<void> {
    const text = draft.value;
    draft.value = "";
    trigger.value = undefined;
    promptHistory.current = undefined;
    isAutoScrolling.value = true;
    // Waits for pending attachments. If one fails, the message is not sent.
    errorMessage.value = (await pendingAttachments.current) ?? (await host.sendMessage(text, interrupt));
    if (errorMessage.value) {
      updateDraft(text + draft.value);
    }
  }

  /** Adds `result`, which resolves to an error message on failure, to `pendingAttachments`. */
  async function trackAttachment(result: Promise<string | undefined>): Promise<void> {
    const combinedResult = Promise.all([pendingAttachments.current, result]).then(
      ([previousError, error]) => error ?? previousError,
    );
    pendingAttachments.current = combinedResult;
    errorMessage.value = await result;
    await combinedResult;
    if (pendingAttachments.current === combinedResult) {
      pendingAttachments.current = undefined;
    }
  }

  async function acceptSuggestion({ id, label }: Mention): Promise<void> {
    const { character, startOffset = 0, query = "" } = trigger.value ?? {};
    const replacement = `${character === "@" ? "@" : ""}${label} `;
    trigger.value = undefined;
    updateDraft(
      draft.value.slice(0, startOffset) + replacement + draft.value.slice(startOffset + query.length + 1),
      startOffset + replacement.length,
    );
    if (character === "@") {
      await trackAttachment(host.addAttachment({ kind: "mention", id }));
    }
  }

  /**
   * Used while the suggestions are stale: accepts the best match for `expectedTrigger`, unless `trigger` has changed.
   */
  async function acceptBestMention(expectedTrigger: SuggestionTrigger | undefined): Promise<void> {
    const [bestMatch] = await host.searchMentions(expectedTrigger?.query ?? "");
    if (bestMatch && trigger.value === expectedTrigger) {
      await acceptSuggestion(bestMatch);
    }
  }

  /** Replaces the draft with an older or newer prompt, if the draft is empty or an unedited history entry. */
  async function navigateHistory(direction: "older" | "newer"): Promise<void> {
    const { prompts, index } = promptHistory.current ?? {
      prompts: await host.getPromptHistory(),
      index: EMPTY_DRAFT_INDEX,
    };
    if (draft.value !== (prompts[index] ?? "")) {
      return;
    }
    const step = direction === "older" ? 1 : -1;
    const nextIndex = Math.max(Math.min(index + step, prompts.length - 1), EMPTY_DRAFT_INDEX);
    promptHistory.current = { prompts, index: nextIndex };
    const text = prompts[nextIndex] ?? "";
    updateDraft(text, text.length);
  }

  function handleKeyDown(event: KeyboardEvent): void {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    const activeItem = items[activeIndex.value];
    const step = ARROW_KEY_STEPS[key];
    if (isComposing(event) || altKey || shiftKey) {
      return;
    }
    // If the draft already equals the active command, Enter sends it instead of completing it.
    const isCompletionKey =
      key === "Tab" || (key === "Enter" && !ctrlKey && !metaKey && activeItem?.label !== draft.value);
    if (activeItem && step) {
      activeIndex.value = (activeIndex.value + step + items.length) % items.length;
    } else if (isCompletionKey && isStale) {
      void acceptBestMention(trigger.value);
    } else if (isCompletionKey && activeItem) {
      void acceptSuggestion(activeItem);
    } else if (key === "Escape" && activeItem) {
      trigger.value = undefined;
    } else if (key === "Escape" && isBusy.value) {
      void host.stopTurn();
    } else if (key === "Enter") {
      void sendMessage({ interrupt: ctrlKey || metaKey });
    } else if (step && (promptHistory.current || (step < 0 && !draft.value))) {
      void navigateHistory(step < 0 ? "older" : "newer");
    } else {
      return;
    }
    event.preventDefault();
  }

  function handleDataTransfer(event: Event, data: DataTransfer | null): void {
    if (!data || !containsFiles(data, event.type === "drop" ? "drop" : "paste")) {
      return;
    }
    event.preventDefault();
    void trackAttachment(attachFiles(data));
  }

  return (
    <div
      class="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => handleDataTransfer(event, event.dataTransfer)}
    >
      {items.length > 0 && (
        <Suggestions items={items} activeIndex={activeIndex.value} onAccept={(item) => void acceptSuggestion(item)} />
      )}
      <Attachments />
      <textarea
        ref={textareaRef}
        rows={2}
        dir="auto"
        aria-label={t("Message")}
        aria-autocomplete="list"
        aria-controls={items.length ? "suggestions" : undefined}
        aria-activedescendant={items.length ? `suggestion-${activeIndex.value}` : undefined}
        placeholder={placeholder.value}
        readOnly={readOnly.value}
        value={draft.value}
        onInput={({ currentTarget: { value, selectionStart } }) => {
          trigger.value = findTrigger(value, selectionStart);
          errorMessage.value = undefined;
          promptHistory.current = undefined;
          updateDraft(value);
        }}
        onKeyDown={handleKeyDown}
        onBlur={() => {
          trigger.value = undefined;
        }}
        onPaste={(event) => handleDataTransfer(event, event.clipboardData)}
      />
      {errorMessage.value && (
        <div class="composer-error" role="alert">
          <Icon name="warning" />
          <span>{errorMessage.value}</span>
        </div>
      )}
      <Toolbar onSend={() => sendMessage({ interrupt: false })} />
    </div>
  );
}
