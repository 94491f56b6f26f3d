import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorMessage } from "../../core/base/errors";
import { isFinished, type Task } from "../../core/tasks/task-record";
import { getFirstLine, formatCost, formatDuration } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import { createCommandReference, type CommandHandlers } from "../command-map";
import { escapeLinksAndIcons, showNotification } from "../notify";
import type { Services } from "../services";

/** Registers the task tree view, the decorations of the lines that tasks target, and completion notifications. */
export function registerInternView(
  services: Pick<Services, "workspace" | "registerDisposable" | "executeCommand" | "showError"> & {
    panels: PanelManager;
  },
) {
  const { workspace, panels, registerDisposable, executeCommand, showError } = services;
  const { taskScheduler } = workspace;
  const changeEmitter = registerDisposable(new vscode.EventEmitter<Task[] | undefined>());
  const lineDecoration = registerDisposable(
    vscode.window.createTextEditorDecorationType({
      isWholeLine: true,
      backgroundColor: new vscode.ThemeColor("editor.rangeHighlightBackground"),
    }),
  );
  const labelDecoration = registerDisposable(
    vscode.window.createTextEditorDecorationType({
      after: { color: new vscode.ThemeColor("editorCodeLens.foreground"), margin: "0 0 0 2em", fontStyle: "italic" },
    }),
  );
  let tasks: Task[] = [];
  let timer: NodeJS.Timeout | undefined;
  const hasPendingRequest = ({ id }: Task) =>
    workspace.chats.openChats.some((chat) => chat.id === id && chat.controller.requests.pending.length);

  function getTaskStatus(task: Task): { icon: string; label: string } {
    if (hasPendingRequest(task)) {
      return { icon: "bell-dot", label: t("waiting for you") };
    }
    return {
      queued: { icon: "watch", label: t("queued") },
      running: { icon: "loading~spin", label: t("running") },
      done: { icon: "check", label: t("done") },
      failed: { icon: "error", label: t("failed") },
      cancelled: { icon: "circle-slash", label: t("cancelled") },
      "timed out": { icon: "clock", label: t("timed out") },
    }[task.state];
  }

  function getTreeItem(task: Task): vscode.TreeItem {
    const { icon, label } = getTaskStatus(task);
    const finishedState = task.state === "done" ? "done" : "failed";
    return {
      id: task.id,
      label: escapeLinksAndIcons(task.title),
      iconPath: new vscode.ThemeIcon(icon),
      description: [
        label,
        task.state !== "queued" && formatDuration(task.elapsedMs),
        task.usage?.cost && formatCost(task.usage.cost),
        task.unattended && "CLI",
      ]
        .filter(Boolean)
        .join(" · "),
      tooltip: escapeLinksAndIcons(
        [task.title, task.response.slice(0, 500), ...task.errors.slice(0, 5)].filter(Boolean).join("\n\n"),
      ),
      contextValue: isFinished(task) ? finishedState : "running",
      command: createCommandReference(t("Open Transcript"), "openTask", [task]),
    };
  }

  function updateDecorations(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const fileTasks = tasks.filter((task) => !isFinished(task) && task.files.includes(editor.document.fileName));
      editor.setDecorations(
        lineDecoration,
        fileTasks.flatMap(({ lines }) => (lines ? new vscode.Range(lines[0] - 1, 0, lines[1] - 1, 0) : [])),
      );
      const labels = fileTasks.map((task) => {
        const { end } = editor.document.lineAt(
          Math.min((task.lines?.[0] ?? 1) - 1, editor.document.lineCount - 1),
        ).range;
        return {
          range: new vscode.Range(end, end),
          renderOptions: { after: { contentText: t("Intern: {0}", getTaskStatus(task).label) } },
        };
      });
      editor.setDecorations(labelDecoration, labels);
    }
  }

  /** Updates the rows in place if their ids are unchanged, because a full refresh makes VS Code drop clicks on them. */
  function updateRows(): void {
    const latestTasks = taskScheduler.list();
    if (latestTasks.length === tasks.length && latestTasks.every(({ id }, index) => id === tasks[index]?.id)) {
      for (const [index, task] of tasks.entries()) {
        Object.assign(task, latestTasks[index]);
      }
      changeEmitter.fire(tasks);
    } else {
      tasks = latestTasks.map((task) => ({ ...task }));
      changeEmitter.fire(undefined);
    }
  }

  function updateView(): void {
    updateRows();
    void vscode.commands.executeCommand("setContext", "pillion.hasTasks", tasks.length > 0);
    updateDecorations();
    const activeCount = tasks.filter((task) => !isFinished(task)).length;
    // In the title, because a collapsed view hides its description.
    view.title = activeCount ? t("Intern: {0} under way", activeCount) : t("Intern");
    timer = activeCount ? setTimeout(updateView, REFRESH_INTERVAL_MS) : undefined;
  }

  function notifyTaskFinished({ id, title, state, response, errors, changedFiles }: Task): void {
    const summary =
      state === "done" ? t("The intern finished “{0}”.", title) : t("The intern did not finish “{0}”.", title);
    const detail = getFirstLine(state === "done" ? response : (errors.at(-1) ?? ""), 160);
    const changes = changedFiles.length > 0 && {
      [t("Review")]: () => executeCommand("reviewChanges", [{ reviewId: id }]),
      [t("Undo")]: () => executeCommand("undoAll", [{ reviewId: id }]),
    };
    if (state !== "cancelled" || changes) {
      showNotification(services, state === "done" ? "info" : "warning", `${summary} ${detail}`, {
        ...changes,
        [t("Open Transcript")]: () => panels.revealChat(id),
      });
    }
  }

  async function promptForFollowUp(task: Task, retry?: { value: string; prompt: string }): Promise<void> {
    const title = escapeLinksAndIcons(t("Follow up on “{0}”", task.title));
    const text = await vscode.window.showInputBox({ title, ignoreFocusOut: true, ...retry });
    if (!text?.trim()) {
      return;
    }
    try {
      taskScheduler.run(task.id, { text, attachments: [] }).catch(showError);
    } catch (error) {
      // The text was not queued, so it goes back into the input box.
      await promptForFollowUp(task, { value: text, prompt: escapeLinksAndIcons(getErrorMessage(error)) });
    }
  }

  const view = registerDisposable(
    vscode.window.createTreeView("pillion.intern", {
      treeDataProvider: {
        onDidChangeTreeData: changeEmitter.event,
        getChildren: (parent) => (parent ? [] : tasks),
        getTreeItem,
      },
    }),
  );
  registerDisposable(
    taskScheduler.onDidChange(() => {
      clearTimeout(timer);
      timer = setTimeout(updateView, DEBOUNCE_MS);
    }),
  );
  registerDisposable(taskScheduler.onDidFinish(notifyTaskFinished));
  registerDisposable(vscode.window.onDidChangeVisibleTextEditors(updateDecorations));
  registerDisposable({ dispose: () => clearTimeout(timer) });
  try {
    taskScheduler.watchStore();
  } catch (error) {
    workspace.warn(getErrorMessage(error));
  }
  updateView();

  return {
    openTask: ({ id }: Task) => panels.revealChat(id),
    cancelTask: ({ id }: Task) => taskScheduler.cancel(id),
    retryTask: ({ id }: Pick<Task, "id">) => void taskScheduler.run(id).catch(showError),
    async removeTask({ id }: Task) {
      await panels.hideChat(id);
      await taskScheduler.remove(id);
    },
    followUpTask: (task: Task) => promptForFollowUp(task),
  } satisfies Partial<CommandHandlers>;
}

const DEBOUNCE_MS = 30;
const REFRESH_INTERVAL_MS = 1000;
