// VS Code's `encode` and `decode` each send a request to the workbench, which continuous typing can delay without
// limit. UTF-8, the only encoding that the editing tools accept, is therefore converted locally.
import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import * as vscode from "vscode";

/** Decodes the file of `document` as the editor would. Rejects if the file is missing or binary. */
export async function readDiskText({ uri, encoding }: vscode.TextDocument): Promise<string> {
  const bytes = await readFile(uri.fsPath);
  return BOM_BY_UTF8_ENCODING.has(encoding) && isUtf8(bytes) && !bytes.includes(0)
    ? new TextDecoder().decode(bytes)
    : vscode.workspace.decode(bytes, { encoding });
}

/** Encodes `text` as the editor would save it. `encoding` is a `TextDocument.encoding`. */
export async function encodeText(text: string, encoding: string): Promise<Uint8Array> {
  const bom = BOM_BY_UTF8_ENCODING.get(encoding);
  return bom === undefined ? vscode.workspace.encode(text, { encoding }) : Buffer.from(bom + text);
}

const BOM_BY_UTF8_ENCODING = new Map([
  ["utf8", ""],
  ["utf8bom", "\uFEFF"],
]);
