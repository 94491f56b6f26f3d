import { t } from "@vscode/l10n";
import { getFirstLine } from "../../src/shared/text";
import { Button, Icon, IconButton } from "../controls";
import { selectState, host } from "../store";

const MAX_TOOLTIP_LENGTH = 1000;
const MAX_PREVIEW_LENGTH = 200;

const queue = selectState("queue");
const isPaused = selectState("queuePaused");
const chatError = selectState("problem");

export function Queue() {
  if (!queue.value?.length) {
    return null;
  }
  return (
    <div class="tray">
      <ul aria-label={t("Queued messages")}>
        {queue.value.map(({ id, text, attachments }) => (
          <li key={id}>
            <Icon name={isPaused.value ? "debug-pause" : "watch"} />
            <span class="truncated grow" dir="auto" title={text.slice(0, MAX_TOOLTIP_LENGTH)}>
              {getFirstLine(text, MAX_PREVIEW_LENGTH) || attachments[0]?.label}
            </span>
            <IconButton icon="arrow-up" label={t("Send now")} onClick={() => host.updateQueuedMessage(id, "now")} />
            <IconButton icon="edit" label={t("Edit")} onClick={() => host.updateQueuedMessage(id, "edit")} />
            <IconButton icon="close" label={t("Remove")} onClick={() => host.updateQueuedMessage(id, "remove")} />
          </li>
        ))}
      </ul>
      {isPaused.value && !chatError.value && (
        <div class="tray-head">
          <span class="muted grow">{t("The queue is waiting.")}</span>
          <Button onClick={() => host.executeCommand("resumeQueue")}>{t("Resume")}</Button>
        </div>
      )}
    </div>
  );
}
