import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { expectCount, useEditor } from "./editor";

export const ORIGINAL = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/** An editor in which the agent needs no approval, with helpers for its text buffers. */
export function useBufferEditor(generation) {
  const ui = useEditor(generation, {
    viewport: { width: 800, height: 500 },
    settings: {
      "pillion.approvals": "auto",
      "pillion.intern.model": "lab/gamma",
      "editor.quickSuggestions": { other: "off" },
      "editor.minimap.enabled": false,
      "workbench.reduceMotion": "on",
      "files.autoSaveDelay": 20,
    },
  });
  const findLens = (title) => ui.page.locator(".codelens-decoration a").getByText(title, { exact: true });
  const readBuffer = (name) =>
    ui.api(
      (vscode, path) => vscode.workspace.textDocuments.find(({ fileName }) => fileName === path).getText(),
      ui.path(name),
    );

  /** Opens the file with the cursor at the end of line 7. */
  async function openAtLastLine(name, content) {
    if (content) {
      ui.write(name, content);
    }
    await ui.api(async (vscode, path) => {
      const selection = new vscode.Range(6, 99, 6, 99);
      await vscode.window.showTextDocument(vscode.Uri.file(path), { selection, preview: false });
    }, ui.path(name));
    await ui.page.locator(`.monaco-editor.focused[data-uri$="/${name}"]`).waitFor();
  }

  async function expectSaveWithoutConflict(name, expected) {
    await ui.page.keyboard.press("Control+s");
    await expect.poll(() => readFileSync(ui.path(name))).toEqual(Buffer.from(expected));
    await expectCount(ui.page.locator(".tab.active.dirty")).toBe(0);
    await expectCount(ui.getToast("Failed to save")).toBe(0);
  }

  return { ui, findLens, readBuffer, openAtLastLine, expectSaveWithoutConflict };
}
