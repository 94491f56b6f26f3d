import { t } from "@vscode/l10n";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getErrorMessage } from "../base/errors";
import { isProcessRunning } from "../process/process-status";
import { JsonFile } from "../storage/json-file";
import { isFinished, TASK_FORMAT, type Task, type TaskRecord } from "./task-record";

/** One workspace's tasks on disk, shared by the editor and the CLI. Only the process that runs a task writes it. */
export class TaskStore {
  constructor(
    readonly directory: string,
    private readonly warn: (message: string) => void,
  ) {}

  get(id: string): Task | undefined {
    const record = /^[\w-]+$/.test(id) ? this.#getRecordFile(id).readIfExists() : undefined;
    if (!record || isFinished(record) || isProcessRunning(record.pid)) {
      return record && { ...record, id };
    }
    return {
      ...record,
      id,
      state: "failed",
      errors: [...record.errors, t("The process that ran this task has ended.")],
    };
  }

  /** Returns every readable task, newest first. */
  list(): Task[] {
    const fileNames = existsSync(this.directory)
      ? readdirSync(this.directory).filter((name) => name.endsWith(".json"))
      : [];
    const tasks = fileNames.flatMap((name) => {
      try {
        return this.get(name.slice(0, -".json".length)) ?? [];
      } catch (error) {
        this.warn(getErrorMessage(error));
        return [];
      }
    });
    return tasks.sort((first, second) => second.createdAt - first.createdAt);
  }

  write({ id, ...record }: Task): void {
    this.#getRecordFile(id).write(record);
  }

  /** Creates the cancel file, for which the process that runs the task polls. */
  requestCancel(id: string): void {
    writeFileSync(this.#getCancelFilePath(id), "");
  }

  consumeCancelRequest(id: string): boolean {
    const isRequested = existsSync(this.#getCancelFilePath(id));
    if (isRequested) {
      rmSync(this.#getCancelFilePath(id));
    }
    return isRequested;
  }

  remove(id: string): void {
    this.#getRecordFile(id).remove();
    this.consumeCancelRequest(id);
  }

  #getCancelFilePath(id: string): string {
    return join(this.directory, `${id}.cancel`);
  }

  #getRecordFile(id: string): JsonFile<TaskRecord> {
    return new JsonFile(join(this.directory, `${id}.json`), TASK_FORMAT, this.warn);
  }
}
