import { t } from "@vscode/l10n";
import { existsSync, statSync } from "node:fs";
import { basename, dirname, normalize, resolve, sep } from "node:path";
import * as vscode from "vscode";
import { PillionError } from "../../core/base/errors";
import { isPathInside } from "../../core/base/paths";
import { isWebLink } from "../../shared/text";
import type { Services } from "../services";
import type { MentionProvider } from "./mentions";

/** Opens `path`, which may be absolute, relative to any workspace root, or a path suffix. */
export async function openFile(
  { workspace: { roots }, mentions }: Pick<Services, "workspace"> & { mentions: MentionProvider },
  path: string,
  line: number | null,
): Promise<void> {
  const baseDirectories = [
    ...roots,
    ...roots.filter((root) => path.startsWith(`${basename(root)}/`)).map((root) => dirname(root)),
  ];
  // On Windows, even a stat of a UNC path sends the user's credentials to that host.
  const candidates = baseDirectories
    .map((base) => resolve(base, path))
    .filter((file) => !file.startsWith("\\\\") || roots.some((root) => isPathInside(root, file)));
  const file =
    candidates.find((candidate) => existsSync(candidate)) ??
    (await mentions.listFiles()).find((candidate) => candidate.endsWith(sep + normalize(path)));
  if (!file) {
    throw new PillionError("bad-input", t("There is no file {0}.", path));
  }
  const uri = vscode.Uri.file(file);
  const selection = line ? new vscode.Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 0) : undefined;
  await (statSync(file).isDirectory()
    ? vscode.commands.executeCommand("revealInExplorer", uri)
    : vscode.commands.executeCommand("vscode.open", uri, { selection }));
}

export async function openLink(url: string): Promise<void> {
  if (isWebLink(url)) {
    const requireScheme = true;
    await vscode.env.openExternal(vscode.Uri.parse(url, requireScheme));
  }
}

export async function insertAtCursor(text: string): Promise<void> {
  const editor =
    vscode.window.activeTextEditor ?? vscode.window.visibleTextEditors.find(({ viewColumn }) => viewColumn);
  if (!editor) {
    throw new PillionError("bad-input", t("Open a file to insert the code into."));
  }
  await editor.edit((edit) => edit.replace(editor.selection, text));
  await vscode.window.showTextDocument(editor.document, editor.viewColumn);
}
