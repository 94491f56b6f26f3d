import { t } from "@vscode/l10n";
import { useErrorBoundary } from "preact/hooks";
import { formatRequestTitle, getRequestSubject } from "../src/shared/labels";
import { getReplyText } from "../src/shared/transcript";
import { Activity } from "./composer/activity";
import { Changes } from "./composer/changes";
import { Composer } from "./composer/composer";
import { Queue } from "./composer/queue";
import { Button, Notice } from "./controls";
import { Requests } from "./requests/requests";
import { currentRequest, snapshotEpoch, selectState, loadSnapshot, latestTurn, snapshotError } from "./store";
import { Transcript } from "./transcript/transcript";

export function App() {
  const [error, resetError] = useErrorBoundary() as [unknown, () => void];
  if (error || snapshotError.value) {
    return (
      <main class="column load-error">
        <Notice
          level="error"
          errorInfo={
            snapshotError.value ?? {
              message: t("The chat could not be drawn. It is stored safely."),
              detail: error instanceof Error ? error.message : "",
            }
          }
        />
        {!!error && <Button onClick={() => loadSnapshot().then(resetError)}>{t("Draw It Again")}</Button>}
      </main>
    );
  }
  if (!snapshotEpoch.value) {
    return null;
  }
  return (
    <main>
      <h1 class="visually-hidden">{t("Pillion chat")}</h1>
      {banner.value && <div class="banner">{banner.value}</div>}
      <Transcript key={snapshotEpoch.value} />
      <div class="chat-footer column">
        {chatError.value && <Notice level={readOnly.value ? "info" : "error"} errorInfo={chatError.value} />}
        <Requests key={`requests ${chatId.value}`} />
        <Activity />
        <Queue />
        <Changes />
        <Composer key={chatId.value} />
      </div>
      <Announcer key={`announcer ${snapshotEpoch.value}`} />
    </main>
  );
}

const banner = selectState("banner");
const chatError = selectState("problem");
const readOnly = selectState("readOnly");
const chatId = selectState("id");

const MAX_ANNOUNCED_REPLY_LENGTH = 1000;
const MAX_ANNOUNCED_SUBJECT_LENGTH = 200;
/** A turn that ended longer ago is not announced. */
const MAX_ANNOUNCEMENT_AGE_MS = 5000;

/** A live region that announces requests, errors and completed replies to screen readers, but not streamed chunks. */
function Announcer() {
  return (
    <div class="visually-hidden" role="status">
      {getAnnouncement()}
    </div>
  );
}

function getAnnouncement(): string {
  const request = currentRequest.value;
  if (request) {
    return `${formatRequestTitle(request)}: ${getRequestSubject(request).slice(0, MAX_ANNOUNCED_SUBJECT_LENGTH)}`;
  }
  if (chatError.value) {
    return chatError.value.message;
  }
  const turn = latestTurn.value;
  if (!turn?.end || Date.now() - turn.end.at >= MAX_ANNOUNCEMENT_AGE_MS) {
    return "";
  }
  if (turn.end.outcome === "done") {
    return getReplyText(turn).slice(0, MAX_ANNOUNCED_REPLY_LENGTH);
  }
  return turn.entries.findLast((entry) => entry.type === "notice")?.message ?? t("Stopped");
}
