import { t } from "@vscode/l10n";
import { formatRequestTitle, getRequestSubject, sumLineCounts } from "../../src/shared/labels";
import type { PendingRequest } from "../../src/shared/requests";
import { Button, Icon, LineCounts, ScrollRegion } from "../controls";
import { host, selectState } from "../store";
import { TOOL_ICONS } from "../transcript/tool";
import { DetailsButton, RequestNotes, RequestSubject } from "./request-details";

const agentName = selectState("agentName");

/** Lists `requests`, and answers the permission requests among them together. */
export function RequestList(props: {
  requests: PendingRequest[];
  /** The number of requests that arrived after the list was opened. */
  unlistedCount: number;
  onRefresh(): void;
  onOpen(id: string): unknown;
  onClose(): void;
}) {
  const { requests, unlistedCount } = props;
  const permissionIds = requests.filter(({ type }) => type === "permission").map(({ id }) => id);
  return (
    <>
      <header>
        <Icon name="checklist" />
        <span class="grow">{requests.length === 1 ? t("1 request") : t("{0} requests", requests.length)}</span>
        {unlistedCount > 0 && (
          <button type="button" class="link" onClick={() => props.onRefresh()}>
            {t("Show {0} more", unlistedCount)}
          </button>
        )}
      </header>
      <ScrollRegion class="card-body" label={t("What they would do")}>
        <ul class="request-list">
          {requests.map((request) => (
            <RequestItem key={request.id} request={request} onOpen={() => props.onOpen(request.id)} />
          ))}
        </ul>
      </ScrollRegion>
      <div class="buttons">
        {permissionIds.length > 0 && (
          <>
            <Button primary onClick={() => host.answerRequests(permissionIds, "allow")}>
              {t("Allow all ({0})", permissionIds.length)}
            </Button>
            <Button onClick={() => host.answerRequests(permissionIds, "reject")}>{t("Reject all")}</Button>
          </>
        )}
        <Button onClick={() => props.onClose()}>{t("Back")}</Button>
      </div>
    </>
  );
}

function RequestItem({ request, onOpen }: { request: PendingRequest; onOpen: () => unknown }) {
  const isPermission = request.type === "permission";
  return (
    <li>
      <div class="request-heading">
        <Icon name={TOOL_ICONS[isPermission ? request.kind : "question"]} />
        <button type="button" class="link grow" onClick={() => void onOpen()}>
          {isPermission && request.requesterName === agentName.value
            ? request.actionDescription
            : formatRequestTitle(request)}
        </button>
        {isPermission && <LineCounts {...sumLineCounts(request.diffs)} />}
        {isPermission && <DetailsButton request={request} />}
      </div>
      <RequestSubject subject={getRequestSubject(request)} />
      {isPermission ? (
        <RequestNotes request={request} />
      ) : (
        <div class="card-note muted">{t("Open the question to answer it.")}</div>
      )}
    </li>
  );
}
