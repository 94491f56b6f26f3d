import type { ToolInput, ToolSpec } from "../../companion/protocol";

/** The editor features that the core uses. The CLI has none. */
export interface EditorIntegration {
  /**
   * Saves the dirty buffers at or under `paths`, without format-on-save or other save participants. Every buffer is
   * attempted. It then rejects, naming them, if files that `paths` lists directly could not be saved.
   */
  saveDirtyBuffers(paths: string[]): Promise<void>;
  /** Returns the text of the dirty buffer for `path`, or `undefined` if there is none. */
  getUnsavedText(path: string): string | undefined;
  /** Call before editing `paths`. Call the returned function after the edit to get the errors that it introduced. */
  watchDiagnostics(paths: string[]): Promise<() => Promise<string | undefined>>;
  tools: ToolSpec[];
  runTool(name: string, input: ToolInput): Promise<string>;
}
