import fc from "fast-check";
import { expect, test } from "vitest";
import { diffLines, splitLinesWithEndings } from "../../src/core/tools/line-diff";
import {
  applyFileChange,
  hasConflictingHunk,
  hasPendingChanges,
  acceptHunks,
  revertHunks,
  createTrackedFile,
} from "../../src/core/review/tracked-file";
import { assertProperty } from "../support/property";

const createState = (bytes) => ({ bytes, mode: 0o100644 });
const splice = fc.record({ start: fc.nat(30), removeCount: fc.nat(3), addCount: fc.nat(3) });

test("applying the edits of diffLines to the old lines yields the new lines", () => {
  const lines = fc.array(fc.constantFrom("a", "b", "c", "d", "e"), { maxLength: 30 });
  return assertProperty(lines, lines, (oldLines, newLines) => {
    const result = diffLines(oldLines, newLines).reduceRight(
      (text, edit) => text.toSpliced(edit.start, edit.end - edit.start, ...newLines.slice(edit.newStart, edit.newEnd)),
      oldLines,
    );
    expect(result).toEqual(newLines);
  });
});

test("interleaved edits, keeps and undos lose no user line and restore no line that the user deleted", () => {
  const step = fc.record({
    type: fc.constantFrom("user", "agent", "agent", "keep", "undo"),
    edit: splice,
    hunkIndex: fc.nat(),
  });
  return assertProperty(
    fc.array(step, { maxLength: 25, size: "max" }),
    (steps) => {
      let lineCount = 0;
      const createLines = (author, length) => Array.from({ length }, () => `${author} ${lineCount++}\n`);
      let tracked = createTrackedFile(createState(createLines("original", 12).join("")));
      const userLines = new Set();
      const deletedLines = new Set();
      const acceptedLines = new Set();
      for (const { type, edit, hunkIndex } of steps) {
        const lines = splitLinesWithEndings(tracked.bytes);
        const hunk = tracked.hunks[hunkIndex % tracked.hunks.length];
        if (type === "undo" && hunk) {
          tracked = revertHunks(tracked, hunk.id);
        } else if (type === "keep" && hunk) {
          for (const line of lines.slice(hunk.start, hunk.end)) {
            acceptedLines.add(line);
          }
          // Accepting a hunk makes its deletions permanent.
          for (const line of splitLinesWithEndings(hunk.before)) {
            userLines.delete(line);
          }
          tracked = acceptHunks(tracked, (candidate) => candidate === hunk);
        } else if (type === "user" || type === "agent") {
          const added = createLines(type, edit.addCount);
          const removed = lines.splice(edit.start % (lines.length + 1), edit.removeCount, ...added);
          if (type === "user") {
            added.forEach((line) => userLines.add(line));
            removed.forEach((line) => deletedLines.add(line));
          }
          // The agent may delete a user line inside a conflicting hunk, which Undo does not revert.
          if (type === "user" || hasConflictingHunk(tracked)) {
            removed.forEach((line) => userLines.delete(line));
          }
          tracked = applyFileChange(tracked, createState(lines.join("")), type === "user" ? "other" : "agent");
        }
      }
      const reverted = revertHunks(tracked);
      const lines = splitLinesWithEndings(reverted.bytes);
      const linesInHunks = reverted.hunks.flatMap(({ before }) => splitLinesWithEndings(before));
      expect([...userLines].filter((line) => !lines.includes(line) && !linesInHunks.includes(line))).toEqual([]);
      expect(
        splitLinesWithEndings(tracked.bytes).filter((line) => userLines.has(line) && !lines.includes(line)),
      ).toEqual([]);
      expect(lines.filter((line) => deletedLines.has(line))).toEqual([]);
      expect(new Set(lines).size).toBe(lines.length);
      if (!reverted.hunks.length) {
        expect(lines.filter((line) => line.startsWith("agent") && !acceptedLines.has(line))).toEqual([]);
      }
    },
    { numRuns: 3000 },
  );
});

test("undoing every hunk, in any order, restores the bytes and the mode", () => {
  const bytes = fc.string({
    unit: fc.constantFrom("a", "b", "\n", "\n", "\r\n", "\r", "\u00E9", "\u00FF"),
    maxLength: 40,
    size: "max",
  });
  const state = fc.oneof(
    { weight: 8, arbitrary: fc.record({ bytes, mode: fc.constantFrom(0o100644, 0o100755) }) },
    fc.record({ bytes: bytes.map((text) => `${text}\0`), mode: fc.constant(0o100600) }),
    fc.constant({ bytes: "", mode: 0 }),
  );
  return assertProperty(
    state,
    fc.array(state, { minLength: 1, maxLength: 5 }),
    fc.array(fc.nat()),
    (original, versions, hunkIndexes) => {
      let tracked = versions.reduce(
        (file, version) => applyFileChange(file, version, "agent"),
        createTrackedFile(original),
      );
      for (const hunkIndex of hunkIndexes) {
        if (tracked.hunks.length) {
          tracked = revertHunks(tracked, tracked.hunks[hunkIndex % tracked.hunks.length].id);
        }
      }
      expect(revertHunks(tracked)).toMatchObject({ ...original, hunks: [] });
    },
    { numRuns: 5000 },
  );
});

test("an edit adjacent to a hunk is no conflict, and a manual revert clears the pending change", () => {
  const edited = applyFileChange(createTrackedFile(createState("a\nb\nc\n")), createState("a\nB\nc\n"), "agent");
  expect(revertHunks(applyFileChange(edited, createState("mine\nB\nalso mine\nc\n"), "other")).bytes).toBe(
    "mine\nb\nalso mine\nc\n",
  );
  expect(hasPendingChanges(applyFileChange(edited, createState("a\nb\nc\n"), "other"))).toBe(false);
});

test("undo preserves user lines in a created file, and the newline before a user's last line", () => {
  const created = applyFileChange(createTrackedFile({ bytes: "", mode: 0 }), createState("agent\n"), "agent");
  expect(revertHunks(applyFileChange(created, createState("agent\nmine\n"), "other"))).toMatchObject(
    createState("mine\n"),
  );
  const ended = applyFileChange(createTrackedFile(createState("a")), createState("a\n"), "agent");
  expect(revertHunks(applyFileChange(ended, createState("a\nmine"), "other")).bytes).toBe("a\nmine");
});
