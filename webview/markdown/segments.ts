import { Lexer, type Links, type Token, type Tokens } from "marked";

/** A substring of a reply that can be parsed and rendered independently. */
export interface Segment {
  text: string;
  /** Prepended to `text` so that it parses as it does in the full reply: an opening code fence or a table header. */
  prefix: string;
  /** True if the first block starts in the previous segment. */
  isContinuation: boolean;
  /** True if the last block continues in the next segment. */
  hasContinuation: boolean;
  /** The number of the first item of a continued ordered list. */
  listStart?: number;
}

/** The position of a block in its segment. */
export interface BlockPosition {
  isFirst: boolean;
  isLast: boolean;
}

/** The fields of a segment that are determined when the previous segment is closed. */
type SegmentStart = Omit<Segment, "text" | "hasContinuation">;

/** Window sizes in characters. A window without a split point is doubled, up to the maximum for its block type. */
const INITIAL_WINDOW_SIZE = 2048;
const MAX_PARAGRAPH_WINDOW_SIZE = 4096;
const MAX_CONTAINER_WINDOW_SIZE = 16_384;

/**
 * Splits a streaming reply into segments of a few kilobytes, each a row of the virtual list. A split point depends only
 * on a bounded lookahead window, so any chunking of a reply produces the same segments, each split is computed once,
 * and only the visible segments are fully parsed.
 */
export class Segmenter {
  /** The link reference definitions of the closed segments. */
  readonly links: Links = Object.create(null) as Links;
  /** The last segment is open: further chunks extend it. */
  readonly segments: Segment[] = [];
  /** The total length of all appended chunks. */
  textLength = 0;
  /**
   * The text from the start of the open segment. The full reply is never concatenated: that copies it for each chunk.
   */
  #pendingText = "";
  #openSegment: SegmentStart = { prefix: "", isContinuation: false };
  #windowSize = INITIAL_WINDOW_SIZE;
  #finalLinks: Links | undefined;

  /** False while there is text left to split. */
  get isCaughtUp(): boolean {
    return this.#pendingText.length <= this.#windowSize;
  }

  /** `hasTimeBudget` is called before each split, so that a large reply can be processed over several frames. */
  appendChunk(chunk: string, hasTimeBudget: () => boolean = () => true): this {
    this.textLength += chunk.length;
    this.#pendingText += chunk;
    this.segments.pop();
    while (!this.isCaughtUp && hasTimeBudget()) {
      this.#splitWindow(this.#pendingText.slice(0, this.#windowSize));
    }
    this.segments.push({
      ...this.#openSegment,
      text: this.#pendingText.slice(0, this.#windowSize),
      hasContinuation: false,
    });
    return this;
  }

  /**
   * Returns `links` merged with the definitions in the open segment. The reply must be complete: the result is cached.
   */
  getFinalLinks(): Links {
    if (!this.#finalLinks && this.isCaughtUp) {
      const lexer = new Lexer();
      parseOrDefault(
        () => lexer.blockTokens(this.#openSegment.prefix + this.#pendingText.replaceAll("\r\n", "\n"), []),
        [],
      );
      this.#finalLinks = { ...lexer.tokens.links, ...this.links };
    }
    return this.#finalLinks ?? this.links;
  }

  /** Closes the open segment at a split point in `windowText`, or doubles `#windowSize`. */
  #splitWindow(windowText: string): void {
    const { prefix, listStart } = this.#openSegment;
    const completeLines = windowText.slice(0, windowText.lastIndexOf("\n") + 1);
    const source = prefix + completeLines.replaceAll("\r\n", "\n");
    const lexer = new Lexer();
    const blocks = parseOrDefault(() => lexer.blockTokens(source, []), []).filter(({ type }) => type !== "space");
    const lastBlock = blocks.at(-1);
    const isInCodeBlock = lastBlock?.type === "code" && !isClosedFence(lastBlock as Tokens.Code);
    const getStartOffset = ({ raw }: { raw: string }) => source.lastIndexOf(raw.trimEnd());
    /** Closes the open segment at `offset` in `source`. Returns false unless `offset` starts a line after `prefix`. */
    const trySplitAt = (offset: number, nextSegment: Partial<SegmentStart> = {}): boolean => {
      if (offset <= prefix.length || (offset < source.length && source[offset - 1] !== "\n")) {
        return false;
      }
      // Converts `offset` line by line, because `source` has normalized line endings and `completeLines` does not.
      let segmentLength = 0;
      let newlineOffset = source.indexOf("\n", prefix.length);
      while (newlineOffset >= 0 && newlineOffset < offset) {
        segmentLength = completeLines.indexOf("\n", segmentLength) + 1;
        newlineOffset = source.indexOf("\n", newlineOffset + 1);
      }
      for (const [label, link] of Object.entries(lexer.tokens.links)) {
        this.links[label] ??= link;
      }
      this.#closeSegment(segmentLength, nextSegment);
      return true;
    };
    if (lastBlock && blocks.length > 1 && trySplitAt(getStartOffset(lastBlock))) {
      return;
    }
    if (!lastBlock && completeLines.trim() === "" && trySplitAt(source.length)) {
      return;
    }
    if (lastBlock && blocks.length === 1) {
      const getLeadingLines = (lineCount: number) => `${lastBlock.raw.split("\n", lineCount).join("\n")}\n`;
      const lastItem = lastBlock.type === "list" ? (lastBlock as Tokens.List).items.at(-1) : undefined;
      // A closed block needs no continuation: the rest of the window is blank or an incomplete line.
      const isBlockOpen = !/\n[ \t]*\n$/.test(source) && (lastBlock.type !== "code" || isInCodeBlock);
      if (
        isInCodeBlock &&
        trySplitAt(source.length, { isContinuation: true, prefix: lastBlock.codeBlockStyle ? "" : getLeadingLines(1) })
      ) {
        return;
      }
      if (
        lastBlock.type === "table" &&
        trySplitAt(source.length, isBlockOpen ? { isContinuation: true, prefix: getLeadingLines(2) } : {})
      ) {
        return;
      }
      if (lastItem) {
        const { start, items } = lastBlock as Tokens.List;
        const numbering = start === "" ? {} : { listStart: (listStart ?? start) + items.length - 1 };
        if (trySplitAt(getStartOffset(lastItem), { isContinuation: true, ...numbering })) {
          return;
        }
      } else if (!isBlockOpen && trySplitAt(source.length)) {
        return;
      }
    }
    // The window holds a single paragraph, block quote or list item. Grow it first, then split inside the block.
    const isContainer = lastBlock?.type === "list" || lastBlock?.type === "blockquote";
    if (this.#windowSize < (isContainer ? MAX_CONTAINER_WINDOW_SIZE : MAX_PARAGRAPH_WINDOW_SIZE)) {
      this.#windowSize *= 2;
    } else {
      this.#closeSegment(findForcedSplitOffset(windowText), {
        isContinuation: true,
        prefix: isInCodeBlock ? prefix : "",
      });
    }
  }

  #closeSegment(segmentLength: number, nextSegment: Partial<SegmentStart>): void {
    this.segments.push({
      ...this.#openSegment,
      text: this.#pendingText.slice(0, segmentLength),
      hasContinuation: !!nextSegment.isContinuation,
    });
    this.#pendingText = this.#pendingText.slice(segmentLength);
    this.#openSegment = { prefix: "", isContinuation: false, ...nextSegment };
    this.#windowSize = INITIAL_WINDOW_SIZE;
  }
}

export function getSegmentSource({ prefix, text }: Segment): string {
  return prefix + text;
}

/**
 * Tokenizes `source`. If the lexer throws, as with thousands of nested quotes, returns one token that renders as text.
 */
export function tokenizeMarkdown(source: string, links: Links = {}): Token[] {
  const lexer = new Lexer();
  Object.assign(lexer.tokens.links, links);
  return parseOrDefault<Token[]>(
    () => lexer.lex(source),
    [{ type: "html", raw: source, text: source, block: true, pre: false }],
  );
}

/**
 * Returns the full text of a code block that may span segments. `partialCode` is its text in `segments[segmentIndex]`.
 */
export function getFullCodeBlock(
  segments: Segment[],
  segmentIndex: number,
  partialCode: string,
  position: BlockPosition,
): string {
  const parseBlocks = (segment: Segment) =>
    tokenizeMarkdown(getSegmentSource(segment)).filter(({ type }) => type !== "space");
  const getSeparator = (segment: Segment | undefined) => (segment?.text.endsWith("\n") ? "\n" : "");
  let code = partialCode;
  let isFirstBlock = position.isFirst;
  for (let index = segmentIndex; isFirstBlock && segments[index]?.isContinuation; index--) {
    const blocks = parseBlocks(segments[index - 1] as Segment);
    code = (blocks.at(-1) as Tokens.Code).text + getSeparator(segments[index - 1]) + code;
    isFirstBlock = blocks.length === 1;
  }
  let isLastBlock = position.isLast;
  for (let index = segmentIndex; isLastBlock && segments[index]?.hasContinuation; index++) {
    const blocks = parseBlocks(segments[index + 1] as Segment);
    // A segment that contains only the closing fence adds no line.
    if (
      blocks[0]?.type === "code" &&
      blocks[0].raw.trim().split("\n").length > (isClosedFence(blocks[0] as Tokens.Code) ? 2 : 1)
    ) {
      code += getSeparator(segments[index]) + (blocks[0] as Tokens.Code).text;
    }
    isLastBlock = blocks.length === 1;
  }
  return code;
}

export function isClosedFence({ raw, codeBlockStyle }: Tokens.Code): boolean {
  const lines = raw.trimEnd().split("\n");
  const openingFence = codeBlockStyle ? undefined : /`{3,}|~{3,}/.exec(lines[0] ?? "")?.[0];
  const closingFence = /^ {0,3}(`{3,}|~{3,})$/.exec(lines.at(-1) ?? "")?.[1];
  return lines.length > 1 && !!openingFence && !!closingFence?.startsWith(openingFence);
}

/**
 * Returns the offset after the last newline, or else space, in the second half of `text`, or else the end of `text`.
 */
function findForcedSplitOffset(text: string): number {
  for (const separator of ["\n", " "]) {
    const offset = text.lastIndexOf(separator) + 1;
    if (offset > text.length / 2) {
      return offset;
    }
  }
  const endsInHighSurrogate = /[\uD800-\uDBFF]$/.test(text);
  return endsInHighSurrogate ? text.length - 1 : text.length;
}

function parseOrDefault<Result>(parse: () => Result, defaultValue: Result): Result {
  try {
    return parse();
  } catch {
    return defaultValue;
  }
}
