import type * as vscode from "vscode";
import type { Chat } from "../core/chat/chat";
import type { Workspace } from "../core/workspace";
import type { CommandInvocation } from "./command-map";
import type { VirtualDocuments } from "./documents";
import type { TerminalOutput } from "./terminal-output";

/** Dependencies shared by the VS Code features. Each feature declares the members that it uses with `Pick`. */
export interface Services {
  context: vscode.ExtensionContext;
  workspace: Workspace;
  output: vscode.LogOutputChannel;
  terminal: TerminalOutput;
  documents: VirtualDocuments;
  /** Returns the chat that commands act on. */
  getCurrentChat(): Chat;
  /** Registers `item` for disposal on deactivation, and returns it. */
  registerDisposable<Item extends vscode.Disposable>(item: Item): Item;
  /** Executes a Pillion command. An error is passed to `showError` instead of rejecting. */
  executeCommand(...invocation: CommandInvocation): Promise<unknown>;
  showError(error: unknown): void;
}
