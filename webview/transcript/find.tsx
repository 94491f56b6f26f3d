import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { VirtualizerHandle } from "virtua";
import { IconButton, isComposing, useFocusRequest } from "../controls";
import { expandRow, isAutoScrolling, host, loadPreviousTurns } from "../store";
import { getRowText, type Row } from "./rows";

const MAX_HIGHLIGHT_COUNT = 2000;

/** 1 searches toward later rows, and -1 toward earlier rows. */
type Direction = 1 | -1;

/** Searches the entire stored chat. The host returns the ids of the matching turns, and their pages load on demand. */
export function FindBar({
  getRows,
  listRef,
}: {
  getRows: () => Row[];
  listRef: { current: VirtualizerHandle | null };
}) {
  const isOpen = useSignal(false);
  const query = useSignal("");
  const searchState = useSignal<{ turnIds: string[]; turnIndex: number; rowKey?: string }>({
    turnIds: [],
    turnIndex: 0,
  });
  const inputRef = useRef<HTMLInputElement>(null);
  function openFindBar(): void {
    isOpen.value = true;
    inputRef.current?.select();
  }
  useFocusRequest("find", openFindBar);
  useLayoutEffect(() => inputRef.current?.select(), [isOpen.value]);
  useEffect(() => {
    const handleFindShortcut = (event: KeyboardEvent) => {
      if (
        event.key !== "f" ||
        !(event.metaKey || (event.ctrlKey && !navigator.userAgent.includes("Mac"))) ||
        event.altKey
      ) {
        return;
      }
      event.preventDefault();
      event.stopPropagation();
      openFindBar();
    };
    addEventListener("keydown", handleFindShortcut, { capture: true });
    return () => removeEventListener("keydown", handleFindShortcut, { capture: true });
  }, []);
  useMatchHighlights(isOpen.value ? query.value : "");

  /**
   * Scrolls to the next matching row in `direction` within the turn `turnIds[turnIndex]`, starting after `fromRowKey`
   * if set. If that turn has no further match, continues in the adjacent turn and wraps around.
   */
  async function goToMatch(
    turnIds: string[],
    turnIndex: number,
    direction: Direction,
    fromRowKey?: string,
  ): Promise<void> {
    const queryText = query.value;
    const turnId = turnIds[turnIndex];
    if (turnId === undefined) {
      searchState.value = { turnIds, turnIndex: 0 };
      return;
    }
    await loadPreviousTurns(turnId);
    const turnRows = getRows().filter((row) => row.turnId === turnId);
    const matchingRows = turnRows.filter((row) => getRowText(row).toLowerCase().includes(queryText.toLowerCase()));
    const row = fromRowKey
      ? matchingRows[matchingRows.findIndex(({ key }) => key === fromRowKey) + direction]
      : (matchingRows.at(direction > 0 ? 0 : -1) ?? turnRows[0]);
    if (fromRowKey && !row) {
      return goToMatch(turnIds, (turnIndex + direction + turnIds.length) % turnIds.length, direction);
    }
    if (!row || queryText !== query.value) {
      return;
    }
    searchState.value = { turnIds, turnIndex, rowKey: row.key };
    expandRow(row.key);
    // Deferred by a frame: prepended rows look like a scroll to the bottom, which re-enables auto-scrolling.
    requestAnimationFrame(() => {
      isAutoScrolling.value = false;
      listRef.current?.scrollToIndex(
        getRows().findIndex(({ key }) => key === row.key),
        { align: "start" },
      );
    });
  }
  async function runSearch(text: string): Promise<void> {
    query.value = text;
    const turnIds = text ? await host.findTurnIds(text) : [];
    if (query.value === text) {
      await goToMatch(turnIds, turnIds.length - 1, -1);
    }
  }
  const goToAdjacentMatch = (direction: Direction) =>
    goToMatch(searchState.value.turnIds, searchState.value.turnIndex, direction, searchState.value.rowKey);
  function handleKeyDown(event: KeyboardEvent): void {
    if (isComposing(event)) {
      return;
    }
    if (event.key === "Enter") {
      void goToAdjacentMatch(event.shiftKey ? 1 : -1);
    }
    if (event.key === "Escape") {
      closeFindBar();
    }
  }
  function closeFindBar(): void {
    isOpen.value = false;
    document.querySelector("textarea")?.focus();
  }

  if (!isOpen.value) {
    return null;
  }
  const { turnIds, turnIndex } = searchState.value;
  return (
    <div class="find" role="search">
      <input
        ref={inputRef}
        type="text"
        aria-label={t("Find in chat")}
        placeholder={t("Find")}
        value={query.value}
        onInput={(event) => void runSearch(event.currentTarget.value)}
        onKeyDown={handleKeyDown}
      />
      <span class="muted" aria-live="polite">
        {query.value && (turnIds.length ? t("Turn {0} of {1}", turnIndex + 1, turnIds.length) : t("No results"))}
      </span>
      <IconButton icon="arrow-up" label={t("Previous match")} onClick={() => goToAdjacentMatch(-1)} />
      <IconButton icon="arrow-down" label={t("Next match")} onClick={() => goToAdjacentMatch(1)} />
      <IconButton icon="close" label={t("Close")} onClick={closeFindBar} />
    </div>
  );
}

/** Highlights `text` in the mounted rows with the CSS Custom Highlight API, which does not modify the DOM. */
function useMatchHighlights(text: string): void {
  useEffect(() => {
    const scroller = document.querySelector(".scroller");
    if (!text || !scroller) {
      return undefined;
    }
    const pattern = new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "gi");
    const updateHighlights = () => {
      const ranges: StaticRange[] = [];
      for (const walker = document.createTreeWalker(scroller, NodeFilter.SHOW_TEXT); walker.nextNode();) {
        const node = walker.currentNode;
        for (const { index, 0: match } of (node.textContent ?? "").matchAll(pattern)) {
          ranges.push(
            new StaticRange({
              startContainer: node,
              startOffset: index,
              endContainer: node,
              endOffset: index + match.length,
            }),
          );
        }
      }
      CSS.highlights.set("find", new Highlight(...ranges.slice(0, MAX_HIGHLIGHT_COUNT)));
    };
    const observer = new MutationObserver(updateHighlights);
    observer.observe(scroller, { childList: true, subtree: true, characterData: true });
    updateHighlights();
    return () => {
      observer.disconnect();
      CSS.highlights.delete("find");
    };
  }, [text]);
}
