import fc from "fast-check";
import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ALLOW, useOpenCode } from "../support/core";
import { toolCall, GENERATIONS, parallelToolCalls } from "../support/project";

/** Calls per tool family and generation. */
const CASE_COUNT = Number(process.env.WRITE_PREVIEW_CASES ?? 40);
const SEED = Number(process.env.WRITE_PREVIEW_SEED ?? 20_270_110);
const BATCH_SIZE = 40;

const lineArbitrary = fc.oneof(
  fc.constantFrom("", " ", "}", "aa", "aaa", "  aa", "\taa ", "café", "$$HOME $& $` $' $1 $", "“q” – x", "😀"),
  fc.constantFrom("*** End Patch", "*** Add File: x", "@@", "-a", "+a", "\\n", "a\rb"),
  { arbitrary: fc.nat(40).map((number) => `${" ".repeat(number % 3)}line ${number};`), weight: 5 },
);
const fileArbitrary = fc.record({
  lines: fc.array(lineArbitrary, { maxLength: 10 }),
  endings: fc.constantFrom(["\n"], ["\n"], ["\r\n"], ["\r\n"], ["\n", "\n", "\r\n"], ["\r\n", "\r\n", "\r\n", "\n"]),
  hasFinalNewline: fc.boolean(),
  encoding: fc.constantFrom("utf8", "utf8", "utf8", "utf8", "bom", "bom", "latin1", "utf16le"),
});
/** Transformations that simulate a model's inexact copy of the file's lines. */
const DISTORTIONS = {
  none: (lines) => lines,
  trimmed: (lines) => lines.map((text) => text.trim()),
  padded: (lines) => lines.map((text) => `${text} `),
  ascii: (lines) => lines.map((text) => text.replace(/[“”]/g, '"').replace("–", "-")),
  omitted: (lines) => lines.filter((_, index) => index !== 1),
};
const changeArbitrary = fc.record({
  start: fc.nat(9),
  length: fc.integer({ min: 0, max: 4 }),
  newLines: fc.array(lineArbitrary, { maxLength: 3 }),
  distortion: fc.constantFrom("none", "none", "none", ...Object.keys(DISTORTIONS)),
  variant: fc.nat(7),
});

function encodeFile({ lines, endings, hasFinalNewline, encoding }) {
  const text = lines
    .map((line, index) => line + (index < lines.length - 1 || hasFinalNewline ? endings[index % endings.length] : ""))
    .join("");
  const prefix = { utf8: "", bom: "\uFEFF", utf16le: "\uFEFF", latin1: `é${endings[0]}` }[encoding];
  return Buffer.from(prefix + text, encoding === "bom" ? "utf8" : encoding);
}

function getOldLines({ lines }, { start, length, distortion }) {
  const index = start % (lines.length || 1);
  return DISTORTIONS[distortion](lines.slice(index, index + length));
}

function createEditCall(path, source, [firstChange]) {
  const ending = firstChange.variant === 0 ? "\r\n" : "\n";
  const suffix = firstChange.variant % 2 ? ending : "";
  const newString = firstChange.newLines.join(ending) + suffix;
  if (firstChange.length === 0 && firstChange.variant < 7) {
    return toolCall("write", { path, content: (firstChange.variant === 2 ? "\uFEFF" : "") + newString });
  }
  if (firstChange.variant === 6) {
    return toolCall("edit", {
      path,
      oldString: firstChange.start % 2 ? "a" : ";\n",
      newString: `$$${newString}`,
      replaceAll: true,
    });
  }
  const oldString = getOldLines(source, firstChange).join(ending) + suffix;
  return toolCall("edit", { path, oldString, newString, replaceAll: firstChange.variant > 3 });
}

function createPatchCall(path, source, changes) {
  const [firstChange] = changes;
  const hunks = changes
    .toSorted((left, right) => (left.start % (source.lines.length || 1)) - (right.start % (source.lines.length || 1)))
    .flatMap((change) => {
      const oldLines = getOldLines(source, change).map(
        (text, index) => ((index + change.variant) % 2 ? "-" : " ") + text,
      );
      const addedLines = change.newLines.map((text) => `+${text}`);
      if (change.variant === 7) {
        return ["@@", ...addedLines, ...oldLines];
      }
      const hunkHeader = change.variant === 6 ? `@@ ${source.lines[0]}` : "@@";
      return [hunkHeader, ...oldLines, ...addedLines];
    });
  const updateHeader = `*** Update File: ${path}`;
  const newFileLines = firstChange.newLines.map((text) => `+${text}`);
  const sections = [
    [`*** Delete File: ${path}`, `*** Add File: ${path}.new`, ...newFileLines],
    [`*** Add File: ${path}`, ...newFileLines],
    [updateHeader, `*** Move to: ${path}.new`, ...(firstChange.length ? hunks : [])],
    [updateHeader, ...hunks, updateHeader, "@@", "+appended"],
  ][firstChange.variant] ?? [updateHeader, ...hunks];
  return toolCall("patch", {
    patchText: ["*** Begin Patch", ...sections, "*** End Patch"].join(firstChange.start ? "\n" : "\r\n"),
  });
}

const readBytes = (path) => (existsSync(path) ? readFileSync(path, "latin1") : null);
const encodeText = (text) => (text === null ? null : Buffer.from(text).toString("latin1"));

describe.each(GENERATIONS)("the preview equals the bytes that OpenCode %s writes", (generation) => {
  const fixture = useOpenCode(generation);

  test.each([
    ["edit and write", "lab/alpha", createEditCall],
    ["patch", "lab/gpt-5", createPatchCall],
  ])(
    "%s",
    async (family, model, createCall) => {
      const arbitrary = fc.tuple(fileArbitrary, fc.array(changeArbitrary, { minLength: 1, maxLength: 2 }));
      const samples = fc.sample(arbitrary, { seed: SEED, numRuns: CASE_COUNT, unbiased: true });
      let approvedCount = 0;
      for (let offset = 0; offset < samples.length; offset += BATCH_SIZE) {
        const cases = samples.slice(offset, offset + BATCH_SIZE).map(([source, changes], index) => {
          const name = `${family}/${offset + index}.txt`;
          fixture.write(name, encodeFile(source));
          const path = fixture.path(name);
          return {
            path,
            source,
            before: readBytes(path),
            reply: createCall(index % 2 ? path : name, source, changes),
          };
        });
        const driver = fixture.createChat({ session: { chosen: { model } } });
        const previews = new Map();
        fixture.queueReplies(parallelToolCalls(...cases.map(({ reply }) => reply)));
        const { receivedRequests } = await driver.runTurn("Edit", (request) => {
          for (const { path, after } of driver.chat.controller.requests.getFileChanges(request.id)) {
            previews.set(path, encodeText(after));
          }
          return ALLOW;
        });
        approvedCount += receivedRequests.length;
        for (const { path, source, before, reply } of cases) {
          const input = JSON.stringify({ before, call: reply.tools[0] });
          const after = readBytes(path);
          expect({ input, after, created: readBytes(`${path}.new`) }).toEqual({
            input,
            after: previews.has(path) ? previews.get(path) : before,
            created: previews.get(`${path}.new`) ?? null,
          });
          if (after && ["latin1", "utf16le"].includes(source.encoding)) {
            expect(after, input).toBe(before);
          } else if (after && source.encoding === "bom") {
            expect(after.slice(0, 3), input).toBe(before.slice(0, 3));
          }
          if (after && source.endings.join("") === "\r\n" && source.encoding === "utf8" && before.includes("\r\n")) {
            expect(after, input).not.toMatch(/(?<!\r)\n/);
          }
        }
        await fixture.workspace.chats.close(driver.chat);
        fixture.model.requests.length = 0;
      }
      // The assertions above would also pass if every call were denied.
      expect(approvedCount).toBeGreaterThan(CASE_COUNT / 3);
    },
    60_000 + CASE_COUNT * 1000,
  );
});
