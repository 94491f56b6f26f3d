import "./requests.css";
import { t } from "@vscode/l10n";
import { useEffect, useRef, useState } from "preact/hooks";
import { formatRequestTitle } from "../../src/shared/labels";
import type { PendingRequest } from "../../src/shared/requests";
import { IconButton, useFocusRequest } from "../controls";
import { currentRequest, host, selectState } from "../store";
import { PermissionForm } from "./permission";
import { QuestionForm } from "./question";
import { RequestList } from "./request-list";

const requests = selectState("requests");

/** The request card, placed above the composer so that it is visible at any scroll position. It never autofocuses. */
export function Requests() {
  const cardRef = useRef<HTMLElement>(null);
  // Only a user action adds to `listedIds`, so "Allow all" cannot include a request that arrives during the click.
  const [listedIds, setListedIds] = useState<string[]>([]);
  const pendingRequests = requests.value ?? [];
  const request = currentRequest.value;
  const listedRequests = pendingRequests.filter(({ id }) => listedIds.includes(id));
  const isListShown = listedRequests.length > 0;
  const contentKey = isListShown ? "list" : request?.id;
  const hadFocus = document.hasFocus() && !!document.activeElement?.closest(".card");
  // Focuses the card rather than a button, so that a keystroke intended for another element cannot answer the request.
  useFocusRequest("request", () => cardRef.current?.focus());
  // An answer or a switch to the list removes the focused button.
  useEffect(() => {
    if (hadFocus && document.hasFocus() && document.activeElement === document.body) {
      cardRef.current?.focus();
    }
  }, [contentKey]);
  if (!request) {
    return null;
  }
  const listAllRequests = () => setListedIds(pendingRequests.map(({ id }) => id));
  async function openRequest(id: string): Promise<void> {
    await host.selectRequest(id);
    setListedIds([]);
  }
  return (
    <div class="requests">
      <section
        class="card"
        tabIndex={-1}
        aria-label={isListShown ? t("Waiting requests") : formatRequestTitle(request)}
        ref={cardRef}
      >
        {isListShown ? (
          <RequestList
            requests={listedRequests}
            unlistedCount={pendingRequests.length - listedRequests.length}
            onRefresh={listAllRequests}
            onOpen={openRequest}
            onClose={() => setListedIds([])}
          />
        ) : (
          <RequestForm key={request.id} request={request} />
        )}
        {!isListShown && pendingRequests.length > 1 && (
          <Pager requests={pendingRequests} index={pendingRequests.indexOf(request)} onShowAll={listAllRequests} />
        )}
      </section>
    </div>
  );
}

function RequestForm({ request }: { request: PendingRequest }) {
  return request.type === "question" ? <QuestionForm request={request} /> : <PermissionForm request={request} />;
}

/** The card grows upwards, so at its bottom the arrows keep their position from one request to the next. */
function Pager(props: { requests: PendingRequest[]; index: number; onShowAll(): void }) {
  const { index } = props;
  const count = props.requests.length;
  const selectByOffset = (offset: number) => host.selectRequest(props.requests.at((index + offset) % count)?.id ?? "");
  return (
    <div class="pager">
      <IconButton icon="chevron-left" label={t("Previous request")} onClick={() => selectByOffset(-1)} />
      <span class="muted">{t("{0} of {1}", index + 1, count)}</span>
      <IconButton icon="chevron-right" label={t("Next request")} onClick={() => selectByOffset(1)} />
      <button type="button" class="link" onClick={() => props.onShowAll()}>
        {t("Show all")}
      </button>
    </div>
  );
}
