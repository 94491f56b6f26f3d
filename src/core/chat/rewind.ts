import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { formatDisplayPath, getFirstLine } from "../../shared/text";
import { getUserMessage, type Turn } from "../../shared/transcript";
import { PillionError } from "../base/errors";
import type { RestoreResult } from "../review/restore";
import type { Chat } from "./chat";
import type { Checkpoint } from "../review/checkpoint";

export function findTurn(chat: Chat, id: string): Turn | undefined {
  chat.transcript.flush();
  for (const { turns } of chat.transcript.log.readPages()) {
    const turn = turns.find((candidate) => candidate.id === id);
    if (turn) {
      return turn;
    }
  }
  return undefined;
}

export function getCheckpoint(chat: Chat, turn: Turn): Checkpoint {
  const turnIds = new Set<string>();
  chat.transcript.flush();
  for (const { turns } of chat.transcript.log.readPages()) {
    const index = turns.findIndex(({ id }) => id === turn.id);
    for (const { id } of turns.slice(Math.max(index, 0))) {
      turnIds.add(id);
    }
    if (index >= 0) {
      break;
    }
  }
  return { turnIds, startedAt: turn.at };
}

export function assertCanRewind(chat: Chat, turn: Turn): void {
  if (chat.isBusy || chat.isReadOnly) {
    throw new PillionError("busy", t("Stop the running turn before you rewind."));
  }
  if (!chat.review.canRewindTo(turn.at)) {
    throw new PillionError(
      "bad-input",
      t("Pillion has no snapshots from that far back: they expired, or the turn ran elsewhere."),
    );
  }
}

/** Restores `paths` to their state before `turn`, and copies the turn's message into the draft. */
export async function rewindChat(chat: Chat, turn: Turn, paths: string[], roots: string[]): Promise<RestoreResult> {
  assertCanRewind(chat, turn);
  const message = getUserMessage(turn);
  const excerpt = getFirstLine(message?.text ?? "", MAX_EXCERPT_LENGTH);
  const timestamp = Date.now();
  const turnId = `${REWIND_TURN_PREFIX}${randomUUID()}`;
  chat.review.turnId = turnId;
  const result = await chat.review.rewind(getCheckpoint(chat, turn), paths, "rewind");
  const fileSummary = result.restored.length
    ? `Your changes since then to these files are gone: ${result.restored.slice(0, MAX_LISTED_PATHS).join(", ")}.`
    : "No file changed.";
  await chat.review.addNote(
    `The user rewound to before their message ${JSON.stringify(excerpt)}. Treat that message and all after it as withdrawn. ${fileSummary}`,
  );
  chat.emit({ type: "turn", id: turnId, at: timestamp });
  chat.emit({
    type: "notice",
    level: "info",
    message: t(
      "Rewound the files to before “{0}”. The model still remembers the messages since, and will be told that they are withdrawn.",
      excerpt,
    ),
    detail: result.restored.map((path) => formatDisplayPath(path, roots)).join("\n"),
    remedies: ["undoRewind"],
  });
  chat.emit({ type: "end", outcome: "done", at: timestamp });
  if (message) {
    chat.outbox.restoreToDraft(message);
  }
  return result;
}

/** Reverts the latest rewind. Throws if another turn has followed it. */
export async function undoRewind(chat: Chat): Promise<RestoreResult> {
  const latestTurn = chat.transcript.latestTurn;
  if (!latestTurn?.id.startsWith(REWIND_TURN_PREFIX)) {
    throw new PillionError("bad-input", t("Only the latest rewind can be undone, before the next message."));
  }
  assertCanRewind(chat, latestTurn);
  const checkpoint = getCheckpoint(chat, latestTurn);
  const preview = await chat.review.previewRewind(checkpoint);
  const result = await chat.review.rewind(checkpoint, [...preview.restored, ...preview.overlapping], "agent");
  await chat.review.addNote(
    "The user then took that rewind back: your changes are in place again, and the messages stand.",
  );
  const timestamp = Date.now();
  chat.emit({ type: "turn", id: randomUUID(), at: timestamp });
  chat.emit({ type: "notice", level: "info", message: t("The rewind was undone.") });
  chat.emit({ type: "end", outcome: "done", at: timestamp });
  return result;
}

const REWIND_TURN_PREFIX = "rewind-";
const MAX_EXCERPT_LENGTH = 80;
const MAX_LISTED_PATHS = 50;
