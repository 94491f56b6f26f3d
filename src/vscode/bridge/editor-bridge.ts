import * as vscode from "vscode";
import type { ToolInput } from "../../companion/protocol";
import type { EditorIntegration } from "../../core/base/editor-integration";
import { LANGUAGE_TOOLS, runLanguageTool } from "./language-tools";
import { DiagnosticsWatcher } from "./diagnostics-watcher";

/** Gives the core access to VS Code's dirty buffers and language servers. */
export class EditorBridge implements EditorIntegration {
  readonly tools = LANGUAGE_TOOLS;
  readonly #diagnosticsWatcher = new DiagnosticsWatcher();

  constructor(
    private readonly getRoots: () => string[],
    readonly saveDirtyBuffers: EditorIntegration["saveDirtyBuffers"],
  ) {}

  getUnsavedText(path: string): string | undefined {
    return vscode.workspace.textDocuments
      .find(({ isDirty, fileName }) => isDirty && fileName === vscode.Uri.file(path).fsPath)
      ?.getText();
  }

  watchDiagnostics(paths: string[]): Promise<() => Promise<string | undefined>> {
    return this.#diagnosticsWatcher.watchFiles(paths);
  }

  runTool(name: string, input: ToolInput): Promise<string> {
    return runLanguageTool(name, input, this.getRoots(), this.#diagnosticsWatcher);
  }
}
