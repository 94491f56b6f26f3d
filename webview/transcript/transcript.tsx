import "./transcript.css";
import { computed } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import { NO_PREVIOUS_PAGE } from "../../src/shared/protocol";
import { Button, Icon, IconButton } from "../controls";
import {
  pageCursor,
  selectState,
  isAutoScrolling,
  host,
  loadPreviousTurns,
  latestTurn,
  previousTurns,
  roots,
} from "../store";
import { RowView } from "./entries";
import { FindBar } from "./find";
import { RowLayout, type Row } from "./rows";

const OVERSCAN_PX = 300;
/** Deliberately high: a low estimate would mount many segments of a reply in a single frame. */
const ESTIMATED_ROW_HEIGHT_PX = 200;
/** The previous page loads when the scroll position is within this distance of the top. */
const PAGE_LOAD_THRESHOLD_PX = 400;
/** Auto-scrolling resumes when the user scrolls to within this distance of the bottom. */
const AUTO_SCROLL_THRESHOLD_PX = 4;
const SCROLL_UP_KEYS = ["ArrowUp", "PageUp", "Home"];

export function Transcript() {
  const layout = useMemo(() => new RowLayout(), []);
  const previousRowsSignal = useMemo(
    () =>
      computed(() => {
        // Subscribes to `revision`, so that partially segmented replies are laid out again.
        void layout.revision.value;
        return previousTurns.value.flatMap((turn) => layout.getRows(turn));
      }),
    [],
  );
  function getLatestRows(): Row[] {
    void layout.revision.value;
    return latestTurn.value ? layout.getRows(latestTurn.value) : [];
  }
  const previousRows = previousRowsSignal.value;
  const latestRows = getLatestRows();
  const rowCount = previousRows.length + latestRows.length;
  const listRef = useRef<VirtualizerHandle>(null);
  const scrollerRef = useRef<HTMLDivElement>(null);
  const firstTurnId = useRef<string>(undefined);
  // Prepended rows must not shift the visible rows.
  const isPrepending = firstTurnId.current !== undefined && firstTurnId.current !== previousRows[0]?.turnId;
  firstTurnId.current = previousRows[0]?.turnId;
  const { isAtBottom } = useAutoScroll(scrollerRef);

  return (
    <div class="transcript">
      <FindBar getRows={() => [...previousRowsSignal.value, ...getLatestRows()]} listRef={listRef} />
      <div class="scroller" ref={scrollerRef} tabIndex={0} role="region" aria-label={t("Conversation")}>
        <div>
          <Virtualizer
            ref={listRef}
            scrollRef={scrollerRef}
            data={{ length: rowCount }}
            shift={isPrepending}
            bufferSize={OVERSCAN_PX}
            itemSize={ESTIMATED_ROW_HEIGHT_PX}
            keepMounted={rowCount && isAutoScrolling.value ? [rowCount - 1] : []}
          >
            {(_, index) => {
              const row = (previousRows[index] ?? latestRows[index - previousRows.length]) as Row;
              return <RowView key={row.key} row={row} isLatestTurn={index >= previousRows.length} />;
            }}
          </Virtualizer>
        </div>
        {!rowCount && <Welcome />}
      </div>
      {!isAutoScrolling.value && !isAtBottom && (
        <div class="to-latest">
          <IconButton
            icon="arrow-down"
            label={t("Go to the latest message")}
            onClick={() => {
              isAutoScrolling.value = true;
            }}
          />
        </div>
      )}
    </div>
  );
}

/**
 * Auto-scrolls to the bottom. Any upward scroll by the user disables this, and a scroll to the bottom re-enables it.
 */
function useAutoScroll(scrollerRef: { current: HTMLDivElement | null }): { isAtBottom: boolean } {
  const [isAtBottom, setIsAtBottom] = useState(true);
  useLayoutEffect(() => {
    const scroller = scrollerRef.current as HTMLDivElement;
    const abortController = new AbortController();
    const listenerOptions = { signal: abortController.signal, passive: true };
    let lastScroll = { top: 0, height: 0 };
    const getDistanceToBottom = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    /** Scrolls to the bottom if auto-scrolling, records the position, and loads the previous page near the top. */
    function syncScrollPosition(): void {
      if (isAutoScrolling.peek()) {
        scroller.scrollTop = scroller.scrollHeight;
      }
      lastScroll = { top: scroller.scrollTop, height: scroller.scrollHeight };
      setIsAtBottom(getDistanceToBottom() < AUTO_SCROLL_THRESHOLD_PX);
      if (
        pageCursor.peek() !== NO_PREVIOUS_PAGE &&
        scroller.scrollTop < PAGE_LOAD_THRESHOLD_PX &&
        scroller.clientHeight &&
        (!isAutoScrolling.peek() || !scroller.scrollTop)
      ) {
        void loadPreviousTurns();
      }
    }
    function stopAutoScrolling(): void {
      if (scroller.scrollTop > 0) {
        isAutoScrolling.value = false;
      }
    }
    scroller.addEventListener(
      "wheel",
      ({ deltaY }) => {
        if (deltaY < 0) {
          stopAutoScrolling();
        }
      },
      listenerOptions,
    );
    scroller.addEventListener(
      "keydown",
      ({ key }) => {
        if (SCROLL_UP_KEYS.includes(key)) {
          stopAutoScrolling();
        }
      },
      listenerOptions,
    );
    scroller.addEventListener(
      "scroll",
      () => {
        // The virtualizer also changes `scrollTop` when it measures a row, but then `scrollHeight` changes too.
        if (
          scroller.scrollTop < lastScroll.top &&
          scroller.scrollHeight === lastScroll.height &&
          getDistanceToBottom() > 1
        ) {
          isAutoScrolling.value = false;
        } else if (scroller.scrollTop > lastScroll.top && getDistanceToBottom() < AUTO_SCROLL_THRESHOLD_PX) {
          isAutoScrolling.value = true;
        }
        syncScrollPosition();
      },
      listenerOptions,
    );
    const observer = new ResizeObserver(syncScrollPosition);
    for (const element of [scroller, scroller.firstElementChild as Element]) {
      observer.observe(element);
    }
    const unsubscribe = isAutoScrolling.subscribe(syncScrollPosition);
    return () => {
      abortController.abort();
      observer.disconnect();
      unsubscribe();
    };
  }, []);
  return { isAtBottom };
}

const agentName = selectState("agentName");
const hasPreToolHook = selectState("hasPreToolHook");
const chatError = selectState("problem");

function Welcome() {
  if (chatError.value) {
    return null;
  }
  const rootName = roots.value?.[0]?.split(/[\\/]/).at(-1) ?? "";
  return (
    <div class="welcome column">
      <Icon name="comment-discussion" />
      <h2>{t("Ask {0} about {1}", agentName.value ?? "", rootName)}</h2>
      <p>{t("Type @ to add files, or / for commands.")}</p>
      {!hasPreToolHook.value && <p>{t("This agent decides for itself when to ask before it acts.")}</p>}
      <Button onClick={() => host.executeCommand("chatHistory")}>{t("Chat History")}</Button>
    </div>
  );
}
