import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useState } from "preact/hooks";
import { formatRequestTitle, getAllowLabel, getSandboxOffer } from "../../src/shared/labels";
import type { PermissionRequest, RequestAnswer } from "../../src/shared/requests";
import { Button, focusOnMount, Icon, isComposing, ScrollRegion } from "../controls";
import { host } from "../store";
import { Diff } from "../transcript/diff";
import { TOOL_ICONS } from "../transcript/tool";
import { DetailsButton, RequestNotes, RequestSubject } from "./request-details";
import { RuleForm } from "./rule-form";

/** A subject with more lines is labelled with its line count, because some may be scrolled out of view. */
const MAX_UNCOUNTED_LINES = 3;

/** The content of the card for a permission request. */
export function PermissionForm({ request }: { request: PermissionRequest }) {
  const { id, kind, subject, diffs, scopes, alternativeLabel } = request;
  const [step, setStep] = useState<"ask" | "always" | "reason">("ask");
  const submitAnswer = (answer: RequestAnswer) => host.answerRequest(id, answer);
  const lineCount = subject.split("\n").length;
  return (
    <>
      <header>
        <Icon name={TOOL_ICONS[kind]} />
        <span class="grow">{formatRequestTitle(request)}</span>
        <DetailsButton request={request} />
      </header>
      <ScrollRegion class="card-body" label={t("What it would do")}>
        {diffs.length ? (
          diffs.map((diff, index) => <Diff key={index} diff={diff} showHeader />)
        ) : (
          <RequestSubject subject={subject} />
        )}
      </ScrollRegion>
      {lineCount > MAX_UNCOUNTED_LINES && <div class="card-note muted">{t("{0} lines", lineCount)}</div>}
      <RequestNotes request={request} />
      {step === "ask" && (
        <div class="buttons">
          {alternativeLabel && (
            <Button primary onClick={() => submitAnswer({ type: "alternative" })}>
              {alternativeLabel}
            </Button>
          )}
          <Button primary={!alternativeLabel} onClick={() => submitAnswer({ type: "allow" })}>
            {getAllowLabel(request)}
          </Button>
          {scopes.length > 0 && <Button onClick={() => setStep("always")}>{t("Always allow")}</Button>}
          <Button onClick={() => submitAnswer({ type: "reject" })}>{t("Reject")}</Button>
          <button type="button" class="link" onClick={() => setStep("reason")}>
            {t("Say why not…")}
          </button>
          {request.sandboxOffer === "quiet" && <SandboxLink requestId={id} />}
        </div>
      )}
      {step === "ask" && request.sandboxOffer === "prominent" && <SandboxOffer requestId={id} />}
      {step === "always" && <RuleForm request={request} onBack={() => setStep("ask")} />}
      {step === "reason" && <RejectionForm requestId={id} onBack={() => setStep("ask")} />}
    </>
  );
}

function SandboxOffer({ requestId }: { requestId: string }) {
  const { label, description } = getSandboxOffer();
  return (
    <div class="sandbox-offer">
      <span>{description}</span>
      <Button onClick={() => host.answerRequest(requestId, { type: "enableSandbox" })}>
        <Icon name="shield" /> {label}
      </Button>
    </div>
  );
}

function SandboxLink({ requestId }: { requestId: string }) {
  const { label, description } = getSandboxOffer();
  return (
    <button
      type="button"
      class="link"
      title={description}
      onClick={() => void host.answerRequest(requestId, { type: "enableSandbox" })}
    >
      {label}
    </button>
  );
}

function RejectionForm({ requestId, onBack }: { requestId: string; onBack: () => void }) {
  const reason = useSignal("");
  const rejectWithReason = () => host.answerRequest(requestId, { type: "reject", reason: reason.value });
  return (
    <div class="buttons">
      <input
        type="text"
        ref={focusOnMount}
        aria-label={t("Reason")}
        placeholder={t("What should it do instead?")}
        value={reason.value}
        onInput={(event) => {
          reason.value = event.currentTarget.value;
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !isComposing(event)) {
            void rejectWithReason();
          }
        }}
      />
      <Button primary onClick={rejectWithReason}>
        {t("Reject")}
      </Button>
      <Button onClick={onBack}>{t("Back")}</Button>
    </div>
  );
}
