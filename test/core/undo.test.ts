import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { SnapshotStore, withSnapshotLock } from "../../src/core/review/snapshot-store";
import { undoReviews } from "../../src/core/review/undo-all";
import { openWorkspace } from "../support/core";
import { createReviewFixture, GIT, readTree, useReviewHost } from "../support/review";

const runInHost = useReviewHost();
const COMMIT_ALL = `git init -q -b main; git add .; ${GIT} commit -qm start`;
const LINES = "1\n2\n3\n4\n5\n6\n7\n";
const NO_ERRORS = { overlapping: [], failed: [] };

describe("a command's changes", () => {
  test.each([
    "mv docs documentation && ln -s documentation docs",
    "mv a.js b.js && echo more >> b.js",
    "rm -r docs && ln -s ../home docs",
    "rm -r docs && echo text > docs",
    "rm link && mkdir -p link/deep && echo text > link/deep/guide.md",
    "mv a.js t && mv docs a.js && mv t docs",
    "truncate -s 11M a.js",
    "truncate -s 11M new.bin",
    "chmod 700 docs && rmdir empty && mkdir -p made/empty && touch made/file",
    "echo a.js >> .gitignore && echo docs >> .gitignore && echo more >> a.js && rm docs/guide.md",
    "mv local.json visible.json",
    "mv local.json a.js",
  ])("Undo All restores the tree after: %s", async (command) => {
    const { runShell, runCommand, readProjectTree, undoAll, listPendingNames, listUnrestorable } = createReviewFixture({
      "docs/guide.md": "guide\n",
      "a.js": "a\n",
      ".gitignore": "local.json\n",
      "local.json": "only copy\n",
    });
    runShell("mkdir empty; ln -s docs link");
    const expected = readProjectTree();
    await runCommand(command);
    expect(readProjectTree()).not.toEqual(expected);
    expect(listUnrestorable()).toEqual([]);
    expect(await undoAll()).toMatchObject(NO_ERRORS);
    expect(readProjectTree()).toEqual(expected);
    expect(listPendingNames()).toEqual([]);
  });

  test.each([
    ["sed -i /local.json/d .gitignore && sed -i s/1/2/ local.json", "local.json", ["local.json ignored"]],
    ["sed -i /dist/d .gitignore && sed -i s/1/2/ dist/a.js", "dist/a.js", ["dist/a.js ignored"]],
    ["mv local.json b.json && sed -i s/1/2/ b.json", "b.json", ["b.json moved", "local.json ignored"]],
    ["mv dist/a.js a.js", "a.js", ["a.js moved"]],
    ["mv dist out", "out/a.js", ["dist ignored", "out/a.js moved"]],
    ["mv ../home/download.txt .", "download.txt", ["download.txt moved"]],
    ["mv big.bin other.bin", "other.bin", ["big.bin oversized", "other.bin moved"]],
  ])("a file without a snapshot is named and survives Undo All after: %s", async (command, survivingName, expected) => {
    const { runCommand, undoAll, path, runShell, listUnrestorable } = createReviewFixture({
      ".gitignore": "local.json\ndist\n",
      "local.json": "local 1\n",
      "dist/a.js": "built 1\n",
    });
    runShell("echo downloaded > ../home/download.txt; truncate -s 11M big.bin");
    await sleep(50);
    await runCommand(command);
    expect(listUnrestorable()).toEqual(expected);
    await undoAll();
    expect(existsSync(path(survivingName))).toBe(true);
  });

  test("a file that grew past the size limit in one command and shrank in the next is restored", async () => {
    const { runCommand, undoAll, read, listUnrestorable } = createReviewFixture({ "a.txt": "small\n" });
    await runCommand("truncate -s 11M a.txt");
    await runCommand("echo other > a.txt");
    expect(listUnrestorable()).toEqual([]);
    await undoAll();
    expect(read("a.txt")).toBe("small\n");
  });

  test("empty files are not paired as a rename, and a rename has one source", async () => {
    const { runCommand, review, path } = createReviewFixture({
      "a/__init__.py": "",
      "b/__init__.py": "",
      c: "x",
      d: "x",
    });
    await runCommand("rm a/__init__.py b/__init__.py d; touch .gitkeep; mv c e");
    const expected = [".gitkeep", "a/__init__.py", "b/__init__.py", "d", "e"].map(path);
    expect(review.visibleFiles.map((file) => file.path).sort()).toEqual(expected);
  });
});

describe("the file set", () => {
  test("matches what the user's git sees from a subdirectory, and no secret is copied", async () => {
    const fixture = createReviewFixture({
      ".gitignore": "dist/\n",
      "pkg/dist/tracked.js": "tracked\n",
      "pkg/dist/built.js": "built\n",
      "pkg/excluded.txt": "excluded\n",
      "pkg/global.txt": "global\n",
      "pkg/logs/a.log": "log\n",
      "pkg/.env": "KEY=1\n",
      "pkg/a.txt": "a\n",
    });
    fixture.runShell(`git init -q; git add -f pkg/dist/tracked.js; echo excluded.txt > .git/info/exclude
      printf 'global.txt\\n*.log\\n' > ~/excludes; git config --global core.excludesFile '~/excludes'`);
    const workspace = openWorkspace(fixture, { roots: [fixture.path("pkg")] });
    onTestFinished(() => workspace.close());
    const { runCommand, listPendingNames, undoAll } = fixture.useChat("chat", workspace);
    expect(await workspace.tracker.getUndoWarnings({ kind: "command" })).toEqual([
      "A command's changes to secret files cannot be undone: .env",
    ]);
    await runCommand("cd pkg; for f in dist/* *.txt logs/* logs/new.md .env; do echo more >> $f; done");
    expect(listPendingNames()).toEqual(["pkg/a.txt", "pkg/dist/tracked.js", "pkg/logs/new.md"]);
    const stored = Object.values(readTree(workspace.dataDirectory)).join();
    const isStored = (text) => stored.includes(createHash("sha256").update(text).digest("hex"));
    expect(["a\n", "KEY=1\n", "built\n", "excluded\n", "global\n"].filter(isStored)).toEqual(["a\n"]);
    await undoAll();
    expect(fixture.read("pkg/dist/tracked.js")).toBe("tracked\n");
  });

  test.each(["project", "project/deep/er"])("covers %s, which the enclosing repository ignores", async (name) => {
    const fixture = createReviewFixture({ ".gitignore": "project/\n", [`${name}/a.txt`]: "a\n" });
    fixture.runShell("git init -q");
    const workspace = openWorkspace(fixture, { roots: [fixture.path(name)] });
    onTestFinished(() => workspace.close());
    const { runCommand, listPendingNames } = fixture.useChat("chat", workspace);
    await runCommand(`echo more >> ${name}/a.txt`);
    expect(listPendingNames()).toEqual([`${name}/a.txt`]);
  });
});

describe("git operations", () => {
  test("hunks that the user stashes are pending again after the pop, also if the file changed meanwhile", async () => {
    const { runShell, runEdit, runCommand, review, listPendingNames, undoAll, read } = createReviewFixture({
      a: LINES,
      b: LINES,
      c: "c\n",
    });
    runShell(COMMIT_ALL);
    await runEdit("a", LINES.replace("2", "two"));
    await runCommand("sed -i s/2/two/ b; rm c; echo new > d");
    runShell(`${GIT} stash -qu`);
    await review.refresh();
    expect(listPendingNames()).toEqual([]);
    runShell(`sed -i s/7/mine/ b; ${GIT} commit -qam mine; git stash pop -q`);
    await review.refresh();
    expect(listPendingNames()).toEqual(["a", "b", "c", "d"]);
    await undoAll();
    expect(runShell("git status --porcelain")).toBe("");
    expect(read("b")).toBe(LINES.replace("7", "mine"));
  });

  function createClone() {
    const fixture = createReviewFixture({ a: LINES, b: LINES, "old/c": "c\n" });
    fixture.runShell(`${COMMIT_ALL}; git clone -q . ../upstream; git remote add origin ../upstream; cd ../upstream
      sed -i s/1/theirs/ a; git rm -qr old; echo new > new; git add .; ${GIT} commit -qm theirs`);
    return fixture;
  }

  test.each([
    ["git pull -q origin main", []],
    ["git fetch -q origin && git checkout -q -b other origin/main", []],
    ["git pull -q origin main && sed -i s/theirs/agent/ a && echo agent >> new", ["a", "new"]],
    [`sed -i s/7/agent/ a && ${GIT} commit -qam agent && ${GIT} pull -q --rebase origin main`, ["a"]],
    [`sed -i s/7/agent/ a && ${GIT} stash -q && git pull -q origin main && git stash pop -q`, ["a"]],
  ])("content that arrives with a new HEAD is not the agent's: %s", async (command, expected) => {
    const { runCommand, listPendingNames, undoAll, root, base } = createClone();
    await runCommand(command);
    expect(listPendingNames()).toEqual(expected);
    await undoAll();
    expect(readTree(root, [".git"])).toEqual(readTree(join(base, "upstream"), [".git"]));
  });

  test("uncommitted work that a reset discards is restored on top of the new HEAD", async () => {
    const { runCommand, undoAll, read, runShell } = createClone();
    runShell("sed -i s/7/mine/ a b");
    await runCommand("git fetch -q origin && git reset -q --hard origin/main");
    await undoAll();
    expect(read("a")).toBe(LINES.replace("1", "theirs").replace("7", "mine"));
    expect(read("b")).toBe(LINES.replace("7", "mine"));
  });

  test.each([
    `git checkout -qb topic && sed -i s/7/agent/ a && ${GIT} commit -qam x && git checkout -q main && git merge -q topic`,
    "git reset -q HEAD~1 && sed -i s/7/agent/ a",
  ])("the agent's own edit stays its change across: %s", async (command) => {
    const { runCommand, undoAll, read, runShell } = createReviewFixture({ a: LINES });
    runShell(`${COMMIT_ALL}; sed -i s/1/mine/ a; ${GIT} commit -qam mine`);
    await runCommand(command);
    await undoAll();
    expect(read("a")).toBe(LINES.replace("1", "mine"));
  });

  test("a commit keeps its hunks where the repository stores a Git LFS pointer", async () => {
    const { runShell, runEdit, review, listPendingNames, writeAbsolute, home } = createReviewFixture({
      ".gitattributes": "*.csv filter=lfs\n",
    });
    const pointer = String.raw`printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n'`;
    writeAbsolute(join(home, "clean.sh"), `${pointer} "$(sha256sum | cut -c1-64)"\n`);
    runShell(`git config --global filter.lfs.clean 'sh ~/clean.sh'; echo old > data.csv; ${COMMIT_ALL}`);
    await runEdit("data.csv", "new\n");
    runShell(`${GIT} commit -qam mine`);
    await review.checkCommits();
    expect(runShell("git show HEAD:data.csv")).toContain("oid sha256");
    expect(listPendingNames()).toEqual([]);
  });

  test("git reads the user's global config, which has safe.directory", async () => {
    const { runShell, workspace, root } = createReviewFixture({ a: "a\n" });
    runShell(`${COMMIT_ALL}; git config --global safe.directory "$PWD"`);
    // Git's own switch for tests makes it treat the repository as another user's.
    const env = { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" };
    expect(String(await workspace.git(root, ["ls-files"], { env }))).toBe("a\n");
    runShell("rm ~/.gitconfig");
    await expect(workspace.git(root, ["ls-files"], { env })).rejects.toThrow(/dubious ownership/);
  });
});

describe("a kill or a full disk", () => {
  test.each(["command", "edit"])("the change of a %s waits in Review after its process is killed", async (type) => {
    const fixture = createReviewFixture({ "k.txt": "old\n" });
    const editedPath = type === "edit" ? fixture.path("k.txt") : undefined;
    expect(runInHost(fixture, { script: "echo x > k.txt", editedPath, kill: true }).signal).toBe("SIGKILL");
    await fixture.workspace.tracker.recoverAbandonedOperations();
    expect(fixture.listPendingNames()).toEqual(["k.txt"]);
    await fixture.undoAll();
    expect(fixture.read("k.txt")).toBe("old\n");
  });

  test.each(["command", "edit"])("the change of a killed %s follows a project that is then moved", async (type) => {
    const fixture = createReviewFixture({ "k.txt": "old\n" });
    const editedPath = type === "edit" ? fixture.path("k.txt") : undefined;
    await fixture.review.addNote("A workspace without stored data is removed when it closes.");
    runInHost(fixture, { script: "echo y > k.txt", editedPath, kill: true });
    await fixture.workspace.close();
    const movedRoot = `${fixture.root}-moved`;
    renameSync(fixture.root, movedRoot);
    mkdirSync(fixture.root);
    const [moved, replacement] = [movedRoot, fixture.root].map((root) => openWorkspace(fixture, { roots: [root] }));
    onTestFinished(() => Promise.all([moved.close(), replacement.close()]));
    await replacement.tracker.recoverAbandonedOperations();
    expect(replacement.reviews.loadAll().flatMap(({ files }) => files)).toEqual([]);
    await moved.tracker.recoverAbandonedOperations();
    expect(await moved.reviews.getReview("chat").undo([join(movedRoot, "k.txt")])).toMatchObject(NO_ERRORS);
    expect(readFileSync(join(movedRoot, "k.txt"), "utf8")).toBe("old\n");
    expect(readdirSync(fixture.root)).toEqual([]);
  });

  test("a user change between a kill and the restart is never undone", async () => {
    const fixture = createReviewFixture({ "k.txt": "old\n" });
    runInHost(fixture, { script: "rm k.txt", kill: true });
    const directory = join(fixture.workspace.dataDirectory, "operations");
    const killTime = new Date(Date.now() - 60_000);
    utimesSync(join(directory, readdirSync(directory)[0]), killTime, killTime);
    fixture.write("mine.txt", "mine\n");
    await fixture.workspace.tracker.recoverAbandonedOperations();
    expect(fixture.listUnrestorable()).toEqual(["mine.txt interrupted"]);
    await fixture.undoAll();
    expect(readdirSync(fixture.root)).toEqual(["k.txt", "mine.txt"]);
  });

  test.each(["", "ln long.txt ../hard-link"])(
    "a restore that fails leaves the file and the review as they were, and restores the others (%s)",
    async (setup) => {
      const longText = "a line of some length\n".repeat(5000);
      const fixture = createReviewFixture({ "long.txt": longText, "short.txt": "short\n" });
      fixture.runShell(`true; ${setup}`);
      await fixture.runCommand("echo shortened > long.txt; echo more >> short.txt");
      const { result } = runInHost(fixture, {}, 40);
      expect(result).toMatchObject({
        restored: [fixture.path("short.txt")],
        failed: [{ path: fixture.path("long.txt"), reason: expect.stringContaining("EFBIG") }],
      });
      fixture.review.reload();
      expect(fixture.listPendingNames()).toEqual(["long.txt"]);
      expect(fixture.read("long.txt")).toBe("shortened\n");
      expect(readdirSync(fixture.root)).toEqual(["long.txt", "short.txt"]);
      await fixture.undoAll();
      expect(fixture.read("long.txt")).toBe(longText);
      expect(statSync(fixture.path("long.txt")).nlink).toBe(setup ? 2 : 1);
    },
  );

  test("an undo changes neither the files nor the review if the index can be written only in part", async () => {
    const fixture = createReviewFixture({ "long.txt": "a line of some length\n".repeat(5000) });
    await fixture.runCommand("rm long.txt; touch a b c d e f");
    expect(runInHost(fixture, {}, 2).result.error).toContain("EFBIG");
    fixture.review.reload();
    expect(fixture.listPendingNames()).toEqual(["a", "b", "c", "d", "e", "f", "long.txt"]);
    expect(readdirSync(fixture.root)).toEqual(["a", "b", "c", "d", "e", "f"]);
  });

  test("an undo of a file that two chats share changes nothing if an index cannot be written", async () => {
    const { useChat, path, read, root } = createReviewFixture({ a: "one\n" });
    const chats = [useChat("first"), useChat("second")];
    await chats[0].runEdit("a", "two\n");
    await chats[1].runEdit("a", "three\n");
    const reviews = chats.map(({ review }) => review);
    const write = vi.spyOn(reviews[1].store.indexFile, "write").mockImplementation(() => {
      throw new Error("ENOSPC");
    });
    await expect(undoReviews(reviews, [path("a")], [root])).rejects.toThrow("ENOSPC");
    expect(read("a")).toBe("three\n");
    write.mockRestore();
    expect(await undoReviews(reviews, [path("a")], [root])).toMatchObject(NO_ERRORS);
    expect(read("a")).toBe("one\n");
  });

  test.each(["echo three > a", "echo one > a", "rm a"])(
    "a command is recorded once if its snapshot cannot be committed: %s",
    async (command) => {
      const { runCommand, runShell, review, undoAll, read, workspace } = createReviewFixture({ a: "one\n" });
      await runCommand("echo two > a");
      await runCommand(() => {
        runShell(command);
        const commit = vi.spyOn(SnapshotStore.prototype, "commit").mockImplementationOnce(() => {
          throw new Error("ENOSPC");
        });
        onTestFinished(() => commit.mockRestore());
      });
      await workspace.tracker.recoverAbandonedOperations();
      expect(workspace.options.warnings).toEqual(["ENOSPC"]);
      expect(review.store.indexFile.read().steps).toHaveLength(2);
      await undoAll();
      expect(read("a")).toBe("one\n");
    },
  );

  test("a tool does not run if its earlier state cannot be stored", () => {
    const fixture = createReviewFixture({ "a.txt": "a\n" });
    const { result } = runInHost(fixture, { script: "echo x > a.txt", editedPath: fixture.path("a.txt") }, 0);
    expect(result.error).toContain("cannot write to its data");
    expect(fixture.read("a.txt")).toBe("a\n");
  });

  test("a buffer that cannot be saved blocks only the undo of its own file", async () => {
    const saveDirtyBuffers = async (paths) => {
      if (paths.some((path) => path.endsWith("a.txt"))) {
        throw new Error("The save failed.");
      }
    };
    const { runCommand, undoAll, path } = createReviewFixture(
      { "a.txt": "", "b.txt": "" },
      { editor: { saveDirtyBuffers, tools: [] } },
    );
    await runCommand("echo x | tee a.txt > b.txt");
    expect(await undoAll()).toMatchObject({ restored: [path("b.txt")], failed: [{ path: path("a.txt") }] });
  });

  test("nothing is restored through a symlink that replaced a directory", async () => {
    const { runCommand, review, path, home } = createReviewFixture({ "docs/a.md": "a\n" });
    await runCommand("rm -r docs; ln -s ../home docs");
    expect((await review.undo([path("docs/a.md")])).failed).toHaveLength(1);
    expect(readdirSync(home)).toEqual([]);
  });
});

describe("authorship", () => {
  test("an editing tool starts after a save in progress, and before the next one", async () => {
    const { runEdit, write, read, path, undoAll, workspace } = createReviewFixture({ "a.txt": "one\n" });
    const beginSave = () => workspace.tracker.beginUserOperation([path("a.txt")], 60_000);
    const finishFirstSave = await beginSave();
    const editing = runEdit("a.txt", "agent\n");
    await sleep(100);
    const secondSave = beginSave();
    write("a.txt", "saved\n");
    await finishFirstSave();
    const finishSecondSave = await secondSave;
    expect(read("a.txt")).toBe("agent\n");
    await Promise.all([finishSecondSave(), editing]);
    await undoAll();
    expect(read("a.txt")).toBe("saved\n");
  });

  test("a save that times out waiting for an editing tool is still the user's", async () => {
    const { write, read, path, review, undoAll, workspace } = createReviewFixture({ a: `\uFEFFé${LINES}` });
    const agentText = `\uFEFFé${LINES.replace("2", "agent")}`;
    const finishEdit = await workspace.tracker.beginToolCall(review, { kind: "edit", paths: [path("a")] });
    const finishSave = await workspace.tracker.beginUserOperation([path("a")], 10);
    write("a", agentText.replace("7", "typed"));
    await finishSave();
    await finishEdit({ plannedChanges: [{ path: path("a"), before: null, after: agentText }] });
    expect(review.files).toMatchObject([{ added: 1, overlap: false }]);
    await undoAll();
    expect(read("a")).toBe(`\uFEFFé${LINES.replace("7", "typed")}`);
    expect(readdirSync(join(workspace.dataDirectory, "operations"))).toEqual([]);
  });

  test.each([
    ["another line", LINES.replace("7", "typed"), 0],
    ["the planned line", LINES.replace("2", "2 typed"), 0],
    ["a file that it has written", LINES.replace("2", "agent").replace("7", "typed"), 1],
  ])("a failed editing tool records only what it wrote, despite a save of %s", async (_, savedText, changeCount) => {
    const { write, path, review, workspace } = createReviewFixture({ a: LINES });
    const finishEdit = await workspace.tracker.beginToolCall(review, { kind: "edit", paths: [path("a")] });
    const finishSave = await workspace.tracker.beginUserOperation([path("a")], 10);
    write("a", savedText);
    await finishSave();
    const plannedChanges = [{ path: path("a"), before: LINES, after: LINES.replace("2", "agent") }];
    expect(await finishEdit({ plannedChanges, hasFailed: true })).toHaveLength(changeCount);
    expect(review.files).toHaveLength(changeCount);
  });

  test("a save that cannot wait for a slow snapshot is still the user's", async () => {
    const { runCommand, write, path, listPendingNames, workspace } = createReviewFixture({ "mine.txt": "old\n" });
    await runCommand(async () => {
      const [name] = readdirSync(join(workspace.dataDirectory, "snapshots"));
      const finish = await withSnapshotLock(join(workspace.dataDirectory, "snapshots", name), async () => {
        const release = await workspace.tracker.beginUserOperation([path("mine.txt")], 10);
        write("mine.txt", "saved\n");
        return release;
      });
      await finish();
      write("agent.txt", "agent\n");
    });
    expect(listPendingNames()).toEqual(["agent.txt"]);
  });

  test("another process's edit and save during a command belong to their authors", async () => {
    const fixture = createReviewFixture({ "src/saved.txt": "old\n" });
    const nested = openWorkspace(fixture, { roots: [fixture.path("src")] });
    onTestFinished(() => nested.close());
    await fixture.runCommand(async () => {
      fixture.write("src/built.txt", "built\n");
      runInHost(fixture, { id: "task", script: "echo x > edited.txt", editedPath: fixture.path("edited.txt") });
      expect(nested.tracker.isCommandRunning).toBe(true);
      await nested.tracker.runUserOperation([fixture.path("src/saved.txt")], async () => {
        fixture.write("src/saved.txt", "mine\n");
      });
      await fixture.useChat("nested", nested).runCommand("echo x > src/nested.txt");
    });
    expect(fixture.listPendingNames()).toEqual(["src/built.txt"]);
    expect(fixture.useChat("task").listPendingNames()).toEqual(["edited.txt"]);
    expect(fixture.useChat("nested", nested).listPendingNames()).toEqual(["src/nested.txt"]);
    await fixture.undoAll();
    expect(readFileSync(fixture.path("src/saved.txt"), "utf8")).toBe("mine\n");
  });

  test.each(
    [
      [
        ["x", "uno"],
        ["y", "eins"],
      ],
      [
        ["x", "uno"],
        ["y", "one"],
      ],
      [
        ["x", "uno"],
        ["y", "eins"],
        ["x", "un"],
      ],
      [
        ["x", "uno"],
        ["y", "eins"],
        ["x", "uno"],
        ["y", "een"],
      ],
    ].map((edits) => [edits]),
  )("Undo All reverts chats that edited the same line: %j", async (edits) => {
    const { useChat, read, path, workspace } = createReviewFixture({ a: "one\n" });
    for (const [chat, text] of edits) {
      await useChat(chat).runEdit("a", `${text}\n`);
    }
    expect(await undoReviews(workspace.reviews.listActive(), [path("a")], workspace.roots)).toMatchObject(NO_ERRORS);
    expect(read("a")).toBe("one\n");
    expect(workspace.reviews.listPending()).toEqual([]);
  });

  test("Undo All deletes a file that one chat created and another extended", async () => {
    const { useChat, path, workspace } = createReviewFixture({});
    await useChat("x").runCommand("echo one >> a");
    await useChat("y").runCommand("echo two >> a");
    await undoReviews(workspace.reviews.listActive(), [path("a")], workspace.roots);
    expect(existsSync(path("a"))).toBe(false);
  });

  test("Undo All removes a directory that one chat created and another removed", async () => {
    const { useChat, readProjectTree, workspace } = createReviewFixture({});
    await useChat("x").runCommand("mkdir -p new/deep");
    await useChat("y").runCommand("rm -r new");
    await undoReviews(workspace.reviews.loadAll(), [], workspace.roots);
    expect(readProjectTree()).toEqual({});
  });

  test("a renamed file is not deleted while its previous path is occupied", async () => {
    const { runCommand, write, undoAll, read } = createReviewFixture({ old: "original\n" });
    await runCommand("mv old new");
    write("old", "mine\n");
    await undoAll();
    expect({ old: read("old"), new: read("new") }).toEqual({ old: "mine\n", new: "original\n" });
  });
});
