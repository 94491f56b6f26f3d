import { t } from "@vscode/l10n";
import { statSync, utimesSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { PillionError, getErrorMessage } from "../../core/base/errors";
import { createSerialQueue, raceTimeout, waitUntil } from "../../core/base/async";
import type { Workspace } from "../../core/workspace";
import { resolveWorkspacePath } from "../../core/review/workspace-path";
import type { Baseline } from "./baselines";
import { mergeIntoBuffer, mergeIntoDiskText, normalizeEol } from "./buffer-merge";
import { encodeText, readDiskText } from "./text-codec";

/** Keeps one dirty buffer and its file consistent while both the user and an agent change them. */
export class SyncedBuffer {
  /** Until an agent has had access to the file, external changes are left to VS Code's own conflict handling. */
  isSharedWithAgent = false;
  readonly #enqueue = createSerialQueue();
  /** The version of the file that `baseline.text` was last compared with. */
  #mergedVersion: string | undefined;
  /** The version of the file that is not text or has no merge base, which polling does not read again. */
  #unmergeableVersion: string | undefined;
  /** Whether the buffer includes a version of the file that VS Code has neither read nor written. */
  #isEditorStatStale = false;
  /** Changes that continuous typing kept out of the buffer until a save replaced them in the file, oldest first. */
  #deferredChanges: { baseText: string; diskText: string }[] = [];
  #isSaving = false;
  #saveCount = 0;
  #writeCount = 0;
  #finishSave: (() => void) | undefined;

  constructor(
    private readonly document: vscode.TextDocument,
    readonly baseline: Baseline,
    private readonly workspace: Workspace,
  ) {}

  get hasUnsavedChanges(): boolean {
    return this.baseline.isDirty || this.#deferredChanges.length > 0;
  }

  /** Merges the file into the buffer if that is dirty and the file has changed. */
  async mergeExternalChange(): Promise<void> {
    await this.#enqueue(() => this.#mergeDeferredChanges());
    const version = this.#getFileVersion();
    if (!this.baseline.isDirty || version === this.#mergedVersion || version === this.#unmergeableVersion) {
      return;
    }
    await this.#waitForEdits();
    // A writer truncates the file first, and that state is not a change to merge.
    await sleep(WRITE_SETTLE_MS);
    const isTruncated = this.workspace.tracker.isCommandRunning && this.#stat()?.size === 0;
    if (this.baseline.isDirty && version === this.#getFileVersion() && !isTruncated) {
      await this.#enqueue(() => this.#merge());
    }
  }

  /** VS Code reloads a clean buffer on a file event for its own path, and a symlink's target sends none for the link. */
  async reloadIfSymlinked(): Promise<void> {
    const [path, targetPath] = await this.#getPaths();
    if (path === targetPath) {
      return;
    }
    await this.#waitForEdits();
    // The save that clears the dirty marker must not race with a command that is still writing the file.
    const isIdle = await waitUntil(SAVE_TIMEOUT_MS, () => !this.workspace.tracker.isCommandRunning);
    // A dirty buffer is left to `mergeExternalChange`.
    if (isIdle && !this.baseline.isDirty) {
      await this.#enqueue(() => this.#merge());
      await this.clearDirtyMarker();
    }
  }

  /** Writes the buffer to its file without running save participants. Rejects if that would lose either side. */
  async save(): Promise<void> {
    this.isSharedWithAgent = true;
    const saveCount = this.#saveCount;
    // A save by VS Code serves as well, and a write would only race with the auto saves that follow it.
    const wasSavedByEditor = () => this.#saveCount !== saveCount && !this.#deferredChanges.length;
    await waitUntil(SAVE_TIMEOUT_MS, () => !this.#isSaving || wasSavedByEditor());
    if (!this.hasUnsavedChanges || wasSavedByEditor()) {
      return;
    }
    const bufferVersion = this.document.version;
    await this.#waitForEdits();
    await this.workspace.tracker.runUserOperation([this.document.fileName], async () => {
      if (this.baseline.text === undefined) {
        await this.#saveWithoutBaseline();
        return;
      }
      await this.#write(wasSavedByEditor);
      // This only clears the dirty marker, which is pointless while the user is typing.
      if (this.#isActiveEditor() && (await isWorkbenchResponsive()) && this.document.version === bufferVersion) {
        await this.#enqueue(() => this.#saveActiveEditor());
      }
    });
  }

  /** Clears the dirty marker of a buffer that equals its file. VS Code allows that only in the active editor. */
  async clearDirtyMarker(): Promise<void> {
    if (this.#isEditorStatStale && this.baseline.isDirty && this.document.getText() === this.baseline.text) {
      await this.save();
    }
  }

  /** Runs before VS Code writes the buffer, so that the write includes the agent's change and raises no conflict. */
  async handleWillSave(): Promise<void> {
    this.#finishSave?.();
    this.#isSaving = true;
    let restoreMtime: (() => void) | undefined;
    // VS Code detects a conflict by file size, so it overwrites an edit of equal length that lands during the save.
    const userOperation = this.workspace.tracker.beginUserOperation([this.document.fileName], WILL_SAVE_WAIT_MS);
    // A save that fails or is cancelled sends no further event.
    const timer = setTimeout(() => this.#finishSave?.(), SAVE_TIMEOUT_MS);
    this.#finishSave = () => {
      clearTimeout(timer);
      this.#isSaving = false;
      this.#finishSave = undefined;
      restoreMtime?.();
      void userOperation.then((release) => release());
    };
    await userOperation;
    await this.#enqueue(async () => {
      await this.#merge();
      await this.#mergeDeferredChanges();
      restoreMtime = this.#isSaving ? this.#backdateFile() : undefined;
    });
  }

  handleDidSave(): void {
    this.#saveCount++;
    this.#isEditorStatStale = false;
    this.#finishSave?.();
  }

  /** Updates and returns `isSharedWithAgent`. */
  async checkSharedWithAgent(): Promise<boolean> {
    const { tracker, reviews } = this.workspace;
    if (!this.isSharedWithAgent) {
      const paths = await this.#getPaths();
      this.isSharedWithAgent ||=
        tracker.isCommandRunning ||
        reviews.listPending().some(({ files }) => files.some(({ path }) => paths.includes(path)));
    }
    return this.isSharedWithAgent;
  }

  /** If continuous typing keeps the file's change out of the buffer, polling retries. */
  async #merge(): Promise<void> {
    const { document, baseline } = this;
    const version = this.#getFileVersion();
    if (version === this.#mergedVersion || version === undefined || !(await this.checkSharedWithAgent())) {
      return;
    }
    const diskText = await readDiskText(document).catch((error: unknown) => {
      this.#unmergeableVersion = version;
      throw error;
    });
    if (version !== this.#getFileVersion()) {
      return;
    }
    if (diskText !== baseline.text && !baseline.acceptSavedText(diskText)) {
      if (baseline.text === undefined) {
        this.#unmergeableVersion = version;
        return;
      }
      const saveCount = this.#saveCount;
      const writeCount = this.#writeCount;
      const baseText = baseline.text;
      const isMerged = await this.#applyChange(baseText, diskText);
      const hasSaved = saveCount !== this.#saveCount;
      const overlapsSave = hasSaved || this.#isSaving;
      if (!isMerged && !overlapsSave) {
        return;
      }
      // A save that overwrote `diskText` during the merge has set the baseline itself.
      const isOverwritten = hasSaved && version !== this.#getFileVersion();
      if (!isMerged) {
        this.#deferredChanges.push({ baseText, diskText });
      } else if (!isOverwritten && writeCount === this.#writeCount) {
        baseline.setText(diskText);
      } else if (!isOverwritten && baseline.text !== undefined) {
        // `#write` has moved the baseline to a version of the buffer that may lack this change.
        baseline.setText(mergeIntoDiskText(baseText, baseline.text, diskText) ?? baseline.text);
      }
      if (!overlapsSave) {
        baseline.discardVersions();
      }
      this.#isEditorStatStale ||= !isOverwritten;
    }
    this.#mergedVersion = version;
  }

  async #mergeDeferredChanges(): Promise<void> {
    for (const { baseText, diskText } of this.#deferredChanges.slice()) {
      if (!(await this.#applyChange(baseText, diskText))) {
        return;
      }
      this.#deferredChanges.shift();
    }
  }

  /** Returns `false` if continuous typing kept the change out of the buffer. */
  async #applyChange(baseText: string, diskText: string): Promise<boolean> {
    const result = await mergeIntoBuffer(this.document, baseText, diskText, MERGE_TIMEOUT_MS);
    if (result === "conflict") {
      const name = vscode.workspace.asRelativePath(this.document.uri);
      this.workspace.warn(
        t("You and the agent changed the same text in {0}. Both versions are there, between conflict markers.", name),
      );
    }
    return result !== "rejected";
  }

  /**
   * Runs outside the queue, whose current job may be waiting for a workbench that continuous typing keeps busy. The file
   * then gets both sides now, and the buffer later.
   */
  async #write(wasSavedByEditor: () => boolean): Promise<void> {
    const { document, baseline } = this;
    for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
      const merging = this.#enqueue(() => this.#mergeDeferredChanges().then(() => this.#merge()));
      await raceTimeout(WORKBENCH_TIMEOUT_MS, merging);
      await waitUntil(SAVE_TIMEOUT_MS, () => !this.#isSaving || wasSavedByEditor());
      if (wasSavedByEditor()) {
        return;
      }
      const version = this.#getFileVersion();
      const isMerged = version === undefined || version === this.#mergedVersion;
      const diskText = isMerged ? undefined : await readDiskText(document);
      const isExternal = diskText !== undefined && diskText !== baseline.text && !baseline.acceptSavedText(diskText);
      const bufferText = document.getText();
      const baseText = baseline.text;
      if (baseText === undefined) {
        break;
      }
      if (!this.#deferredChanges.length && normalizeEol(bufferText) === normalizeEol(baseText)) {
        return;
      }
      let text: string | undefined = bufferText;
      for (const change of [...this.#deferredChanges, ...(isExternal ? [{ baseText, diskText }] : [])]) {
        text = text === undefined ? undefined : mergeIntoDiskText(change.baseText, text, change.diskText);
      }
      if (text === undefined) {
        continue;
      }
      const bytes = await encodeText(text, document.encoding);
      // A write during a save by VS Code would raise a save conflict.
      if (!this.#isSaving && version === this.#getFileVersion() && baseText === baseline.text) {
        this.#writeBytes(bytes);
        this.#writeCount++;
        this.#deferredChanges = [];
        baseline.acceptSavedText(bufferText);
        baseline.setText(bufferText);
        this.#isEditorStatStale = true;
        return;
      }
    }
    throw this.#createBusyError();
  }

  /** Writes in place, as VS Code does, which keeps links, mode and owner. Synchronous, so no merge reads a partial file. */
  #writeBytes(bytes: Uint8Array): void {
    const previousVersion = this.#getFileVersion();
    try {
      writeFileSync(this.document.fileName, bytes);
    } catch (error) {
      // What a failed write leaves in the file must not be merged as if it were a deletion.
      if (this.#getFileVersion() !== previousVersion) {
        this.#mergedVersion = this.#getFileVersion();
        this.baseline.setText(undefined);
      }
      throw error;
    }
  }

  /** The only save without participants that VS Code offers. It takes no argument, and acts on the active editor. */
  async #saveActiveEditor(): Promise<void> {
    await this.#merge();
    const version = this.#getFileVersion();
    if (!this.#isActiveEditor() || version === undefined || version !== this.#mergedVersion) {
      return;
    }
    const restoreMtime = this.#backdateFile();
    try {
      await vscode.commands.executeCommand(SAVE_WITHOUT_PARTICIPANTS);
    } finally {
      restoreMtime?.();
    }
    await this.#merge();
  }

  /** Without a merge base, only VS Code can tell whether the file has changed under the buffer. */
  async #saveWithoutBaseline(): Promise<void> {
    if (this.#isActiveEditor()) {
      await vscode.commands.executeCommand(SAVE_WITHOUT_PARTICIPANTS);
      await this.#enqueue(() => this.#merge());
    }
    if (this.baseline.text === undefined) {
      throw this.#createBusyError();
    }
  }

  /**
   * VS Code reports a save conflict if the file's mtime is later than the one that it last saw, and no API updates that
   * for a dirty buffer. So a file whose content the buffer includes gets an early mtime just before the save replaces
   * it. Returns a function that restores the mtime if no write has followed.
   */
  #backdateFile(): (() => void) | undefined {
    const { fileName } = this.document;
    const stats = this.#stat();
    if (!stats || !this.#isEditorStatStale || this.#getFileVersion() !== this.#mergedVersion) {
      return undefined;
    }
    const setMtime = (mtime: Date) => {
      try {
        utimesSync(fileName, stats.atime, mtime);
      } catch (error) {
        this.workspace.log.warn(getErrorMessage(error));
      }
    };
    setMtime(BACKDATED_MTIME);
    return () => {
      if (this.#stat()?.mtimeMs === BACKDATED_MTIME.getTime()) {
        setMtime(stats.mtime);
      }
    };
  }

  async #waitForEdits(): Promise<void> {
    await this.workspace.tracker.waitForEdits(await this.#getPaths());
  }

  async #getPaths(): Promise<string[]> {
    return [this.document.fileName, await resolveWorkspacePath(this.document.fileName, this.workspace.roots)];
  }

  #isActiveEditor(): boolean {
    const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    return input instanceof vscode.TabInputText && input.uri.toString() === this.document.uri.toString();
  }

  #stat() {
    return statSync(this.document.fileName, { throwIfNoEntry: false });
  }

  /** Changes with every write. `undefined` if the file does not exist. */
  #getFileVersion(): string | undefined {
    const stats = this.#stat();
    return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  }

  #createBusyError(): PillionError {
    return new PillionError(
      "save-failed",
      t("The changes on disk could not be merged into {0}.", this.document.fileName),
    );
  }
}

/** A workbench that is saturated by typing answers no request until the typing pauses. */
async function isWorkbenchResponsive(): Promise<boolean> {
  const response = Promise.resolve(vscode.commands.executeCommand("noop")).then(() => true);
  return (await raceTimeout(WORKBENCH_TIMEOUT_MS, response)) ?? false;
}

const SAVE_WITHOUT_PARTICIPANTS = "workbench.action.files.saveWithoutFormatting";
const BACKDATED_MTIME = new Date("2000-01-01T00:00:00Z");
const MAX_WRITE_ATTEMPTS = 5;
const MERGE_TIMEOUT_MS = 300;
const WORKBENCH_TIMEOUT_MS = 1000;
const WRITE_SETTLE_MS = 50;
const SAVE_TIMEOUT_MS = 5000;
/** VS Code allows all will-save listeners 1500 ms together. */
const WILL_SAVE_WAIT_MS = 1200;
