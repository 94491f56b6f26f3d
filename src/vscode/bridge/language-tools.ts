import { resolve } from "node:path";
import * as vscode from "vscode";
import * as z from "zod";
import type { ToolInput, ToolSpec } from "../../companion/protocol";
import { resolveInRoots } from "../../core/base/paths";
import { formatDiagnostics } from "../chat/attachments";
import type { DiagnosticsWatcher } from "./diagnostics-watcher";
import { isSecretPath } from "../../core/tools/secret-content";

const PATH_PROPERTY = { type: "string", description: "The file's path" };
const POSITION_PROPERTIES = {
  path: PATH_PROPERTY,
  line: { type: "integer", description: "The line that the name is on, from 1" },
  name: { type: "string", description: "The name as written there" },
};

/** These tools return locations only. File content must go through the read tool, where permission rules apply. */
export const LANGUAGE_TOOLS: ToolSpec[] = [
  {
    name: "editor_diagnostics",
    description: "The editor's errors and warnings for a file, or with an empty path for all files.",
    properties: { path: PATH_PROPERTY },
  },
  {
    name: "editor_definition",
    description: "Where a name is defined, from the editor's language server.",
    properties: POSITION_PROPERTIES,
  },
  {
    name: "editor_references",
    description: "Where a name is used, from the editor's language server.",
    properties: POSITION_PROPERTIES,
  },
  {
    name: "editor_symbols",
    description: "Search the workspace's functions, classes and other symbols by name.",
    properties: { query: { type: "string" } },
  },
];

export async function runLanguageTool(
  tool: string,
  input: ToolInput,
  roots: string[],
  diagnosticsWatcher: DiagnosticsWatcher,
): Promise<string> {
  const { commands, languages, workspace } = vscode;
  async function resolveAndOpen(inputPath: string): Promise<vscode.Uri> {
    const file = resolve(roots[0] ?? "", inputPath);
    const { realRoot } = await resolveInRoots(file, roots);
    if (!realRoot) {
      throw new Error(`${inputPath} is outside the workspace.`);
    }
    await diagnosticsWatcher.openInBackground(vscode.Uri.file(file));
    return vscode.Uri.file(file);
  }
  if (tool === "editor_diagnostics") {
    const uri = input.path ? await resolveAndOpen(z.string().parse(input.path)) : undefined;
    const results = uri
      ? [[uri, languages.getDiagnostics(uri)] as const]
      : languages
          .getDiagnostics()
          .filter(([fileUri]) => workspace.getWorkspaceFolder(fileUri) && !isSecretPath(fileUri.fsPath));
    return (
      formatDiagnostics(results) || "The editor reports no errors or warnings. It checks only files that are open."
    );
  }
  if (tool === "editor_symbols") {
    const symbols = await commands.executeCommand<vscode.SymbolInformation[]>(
      "vscode.executeWorkspaceSymbolProvider",
      z.string().parse(input.query),
    );
    return formatResults(
      symbols.map(({ name, kind, location }) => `${vscode.SymbolKind[kind]} ${name} ${formatLocation(location)}`),
    );
  }
  const {
    path: file,
    line,
    name,
  } = z.object({ path: z.string(), line: z.coerce.number().int().min(1), name: z.string().min(1) }).parse(input);
  const document = await workspace.openTextDocument(await resolveAndOpen(file));
  const text = line <= document.lineCount ? document.lineAt(line - 1).text : "";
  const column = [...text.matchAll(/[\p{L}\p{N}_$]+/gu)].find(([word]) => word === name)?.index;
  if (column === undefined) {
    return `${name} is not a whole name on line ${line}.`;
  }
  const command = tool === "editor_definition" ? "vscode.executeDefinitionProvider" : "vscode.executeReferenceProvider";
  const results = await commands.executeCommand<(vscode.Location | vscode.LocationLink)[]>(
    command,
    document.uri,
    new vscode.Position(line - 1, column),
  );
  return formatResults(
    results.map((result) =>
      formatLocation(
        "targetUri" in result
          ? { uri: result.targetUri, range: result.targetSelectionRange ?? result.targetRange }
          : result,
      ),
    ),
  );
}

function formatLocation({ uri, range }: vscode.Location): string {
  return `${uri.fsPath}:${range.start.line + 1}`;
}

function formatResults(lines: string[]): string {
  const overflowNotice = lines.length > MAX_RESULTS ? `\nand ${lines.length - MAX_RESULTS} more` : "";
  return (
    lines.slice(0, MAX_RESULTS).join("\n") + overflowNotice ||
    "Nothing was found. The editor may have no language server for this."
  );
}

const MAX_RESULTS = 100;
