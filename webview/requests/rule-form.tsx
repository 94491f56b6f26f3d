import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { getRuleSyntaxHint } from "../../src/shared/labels";
import type { PermissionRequest, RuleDuration } from "../../src/shared/requests";
import { escapeInvisibleCharacters } from "../../src/shared/text";
import { Button, focusOnMount, IconButton, isComposing } from "../controls";
import { host } from "../store";

/** The "Always allow" step: saves one of the offered scopes, as it is or after an edit. */
export function RuleForm({ request, onBack }: { request: PermissionRequest; onBack: () => void }) {
  const { id, scopes, editableScopes } = request;
  const duration = useSignal<RuleDuration>("workspace");
  const editedScope = useSignal<number | undefined>(undefined);
  const text = useSignal("");
  const errorMessage = useSignal<string | undefined>(undefined);
  async function saveScope(scope: number, editedText?: string): Promise<void> {
    const answer = { type: "always", scope, duration: duration.value, text: editedText } as const;
    errorMessage.value = await host.answerRequest(id, answer);
  }
  function setEditedScope(scope: number | undefined): void {
    editedScope.value = scope;
    text.value = scope === undefined ? "" : (editableScopes[scope] ?? "");
    errorMessage.value = undefined;
  }
  const heading = (
    <span class="muted">
      {duration.value === "chat" ? t("Allow from now on, in this chat:") : t("Allow from now on, in this workspace:")}
    </span>
  );
  const durationCheckbox = (
    <label>
      <input
        type="checkbox"
        checked={duration.value === "chat"}
        onChange={(event) => {
          duration.value = event.currentTarget.checked ? "chat" : "workspace";
        }}
      />
      {t("For this chat only")}
    </label>
  );
  const scopeIndex = editedScope.value;
  if (scopeIndex === undefined) {
    return (
      <div key="scopes" class="rule-form" tabIndex={-1} ref={focusOnMount}>
        {heading}
        <div class="scopes">
          {scopes.map((scope, index) => (
            <div class="scope">
              <Button onClick={() => saveScope(index)}>{escapeInvisibleCharacters(scope)}</Button>
              {editableScopes[index] && (
                <IconButton icon="edit" label={t("Edit rule")} onClick={() => setEditedScope(index)} />
              )}
            </div>
          ))}
        </div>
        <div class="buttons">
          <Button onClick={onBack}>{t("Back")}</Button>
          {durationCheckbox}
        </div>
      </div>
    );
  }
  return (
    <div key="editor" class="rule-form">
      {heading}
      <textarea
        ref={focusOnMount}
        rows={text.value.split("\n").length}
        spellcheck={false}
        aria-label={t("Rule")}
        aria-invalid={!!errorMessage.value}
        aria-describedby="rule-message"
        value={text.value}
        onInput={(event) => {
          text.value = event.currentTarget.value;
          errorMessage.value = undefined;
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.shiftKey && !isComposing(event)) {
            event.preventDefault();
            void saveScope(scopeIndex, text.value);
          }
        }}
      />
      {errorMessage.value ? (
        <div key="error" id="rule-message" class="card-note removed" role="alert">
          {escapeInvisibleCharacters(errorMessage.value)}
        </div>
      ) : (
        <div id="rule-message" class="card-note muted">
          {getRuleSyntaxHint()}
        </div>
      )}
      <div class="buttons">
        <Button primary onClick={() => saveScope(scopeIndex, text.value)}>
          {t("Save")}
        </Button>
        <Button onClick={() => setEditedScope(undefined)}>{t("Back")}</Button>
        {durationCheckbox}
      </div>
    </div>
  );
}
