import MiniSearch from "minisearch";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { getEntryText, type Turn } from "../../shared/transcript";
import { getErrorMessage } from "../base/errors";
import { createSerialQueue } from "../base/async";
import type { Log } from "../base/log";
import { getChatTraits } from "./chat-kinds";
import type { ChatStore } from "./chat-store";
import type { ChatLog } from "./chat-log";
import { tokenize } from "../base/tokenize";

export interface ChatSearchResult {
  chatId: string;
  title: string;
  excerpt: string;
}

/** Full-text search over a workspace's stored conversations. The index is built on first use, and then only extended. */
export class ChatSearch {
  readonly #index = new MiniSearch<Passage>({ fields: ["text"], storeFields: ["chatId", "text"], tokenize });
  readonly #indexStates = new Map<string, { size: number; turnIds: Set<string> }>();
  readonly #enqueue = createSerialQueue();

  constructor(
    private readonly chats: ChatStore,
    private readonly log: Log,
  ) {}

  /** Returns the best passage of each chat that contains all or any of the terms in `query`, according to `match`. */
  search(query: string, { match }: { match: "all" | "any" }): Promise<ChatSearchResult[]> {
    return this.#enqueue(async () => {
      const titles = new Map(
        this.chats.list().flatMap(({ id, record }) => (getChatTraits(record).isTransient ? [] : [[id, record.title]])),
      );
      for (const id of titles.keys()) {
        await this.#updateIndex(id).catch((error) => this.log.warn(getErrorMessage(error)));
      }
      const hits = new Map<string, ChatSearchResult>();
      for (const result of this.#index.search(query, { prefix: true, combineWith: match === "all" ? "AND" : "OR" })) {
        const { chatId, text } = result as unknown as Passage;
        const title = titles.get(chatId);
        if (title !== undefined && !hits.has(chatId)) {
          hits.set(chatId, { chatId, title, excerpt: createExcerpt(text, result.terms) });
        }
      }
      return [...hits.values()];
    });
  }

  async #updateIndex(chatId: string): Promise<void> {
    const log = this.chats.getChatLog(chatId);
    const indexState = this.#indexStates.get(chatId) ?? { size: 0, turnIds: new Set<string>() };
    const { size } = log;
    if (size === indexState.size) {
      return;
    }
    for (const { turns } of log.readPages()) {
      const newTurns = turns.filter(({ id }) => !indexState.turnIds.has(id));
      for (const turn of newTurns) {
        const passage = { id: `${chatId}/${turn.id}`, chatId, text: getMessageText(turn).slice(0, MAX_PASSAGE_LENGTH) };
        if (this.#index.has(passage.id)) {
          this.#index.replace(passage);
        } else {
          this.#index.add(passage);
        }
        if (turn.end) {
          indexState.turnIds.add(turn.id);
        }
      }
      await yieldToEventLoop();
      if (newTurns.length < turns.length) {
        break;
      }
    }
    this.#indexStates.set(chatId, { ...indexState, size });
  }
}

/** Returns the ids of the turns in `log` that contain `text`, oldest first. */
export async function findInChat(log: ChatLog, text: string): Promise<string[]> {
  const query = text.toLowerCase();
  const pages: string[][] = [];
  for (const { turns } of log.readPages()) {
    pages.push(
      turns
        .filter(({ entries }) => entries.some((entry) => getEntryText(entry).toLowerCase().includes(query)))
        .map(({ id }) => id),
    );
    await yieldToEventLoop();
  }
  return pages.reverse().flat();
}

interface Passage {
  id: string;
  chatId: string;
  text: string;
}

const MAX_PASSAGE_LENGTH = 200_000;
const EXCERPT_LENGTH = 300;
/** The number of characters before the first match. */
const EXCERPT_CONTEXT_LENGTH = 60;

function getMessageText({ entries }: Turn): string {
  return entries.flatMap((entry) => (entry.type === "user" || entry.type === "text" ? entry.text : [])).join("\n");
}

function createExcerpt(text: string, terms: string[]): string {
  const startIndex = Math.max(text.toLowerCase().indexOf(terms[0] ?? "") - EXCERPT_CONTEXT_LENGTH, 0);
  return `${startIndex ? "…" : ""}${text.slice(startIndex, startIndex + EXCERPT_LENGTH).replace(/\s+/g, " ")}`;
}
