import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { Chat } from "../../core/chat/chat";
import { assertCanRewind, getCheckpoint, rewindChat, undoRewind } from "../../core/chat/rewind";
import { PillionError } from "../../core/base/errors";
import { decodeUtf8 } from "../../core/review/file-state";
import type { RestoreResult } from "../../core/review/restore";
import type { Review } from "../../core/review/review";
import { getBaseText } from "../../core/review/tracked-file";
import { undoReviews } from "../../core/review/undo-all";
import { describeUnrestorable } from "../../core/review/undo-warnings";
import { resolveWorkspacePath } from "../../core/review/workspace-path";
import { formatDisplayPath } from "../../shared/text";
import type { Turn } from "../../shared/transcript";
import { createRangeAttachment, getFullLineRange } from "../chat/attachments";
import { getActiveEditorOrThrow } from "../chat/commands";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers } from "../command-map";
import { confirmAction, escapeLinksAndIcons, formatList, showNotification } from "../notify";
import type { DiffLayout } from "../documents";
import type { Services } from "../services";
import { getHunkRange, type HunkDecorations } from "./hunk-decorations";
import type { ReviewTarget } from "./target";

export function createReviewCommands(
  services: Pick<Services, "workspace" | "documents" | "showError"> & { panels: PanelManager },
  hunkDecorations: HunkDecorations,
) {
  const { workspace, documents, panels } = services;
  const { reviews } = workspace;
  const formatPath = (path: string) => formatDisplayPath(path, workspace.roots);
  const isTarget = (argument: unknown): argument is ReviewTarget =>
    typeof argument === "object" && argument !== null && "reviewId" in argument;

  /** Returns the pending reviews and files that `argument` and `paths` select, or all of them by default. */
  function resolveScope(
    argument: unknown,
    paths = isTarget(argument) && argument.path ? [argument.path] : undefined,
  ): { review: Review; files: Review["files"] }[] {
    const targetId = isTarget(argument) ? argument.reviewId : undefined;
    const id = argument instanceof Chat ? argument.id : targetId;
    const scope = reviews
      .listPending()
      .filter((review) => !id || review.id === id)
      .map((review) => ({ review, files: review.files.filter((file) => !paths || paths.includes(file.path)) }));
    if (scope.every(({ files }) => !files.length)) {
      throw new PillionError("bad-input", t("No changes are waiting for review."));
    }
    return scope;
  }

  /** Returns the paths under which a review may list `document`, which may have been opened through a symlink. */
  async function getDocumentPaths({ fileName }: vscode.TextDocument): Promise<string[]> {
    return [fileName, await resolveWorkspacePath(fileName, workspace.roots)];
  }

  async function resolveFileScope(argument: unknown): Promise<ReturnType<typeof resolveScope>> {
    return isTarget(argument)
      ? resolveScope(argument)
      : resolveScope(undefined, await getDocumentPaths(getActiveEditorOrThrow().document));
  }

  async function resolveHunk(argument: unknown): Promise<Required<ReviewTarget>> {
    const { document, selection } =
      isTarget(argument) && argument.path && argument.hunkId
        ? { document: undefined, selection: undefined }
        : getActiveEditorOrThrow();
    const target = document
      ? await hunkDecorations.findHunkAtLine(document, selection.active.line)
      : (argument as Required<ReviewTarget>);
    if (!target) {
      throw new PillionError("bad-input", t("The cursor is not on a pending change."));
    }
    return target;
  }

  async function showScopeDiffs(scope: ReturnType<typeof resolveScope>, layout: DiffLayout): Promise<void> {
    const pairs = scope.flatMap(({ review, files }) =>
      files.map(({ path, mode, binary }) => {
        const getBaseTexts = () =>
          review.files
            .filter((file) => file.path === path)
            .map((file) => decodeUtf8(getBaseText(review.store.readTrackedFile(file))));
        const left = documents.registerDocument(path, review.id, () =>
          binary ? t("(binary, before)") : (getBaseTexts()[0] ?? getOpenDocumentText(path)),
        );
        return {
          path,
          left,
          right:
            mode && !binary
              ? vscode.Uri.file(path)
              : documents.registerDocument(path, "after", () => (mode ? t("(binary, after)") : "")),
        };
      }),
    );
    await documents.showDiffs(t("Pending changes"), pairs, layout);
  }

  function reportRestoreResult({ overlapping, failed }: RestoreResult, affectedReviews: Review[]): void {
    for (const { path, reason } of failed.slice(0, MAX_FAILURE_MESSAGES)) {
      showNotification(services, "error", t("{0} could not be restored: {1}", formatPath(path), reason));
    }
    if (failed.length > MAX_FAILURE_MESSAGES) {
      const count = failed.length - MAX_FAILURE_MESSAGES;
      showNotification(services, "error", t("{0} more files could not be restored. They stay in Review.", count));
    }
    if (!overlapping.length) {
      return;
    }
    const message = t(
      "Some changes were left in place, because the same lines were edited since: {0}",
      formatList(overlapping.map(formatPath), 5).replaceAll("\n", ", "),
    );
    const getOverlapping = (review: Review) => review.files.filter(({ path }) => overlapping.includes(path));
    showNotification(services, "warning", message, {
      [t("Compare")]: () =>
        showScopeDiffs(
          affectedReviews.map((review) => ({ review, files: getOverlapping(review) })),
          overlapping.length > 1 ? "multiFile" : "singleFile",
        ),
    });
  }

  async function keepScope(scope: ReturnType<typeof resolveScope>): Promise<void> {
    for (const { review, files } of scope) {
      await review.keep(files.map(({ path }) => path));
    }
  }

  /** Asks first if there are several files, if another program may have changed one, or if some cannot be restored. */
  async function undoScope(
    scope: ReturnType<typeof resolveScope>,
    extent: "file" | "review" | "workspace",
  ): Promise<void> {
    const files = scope.flatMap((entry) => entry.files);
    const affectedReviews = extent === "workspace" ? reviews.listActive() : scope.map(({ review }) => review);
    const uncertainPaths = files.filter(({ byCommand }) => byCommand).map(({ path }) => path);
    const unrestorable = (extent === "file" ? [] : affectedReviews)
      .flatMap((review) => review.unrestorablePaths)
      .map((entry) => describeUnrestorable(entry, workspace.roots));
    if (unrestorable.length) {
      const question = t("Undo cannot restore these paths. Undo the other changes?");
      if (!(await confirmAction(question, formatList(unrestorable), t("Continue")))) {
        return;
      }
    }
    let paths: string[] | undefined = [...new Set(files.map(({ path }) => path))];
    if (uncertainPaths.length) {
      paths = await pickFiles(t("Undo these changes?"), paths, uncertainPaths, []);
    } else if (paths.length > 1) {
      const question = t("Undo the changes to {0} files?", paths.length);
      paths = (await confirmAction(question, formatList(paths.map(formatPath)), t("Undo"))) ? paths : undefined;
    }
    if (paths?.length) {
      reportRestoreResult(await undoReviews(affectedReviews, paths, workspace.roots), affectedReviews);
    }
  }

  async function pickFiles(
    title: string,
    paths: string[],
    byCommand: string[],
    overlapping: string[],
  ): Promise<string[] | undefined> {
    const uncertainPathSet = new Set(byCommand);
    const overlappingPathSet = new Set(overlapping);
    const rows = [...new Set(paths)].map((path) => {
      const notes = [
        uncertainPathSet.has(path) && t("changed while a command ran, perhaps by another program"),
        overlappingPathSet.has(path) && t("lines edited since stay as they are"),
      ];
      return {
        path,
        label: escapeLinksAndIcons(formatPath(path)),
        description: notes.filter(Boolean).join(" · "),
        picked: true,
      };
    });
    const options = {
      title,
      placeHolder: t("Untick any file to leave as it is"),
      canPickMany: true,
      ignoreFocusOut: true,
    } as const;
    return (await vscode.window.showQuickPick(rows, options))?.map(({ path }) => path);
  }

  async function goToAdjacentHunk(direction: 1 | -1): Promise<void> {
    const paths = [
      ...new Set(
        resolveScope(undefined).flatMap(({ files }) =>
          files.filter(({ mode, binary }) => mode && !binary).map(({ path }) => path),
        ),
      ),
    ].sort();
    const editor = vscode.window.activeTextEditor;
    if (direction < 0) {
      paths.reverse();
    }
    const activePaths = editor ? await getDocumentPaths(editor.document) : [];
    const currentIndex = paths.findIndex((path) => activePaths.includes(path));
    const searchOrder = [...paths.slice(Math.max(currentIndex, 0)), ...paths.slice(0, currentIndex + 1)];
    for (const [index, path] of searchOrder.entries()) {
      const document = await vscode.workspace.openTextDocument(path);
      const lines = (await hunkDecorations.getHunks(document)).map(({ hunk }) =>
        Math.min(hunk.start, document.lineCount - 1),
      );
      const isAhead = (line: number) =>
        index > 0 || currentIndex < 0 || (line - (editor?.selection.active.line ?? 0)) * direction > 0;
      const line = direction > 0 ? lines.find(isAhead) : lines.findLast(isAhead);
      if (line !== undefined) {
        await vscode.window.showTextDocument(document, { selection: new vscode.Range(line, 0, line, 0) });
        return;
      }
    }
  }

  return {
    reviewChanges: (argument?: unknown) => showScopeDiffs(resolveScope(argument), "multiFile"),
    openChange: (argument: ReviewTarget) => showScopeDiffs(resolveScope(argument), "singleFile"),
    keepAll: (argument?: unknown) => keepScope(resolveScope(argument)),
    undoAll: (argument?: unknown) => undoScope(resolveScope(argument), argument === undefined ? "workspace" : "review"),
    // VS Code passes the focused row to a view's title actions, and these apply to every row.
    reviewWorkspaceChanges: () => showScopeDiffs(resolveScope(undefined), "multiFile"),
    keepWorkspaceChanges: () => keepScope(resolveScope(undefined)),
    undoWorkspaceChanges: () => undoScope(resolveScope(undefined), "workspace"),
    keepFile: async (argument?: unknown) => keepScope(await resolveFileScope(argument)),
    undoFile: async (argument?: unknown) => undoScope(await resolveFileScope(argument), "file"),
    nextHunk: () => goToAdjacentHunk(1),
    previousHunk: () => goToAdjacentHunk(-1),

    async keepHunk(argument?: unknown) {
      const { reviewId, path, hunkId } = await resolveHunk(argument);
      await reviews.getReview(reviewId).keep([path], hunkId);
    },

    async undoHunk(argument?: unknown) {
      const { reviewId, path, hunkId } = await resolveHunk(argument);
      reportRestoreResult(await reviews.getReview(reviewId).undo([path], hunkId), [reviews.getReview(reviewId)]);
    },

    async commentOnHunk(argument?: unknown) {
      const { reviewId, path, hunkId } = await resolveHunk(argument);
      const document = await vscode.workspace.openTextDocument(path);
      const hunk = (await hunkDecorations.getHunks(document)).find((editorHunk) => editorHunk.hunkId === hunkId)?.hunk;
      const text =
        hunk &&
        (await vscode.window.showInputBox({
          title: t("Comment on this change"),
          prompt: t("It goes to the composer with these lines."),
        }));
      if (!hunk || text === undefined) {
        return;
      }
      const chat = workspace.chats.exists(reviewId) ? workspace.chats.get(reviewId) : panels.currentChat;
      const { start, end } = getHunkRange(hunk);
      chat.outbox.restoreToDraft({
        text,
        attachments: [createRangeAttachment(chat.files, document, getFullLineRange(document, start.line, end.line))],
      });
      await panels.revealChat(chat.id);
    },

    async rewind(chat: Chat, turn: Turn) {
      assertCanRewind(chat, turn);
      const { restored, overlapping, byCommand } = await chat.review.previewRewind(getCheckpoint(chat, turn));
      const files = [...restored, ...overlapping];
      const paths = files.length
        ? await pickFiles(
            t("Rewind these files? The model keeps its memory of the later messages."),
            files,
            byCommand,
            overlapping,
          )
        : [];
      if (paths) {
        reportRestoreResult(await rewindChat(chat, turn, paths, workspace.roots), [chat.review]);
      }
    },

    undoRewind: async (chat: Chat) => reportRestoreResult(await undoRewind(chat), [chat.review]),
  } satisfies Partial<CommandHandlers>;
}

/** Returns the buffer text of `path`. It is the base side of the diff once the file has no pending changes. */
function getOpenDocumentText(path: string): string {
  return (
    vscode.workspace.textDocuments.find(({ uri }) => uri.scheme === "file" && uri.fsPath === path)?.getText() ?? ""
  );
}

const MAX_FAILURE_MESSAGES = 3;
