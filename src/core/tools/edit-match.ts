import { LineIndex, LOOSE_LINE_KEYS, normalizeTypography } from "./line-index";

export interface Replacement {
  oldString: string;
  newString: string;
}

/**
 * Returns `replacement` with an `oldString` that occurs verbatim in `text`, or `undefined` if there is none. Only
 * whitespace at the ends of lines and typographic variants may differ, and then the match must be unique, so no line
 * that the model omitted is ever replaced. All three strings have LF endings.
 */
export function resolveReplacement(text: string, replacement: Replacement): Replacement | undefined {
  const { oldString, newString } = replacement;
  if (text.includes(oldString)) {
    return replacement;
  }
  const offset = findUniqueOffset(normalizeTypography(text), normalizeTypography(oldString));
  if (offset !== undefined) {
    return { oldString: text.slice(offset, offset + oldString.length), newString };
  }
  const lines = text.split("\n");
  const finalNewline = oldString.endsWith("\n") ? "\n" : "";
  const pattern = oldString.replace(/\n$/, "").split("\n");
  for (const getKey of oldString.trim() ? LOOSE_LINE_KEYS : []) {
    const lineIndex = new LineIndex(lines, getKey);
    const start = lineIndex.findLines(pattern, 0);
    if (start === undefined) {
      continue;
    }
    const matchedLines = lines.slice(start, start + pattern.length);
    const indentedText = reindentText(newString, pattern, matchedLines);
    if (indentedText === undefined || lineIndex.findLines(pattern, start + 1) !== undefined) {
      return undefined;
    }
    if (finalNewline && start + pattern.length === lines.length) {
      return { oldString: matchedLines.join("\n"), newString: indentedText.replace(/\n$/, "") };
    }
    return { oldString: matchedLines.join("\n") + finalNewline, newString: indentedText };
  }
  return undefined;
}

/** Returns the offset of `search` if `text` has it exactly once, counting overlapping occurrences. */
export function findUniqueOffset(text: string, search: string): number | undefined {
  const offset = text.indexOf(search);
  return offset < 0 || text.includes(search, offset + 1) ? undefined : offset;
}

/** Removes the whole lines that both strings start or end with, leaving at least one in each. */
export function trimCommonLines({ oldString, newString }: Replacement): Replacement {
  const oldLines = oldString.split("\n");
  const newLines = newString.split("\n");
  const maxCommonLineCount = Math.min(oldLines.length, newLines.length) - 1;
  let prefixLineCount = 0;
  let suffixLineCount = 0;
  while (prefixLineCount < maxCommonLineCount && oldLines[prefixLineCount] === newLines[prefixLineCount]) {
    prefixLineCount++;
  }
  while (
    prefixLineCount + suffixLineCount < maxCommonLineCount &&
    oldLines.at(-1 - suffixLineCount) === newLines.at(-1 - suffixLineCount)
  ) {
    suffixLineCount++;
  }
  const joinLines = (lines: string[]) => lines.slice(prefixLineCount, lines.length - suffixLineCount).join("\n");
  return { oldString: joinLines(oldLines), newString: joinLines(newLines) };
}

/** Maps the indentation of `text` as that of `pattern` maps to `matchedLines`, if that mapping is unambiguous. */
function reindentText(text: string, pattern: string[], matchedLines: string[]): string | undefined {
  const indentMap = new Map<string, string>();
  for (const [index, line] of pattern.entries()) {
    const actualIndent = getIndent(matchedLines[index] ?? "");
    if (!line.trim()) {
      continue;
    }
    if ((indentMap.get(getIndent(line)) ?? actualIndent) !== actualIndent) {
      return undefined;
    }
    indentMap.set(getIndent(line), actualIndent);
  }
  if ([...indentMap].every(([from, to]) => from === to)) {
    return text;
  }
  const mappingsByLength = [...indentMap].sort(([left], [right]) => right.length - left.length);
  const lines = text.split("\n").map((line) => {
    if (!line.trim()) {
      return line;
    }
    const mapping = mappingsByLength.find(([from]) => line.startsWith(from));
    return mapping && mapping[1] + line.slice(mapping[0].length);
  });
  return lines.includes(undefined) ? undefined : lines.join("\n");
}

function getIndent(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}
