import { t } from "@vscode/l10n";
import { getDetailsLabel, getPlannedLocationLabel } from "../../src/shared/labels";
import type { PermissionRequest } from "../../src/shared/requests";
import { escapeInvisibleCharacters } from "../../src/shared/text";
import { Icon, IconButton } from "../controls";
import { host } from "../store";
import { SANDBOX_ICONS } from "../transcript/tool";

const MAX_SUBJECT_LENGTH = 100_000;

export function DetailsButton({ request }: { request: PermissionRequest }) {
  return (
    <IconButton
      icon={request.diffs.length ? "diff" : "link-external"}
      label={getDetailsLabel(request)}
      onClick={() => host.showRequest(request.id)}
    />
  );
}

export function RequestSubject({ subject }: { subject: string }) {
  return <div class="mono">{escapeInvisibleCharacters(subject.slice(0, MAX_SUBJECT_LENGTH))}</div>;
}

/** The request's reason, its warnings, and where its command would run. */
export function RequestNotes({ request }: { request: PermissionRequest }) {
  const { reason, warnings, subject, sandbox } = request;
  return (
    <>
      <Note icon="info" text={reason} />
      {warnings.map((warning) => (
        <Note icon="warning" text={warning} />
      ))}
      {subject.length > MAX_SUBJECT_LENGTH && (
        <Note icon="warning" text={t("Too long to show here in full. Open the details.")} />
      )}
      {sandbox && <Note icon={SANDBOX_ICONS[sandbox]} text={getPlannedLocationLabel(sandbox)} />}
    </>
  );
}

function Note({ icon, text }: { icon: string; text: string }) {
  return (
    <div class={icon === "info" ? "card-note muted" : "card-note"}>
      <Icon name={icon} />
      <span>{escapeInvisibleCharacters(text)}</span>
    </div>
  );
}
