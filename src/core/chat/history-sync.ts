import { getUserMessage, replayEvents, type TranscriptEvent, type Turn } from "../../shared/transcript";
import type { Agent } from "../agent/agent";
import { CONTINUE_BLOCK } from "../session/turn-runner";
import type { SessionRecord } from "../session/session-record";
import type { TranscriptWriter } from "./transcript-writer";
import { findSession } from "../agent/session-list";

/** If `session` may have changed in another client, returns a function that imports its replayed history. */
export async function prepareHistorySync(
  { session, transcript }: { session: SessionRecord; transcript: TranscriptWriter },
  agent: Agent,
  onDidImport: () => void,
): Promise<((history: TranscriptEvent[]) => void) | undefined> {
  if (!session.used || !session.sessionId || !agent.capabilities.loadSession) {
    return undefined;
  }
  if (session.syncedAt) {
    const updatedAt = (await findSession(agent, session.sessionId).catch(() => undefined))?.updatedAt;
    if (!updatedAt || Date.parse(updatedAt) <= session.syncedAt) {
      return undefined;
    }
  }
  return (history) => {
    transcript.flush();
    const events = findNewEvents(transcript.log.readPage(undefined, MAX_COMPARED_TURNS).turns, history);
    session.syncedAt = Date.now();
    if (!events.length) {
      return;
    }
    session.context = null;
    transcript.importEvents(events);
    onDidImport();
  };
}

/** Returns the events of the replayed `history` that follow `storedTurns`. */
function findNewEvents(storedTurns: Turn[], history: TranscriptEvent[]): TranscriptEvent[] {
  const eventGroups: TranscriptEvent[][] = [];
  for (const event of history) {
    if (event.type === "turn" || !eventGroups.length) {
      eventGroups.push([]);
    }
    eventGroups.at(-1)?.push(event);
  }
  const replayedTurns = eventGroups.map((events) => ({ events, turn: replayEvents(events)[0] }));
  const getEntryIds = (turn?: Turn) =>
    (turn?.entries ?? []).flatMap((entry) => ("id" in entry && entry.id ? entry.id : []));
  const storedIds = new Set(storedTurns.flatMap(getEntryIds));
  const lastSharedIndex = replayedTurns.findLastIndex(({ turn }) => getEntryIds(turn).some((id) => storedIds.has(id)));
  const lastSharedIds = new Set(getEntryIds(replayedTurns[lastSharedIndex]?.turn));
  // A turn without a reply has no entry ids, so it is matched by its message text.
  const unansweredTexts = storedTurns
    .slice(storedTurns.findLastIndex((turn) => getEntryIds(turn).some((id) => lastSharedIds.has(id))) + 1)
    .flatMap((turn) => getUserMessage(turn)?.text ?? []);
  return replayedTurns.slice(lastSharedIndex + 1).flatMap(({ events, turn }): TranscriptEvent[] => {
    const text = (turn && getUserMessage(turn)?.text) ?? "";
    const matchIndex = unansweredTexts.findIndex((sentText) => text.startsWith(sentText));
    if (matchIndex >= 0) {
      unansweredTexts.splice(0, matchIndex + 1);
    }
    if (matchIndex >= 0 || (text === CONTINUE_BLOCK.text && storedTurns.length)) {
      return [];
    }
    return [...events, { type: "end", outcome: "done", at: UNKNOWN_TIMESTAMP }];
  });
}

const MAX_COMPARED_TURNS = 200;
/** Replayed history has no timestamps. */
const UNKNOWN_TIMESTAMP = 0;
