import * as vscode from "vscode";

/** Captures the most recent terminal command and the tail of its output through shell integration. */
export class TerminalOutput implements vscode.Disposable {
  lastExecution: { command: string; output: string } | undefined;
  readonly #listener = vscode.window.onDidStartTerminalShellExecution(async ({ execution }) => {
    const capture = { command: execution.commandLine.value, output: "" };
    this.lastExecution = capture;
    for await (const chunk of execution.read()) {
      capture.output += chunk;
      if (capture.output.length > 2 * MAX_OUTPUT_LENGTH) {
        capture.output = `…${capture.output.slice(-MAX_OUTPUT_LENGTH)}`;
      }
    }
    capture.command = execution.commandLine.value;
  });

  dispose(): void {
    this.#listener.dispose();
  }
}

export const MAX_OUTPUT_LENGTH = 50_000;
