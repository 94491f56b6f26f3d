import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { getErrorMessage } from "../../core/base/errors";
import { hasConflict, type Hunk } from "../../core/review/hunks";
import { splitLinesWithEndings } from "../../core/tools/line-diff";
import { applyFileChange } from "../../core/review/tracked-file";
import { formatCodeBlock } from "../../shared/text";
import { resolveWorkspacePath } from "../../core/review/workspace-path";
import type { ContributedCommandId } from "../command-map";
import { escapeLinksAndIcons } from "../notify";
import type { Services } from "../services";
import type { ReviewTarget } from "./target";

export interface EditorHunk extends Required<ReviewTarget> {
  hunk: Hunk;
  overlap: boolean;
}

/**
 * Shows pending hunks in text editors: line decorations, a hover with the removed text, and Keep and Undo code lenses.
 */
export class HunkDecorations {
  readonly #cache = new Map<vscode.TextDocument, { version: number; editorHunks: Promise<EditorHunk[]> }>();
  readonly #changeEmitter = new vscode.EventEmitter<void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly services: Pick<Services, "workspace" | "documents" | "registerDisposable">) {
    const { registerDisposable, workspace, documents } = services;
    const getThemeColor = (name: string) => new vscode.ThemeColor(name);
    const commonOptions = { isWholeLine: true, overviewRulerLane: vscode.OverviewRulerLane.Left };
    const createDecorationType = (options: vscode.DecorationRenderOptions) =>
      registerDisposable(vscode.window.createTextEditorDecorationType({ ...commonOptions, ...options }));
    const decorationTypes = {
      added: createDecorationType({
        backgroundColor: getThemeColor("diffEditor.insertedLineBackground"),
        overviewRulerColor: getThemeColor("editorOverviewRuler.addedForeground"),
      }),
      removed: createDecorationType({
        borderWidth: "2px 0 0",
        borderStyle: "solid",
        borderColor: getThemeColor("editorGutter.deletedBackground"),
        overviewRulerColor: getThemeColor("editorOverviewRuler.deletedForeground"),
      }),
      overlap: createDecorationType({
        borderWidth: "0 0 0 3px",
        borderStyle: "solid",
        borderColor: getThemeColor("editorWarning.foreground"),
        overviewRulerColor: getThemeColor("editorWarning.foreground"),
      }),
    };
    const updateDecorations = async () => {
      this.#changeEmitter.fire();
      const activeDocument = vscode.window.activeTextEditor?.document;
      void vscode.commands.executeCommand(
        "setContext",
        "pillion.fileHasChanges",
        !!activeDocument && (await this.getHunks(activeDocument)).length > 0,
      );
      for (const editor of vscode.window.visibleTextEditors) {
        const editorHunks = await this.getHunks(editor.document);
        const getRanges = (predicate: (editorHunk: EditorHunk) => boolean, extent: "hunk" | "firstLine" = "hunk") =>
          editorHunks
            .filter(predicate)
            .map(({ hunk }) => getHunkRange(extent === "firstLine" ? { ...hunk, end: hunk.start } : hunk));
        editor.setDecorations(
          decorationTypes.added,
          getRanges(({ hunk, overlap }) => !overlap && hunk.end > hunk.start),
        );
        editor.setDecorations(
          decorationTypes.removed,
          getRanges(({ hunk }) => hunk.before !== "", "firstLine"),
        );
        editor.setDecorations(
          decorationTypes.overlap,
          getRanges(({ overlap }) => overlap),
        );
      }
    };
    const scheduleUpdate = () => {
      if (this.#timer) {
        return;
      }
      this.#timer = setTimeout(() => {
        this.#timer = undefined;
        void updateDecorations();
      }, DEBOUNCE_MS);
    };
    registerDisposable(
      workspace.reviews.onDidChange((review) => {
        this.#cache.clear();
        documents.refreshDocuments(review.id);
        scheduleUpdate();
      }),
    );
    registerDisposable(
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.uri.scheme === "file" && workspace.reviews.listPending().length) {
          scheduleUpdate();
        }
      }),
    );
    registerDisposable(vscode.workspace.onDidCloseTextDocument((document) => this.#cache.delete(document)));
    registerDisposable(vscode.window.onDidChangeVisibleTextEditors(scheduleUpdate));
    registerDisposable(vscode.window.onDidChangeActiveTextEditor(scheduleUpdate));
    registerDisposable(
      vscode.languages.registerCodeLensProvider(
        { scheme: "file" },
        {
          onDidChangeCodeLenses: this.#changeEmitter.event,
          provideCodeLenses: (document) => this.#provideCodeLenses(document),
        },
      ),
    );
    registerDisposable(
      vscode.languages.registerHoverProvider(
        { scheme: "file" },
        { provideHover: (document, { line }) => this.#provideHover(document, line) },
      ),
    );
    scheduleUpdate();
  }

  /** Returns the pending hunks of `document`, rebased over its unsaved edits. */
  getHunks(document: vscode.TextDocument): Promise<EditorHunk[]> {
    const cached = this.#cache.get(document);
    if (cached?.version === document.version) {
      return cached.editorHunks;
    }
    const editorHunks = this.#computeHunks(document).catch((error) => {
      this.services.workspace.log.warn(getErrorMessage(error));
      return [];
    });
    this.#cache.set(document, { version: document.version, editorHunks });
    return editorHunks;
  }

  async findHunkAtLine(document: vscode.TextDocument, line: number): Promise<EditorHunk | undefined> {
    return (await this.getHunks(document)).find(({ hunk }) =>
      document.validateRange(getHunkRange(hunk)).intersection(document.lineAt(line).range),
    );
  }

  async #findPendingFiles({ uri }: vscode.TextDocument) {
    const reviews = uri.scheme === "file" ? this.services.workspace.reviews.listPending() : [];
    const paths = reviews.length
      ? [uri.fsPath, await resolveWorkspacePath(uri.fsPath, this.services.workspace.roots)]
      : [];
    return reviews.flatMap((review) =>
      review.files.filter(({ path, binary }) => paths.includes(path) && !binary).map((file) => ({ review, file })),
    );
  }

  async #computeHunks(document: vscode.TextDocument): Promise<EditorHunk[]> {
    const pendingFiles = await this.#findPendingFiles(document);
    const buffer =
      pendingFiles.length && document.isDirty
        ? await vscode.workspace.encode(document.getText(), { encoding: document.encoding })
        : undefined;
    const editorHunks = pendingFiles.flatMap(({ review, file }) => {
      const trackedFile = review.store.readTrackedFile(file);
      const { hunks, bytes } = buffer
        ? applyFileChange(
            trackedFile,
            { bytes: Buffer.from(buffer).toString("latin1"), mode: trackedFile.mode },
            "other",
          )
        : trackedFile;
      const lines = splitLinesWithEndings(bytes);
      return hunks.map((hunk) => ({
        reviewId: review.id,
        path: file.path,
        hunkId: hunk.id,
        hunk,
        overlap: hasConflict(hunk, lines),
      }));
    });
    return editorHunks.sort((left, right) => left.hunk.start - right.hunk.start);
  }

  async #provideCodeLenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const editorHunks = await this.getHunks(document);
    const { reviews } = this.services.workspace;
    const isShared = new Set(editorHunks.map(({ reviewId }) => reviewId)).size > 1;
    return editorHunks.slice(0, MAX_LENSES).flatMap(({ reviewId, path, hunkId, hunk, overlap }) => {
      const range = document.validateRange(getHunkRange(hunk));
      const createLens = (title: string, command: ContributedCommandId) =>
        new vscode.CodeLens(range, { title, command: `pillion.${command}`, arguments: [{ reviewId, path, hunkId }] });
      const sizeLabel = `+${hunk.end - hunk.start} −${splitLinesWithEndings(hunk.before).length}${isShared ? ` · ${escapeLinksAndIcons(reviews.getReview(reviewId).getTitle())}` : ""}`;
      const actionLenses = overlap
        ? [createLens(`$(warning) ${t("Edited since: compare")}`, "openChange")]
        : [createLens(t("Undo"), "undoHunk"), createLens(sizeLabel, "openChange")];
      return [createLens(t("Keep"), "keepHunk"), ...actionLenses, createLens(t("Comment"), "commentOnHunk")];
    });
  }

  async #provideHover(document: vscode.TextDocument, line: number): Promise<vscode.Hover | undefined> {
    const before = (await this.findHunkAtLine(document, line))?.hunk.before;
    if (!before) {
      return undefined;
    }
    const text = await vscode.workspace.decode(Buffer.from(before.slice(0, MAX_HOVER_LENGTH), "latin1"), {
      encoding: document.encoding,
    });
    return new vscode.Hover(
      new vscode.MarkdownString(
        `${t("Removed:")}\n${formatCodeBlock(text + (before.length > MAX_HOVER_LENGTH ? "…" : ""), document.languageId)}`,
      ),
    );
  }
}

export function getHunkRange({ start, end }: Hunk): vscode.Range {
  return new vscode.Range(start, 0, Math.max(end - 1, start), 0);
}

const MAX_LENSES = 1000;
const MAX_HOVER_LENGTH = 10_000;
const DEBOUNCE_MS = 50;
