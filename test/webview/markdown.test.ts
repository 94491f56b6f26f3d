import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeEntities, parseFileReference, parseFileLink, splitReferences } from "../../webview/markdown/references";
import { tokenizeMarkdown, Segmenter, getSegmentSource, getFullCodeBlock } from "../../webview/markdown/segments";
import { markdown, section, SHAPES } from "../support/load.mjs";
import { splitIntoChunks, assertProperty, chunkSizesArbitrary } from "../support/property";

const BLOCKS = [
  "A paragraph with snake_case_name, arr[0] and **bold**.",
  "Two lines\nof one paragraph",
  "# Heading",
  "Setext\n===",
  "- one\n- two\n  - nested",
  "1. first\n\n   ```js\n   let a;\n\n   let b;\n   ```\n2. second",
  "> quoted\n> more",
  "```\ncode\n\n# not a heading\n```",
  "~~~~py\n```\n~~~~",
  "    indented code",
  "| a | b |\n|---|:-:|\n| 1 | 2 |",
  "---",
  "<div>html</div>",
  "- [x] done\n- [ ] not yet",
  section(3).trim(),
];
const documentArbitrary = fc
  .tuple(fc.array(fc.constantFrom(...BLOCKS), { minLength: 30, maxLength: 200 }), fc.constantFrom("\n", "\r\n"))
  .map(([blocks, lineEnding]) => blocks.join("\n\n").replaceAll("\n", lineEnding));
const markupArbitrary = fc.array(
  fc.constantFrom(
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "    ",
    "```",
    "~~~",
    "- ",
    "1. ",
    "> ",
    "|",
    "|-|\n",
    "*",
    "_",
    "[",
    "](",
    "<a ",
    "😀",
    "word",
  ),
  { minLength: 1000, maxLength: 5000, size: "max" },
);

/** Returns the leaf tokens in document order, each prefixed with the types of its ancestor blocks. */
function listLeaves(tokens, path = "") {
  return tokens.flatMap((token) => {
    if (token.type === "space") {
      return [];
    }
    if (token.type === "code") {
      return token.text
        .split("\n")
        .filter(Boolean)
        .map((line) => `${path}code ${token.lang ?? ""}: ${line}`);
    }
    if (token.type === "table") {
      return token.rows.flat().flatMap((cell) => listLeaves(cell.tokens, `${path}table `));
    }
    if (token.type === "list") {
      return token.items.flatMap((item) => listLeaves(item.tokens, `${path}item `));
    }
    const leafPath = ["paragraph", "text"].includes(token.type) ? path : `${path}${token.type} `;
    return token.tokens ? listLeaves(token.tokens, leafPath) : `${leafPath}: ${(token.text ?? "").trim()}`;
  });
}
const getSegments = (text) => new Segmenter().appendChunk(text).segments;
const listSegmentLeaves = (text) =>
  getSegments(text).flatMap((segment) => listLeaves(tokenizeMarkdown(getSegmentSource(segment))));
const getStreamedSegments = (text, chunkSizes) =>
  splitIntoChunks(text, chunkSizes).reduce((segmenter, chunk) => segmenter.appendChunk(chunk), new Segmenter())
    .segments;

test("segments are independent of chunking", () =>
  assertProperty(
    documentArbitrary,
    chunkSizesArbitrary(3000),
    (text, chunkSizes) => expect(getStreamedSegments(text, chunkSizes)).toEqual(getSegments(text)),
    {
      numRuns: 100,
    },
  ));

test("segments render the same leaves as the unsegmented text", () =>
  assertProperty(
    documentArbitrary,
    (text) => expect(listSegmentLeaves(text)).toEqual(listLeaves(tokenizeMarkdown(text))),
    { numRuns: 150 },
  ));

test("random markup is segmented losslessly and independently of chunking, and always parses", () =>
  assertProperty(
    markupArbitrary,
    chunkSizesArbitrary(3000),
    (parts, chunkSizes) => {
      const text = parts.join("");
      const segments = getSegments(text);
      expect(getStreamedSegments(text, chunkSizes)).toEqual(segments);
      expect(segments.map((segment) => segment.text).join("")).toBe(text);
      expect(listSegmentLeaves(text).length).toBeGreaterThan(0);
    },
    { numRuns: 60 },
  ));

describe.each(Object.keys(SHAPES))("a 100 KB %s document", (shape) => {
  const text = markdown(100_000, shape);
  test("is split losslessly into segments of bounded length", () => {
    expect(Math.max(...getSegments(text).map((segment) => segment.text.length))).toBeLessThanOrEqual(4096);
    const joinLeafText = (leaves) =>
      leaves
        .map((leaf) => leaf.replace(/^[^:]*:/, ""))
        .join("")
        .replace(/[\s*`]/g, "");
    expect(joinLeafText(listSegmentLeaves(text))).toBe(joinLeafText(listLeaves(tokenizeMarkdown(text))));
  });
});

test("an ordered list continues its numbering across segments", () => {
  const text = markdown(10_000, "list").replace(/and so on[^]*/, "");
  for (const segment of getSegments(text).slice(1)) {
    expect(getSegmentSource(segment)).toMatch(new RegExp(`^1. Step ${segment.listStart} `));
  }
});

test.each([
  ["many lines", markdown(20_000, "fence").split("```")[1].slice(3, -1)],
  ["blank lines", "a\n\n\n".repeat(3000).trim()],
  ["one very long line", `first\n${"x".repeat(20_000)}\nlast`],
])("getFullCodeBlock joins the segments of a code block with %s", (_, code) => {
  const text = `Before.\n\n\`\`\`ts\n${code}\n\`\`\`\n\nAfter.`;
  const segments = getSegments(text);
  const codeBlocks = segments.flatMap((segment, segmentIndex) => {
    const blocks = tokenizeMarkdown(getSegmentSource(segment)).filter(({ type }) => type !== "space");
    const index = blocks.findIndex(({ type }) => type === "code");
    if (index < 0 || segment.isContinuation) {
      return [];
    }
    const position = { isFirst: index === 0, isLast: index === blocks.length - 1 };
    return getFullCodeBlock(segments, segmentIndex, blocks[index].text, position);
  });
  expect(codeBlocks).toEqual([code]);
});

test("a reference link resolves to a definition in the last segment", () => {
  const text = `See [the docs][d].\n\n${markdown(9000)}\n\n[d]: https://example.com/docs\n`;
  const segmenter = new Segmenter().appendChunk(text);
  expect(
    tokenizeMarkdown(getSegmentSource(segmenter.segments[0]), segmenter.getFinalLinks())[0].tokens[1],
  ).toMatchObject({
    type: "link",
    href: "https://example.com/docs",
  });
});

test("nesting beyond the parser's depth limit is rendered as text", () =>
  expect(listSegmentLeaves(">".repeat(50_000)).join("")).toContain(">>>"));

test.each([
  ["src/a.ts:12:3", { path: "src/a.ts", line: 12 }],
  ["package.json", { path: "package.json", line: null }],
  ["/my café/a.ts#L4-L9", { path: "/my café/a.ts", line: 4 }],
  ["C:\\ws\\a.ts:7", { path: "C:\\ws\\a.ts", line: 7 }],
  ["console.log", undefined],
  ["https://example.com/a.ts", undefined],
  ["cat src/a.ts", undefined],
  ["response.json()", undefined],
])("parseFileReference(%j) returns %j", (text, expected) => expect(parseFileReference(text)).toEqual(expected));

test("parseFileLink accepts file URLs, and rejects other schemes and hosts", () => {
  expect(
    ["command:workbench.action.quit", "javascript:alert(1)", "vscode://x/y", "//host/a.ts"].map((href) =>
      parseFileLink(href),
    ),
  ).toEqual(Array(4).fill(undefined));
  expect(parseFileLink("file:///my%20ws/a.ts#L2")).toEqual({ path: "/my ws/a.ts", line: 2 });
});

test("splitReferences finds file references in prose, and decodeEntities decodes once", () => {
  expect(splitReferences("See src/a.ts:3, b.py:9 and/or v1.2.")).toEqual([
    "See ",
    "src/a.ts:3",
    ", ",
    "b.py:9",
    " and/or v1.2.",
  ]);
  expect(decodeEntities("&lt;a&gt; &amp;amp; &#x1F600; &#0; &nope;")).toBe("<a> &amp; 😀 \uFFFD &nope;");
});
