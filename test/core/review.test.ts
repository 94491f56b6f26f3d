import fc from "fast-check";
import { chmodSync, existsSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { readFileState } from "../../src/core/review/file-state";
import { createReviewServices } from "../../src/core/review/review-services";
import { DEFAULT_RETENTION_LIMITS, pruneExpiredData } from "../../src/core/maintenance/cleanup";
import { createFakeWorkspace, openWorkspace } from "../support/core";
import { createReviewFixture, GIT } from "../support/review";
import { assertProperty } from "../support/property";

test("undo restores the exact bytes and modes of every file that a command changed, outside a repository", async () => {
  const { runCommand, undoAll, readProjectTree, runShell, listPendingNames } = createReviewFixture({
    "crlf.txt": "\uFEFFa\r\nb\r\n",
    "latin 1 é.txt": Buffer.from("caf\xE9\n", "latin1"),
    "utf16.txt": Buffer.from("\uFEFFhi\n", "utf16le"),
    ".gitattributes": "* text eol=lf ident\n",
    "deep/er/secret": "$Id$\n",
    "-odd\n*name": "x",
    "run.sh": "x\n",
    private: "x\n",
    "becomes-directory": "x\n",
    empty: "",
  });
  runShell("chmod 600 deep/er/secret; chmod 750 run.sh; ln -s crlf.txt link");
  const before = readProjectTree();
  await runCommand(
    'for f in *.txt ./-odd*; do echo more >> "$f"; done; rm -r deep empty link becomes-directory; echo x > link; mv run.sh moved.sh; chmod 600 private; mkdir -p new/dir becomes-directory; touch new/dir/a becomes-directory/b',
  );
  const changed = [
    "-odd\n*name",
    "becomes-directory",
    "becomes-directory/b",
    "crlf.txt",
    "deep/er/secret",
    "empty",
    "latin 1 é.txt",
    "link",
  ];
  expect(listPendingNames()).toEqual([...changed, "moved.sh", "new/dir/a", "private", "run.sh", "utf16.txt"]);
  expect(await undoAll()).toMatchObject({ overlapping: [], failed: [] });
  expect(readProjectTree()).toEqual(before);
  expect(listPendingNames()).toEqual([]);
});

test("tracks nested repositories and worktrees without writing to any .git directory", async () => {
  const { runCommand, undoAll, readProjectTree, runShell, listPendingNames, review } = createReviewFixture({
    "a.txt": "a\n",
    "nested/b.txt": "b\n",
    "nested/inner/c.txt": "c\n",
    "nested/.gitignore": "*.log\n",
  });
  runShell(
    `git init -q; git add a.txt; ${GIT} commit -qm a; git worktree add -q tree; git -C nested init -q; git -C nested/inner init -q`,
  );
  const before = readProjectTree();
  await runCommand(
    "for f in a.txt nested/b.txt nested/inner/c.txt tree/a.txt nested/new.txt; do echo more >> $f; done",
  );
  expect(listPendingNames()).toEqual(["a.txt", "nested/b.txt", "nested/inner/c.txt", "nested/new.txt", "tree/a.txt"]);
  await review.checkCommits();
  await undoAll();
  expect(readProjectTree()).toEqual(before);
});

test("tracks an ignored file that a tool edits, and never deletes one that a command only stops ignoring", async () => {
  const { runEdit, runCommand, undoAll, read, listPendingNames } = createReviewFixture({
    ".gitignore": "*.env\n",
    "a.env": "one\n",
    "b.env": "only copy\n",
  });
  await sleep(50);
  await runEdit("a.env", "two\n");
  await runCommand("rm .gitignore");
  expect(listPendingNames()).toEqual([".gitignore", "a.env"]);
  await undoAll();
  expect([read("a.env"), read("b.env")]).toEqual(["one\n", "only copy\n"]);
});

test("excludes and preserves user edits made before, between and after the agent's", async () => {
  const { runEdit, runCommand, undoAll, read, write, listPendingNames, review } = createReviewFixture({
    "a.txt": "1\n2\n3\n4\n5\n6\n7\n",
    "b.txt": "b\n",
  });
  await runCommand("true");
  write("b.txt", "mine\n");
  await runEdit("a.txt", "1\ntwo\n3\n4\n5\n6\n7\n");
  write("a.txt", "1\ntwo\n3\nmine\n5\n6\n7\n");
  await runCommand("sed s/6/six/ a.txt > t; cat t > a.txt; rm t");
  write("a.txt", `first\n${read("a.txt")}`);
  await review.refresh();
  expect([listPendingNames(), review.files[0].added, review.files[0].byCommand]).toEqual([["a.txt"], 2, true]);
  await undoAll();
  expect([read("a.txt"), read("b.txt")]).toEqual(["first\n1\n2\n3\nmine\n5\n6\n7\n", "mine\n"]);
});

test("attributes changes to their own chat while another chat's command runs", async () => {
  const { useChat, read, runShell } = createReviewFixture({ "a.txt": "1\n2\n3\n4\n5\n" });
  const first = useChat("first");
  const second = useChat("second");
  await first.runCommand(async () => {
    runShell("sed s/1/one/ a.txt > t; cat t > a.txt; rm t");
    await second.runEdit("a.txt", "one\n2\n3\n4\nfive\n");
    await second.runEdit("b.txt", "theirs\n");
  });
  expect([first.listPendingNames(), second.listPendingNames()]).toEqual([["a.txt"], ["a.txt", "b.txt"]]);
  await second.runEdit("a.txt", "ONE\n2\n3\n4\nfive\n");
  expect((await first.undoAll()).overlapping).toHaveLength(1);
  await second.undoAll();
  expect(read("a.txt")).toBe("one\n2\n3\n4\n5\n");
  await first.undoAll();
  expect(read("a.txt")).toBe("1\n2\n3\n4\n5\n");
});

test("a user commit accepts the hunks that it contains, and an agent commit accepts none", async () => {
  const { runEdit, runCommand, runShell, review, listPendingNames, write } = createReviewFixture({
    "a.txt": "1\n2\n3\n4\n5\n",
    "b.txt": "b\n",
    "c.txt": "c\n",
  });
  runShell(`git init -q; git add .; ${GIT} commit -qm start`);
  await runEdit("b.txt", "B\n");
  await runCommand(`rm c.txt; ${GIT} commit -qam agent`);
  await runEdit("a.txt", "one\n2\n3\n4\nfive\n");
  write("a.txt", "one\n2\n3\n4\n5\n");
  runShell(`git add a.txt; ${GIT} commit -qm half`);
  write("a.txt", "one\n2\n3\n4\nfive\n");
  await review.checkCommits();
  expect(listPendingNames()).toEqual(["a.txt", "b.txt", "c.txt"]);
  expect(review.store.readTrackedFile(review.files.find(({ path }) => path.endsWith("a.txt"))).hunks).toMatchObject([
    { after: "five\n" },
  ]);
});

test("a branch switch is never reverted", async () => {
  const { runEdit, runShell, undoAll, read } = createReviewFixture({ "a.txt": "main\n" });
  runShell(
    `git init -q; git add .; ${GIT} commit -qm a; git checkout -qb other; echo other > a.txt; ${GIT} commit -qam b; git checkout -q -`,
  );
  await runEdit("a.txt", "agent\n");
  runShell("git checkout -qf other");
  await undoAll();
  expect(read("a.txt")).toBe("other\n");
});

test("a rewind reverts later turns including accepted changes, preserves user edits, and can be undone", async () => {
  const { runEdit, runCommand, review, read, write, path, listPendingNames } = createReviewFixture({
    "a.txt": "1\n2\n3\n4\n5\n",
  });
  // The turn ids decide, even if the clock was set back.
  const createCheckpoint = (...turnIds) => ({ turnIds: new Set(turnIds), startedAt: 0 });
  review.turnId = "first";
  await runEdit("a.txt", "one\n2\n3\n4\n5\n");
  review.turnId = "third";
  const checkpoint = createCheckpoint("second", "third");
  await runEdit("a.txt", "ONE\n2\nthree\n4\n5\n");
  await runCommand("echo new > new.txt");
  await review.keep([path("new.txt")]);
  write("a.txt", "ONE\n2\nthree\n4\nmine\n");
  const preview = await review.previewRewind(checkpoint);
  expect(preview).toMatchObject({
    restored: [path("a.txt"), path("new.txt")],
    byCommand: [path("new.txt")],
    overlapping: [],
  });
  review.turnId = "rewind";
  await review.rewind(checkpoint, preview.restored, "rewind");
  expect([read("a.txt"), existsSync(path("new.txt")), listPendingNames(), review.files[0].overlap]).toEqual([
    "one\n2\n3\n4\nmine\n",
    false,
    ["a.txt"],
    false,
  ]);
  await review.rewind(createCheckpoint("rewind"), preview.restored, "agent");
  expect([read("a.txt"), read("new.txt")]).toEqual(["ONE\n2\nthree\n4\nmine\n", "new\n"]);
});

test("tracks every root of a multi-root workspace", async () => {
  const project = createFakeWorkspace({ files: { "a/x.txt": "a\n", "b/x.txt": "b\n" } });
  const workspace = openWorkspace(project, { roots: [project.path("a"), project.path("b")] });
  const review = workspace.reviews.getReview("chat");
  const finish = await workspace.tracker.beginToolCall(review, { kind: "command", command: "" });
  project.write("b/x.txt", "changed\n");
  await finish();
  await workspace.tracker.waitUntilIdle();
  await review.undo(review.files.map(({ path }) => path));
  expect(project.read("b/x.txt")).toBe("b\n");
  await workspace.close();
});

test("does not treat an oversized file as created when a command replaces it", async () => {
  const { runCommand, undoAll, read } = createReviewFixture({ "data.json": Buffer.alloc(11 * 1024 * 1024) });
  await runCommand("echo small > next; mv next data.json");
  await undoAll();
  expect(read("data.json")).toBe("small\n");
});

test("attributes a save through a symlink to the user while a command runs", async () => {
  const { runCommand, runShell, listPendingNames, workspace, path, write } = createReviewFixture({
    "AGENTS.md": "old\n",
  });
  runShell("ln -s AGENTS.md CLAUDE.md");
  await runCommand(async () => {
    const release = await workspace.tracker.beginUserOperation([path("CLAUDE.md")]);
    write("CLAUDE.md", "mine\n");
    await release();
    write("built.txt", "");
  });
  expect(listPendingNames()).toEqual(["built.txt"]);
});

test("getUndoWarnings reports files over 10 MB and a missing git executable", async () => {
  const { workspace, path, ...project } = createReviewFixture({
    "big.bin": Buffer.alloc(11 * 1024 * 1024),
    "a.txt": "a\n",
  });
  const sizeWarnings = ["Changes to files over 10 MB cannot be undone: big.bin"];
  expect(await workspace.tracker.getUndoWarnings({ kind: "edit", paths: [path("big.bin")] })).toEqual(sizeWarnings);
  expect(await workspace.tracker.getUndoWarnings({ kind: "command" })).toEqual(sizeWarnings);
  const trackerWithoutGit = createReviewServices({
    getRoots: () => [project.root],
    dataDirectory: project.base,
    storageDirectory: project.base,
  }).tracker;
  expect(await trackerWithoutGit.getUndoWarnings({ kind: "command" })).toEqual([
    expect.stringContaining("git is not installed"),
  ]);
  expect(await trackerWithoutGit.getUndoWarnings({ kind: "edit", paths: [path("a.txt")] })).toEqual([]);
});

test("undo restores a read-only file and preserves its mode", async () => {
  const { path, runEdit, undoAll, read } = createReviewFixture({ "a.txt": "a\n" });
  await runEdit("a.txt", "b\n");
  chmodSync(path("a.txt"), 0o444);
  await undoAll();
  expect([read("a.txt"), readFileState(path("a.txt"), []).mode]).toEqual(["a\n", 0o100444]);
});

test("pending changes survive the expiry of history and snapshots, and a restart", async () => {
  const { runEdit, runCommand, review, path, workspace, openAnotherWorkspace, read } = createReviewFixture({
    "a.txt": "a\n",
    "b.txt": "b\n",
  });
  const startedAt = Date.now();
  await runCommand("echo kept > a.txt");
  await review.keep([path("a.txt")]);
  await runEdit("b.txt", "pending\n");
  const [snapshotDirectory] = readdirSync(join(workspace.dataDirectory, "snapshots")).map((name) =>
    join(workspace.dataDirectory, "snapshots", name),
  );
  await pruneExpiredData(workspace);
  expect([review.canRewindTo(startedAt), readdirSync(snapshotDirectory).length > 0]).toEqual([true, true]);
  utimesSync(snapshotDirectory, 1, 1);
  await sleep(2);
  await pruneExpiredData(workspace, { ...DEFAULT_RETENTION_LIMITS, historyBytes: 0 });
  expect([review.canRewindTo(startedAt), readdirSync(snapshotDirectory).length > 0]).toEqual([false, false]);
  expect(
    readdirSync(review.store.blobDirectory).map((name) => readFileSync(join(review.store.blobDirectory, name), "utf8")),
  ).not.toContain("kept\n");
  await openAnotherWorkspace()
    .reviews.getReview("chat")
    .undo([path("b.txt")]);
  expect(read("b.txt")).toBe("b\n");
});

test("interleaved edits, commands, keeps and undos lose no user edit, and Undo All reverts the rest", () => {
  const step = fc.record({
    type: fc.constantFrom("user", "tool", "command", "keep", "undo"),
    file: fc.constantFrom("a", "b"),
    slot: fc.nat(3),
  });
  return assertProperty(
    fc.array(step, { minLength: 4, maxLength: 12 }),
    async (steps) => {
      // The user writes the even slots and the agent the odd ones, with a fixed line between any two.
      const renderSlots = (slots) => slots.map((value, index) => `${value}\r\nfixed ${index}\r\n`).join("");
      const createSlots = () => Array.from({ length: 8 }, (_, index) => `original ${index}`);
      const current = { a: createSlots(), b: createSlots() };
      const base = { a: createSlots(), b: createSlots() };
      const { runEdit, runCommand, write, read, review, path, undoAll } = createReviewFixture({
        a: renderSlots(current.a),
        b: renderSlots(current.b),
      });
      for (const [index, { type, file, slot }] of steps.entries()) {
        if (type === "user") {
          current[file][slot * 2] = `user ${index}`;
          base[file][slot * 2] = `user ${index}`;
          write(file, renderSlots(current[file]));
        } else if (type === "keep") {
          await review.keep([path(file)]);
          base[file] = [...current[file]];
        } else if (type === "undo") {
          await review.undo([path(file)]);
          current[file] = [...base[file]];
        } else {
          current[file][slot * 2 + 1] = `agent ${index}`;
          const text = renderSlots(current[file]);
          await (type === "tool" ? runEdit(file, text) : runCommand(() => write(file, text)));
        }
        expect(read(file)).toBe(renderSlots(current[file]));
      }
      await undoAll();
      expect([read("a"), read("b")]).toEqual([renderSlots(base.a), renderSlots(base.b)]);
    },
    { numRuns: 25 },
  );
});
