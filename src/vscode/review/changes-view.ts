import { t } from "@vscode/l10n";
import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import type { Review } from "../../core/review/review";
import { sumLineCounts } from "../../shared/labels";
import { formatDisplayPath } from "../../shared/text";
import { createCommandReference } from "../command-map";
import { escapeLinksAndIcons } from "../notify";
import type { Services } from "../services";
import type { ReviewTarget } from "./target";

/** Registers the tree view of pending changes, grouped by chat or task. */
export function registerChangesView({
  workspace,
  registerDisposable,
}: Pick<Services, "workspace" | "registerDisposable">): void {
  const { reviews } = workspace;
  const changeEmitter = registerDisposable(new vscode.EventEmitter<void>());
  const formatLineCounts = (files: Review["files"]) => {
    const { added, removed } = sumLineCounts(files);
    return `+${added} −${removed}`;
  };

  function getChildren(parent?: ReviewTarget): ReviewTarget[] {
    if (!parent) {
      return reviews.listPending().map(({ id }) => ({ reviewId: id }));
    }
    return reviews
      .getReview(parent.reviewId)
      .visibleFiles.map(({ path }) => ({ ...parent, path }))
      .sort((left, right) => left.path.localeCompare(right.path));
  }

  function getTreeItem(target: ReviewTarget): vscode.TreeItem {
    const review = reviews.getReview(target.reviewId);
    const file = review.files.find(({ path }) => path === target.path);
    if (!file) {
      return {
        id: review.id,
        label: escapeLinksAndIcons(review.getTitle()),
        description: formatLineCounts(review.visibleFiles),
        contextValue: "review",
        collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      };
    }
    const renameSource = review.findRenamePair(file);
    const formatPath = (path: string) => formatDisplayPath(path, workspace.roots);
    let kind: string | undefined;
    if (renameSource) {
      kind = t("renamed from {0}", formatPath(renameSource.path));
    } else if (!file.mode) {
      kind = t("deleted");
    } else if (!file.modeBefore) {
      kind = t("new");
    }
    const directory = dirname(formatPath(file.path));
    const notes = [
      !renameSource && (file.binary ? t("binary") : formatLineCounts([file])),
      kind,
      file.overlap && t("edited since"),
      directory !== "." && directory,
    ];
    return {
      id: `${review.id}/${file.path}`,
      label: basename(file.path),
      resourceUri: vscode.Uri.file(file.path),
      description: escapeLinksAndIcons(notes.filter(Boolean).join(" · ")),
      tooltip: escapeLinksAndIcons(
        formatPath(file.path) + (file.byCommand ? `\n${t("Changed while a command ran.")}` : ""),
      ),
      contextValue: "change",
      command: createCommandReference(t("Open Changes"), "openChange", [target]),
    };
  }

  const view = registerDisposable(
    vscode.window.createTreeView("pillion.changes", {
      treeDataProvider: { onDidChangeTreeData: changeEmitter.event, getChildren, getTreeItem },
    }),
  );
  function updateView(): void {
    const fileCount = reviews.listPending().reduce((sum, { visibleFiles }) => sum + visibleFiles.length, 0);
    void vscode.commands.executeCommand("setContext", "pillion.hasChanges", fileCount > 0);
    view.description = fileCount ? String(fileCount) : "";
    changeEmitter.fire();
  }
  registerDisposable(reviews.onDidChange(updateView));
  updateView();
}
