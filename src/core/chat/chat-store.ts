import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Emitter } from "../base/emitter";
import { PillionError, getErrorMessage } from "../base/errors";
import type { Role } from "../session/role";
import { JsonFile } from "../storage/json-file";
import type { WorkingTree } from "../session/working-tree";
import type { ReviewRegistry } from "../review/review-registry";
import type { ChatDependencies } from "./chat-dependencies";
import { Chat } from "./chat";
import type { ChatMessage } from "../../shared/protocol";
import { ChatFiles } from "./chat-files";
import { ChatLog } from "./chat-log";
import { CHAT_FORMAT, CHAT_RECORD, type ChatRecord, type ReadonlyChatRecord } from "./chat-record";

export type ChatInit = Partial<Omit<ChatRecord, "session">> & { session?: Partial<ChatRecord["session"]> };

/** The stored chats of one workspace, and those of them that are open in this process. */
export class ChatStore {
  readonly #openChats = new Map<string, Chat>();
  readonly #closePromises = new Set<Promise<void>>();
  readonly #openEmitter = new Emitter<Chat>();
  readonly onDidOpen = this.#openEmitter.event;
  readonly #closeEmitter = new Emitter<Chat>();
  readonly onDidClose = this.#closeEmitter.event;

  constructor(
    private readonly options: { directory: string; tree: WorkingTree; reviews: ReviewRegistry },
    private readonly dependencies: ChatDependencies,
  ) {}

  get openChats(): Chat[] {
    return [...this.#openChats.values()];
  }

  getChatDirectory(id: string): string {
    if (!ID_PATTERN.test(id)) {
      throw new PillionError("bad-input", t("“{0}” is not a valid chat id.", id));
    }
    return join(this.options.directory, id);
  }

  exists(id: string): boolean {
    return this.#openChats.has(id) || existsSync(this.getChatDirectory(id));
  }

  getChatLog(id: string): ChatLog {
    return new ChatLog(join(this.getChatDirectory(id), "events.jsonl"));
  }

  /** Stores a new chat and returns its id. The result of `createMessage` becomes its first queued message. */
  create(init: ChatInit, createMessage?: (files: ChatFiles) => ChatMessage): string {
    const id = randomUUID().slice(0, ID_LENGTH);
    const sessionDirectory = this.options.tree.realCwd;
    const queue = createMessage && [createMessage(new ChatFiles(join(this.getChatDirectory(id), "files")))];
    try {
      this.#getRecordFile(id).write(CHAT_RECORD.parse({ updatedAt: Date.now(), queue, sessionDirectory, ...init }));
    } catch (error) {
      // The chat remains usable, but is not persisted.
      this.dependencies.host.warn(getErrorMessage(error));
    }
    return id;
  }

  get(id: string, role?: Partial<Role>): Chat {
    const openChat = this.#openChats.get(id);
    if (openChat) {
      return openChat;
    }
    const { tree, reviews } = this.options;
    const directory = this.getChatDirectory(id);
    const chat = new Chat(this.dependencies, { id, directory, tree, review: reviews.getReview(id), role });
    this.#openChats.set(id, chat);
    this.#openEmitter.fire(chat);
    return chat;
  }

  /** Call after a rule, level or setting has changed. Settles or replaces the pending requests that it affects. */
  reevaluateRequests(): void {
    for (const chat of this.openChats) {
      chat.markChanged();
      chat.controller.requests.settleOutdatedRequests();
    }
  }

  /** Returns every readable stored chat, newest first. */
  list(): { id: string; record: ReadonlyChatRecord }[] {
    const ids = existsSync(this.options.directory)
      ? readdirSync(this.options.directory).filter((name) => ID_PATTERN.test(name))
      : [];
    const chats = ids.flatMap((id) => {
      try {
        return { id, record: this.#openChats.get(id)?.record ?? this.#getRecordFile(id).read() };
      } catch (error) {
        this.dependencies.host.warn(getErrorMessage(error));
        return [];
      }
    });
    return chats.sort((first, second) => second.record.updatedAt - first.record.updatedAt);
  }

  /** Creates a chat with a copy of the transcript of `chat`, on the session `sessionId`. Returns its id. */
  copy(chat: Chat, sessionId: string): string {
    chat.transcript.flush();
    const { agent, memory, approvals, session, previousSession } = chat.record;
    const title = t("{0} (fork)", chat.title);
    const total = { input: 0, output: 0 };
    const id = this.create({
      agent,
      memory,
      approvals,
      previousSession,
      title,
      renamed: true,
      session: { ...session, shown: [...session.shown], sessionId, total, syncedAt: Date.now() },
    });
    for (const name of ["events.jsonl", "files"]) {
      const sourcePath = join(chat.directory, name);
      if (existsSync(sourcePath)) {
        cpSync(sourcePath, join(this.getChatDirectory(id), name), { recursive: true });
      }
    }
    return id;
  }

  async close(chat: Chat): Promise<void> {
    if (this.#openChats.get(chat.id) !== chat) {
      return;
    }
    // Remove it synchronously, so that `get` creates a new instance while this one closes.
    this.#openChats.delete(chat.id);
    const closePromise = chat.close().finally(() => this.#closePromises.delete(closePromise));
    this.#closePromises.add(closePromise);
    this.#closeEmitter.fire(chat);
    await closePromise;
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.openChats.map((chat) => this.close(chat)), ...this.#closePromises]);
  }

  async remove(chat: Chat): Promise<void> {
    chat.assertWritable();
    await this.close(chat);
    this.removeDirectory(chat.id);
    await chat.review.expireHistory(Infinity);
  }

  /** Deletes the files of a chat that is not open, unless a newer Pillion wrote them. */
  removeDirectory(id: string): void {
    this.#getRecordFile(id).assertSupported();
    this.getChatLog(id).assertSupported();
    rmSync(this.getChatDirectory(id), { recursive: true, force: true });
  }

  #getRecordFile(id: string): JsonFile<ChatRecord> {
    return new JsonFile(join(this.getChatDirectory(id), "chat.json"), CHAT_FORMAT, this.dependencies.host.warn);
  }
}

const ID_LENGTH = 13;
const ID_PATTERN = /^[\w-]+$/;
