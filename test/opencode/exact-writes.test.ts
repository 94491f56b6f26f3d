import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { exportChat } from "../../src/core/chat/export";
import { PillionError } from "../../src/core/base/errors";
import { ALLOW, useOpenCode } from "../support/core";
import {
  toolCall,
  editCall,
  GENERATIONS,
  getMessagesByRole,
  shellCall,
  parallelToolCalls,
  writeCall,
} from "../support/project";

const PATCH_MODEL_SESSION = { chosen: { model: "lab/gpt-5" } };
const patchCall = (...lines) =>
  toolCall("patch", { patchText: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });

describe.each(GENERATIONS)("writes on OpenCode %s", (generation) => {
  const buffers = new Map();
  const editor = {
    tools: [],
    watchDiagnostics: async () => async () => {},
    getUnsavedText: (path) => buffers.get(path),
    async saveDirtyBuffers(paths) {
      for (const [path, text] of buffers) {
        if (paths.some((pathPrefix) => path.startsWith(pathPrefix))) {
          fixture.writeAbsolute(path, text);
          buffers.delete(path);
        }
      }
    },
  };
  const fixture = useOpenCode(generation, { editor });
  const getToolResults = () => getMessagesByRole(fixture.getLastRequest(), "tool");
  beforeEach(() => {
    buffers.clear();
    fixture.write("a.txt", "one\ntwo\nthree\nfour\nfive\n");
  });

  test("auto-approved edits apply literally and preserve the encoding, or fail with the cause", async () => {
    const latin1Bytes = Buffer.from("café\nold\n", "latin1");
    const block = "if (a) {\n  first();\n  second();\n  third();\n}\n";
    const cases = [
      {
        path: "dollars",
        before: "X X\n",
        args: { oldString: "X", newString: "$$HOME$&", replaceAll: true },
        expected: "$$HOME$& $$HOME$&\n",
      },
      {
        path: "crlf",
        before: "\uFEFFa\r\nb\r\n",
        args: { oldString: "a\nb", newString: "a\nc\nd" },
        expected: "\uFEFFa\r\nc\r\nd\r\n",
      },
      {
        path: "mixed",
        before: "a\nb\r\nc\nd\n",
        args: { oldString: "a\nb\nc", newString: "a\nB\nc" },
        expected: "a\nB\r\nc\nd\n",
      },
      {
        path: "indented",
        before: "\tif a:\n\t\tb\n",
        args: { oldString: "if a:\n  b", newString: "if a:\n  c" },
        expected: "\tif a:\n\t\tc\n",
      },
      {
        path: "omitted",
        before: block,
        args: { oldString: block.replace("  second();\n", ""), newString: "gone\n" },
        expected: block,
      },
      { path: "latin1", before: latin1Bytes, args: { oldString: "old", newString: "new" }, expected: latin1Bytes },
    ];
    for (const { path, before } of cases) {
      fixture.write(path, before);
    }
    fixture.queueReplies(parallelToolCalls(...cases.map(({ path, args }) => toolCall("edit", { path, ...args }))));
    await fixture.createChat({ approvals: "acceptEdits" }).runTurn("Edit");
    for (const { path, expected } of cases) {
      expect(readFileSync(fixture.path(path), "latin1"), path).toBe(Buffer.from(expected).toString("latin1"));
    }
    expect(getToolResults().join()).toMatch(/oldString was not found.*is not UTF-8 text/s);
  });

  test("a patch preserves CRLF and trailing blank lines, and applies every section for a file", async () => {
    fixture.write("p.txt", "a\r\nx\r\nb\r\nx\r\n");
    fixture.write("q.txt", "a\n\n");
    const updateHeader = "*** Update File: p.txt";
    fixture.queueReplies(
      patchCall(
        updateHeader,
        "@@ b",
        "-x",
        "+y",
        updateHeader,
        "@@",
        "+0",
        " a",
        "*** Update File: q.txt",
        "@@",
        "-a",
        "+b",
      ),
    );
    await fixture.createChat({ approvals: "acceptEdits", session: PATCH_MODEL_SESSION }).runTurn("Patch");
    expect([fixture.read("p.txt"), fixture.read("q.txt")]).toEqual(["0\r\na\r\nx\r\nb\r\ny\r\n", "b\n\n"]);
  });

  test("a tool call uses the same resolved path that was authorized", async () => {
    mkdirSync(join(fixture.home, "deep"));
    symlinkSync(join(fixture.home, "deep"), fixture.path("deep"));
    fixture.queueReplies(
      writeCall("~/note.txt", "x"),
      writeCall(`${fixture.root}/deep/../beside.txt`, "x"),
      toolCall("shell", { command: "touch made", workdir: "~/deep" }),
    );
    const { receivedRequests } = await fixture.createChat().runTurn("Write", ALLOW);
    expect(receivedRequests[0].diffs[0].path).toBe(join(fixture.home, "note.txt"));
    const paths = [join(fixture.home, "note.txt"), fixture.path("beside.txt"), join(fixture.home, "deep/made")];
    expect(paths.filter((path) => !existsSync(path))).toEqual([]);
    expect(existsSync(fixture.path("~"))).toBe(false);
  });

  test("denies an edit if a line was added inside oldString while its request was pending", async () => {
    const driver = fixture.createChat();
    const changedText = "one\ntwo\nmine\nthree\nfour\nfive\n";
    fixture.queueReplies(editCall("a.txt", "one\ntwo\nthree\nfour\nfive", "1"));
    await driver.runTurn("Edit", () => {
      fixture.write("a.txt", changedText);
      return ALLOW;
    });
    expect(fixture.read("a.txt")).toBe(changedText);
    expect(getToolResults().at(-1)).toContain("may have changed since you read it");
  });

  test("denies an edit if its symlink was retargeted while its request was pending", async () => {
    fixture.write("twin.txt", fixture.read("a.txt"));
    symlinkSync("a.txt", fixture.path("link.txt"));
    fixture.queueReplies(editCall("link.txt", "two", "2"));
    await fixture.createChat().runTurn("Edit", () => {
      rmSync(fixture.path("link.txt"));
      symlinkSync("twin.txt", fixture.path("link.txt"));
      return ALLOW;
    });
    expect(fixture.read("twin.txt") + fixture.read("a.txt")).not.toContain("2");
    expect(getToolResults().at(-1)).toContain("symbolic link");
  });

  test("parallel edits of one file all apply, except one whose approved lines another has changed", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(
      parallelToolCalls(
        editCall("a.txt", "one", "1"),
        editCall("a.txt", "five", "5"),
        editCall("a.txt", "thr", "THR"),
        editCall("a.txt", "ee", "EE"),
      ),
    );
    driver.send("Edit");
    for (const request of await driver.waitForRequests(4)) {
      driver.submitAnswer(request, ALLOW);
    }
    await driver.waitUntilIdle();
    expect(fixture.read("a.txt")).toMatch(/^1\ntwo\n(THRee|thrEE)\nfour\n5\n$/);
  });

  test("a rejected request saves no buffer", async () => {
    buffers.set(fixture.path("a.txt"), "unsaved\n");
    fixture.queueReplies(shellCall("exit 0"), editCall("a.txt", "unsaved", "x"), writeCall("a.txt", "x"));
    const { receivedRequests } = await fixture.createChat().runTurn("Go");
    expect(receivedRequests.map(({ diffs }) => diffs[0]?.lines[1])).toEqual([undefined, "-unsaved", "-unsaved"]);
    expect(fixture.read("a.txt")).toBe("one\ntwo\nthree\nfour\nfive\n");
  });

  test("typing elsewhere in the file does not make an approved edit stale", async () => {
    buffers.set(fixture.path("a.txt"), "unsaved\ntwo\n");
    fixture.queueReplies(editCall("a.txt", "two", "2"));
    await fixture.createChat().runTurn("Edit", () => {
      buffers.set(fixture.path("a.txt"), "unsaved, and more\nlines\ntwo\nend");
      return ALLOW;
    });
    expect(fixture.read("a.txt")).toBe("unsaved, and more\nlines\n2\nend");
  });

  test("a tool call fails with the tracker's error message if the previous file state cannot be stored", async () => {
    vi.spyOn(fixture.workspace.tracker, "beginToolCall").mockRejectedValueOnce(
      new PillionError("storage", "The disk is full."),
    );
    fixture.queueReplies(editCall("a.txt", "one", "1"), editCall("a.txt", "two", "2"));
    await fixture.createChat({ approvals: "auto" }).runTurn("Edit");
    expect(getToolResults()[0]).toContain("The disk is full.");
    expect(fixture.read("a.txt")).toBe("one\n2\nthree\nfour\nfive\n");
  });

  test("no line of a secret file is stored or exported", async () => {
    fixture.write(".env", "A=hush1\nB=hush2\nC=hush3\n");
    symlinkSync(".env", fixture.path("alias"));
    const editDriver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(
      editCall(".env", "hush2", "hush4"),
      editCall("alias", "hush3", "hush5"),
      editCall(".env", "hush6", "x"),
    );
    await editDriver.runTurn("Edit");
    expect(editDriver.getEntries("tool")[0].diffs).toMatchObject([{ added: 1, removed: 1, lines: [] }]);
    const patchDriver = fixture.createChat({ approvals: "auto", session: PATCH_MODEL_SESSION });
    fixture.queueReplies(
      patchCall("*** Update File: .env", "@@", "-hush7", "+x"),
      patchCall("*** Update File: .env", "*** Move to: moved.txt", "@@", "+D=1"),
    );
    await patchDriver.runTurn("Patch");
    expect(fixture.read("moved.txt")).toBe("A=hush1\nB=hush4\nC=hush5\nD=1\n");
    expect(JSON.stringify(fixture.getLastRequest())).not.toMatch(/hush[145]/);
    const storedTexts = readdirSync(join(fixture.workspace.storageDirectory, "chats"), {
      recursive: true,
      withFileTypes: true,
    })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
    const exportedTexts = [editDriver, patchDriver].map(({ chat }) =>
      exportChat("Title", chat.transcript.log, [fixture.root]),
    );
    expect(storedTexts.join()).toContain("moved.txt");
    expect([...storedTexts, ...exportedTexts].join()).not.toContain("hush");
  });

  test("edits of a secret file require approval and return the same result whether or not oldString matches", async () => {
    fixture.write(".env", "A=hush\n");
    fixture.queueReplies(editCall(".env", "A=h", "A=h"), editCall(".env", "A=x", "A=x"));
    const { receivedRequests } = await fixture.createChat({ approvals: "acceptEdits" }).runTurn("Guess");
    expect(receivedRequests).toHaveLength(2);
    expect(new Set(getToolResults()).size).toBe(1);
  });

  test("a subagent on another model requires approval, and a saved rule matches only that model", async () => {
    const driver = fixture.createChat({ approvals: "acceptEdits" });
    const runSubagent = async (model, answer) => {
      fixture.queueReplies(toolCall("subagent", { description: "Helper", prompt: "Go.", agent: "general", model }));
      return (await driver.runTurn("Delegate", answer)).receivedRequests.map(({ subject }) => subject);
    };
    expect(await runSubagent("lab/alpha")).toEqual([]);
    expect(await runSubagent("lab/beta", { type: "always", scope: 0 })).toEqual(["general (lab/beta)"]);
    expect(await runSubagent("lab/beta")).toEqual([]);
    expect(await runSubagent("lab/gamma")).toEqual(["general (lab/gamma)"]);
    expect(fixture.model.requests.map(({ model }) => model)).not.toContain("gamma");
  });
});
