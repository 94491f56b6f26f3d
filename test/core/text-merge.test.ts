import fc from "fast-check";
import { expect, test } from "vitest";
import { applyReplacements, createOffsetMapper, mergeText } from "../../src/core/tools/text-merge";
import { assertProperty } from "../support/property";

function getMergedText(base, buffer, disk) {
  const { replacements, hasConflict } = mergeText(base, buffer, disk);
  return { text: applyReplacements(buffer, replacements), hasConflict };
}

test.each([
  ["adjacent lines", "a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"],
  ["both ends of one line", "let a = 1;\n", "let a = 1; // x\n", "const a = 1;\n", "const a = 1; // x\n"],
  ["the same change on both sides", "a\nb\n", "A\nb\nc\n", "A\nb\n", "A\nb\nc\n"],
  ["an insertion before a changed line", "a\nb\n", "a\nnew\nb\n", "a\nB\n", "a\nnew\nB\n"],
  ["a last line without a newline", "a\nb", "a\nbc", "A\nb", "A\nbc"],
])("merges %s", (_, base, buffer, disk, text) => {
  expect(getMergedText(base, buffer, disk)).toEqual({ text, hasConflict: false });
});

test.each([
  ["a changed and a deleted line", "a\nb\n", "a\nbc\n", "a\n", "a\n<<<<<<< editor\nbc\n=======\n>>>>>>> disk\n"],
  ["two insertions into an empty file", "", "x", "y", "<<<<<<< editor\nx\n=======\ny\n>>>>>>> disk\n"],
])("marks a conflict for %s", (_, base, buffer, disk, text) => {
  expect(getMergedText(base, buffer, disk)).toEqual({ text, hasConflict: true });
});

test.each([
  ["a\nsev|en\nb\n", "a\nthe sev|en\nb\n"],
  ["a\nse|ven\nb\n", "a\n7|\nb\n"],
  ["a\nseven|\nb\n", "a\nseven| more\nb\n"],
  ["a\n|seven\n", "a\ninserted\n|seven\n"],
  ["a\nsev|en\nb\n", "A\nA\nsev|en\n"],
  ["a 1\r\nb| 2\r\nc 3", "a one\r\nb| two\r\nc three"],
  ["a\nsev|en\nb\n", "a\n|b\n"],
])("maps the offset of the bar from %j to %j", (oldText, newText) => {
  const mapOffset = createOffsetMapper(oldText.replace("|", ""), newText.replace("|", ""));
  expect(mapOffset(oldText.indexOf("|"))).toBe(newText.indexOf("|"));
});

test("never splits a surrogate pair", () => {
  expect(mergeText("😀", "😀", "😁").replacements).toEqual([{ start: 0, end: 2, text: "😁" }]);
});

const OPERATIONS = {
  keep: (line) => line,
  remove: () => "",
  replace: (line, side) => `${side} replaced ${line}`,
  append: (line, side) => `${line}${side} appended to ${line}`,
};
const operation = fc.constantFrom("keep", "keep", "remove", "replace", "append");
const renderRows = (rows, getText) => rows.map((row, index) => getText(row, `line ${index}\n`)).join("");

test("equals applying both sides' operations when they change separate lines", () =>
  assertProperty(fc.array(fc.record({ name: operation, side: fc.constantFrom("buffer", "disk") })), (rows) => {
    const renderSides = (...sides) =>
      renderRows(
        rows,
        ({ name, side }, line) => `${sides.includes(side) ? OPERATIONS[name](line, side) : line}after ${line}`,
      );
    expect(getMergedText(renderSides(), renderSides("buffer"), renderSides("disk"))).toEqual({
      text: renderSides("buffer", "disk"),
      hasConflict: false,
    });
  }));

test("keeps all text that either side added, whatever overlaps", () =>
  assertProperty(fc.array(fc.record({ buffer: operation, disk: operation })), (rows) => {
    const [buffer, disk] = ["buffer", "disk"].map((side) =>
      renderRows(rows, (row, line) => OPERATIONS[row[side]](line, side)),
    );
    const { text } = getMergedText(
      renderRows(rows, (_, line) => line),
      buffer,
      disk,
    );
    for (const pattern of [/buffer (replaced|appended)/g, /disk (replaced|appended)/g]) {
      expect(text.match(pattern)).toEqual((buffer + disk).match(pattern));
    }
  }));
