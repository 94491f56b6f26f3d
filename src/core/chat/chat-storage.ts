import { t } from "@vscode/l10n";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { TranscriptEvent } from "../../shared/transcript";
import { PillionError, getErrorMessage } from "../base/errors";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { isFormatError, toStorageError, JsonFile } from "../storage/json-file";
import { ChatFiles } from "./chat-files";
import { ChatLock } from "./chat-lock";
import { ChatLog } from "./chat-log";
import { CHAT_FORMAT, type ChatRecord } from "./chat-record";
import { TranscriptWriter } from "./transcript-writer";

export interface ChatStorageOptions {
  directory: string;
  warn(message: string): void;
  /** Called after this process has acquired the lock and reloaded the chat. */
  onDidAcquire(): void;
  /** Called when another process requests or takes the lock. The lock is released when the result settles. */
  onWillRelease(): Promise<void>;
  /** Called when a newer Pillion has written the chat, so this process must stop working on it. */
  onDidFindNewerFormat(): void;
}

/** One chat on disk: its record, transcript and files, and the lock that lets one process at a time write them. */
export class ChatStorage {
  readonly files: ChatFiles;
  readonly transcript: TranscriptWriter;
  /** Incremented on each change of the chat's state. */
  revision = 0;
  readonly #recordFile: JsonFile<ChatRecord>;
  readonly #lock: ChatLock;
  #record: ChatRecord;
  #formatError: PillionError | undefined;
  #saveTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly options: ChatStorageOptions) {
    const { directory, warn } = options;
    this.#recordFile = new JsonFile(join(directory, "chat.json"), CHAT_FORMAT, warn);
    this.#record = this.#recordFile.read();
    this.files = new ChatFiles(join(directory, "files"));
    const onCorruptLine = () => warn(t("Part of a stored chat is damaged and was left out. The rest is intact."));
    const log = new ChatLog(join(directory, "events.jsonl"), onCorruptLine);
    this.transcript = new TranscriptWriter(log, this.files, (error) => this.handleError(toStorageError(error)));
    try {
      mkdirSync(directory, PRIVATE_DIRECTORY_OPTIONS);
    } catch (error) {
      warn(getErrorMessage(toStorageError(error)));
    }
    this.#lock = new ChatLock(directory, {
      onAcquired: () => this.#reload(),
      onWillRelease: () => options.onWillRelease(),
      onLost: () => this.scheduleSave(),
    });
  }

  /** The mutable record, for the chat's components. Changes are not saved while the chat is read-only. */
  get record(): ChatRecord {
    return this.#record;
  }

  get isReadOnly(): boolean {
    return !this.#lock.isHeld || this.#formatError !== undefined;
  }

  assertWritable(): void {
    if (this.isReadOnly) {
      throw this.createReadOnlyError();
    }
  }

  /** Returns the record for a change that the user asked for, and throws if the chat is read-only. */
  getWritableRecord(): ChatRecord {
    this.assertWritable();
    return this.#record;
  }

  createReadOnlyError(): PillionError {
    if (this.#formatError) {
      return this.#formatError;
    }
    if (this.#isClosed) {
      return new PillionError("read-only", t("This chat was closed."));
    }
    return new PillionError("read-only", t("This chat is open in another window."), {
      remedies: ["takeOver", "newChat"],
    });
  }

  requestTakeover(): void {
    this.#lock.requestTakeover();
  }

  /** Adds `event` to the transcript. Returns `false` if the chat is read-only or closed. */
  append(event: TranscriptEvent): boolean {
    if (this.isReadOnly || this.#isClosed) {
      return false;
    }
    this.transcript.addEvent(event);
    return true;
  }

  /** Notifies the views of a state change, and saves the record within `SAVE_DELAY_MS`. */
  scheduleSave(): void {
    if (!this.#isClosed) {
      this.#notifyViews();
      this.#saveTimer ??= setTimeout(() => this.#saveRecord(), SAVE_DELAY_MS);
    }
  }

  /** Notifies the views and saves the record synchronously. Use it for user input, which a crash must not lose. */
  saveNow(): void {
    if (!this.#isClosed) {
      this.#notifyViews();
      this.#saveRecord();
    }
  }

  flush(): void {
    this.transcript.flush();
    this.#saveRecord();
  }

  close(): Promise<void> {
    this.flush();
    this.#isClosed = true;
    return this.#lock.close();
  }

  /** Reports a read or write `error`. A format error makes the chat read-only. */
  handleError(error: unknown): void {
    this.options.warn(getErrorMessage(error));
    if (isFormatError(error) && !this.#formatError) {
      this.#formatError = error;
      this.options.onDidFindNewerFormat();
      // Releasing the lock lets the newer process continue the chat.
      void this.#lock.close();
    }
  }

  #reload(): void {
    try {
      this.#record = this.#recordFile.read();
      this.transcript.reload();
    } catch (error) {
      this.handleError(error);
    }
    this.options.onDidAcquire();
  }

  #notifyViews(): void {
    this.revision++;
    this.transcript.scheduleFlush();
  }

  #saveRecord(): void {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    if (this.isReadOnly) {
      return;
    }
    try {
      this.transcript.log.assertSupported();
      this.#recordFile.write(this.#record);
    } catch (error) {
      this.handleError(toStorageError(error));
    }
  }
}

const SAVE_DELAY_MS = 150;
