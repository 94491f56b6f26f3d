import { findUniqueOffset, resolveReplacement, trimCommonLines, type Replacement } from "./edit-match";
import {
  assertWritable,
  convertToLf,
  createWriteError,
  getDominantLineEnding,
  getLineEndings,
  readEditableText,
  splitBom,
  type UnsavedTextReader,
} from "./text-file";
import type { WriteBehavior } from "./write-behavior";
import type { WritePlan } from "./action";

export interface EditArguments extends Replacement {
  replaceAll: boolean;
}

/** Plans a call of `edit`. The planned `oldString` always matches verbatim, so OpenCode's fuzzy matchers never run. */
export async function planEdit(
  path: string,
  edit: EditArguments,
  behavior: WriteBehavior,
  getUnsavedText?: UnsavedTextReader,
): Promise<WritePlan> {
  const before = await readEditableText(path, getUnsavedText);
  if (!edit.oldString && edit.newString && before === null && behavior.createsFileOnEmptyOldString) {
    assertWritable(path, edit.newString);
    return { changes: [{ path, before, after: edit.newString }], input: {} };
  }
  // OpenCode matches against the text after the BOM, and restores the BOM itself.
  const oldString = edit.oldString.replace(/^\uFEFF/, "");
  const newString = oldString === edit.oldString ? edit.newString : splitBom(edit.newString).body;
  if (!oldString) {
    throw createWriteError("oldString is empty. Give the exact text to replace, or use write for a whole file.");
  }
  if (before === null) {
    throw createWriteError(`${path} does not exist.`);
  }
  assertWritable(path, before);
  const { bom, body } = splitBom(before);
  const result = replaceText(path, body, { ...edit, oldString, newString }, behavior);
  if (result.text === body) {
    throw createWriteError(`The edit leaves ${path} unchanged.`);
  }
  const after = bom + result.text;
  assertWritable(path, after);
  const input = { ...result.edit };
  if (input.replaceAll && behavior.expandsDollarPatterns) {
    input.newString = input.newString.replace(/\$(?=[$&`'])/g, () => "$$");
  }
  return { changes: [{ path, before, after }], input };
}

function replaceText(
  path: string,
  source: string,
  edit: EditArguments,
  behavior: WriteBehavior,
): { text: string; edit: EditArguments } {
  const isEndingChange = edit.oldString.replaceAll("\r", "") === edit.newString.replaceAll("\r", "");
  const isVerbatim = isEndingChange && behavior.lineEndingSource === "match";
  const searchedText = isVerbatim ? source : convertToLf(source);
  const replacement = isVerbatim
    ? edit
    : resolveReplacement(searchedText, {
        oldString: convertToLf(edit.oldString),
        newString: convertToLf(edit.newString),
      });
  if (!replacement || !searchedText.includes(replacement.oldString)) {
    throw createWriteError(
      `oldString was not found in ${path}. The file may have changed since you read it. Read it, then redo your edit with the exact text, omitting no line.`,
    );
  }
  const isUnique = (search: string) => findUniqueOffset(searchedText, search) !== undefined;
  const replaceAll = !isUnique(replacement.oldString);
  if (replaceAll && !edit.replaceAll) {
    throw createWriteError(`oldString has multiple matches in ${path}. Add surrounding lines, or set replaceAll.`);
  }
  if (isVerbatim) {
    return { text: source.split(edit.oldString).join(edit.newString), edit: { ...edit, replaceAll } };
  }
  if ((replacement.oldString + replacement.newString).includes("\r")) {
    throw createWriteError("The edit has a carriage return outside a line ending. Use write or a command.");
  }
  // With mixed line endings, the result may be predictable only without the context lines.
  const trimmedReplacement = trimCommonLines(replacement);
  const candidates =
    !replaceAll && isUnique(trimmedReplacement.oldString) ? [replacement, trimmedReplacement] : [replacement];
  const predictText = behavior.lineEndingSource === "file" ? replaceWithFileEnding : replaceWithMatchEnding;
  for (const candidate of candidates) {
    const text = predictText(source, candidate);
    if (text !== undefined) {
      return { text, edit: { ...candidate, replaceAll } };
    }
  }
  throw createWriteError(
    `${path} mixes CRLF and LF line endings, and this edit would change some of them. Make one edit per line, with no line break in oldString.`,
  );
}

/** Returns `undefined` if the tool's exact search would miss an occurrence. */
function replaceWithFileEnding(source: string, { oldString, newString }: Replacement): string | undefined {
  const ending = source.includes("\r\n") ? "\r\n" : "\n";
  const parts = source.split(oldString.replaceAll("\n", ending));
  const expectedPartCount = convertToLf(source).split(oldString).length;
  return parts.length === expectedPartCount ? parts.join(newString.replaceAll("\n", ending)) : undefined;
}

/** Returns `undefined` if a match has both endings, since the tool then assigns them by its own line alignment. */
function replaceWithMatchEnding(source: string, { oldString, newString }: Replacement): string | undefined {
  const fileEnding = getDominantLineEnding(source);
  let offset = 0;
  const consumeText = (lfText: string) => {
    const start = offset;
    for (let remainingLength = lfText.length; remainingLength > 0; remainingLength--) {
      offset += source.startsWith("\r\n", offset) ? 2 : 1;
    }
    return source.slice(start, offset);
  };
  let result = "";
  for (const part of convertToLf(source).split(oldString).slice(0, -1)) {
    result += consumeText(part);
    const endings = getLineEndings(consumeText(oldString));
    if (endings.length > 1 && newString.includes("\n")) {
      return undefined;
    }
    result += newString.replaceAll("\n", endings[0] ?? fileEnding);
  }
  return result + source.slice(offset);
}
