import { batch, computed, signal, type ReadonlySignal } from "@preact/signals";
import { createBirpc } from "birpc";
import {
  NO_PREVIOUS_PAGE,
  type UpdateBatch,
  type HostApi,
  type PanelState,
  type ViewApi,
} from "../src/shared/protocol";
import { getParentId, reduceTurn, type Entry, type ErrorInfo, type Turn } from "../src/shared/transcript";

/** All loaded turns except `latestTurn`. They are separate so that a chunk's cost is independent of the turn count. */
export const previousTurns = signal<readonly Turn[]>([]);
export const latestTurn = signal<Turn | undefined>(undefined);
/**
 * Maps each version of a streaming entry to its last chunk. Slicing the chunk from `entry.text` would copy the string.
 */
export const lastChunks = new WeakMap<Entry, string>();
export const pageCursor = signal(NO_PREVIOUS_PAGE);
export const panelState = signal<PanelState | undefined>(undefined);
export const snapshotError = signal<ErrorInfo | undefined>(undefined);
export const draft = signal("");
/** Incremented for each snapshot. View state derived from a snapshot must be discarded when it changes. */
export const snapshotEpoch = signal(0);
export const isAutoScrolling = signal(true);
export const focusRequest = signal<{ target: Parameters<ViewApi["focus"]>[0] } | undefined>(undefined);
export const expandedKeys = signal<ReadonlySet<string>>(new Set());

const vscode = acquireVsCodeApi();
/** The sequence number of the last snapshot or batch applied, or `undefined` while a snapshot is loading. */
let lastSeq: number | undefined;
let snapshotRequestCount = 0;

export const host = createBirpc<HostApi, ViewApi>(
  {
    applyBatch: applyUpdateBatch,
    reset: () => void loadSnapshot(),
    focus: (target) => {
      focusRequest.value = { target };
    },
  },
  {
    post: (message) => vscode.postMessage(message),
    on: (listener) => addEventListener("message", ({ data }) => listener(data)),
    // A negative value disables birpc's timeout.
    timeout: -1,
  },
);

export async function loadSnapshot(): Promise<void> {
  lastSeq = undefined;
  snapshotRequestCount++;
  const requestNumber = snapshotRequestCount;
  const snapshot = await host.getSnapshot();
  if (requestNumber !== snapshotRequestCount) {
    return;
  }
  batch(() => {
    snapshotError.value = snapshot.type === "unavailable" ? snapshot.problem : undefined;
    if (snapshot.type === "unavailable") {
      return;
    }
    const isSameChat = panelState.value?.id === snapshot.state.id && !panelState.value.readOnly;
    // In the same chat, the local draft is newer than the host's copy.
    if (!isSameChat) {
      draft.value = snapshot.draft;
      expandedKeys.value = new Set();
    }
    lastSeq = snapshot.seq;
    snapshotEpoch.value++;
    isAutoScrolling.value = true;
    previousTurns.value = snapshot.turns.slice(0, -1);
    latestTurn.value = snapshot.turns.at(-1);
    pageCursor.value = snapshot.cursor;
    panelState.value = snapshot.state;
    vscode.setState({ chatId: snapshot.state.id });
  });
}

let pendingPageLoad: Promise<void> | undefined;

/** Loads the previous page, or all pages back to `targetTurnId`. They are added to `previousTurns` in one update. */
export async function loadPreviousTurns(targetTurnId?: string): Promise<void> {
  if (targetTurnId) {
    await pendingPageLoad;
  }
  if (pageCursor.value === NO_PREVIOUS_PAGE || (targetTurnId && isTurnLoaded(targetTurnId))) {
    return;
  }
  pendingPageLoad ??= prependPages(targetTurnId).finally(() => {
    pendingPageLoad = undefined;
  });
  await pendingPageLoad;
}

function isTurnLoaded(turnId: string): boolean {
  return latestTurn.value?.id === turnId || previousTurns.value.some(({ id }) => id === turnId);
}

async function prependPages(targetTurnId: string | undefined): Promise<void> {
  const initialEpoch = snapshotEpoch.value;
  const isLargePage = !!targetTurnId;
  const pages: Turn[][] = [];
  let nextCursor = pageCursor.value;
  do {
    const page = await host.loadPreviousPage(nextCursor, isLargePage);
    if (snapshotEpoch.value !== initialEpoch) {
      return;
    }
    pages.unshift(page.turns);
    nextCursor = page.cursor;
  } while (nextCursor !== NO_PREVIOUS_PAGE && targetTurnId && !pages[0]?.some(({ id }) => id === targetTurnId));
  batch(() => {
    previousTurns.value = [...pages.flat(), ...previousTurns.value];
    pageCursor.value = nextCursor;
  });
}

/**
 * Returns a signal for the field `key` of `panelState`, so that a component re-renders only when that field changes.
 */
export function selectState<Key extends keyof PanelState>(key: Key): ReadonlySignal<PanelState[Key] | undefined> {
  return computed(() => panelState.value?.[key]);
}

export const roots = selectState("roots");
export const currentRequest = computed(() =>
  panelState.value?.requests.find(({ id }) => id === panelState.value?.currentRequestId),
);

export function toggleRow(key: string): void {
  const keys = new Set(expandedKeys.value);
  if (keys.has(key)) {
    keys.delete(key);
  } else {
    keys.add(key);
  }
  expandedKeys.value = keys;
}

export function expandRow(key: string): void {
  expandedKeys.value = new Set(expandedKeys.value).add(key);
}

/** Above this count, a new turn during auto-scrolling reloads the snapshot, which releases the older turns. */
const MAX_LOADED_TURNS = 300;

function applyUpdateBatch({ seq, events, state: stateChanges, draft: newDraft }: UpdateBatch): void {
  if (lastSeq === undefined) {
    return;
  }
  lastSeq++;
  const isOutOfSequence = seq !== lastSeq;
  const shouldReleaseTurns =
    isAutoScrolling.value && previousTurns.value.length > MAX_LOADED_TURNS && events[0]?.type === "turn";
  if (isOutOfSequence || shouldReleaseTurns) {
    void loadSnapshot();
    return;
  }
  batch(() => {
    for (const event of events) {
      if (event.type === "turn" && latestTurn.value) {
        previousTurns.value = [...previousTurns.value, latestTurn.value];
      }
      latestTurn.value = reduceTurn(latestTurn.value, event);
      if (event.type === "text" && !event.parent) {
        lastChunks.set(latestTurn.value.entries.findLast((entry) => !getParentId(entry)) ?? event, event.text);
      }
    }
    if (stateChanges && panelState.value) {
      panelState.value = { ...panelState.value, ...stateChanges };
    }
    if (newDraft !== undefined) {
      draft.value = newDraft;
    }
  });
}
