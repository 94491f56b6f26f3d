/** Finds runs of whole lines by substring search, comparing each line by the result of `getKey`. */
export class LineIndex {
  readonly #text: string;
  /** The offset in `#text` of the separator before each line. */
  readonly #offsets: number[] = [];

  constructor(
    lines: string[],
    private readonly getKey: (line: string) => string,
  ) {
    const keys = lines.map((line) => getKey(line));
    this.#text = `\n${keys.join("\n")}\n`;
    let offset = 0;
    for (const key of keys) {
      this.#offsets.push(offset);
      offset += key.length + 1;
    }
  }

  /** Returns the index of the first occurrence of the non-empty `pattern` at or after `fromIndex`. */
  findLines(pattern: string[], fromIndex: number): number | undefined {
    const search = `\n${pattern.map((line) => this.getKey(line)).join("\n")}\n`;
    const offset = this.#text.indexOf(search, this.#offsets[fromIndex] ?? Infinity);
    return offset < 0 ? undefined : this.#offsets.indexOf(offset, fromIndex);
  }
}

/** Line comparisons that ignore whitespace at the ends, then typographic variants too. Strictest first. */
export const LOOSE_LINE_KEYS: ((line: string) => string)[] = [
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) => normalizeTypography(line.trim()),
];

/** Maps typographic quotes, dashes and spaces to ASCII. Offsets are preserved. */
export function normalizeTypography(text: string): string {
  return text
    .replace(/[\u2018-\u201B]/g, "'")
    .replace(/[\u201C-\u201F]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replace(/\p{Space_Separator}/gu, " ");
}
