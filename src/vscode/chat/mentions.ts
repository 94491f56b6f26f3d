import { t } from "@vscode/l10n";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";
import type { ChatFiles } from "../../core/chat/chat-files";
import { PathIndex } from "../../core/chat/path-index";
import { PillionError } from "../../core/base/errors";
import { raceTimeout } from "../../core/base/async";
import type { Mention } from "../../shared/protocol";
import { formatDisplayPath } from "../../shared/text";
import type { Attachment } from "../../shared/transcript";
import type { Services } from "../services";
import {
  formatDiagnostics,
  createFileAttachment,
  createRangeAttachment,
  createTerminalAttachment,
  createTextAttachment,
  getFullLineRange,
} from "./attachments";

type MentionCandidate = Mention & { attach(files: ChatFiles): Attachment | Promise<Attachment> };

/** Provides the `@` completions. The webview can attach only a candidate that `search` returned. */
export class MentionProvider {
  #index: { builtAt: number; ready: Promise<PathIndex> } | undefined;
  #lastIndex: PathIndex | undefined;
  readonly #candidates = new Map<string, MentionCandidate>();

  constructor(private readonly services: Pick<Services, "workspace" | "terminal" | "showError">) {}

  /** Returns the absolute paths of the workspace files that are not ignored. */
  async listFiles(): Promise<string[]> {
    const { roots, tracker } = this.services.workspace;
    const pathsByRoot = roots.map(async (root) => {
      const relativePaths = await tracker.listFiles(root);
      return (
        relativePaths?.map((path) => join(root, path)) ??
        (
          await vscode.workspace.findFiles(
            new vscode.RelativePattern(root, "**"),
            "**/{node_modules,.git}/**",
            MAX_FILE_COUNT,
          )
        ).map(({ fsPath }) => fsPath)
      );
    });
    return (await Promise.all(pathsByRoot)).flat();
  }

  async search(query: string): Promise<Mention[]> {
    const { roots } = this.services.workspace;
    const symbolsPromise = query.length > 1 ? this.#searchSymbols(query) : Promise.resolve([]);
    const index = await this.#getPathIndex();
    const openPaths = vscode.workspace.textDocuments.flatMap(({ uri }) =>
      uri.scheme === "file" && vscode.workspace.getWorkspaceFolder(uri) ? uri.fsPath : [],
    );
    const matches = query
      ? index.search(query, MAX_PATH_RESULTS)
      : [
          ...openPaths.map((path) => ({ path, isDirectory: false })),
          ...index.search("", MAX_PATH_RESULTS).filter(({ path }) => !openPaths.includes(path)),
        ];
    const pathCandidates = matches.map(({ path, isDirectory }): MentionCandidate => {
      const description =
        roots.length === 1 && dirname(path) === roots[0] ? "" : formatDisplayPath(dirname(path), roots);
      return {
        id: path,
        icon: isDirectory ? "folder" : "file",
        label: basename(path),
        description,
        attach: (files) => createFileAttachment(files, vscode.Uri.file(path)),
      };
    });
    const builtInCandidates = this.#getBuiltInCandidates().filter(({ label, id }) =>
      `${label} ${id}`
        .toLowerCase()
        .split(" ")
        .some((word) => word.startsWith(query.toLowerCase())),
    );
    // Use a short timeout if there are other results, so that a slow language server does not delay them.
    const symbols = await raceTimeout(
      pathCandidates.length + builtInCandidates.length ? SHORT_SYMBOL_TIMEOUT_MS : SYMBOL_TIMEOUT_MS,
      symbolsPromise,
    );
    const candidates = [
      ...builtInCandidates,
      ...pathCandidates.slice(0, 8),
      ...(symbols ?? []),
      ...pathCandidates.slice(8),
    ];
    if (this.#candidates.size > MAX_CACHED_CANDIDATES) {
      this.#candidates.clear();
    }
    for (const candidate of candidates) {
      this.#candidates.set(candidate.id, candidate);
    }
    return candidates.map(({ id, icon, label, description }) => ({ id, icon, label, description }));
  }

  async createAttachment(id: string, files: ChatFiles): Promise<Attachment> {
    const candidate = this.#candidates.get(id);
    if (!candidate) {
      throw new PillionError("bad-input", t("That is no longer on offer. Type @ again."));
    }
    return candidate.attach(files);
  }

  /** Rebuilds an expired index, and returns the previous one if that takes longer than `INDEX_TIMEOUT_MS`. */
  #getPathIndex(): PathIndex | Promise<PathIndex> {
    if (!this.#index || Date.now() - this.#index.builtAt > INDEX_TTL_MS) {
      const entry = {
        // Does not expire while it is being built.
        builtAt: Infinity,
        ready: this.listFiles().then((files) => PathIndex.build(files, this.services.workspace.roots)),
      };
      this.#index = entry;
      entry.ready
        .then((index) => {
          this.#lastIndex = index;
        })
        .catch(this.services.showError)
        .finally(() => {
          entry.builtAt = Date.now();
        });
    }
    const previousIndex = this.#lastIndex;
    return previousIndex
      ? raceTimeout(INDEX_TIMEOUT_MS, this.#index.ready).then((index) => index ?? previousIndex)
      : this.#index.ready;
  }

  async #searchSymbols(query: string): Promise<MentionCandidate[]> {
    const matches = await Promise.resolve(
      vscode.commands.executeCommand<vscode.SymbolInformation[]>("vscode.executeWorkspaceSymbolProvider", query),
    ).catch(() => []);
    return matches
      .filter(({ location }) => vscode.workspace.getWorkspaceFolder(location.uri))
      .slice(0, 5)
      .map(({ name, location: { uri, range } }) => ({
        id: `${uri.fsPath}#${name}:${range.start.line}`,
        icon: "symbol-method",
        label: name,
        description: formatDisplayPath(uri.fsPath, this.services.workspace.roots),
        async attach(files) {
          const document = await vscode.workspace.openTextDocument(uri);
          return createRangeAttachment(files, document, getFullLineRange(document, range.start.line, range.end.line));
        },
      }));
  }

  #getBuiltInCandidates(): MentionCandidate[] {
    const { workspace, terminal } = this.services;
    const createNonEmptyAttachment = (files: ChatFiles, label: string, text: string, errorMessage: string) => {
      if (!text.trim()) {
        throw new PillionError("bad-input", errorMessage);
      }
      return createTextAttachment(files, label, text);
    };
    const attachGitDiff = async (files: ChatFiles) => {
      // Unlike `git diff`, this never refreshes the user's index.
      const diffs = workspace.roots.map(async (root) =>
        workspace.git?.(root, ["diff-index", "-p", "--relative", "HEAD"]).then(String, () => ""),
      );
      return createNonEmptyAttachment(
        files,
        t("Git diff"),
        (await Promise.all(diffs)).join(""),
        t("Git has no uncommitted changes here."),
      );
    };
    const attachDiagnostics = (files: ChatFiles) =>
      createNonEmptyAttachment(
        files,
        t("Problems"),
        formatDiagnostics(vscode.languages.getDiagnostics()),
        t("There are no errors or warnings."),
      );
    return [
      {
        id: "problems",
        icon: "warning",
        label: t("Problems"),
        description: t("Errors and warnings"),
        attach: attachDiagnostics,
      },
      {
        id: "diff",
        icon: "git-compare",
        label: t("Git diff"),
        description: t("Uncommitted changes"),
        attach: attachGitDiff,
      },
      {
        id: "terminal",
        icon: "terminal",
        label: t("Terminal"),
        description: t("The last command's output"),
        attach: (files) => createTerminalAttachment(files, terminal),
      },
    ];
  }
}

const INDEX_TTL_MS = 5000;
const INDEX_TIMEOUT_MS = 100;
const SYMBOL_TIMEOUT_MS = 5000;
const SHORT_SYMBOL_TIMEOUT_MS = 150;
const MAX_CACHED_CANDIDATES = 2000;
const MAX_FILE_COUNT = 100_000;
const MAX_PATH_RESULTS = 20;
