import { t } from "@vscode/l10n";
import type { TranscriptEvent } from "../../shared/transcript";
import { toStorageError } from "../storage/json-file";
import type { ChatStorage } from "./chat-storage";
import type { Outbox } from "./outbox";

/** Migrates the log, ends a turn that the previous process left open, and pauses the queue. */
export function recoverInterruptedTurn(
  storage: ChatStorage,
  outbox: Outbox,
  emit: (event: TranscriptEvent) => void,
): void {
  if (storage.isReadOnly) {
    return;
  }
  try {
    storage.transcript.log.migrate();
    endInterruptedTurn(storage, outbox, emit);
    outbox.pauseAll();
  } catch (error) {
    storage.handleError(toStorageError(error));
  }
}

function endInterruptedTurn(storage: ChatStorage, outbox: Outbox, emit: (event: TranscriptEvent) => void): void {
  const { record } = storage;
  const latestTurn = storage.transcript.latestTurn;
  if (latestTurn?.id && record.queue.some(({ id }) => id === latestTurn.id)) {
    outbox.removeMessage(latestTurn.id);
  }
  if (latestTurn?.id && !latestTurn.end) {
    record.unheard = latestTurn.entries.every(({ type }) => type === "user" || type === "memory" || type === "notice");
    if (latestTurn.entries.at(-1)?.type !== "notice") {
      emit(createInterruptionNotice());
    }
    emit({ type: "end", outcome: "stopped", at: Date.now() });
  }
}

export function createInterruptionNotice(): TranscriptEvent {
  const message = t("This turn was interrupted when its window closed.");
  return { type: "notice", level: "warning", message, remedies: ["retry"] };
}
