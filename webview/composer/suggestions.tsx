import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useEffect, useLayoutEffect } from "preact/hooks";
import type { Mention } from "../../src/shared/protocol";
import { Icon } from "../controls";
import { host, panelState } from "../store";

/** The `@word` or leading `/word` that ends at the caret. */
export interface SuggestionTrigger {
  character: "@" | "/";
  query: string;
  startOffset: number;
}

/** The number of characters before the caret that are searched. It exceeds the longest mention query. */
const TRIGGER_SEARCH_LENGTH = 210;

export function findTrigger(text: string, caretOffset: number): SuggestionTrigger | undefined {
  const textBeforeCaret = text.slice(Math.max(caretOffset - TRIGGER_SEARCH_LENGTH, 0), caretOffset);
  const [, mentionQuery, commandQuery] = /(?:^|\s)@(\S{0,200})$|^\/([\w:-]*)$/.exec(textBeforeCaret) ?? [];
  const query = mentionQuery ?? (caretOffset < TRIGGER_SEARCH_LENGTH ? commandQuery : undefined);
  if (query === undefined) {
    return undefined;
  }
  return { character: mentionQuery === undefined ? "/" : "@", query, startOffset: caretOffset - query.length - 1 };
}

/**
 * Returns the suggestions for `trigger`. `isStale` is true while `items` holds the mentions of a previous query.
 * Commands are filtered synchronously, so they are never stale.
 */
export function useSuggestions(trigger: SuggestionTrigger | undefined) {
  const mentionResults = useSignal<{ items: Mention[]; query?: string }>({ items: [] });
  const activeIndex = useSignal(0);
  useLayoutEffect(() => {
    let isCurrent = true;
    activeIndex.value = 0;
    if (trigger?.character !== "@") {
      mentionResults.value = { items: [] };
    } else {
      void host.searchMentions(trigger.query).then((items) => {
        if (isCurrent) {
          mentionResults.value = { items, query: trigger.query };
          activeIndex.value = 0;
        }
      });
    }
    return () => {
      isCurrent = false;
    };
  }, [trigger?.character, trigger?.query]);
  if (trigger?.character === "@") {
    return { items: mentionResults.value.items, activeIndex, isStale: mentionResults.value.query !== trigger.query };
  }
  return { items: trigger ? findMatchingCommands(trigger.query.toLowerCase()) : [], activeIndex, isStale: false };
}

export function Suggestions({
  items,
  activeIndex,
  onAccept,
}: {
  items: Mention[];
  activeIndex: number;
  onAccept(item: Mention): void;
}) {
  useEffect(
    () => void document.querySelector(`#suggestion-${activeIndex}`)?.scrollIntoView({ block: "nearest" }),
    [activeIndex],
  );
  return (
    <ul class="suggestions" id="suggestions" role="listbox" aria-label={t("Suggestions")} tabIndex={-1}>
      {items.map((item, index) => (
        <li
          key={item.id}
          id={`suggestion-${index}`}
          role="option"
          aria-selected={index === activeIndex}
          onMouseDown={(event) => {
            event.preventDefault();
            onAccept(item);
          }}
        >
          {item.icon && <Icon name={item.icon} />}
          <span class="truncated name">{item.label}</span>
          <span class="truncated description">{item.description}</span>
        </li>
      ))}
    </ul>
  );
}

function findMatchingCommands(query: string): Mention[] {
  const commands = (panelState.peek()?.commands ?? []).filter(({ name }) => name.toLowerCase().includes(query));
  const getRank = (name: string) => {
    if (name === query) {
      return 0;
    }
    return name.startsWith(query) ? 1 : 2;
  };
  return commands
    .sort((left, right) => getRank(left.name) - getRank(right.name))
    .map(({ name, description }) => ({ id: name, icon: "", label: `/${name}`, description }));
}
