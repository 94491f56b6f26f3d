import { t } from "@vscode/l10n";
import { join } from "node:path";
import type { Session } from "../agent/session";
import { Emitter } from "../base/emitter";
import { PillionError, getErrorMessage } from "../base/errors";
import { redactSecrets } from "../base/log";
import { raceTimeout } from "../base/async";
import type { HostContext } from "../base/host-context";
import type { WorkspaceStateFile } from "../storage/workspace-state";
import { LocalMemoryStore } from "./local-store";
import type { MemoryCapture, MemoryStore, Note } from "./store";

export interface MemoryOptions {
  host: HostContext;
  state: WorkspaceStateFile;
  root: string;
  storageDirectory: string;
  /** Returns the best-matching excerpt of each stored chat that contains any token of `query`. */
  searchChats(query: string): Promise<{ chatId: string; title: string; excerpt: string }[]>;
}

/**
 * A project's memory, backed by the local or the remote store. Applies size limits, redaction and a timeout per turn.
 */
export class Memory {
  readonly #changeEmitter = new Emitter();
  readonly onDidChange = this.#changeEmitter.event;
  /** Whether the last request to the remote store failed or timed out. */
  isOffline = false;
  readonly #localStore: LocalMemoryStore;
  #remoteStore: MemoryStore | undefined;

  constructor(private readonly options: MemoryOptions) {
    this.#localStore = new LocalMemoryStore(
      join(options.storageDirectory, "notes.json"),
      options.root,
      options.host.warn,
    );
  }

  get isEnabled(): boolean {
    return this.options.host.getSettings().memory && !this.options.state.read().memoryOff;
  }

  get isRemote(): boolean {
    return !!this.#remoteStore;
  }

  async setEnabled(isEnabled: boolean): Promise<void> {
    await this.options.state.update((state) => {
      state.memoryOff = !isEnabled;
    });
    this.#changeEmitter.fire();
  }

  setRemoteStore(remoteStore: MemoryStore | undefined): void {
    this.#remoteStore = remoteStore;
    this.isOffline = false;
    this.#changeEmitter.fire();
  }

  /** Returns the memory text for a new session's system prompt, or `undefined` if the store failed or timed out. */
  async getSessionContext(sessionId: string): Promise<string | undefined> {
    const lines = await this.#withTimeout(this.#activeStore.getSessionContext(sessionId));
    return lines && truncateToBudget(lines, MAX_CONTEXT_LENGTH);
  }

  /**
   * Returns the notes about `paths`. While `isOffline`, the request is not awaited, so a turn is delayed at most once.
   */
  async getFileNotes(sessionId: string, paths: string[]): Promise<string[]> {
    const wasOffline = this.isOffline;
    const linesPromise = this.#withTimeout(this.#activeStore.getFileNotes(sessionId, paths));
    return wasOffline ? [] : ((await linesPromise) ?? []);
  }

  /** Returns the notes that match `query`, followed by excerpts of stored chats other than `excludedChatId`. */
  async searchMemory(query: string, excludedChatId?: string): Promise<string> {
    const notes = await this.#trackAvailability(this.#activeStore.searchMemory(query)).catch((error) => [
      t("(Notes could not be searched: {0})", getErrorMessage(error)),
    ]);
    const chats = (await this.options.searchChats(query)).filter(({ chatId }) => chatId !== excludedChatId);
    const excerptLines = chats
      .slice(0, MAX_RECALLED_EXCERPTS)
      .map(({ title, excerpt }) => `- ${t("From the chat “{0}”", title)}: ${redactSecrets(excerpt)}`);
    return truncateToBudget([...notes.slice(0, MAX_RECALLED_NOTES), ...excerptLines], MAX_CONTEXT_LENGTH);
  }

  async saveNote(text: string, files: string[], sessionId?: string): Promise<Note> {
    const noteText = redactSecrets(text.trim());
    if (!noteText || noteText.length > MAX_NOTE_LENGTH) {
      throw new PillionError("bad-input", t("A note needs between 1 and {0} characters.", MAX_NOTE_LENGTH));
    }
    const savedNote = await this.#trackAvailability(this.#activeStore.saveNote(noteText, files, sessionId));
    this.#changeEmitter.fire();
    return savedNote;
  }

  listNotes(): Promise<Note[]> {
    return this.#trackAvailability(this.#activeStore.listNotes());
  }

  async deleteNote(id: string): Promise<void> {
    await this.#trackAvailability(this.#activeStore.deleteNote(id));
    await this.options.state.update((state) => {
      state.forgotten++;
    });
    this.#changeEmitter.fire();
  }

  captureSession(
    session: Session,
    isNew: boolean,
    currentCapture: MemoryCapture | undefined,
  ): MemoryCapture | undefined {
    return this.#activeStore.captureSession?.(session, isNew, currentCapture);
  }

  get #activeStore(): MemoryStore {
    return this.#remoteStore ?? this.#localStore;
  }

  async #withTimeout(request: Promise<string[]>): Promise<string[] | undefined> {
    const caughtRequest = request.catch((error) => {
      this.options.host.log.warn(`memory: ${getErrorMessage(error)}`);
      return undefined;
    });
    const lines = await (this.#remoteStore ? raceTimeout(REMOTE_TIMEOUT_MS, caughtRequest) : caughtRequest);
    this.#setAvailability(lines ? "online" : "offline");
    return lines;
  }

  async #trackAvailability<Result>(request: Promise<Result>): Promise<Result> {
    try {
      const result = await request;
      this.#setAvailability("online");
      return result;
    } catch (error) {
      this.#setAvailability("offline");
      throw error;
    }
  }

  #setAvailability(availability: "online" | "offline"): void {
    const isOffline = availability === "offline";
    if (!this.#remoteStore || this.isOffline === isOffline) {
      return;
    }
    this.isOffline = isOffline;
    this.#changeEmitter.fire();
  }
}

/** About 2,000 tokens. */
const MAX_CONTEXT_LENGTH = 8000;
const MAX_NOTE_LENGTH = 4000;
const MAX_RECALLED_NOTES = 10;
const MAX_RECALLED_EXCERPTS = 5;
const REMOTE_TIMEOUT_MS = 250;

/** Joins `lines` in order, skipping each line that would make the result exceed `maxLength` characters. */
function truncateToBudget(lines: string[], maxLength: number): string {
  const includedLines: string[] = [];
  let remainingLength = maxLength;
  for (const line of lines) {
    if (line.length < remainingLength) {
      includedLines.push(line);
      remainingLength -= line.length + 1;
    }
  }
  return includedLines.join("\n");
}
