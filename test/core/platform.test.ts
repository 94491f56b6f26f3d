import { win32 } from "node:path";
import { expect, test } from "vitest";
import { findExecutable, resolveExecutableOrThrow } from "../../src/core/process/find-executable";
import { selectDialect } from "../../src/core/opencode/version";
import { createOpenCodeEnvironment } from "../../src/core/opencode/environment";
import { buildTreeKillCommand } from "../../src/core/process/process-tree";
import { parseMarkedPids } from "../../src/core/process/process-marker";
import { PathIndex } from "../../src/core/chat/path-index";
import { isPathInside } from "../../src/core/base/paths";
import { getDataDirectory } from "../../src/core/storage/data-directory";

const createHostPlatform = (platform, home, env, ...files) => ({
  platform,
  home,
  env,
  isExecutable: (file) => files.includes(file),
});
const NPM_DIRECTORY = "C:\\Users\\Zoë Q\\AppData\\Roaming\\npm";

test("on Windows, findExecutable prefers the .cmd shim to the shell script, and reads PATH case-insensitively", () => {
  const files = [`${NPM_DIRECTORY}\\opencode`, `${NPM_DIRECTORY}\\opencode.cmd`];
  expect(
    findExecutable("opencode", createHostPlatform("win32", "C:\\Other", { Path: `.;"${NPM_DIRECTORY}"` }, ...files)),
  ).toBe(files[1]);
  expect(findExecutable("opencode", createHostPlatform("win32", "C:\\Users\\Zoë Q", {}, ...files))).toBe(files[1]);
  expect(findExecutable(`"${NPM_DIRECTORY}\\opencode"`, createHostPlatform("win32", "C:\\Other", {}, ...files))).toBe(
    files[1],
  );
});

test("on macOS, findExecutable searches PATH, then the common install directories", () => {
  const files = ["/custom/opencode", "/Users/z/.opencode/bin/opencode", "/opt/homebrew/bin/opencode"];
  const foundPaths = files.map((_, startIndex) =>
    findExecutable(
      "opencode",
      createHostPlatform("darwin", "/Users/z", { PATH: "/usr/bin:/custom" }, ...files.slice(startIndex)),
    ),
  );
  expect(foundPaths).toEqual(files);
  expect(findExecutable("~/.opencode/bin/opencode", createHostPlatform("darwin", "/Users/z", {}, ...files))).toBe(
    files[1],
  );
});

test("findExecutable never resolves a path against the working directory", () => {
  const hostPlatform = {
    platform: "linux",
    home: "/h",
    env: { PATH: ":.:node_modules/.bin" },
    isExecutable: (file) => !file.startsWith("/"),
  };
  expect([findExecutable("opencode", hostPlatform), findExecutable("./opencode", hostPlatform)]).toEqual([
    undefined,
    undefined,
  ]);
  expect(() => resolveExecutableOrThrow("OpenCode", "opencode", hostPlatform)).toThrow(
    expect.objectContaining({ detail: expect.stringContaining("/h/.opencode/bin"), remedies: ["install", "locate"] }),
  );
});

test("buildTreeKillCommand uses taskkill under SystemRoot, and parseMarkedPids parses the ps output of macOS", () => {
  expect(buildTreeKillCommand(42, { SystemRoot: "D:\\Win" })).toEqual([
    "D:\\Win\\System32\\taskkill.exe",
    "/pid",
    "42",
    "/T",
    "/F",
  ]);
  expect(parseMarkedPids("  12 sleep 9 HOME=/h RUN_a=1\n 345 node RUN_b=1\n6789 sh X_RUN_a=1\n", "RUN_a")).toEqual([
    12,
  ]);
});

test("isPathInside compares Windows paths case-insensitively, and distinguishes drives", () => {
  expect(
    ["c:\\WS\\a", "C:\\ws2\\a", "D:\\ws\\a", "C:\\ws\\..x"].map((path) => isPathInside("C:\\ws", path, win32)),
  ).toEqual([true, false, false, true]);
});

test("getDataDirectory follows the platform's convention, unless PILLION_HOME is set", () => {
  expect(getDataDirectory({}, "darwin", "/Users/z")).toBe("/Users/z/Library/Application Support/Pillion");
  expect(getDataDirectory({ LOCALAPPDATA: "C:\\L" }, "win32", "C:\\U")).toBe("C:\\L\\Pillion");
  expect(getDataDirectory({ XDG_DATA_HOME: "relative" }, "linux", "/h")).toBe("/h/.local/share/pillion");
  expect(getDataDirectory({ PILLION_HOME: "/elsewhere" }, "linux", "/h")).toBe("/elsewhere");
});

test("Pillion's launch variables override inherited ones, keep the user's config, and are reverted for commands", () => {
  const inherited = {
    OPENCODE_CLIENT: "cli",
    OPENCODE_ENABLE_QUESTION_TOOL: "1",
    OPENCODE_SERVER_PASSWORD: "",
    OPENCODE_CONFIG_CONTENT: '{"model":"a/b","plugin":["theirs"],}',
  };
  const createEnvironment = () => createOpenCodeEnvironment(inherited, "/dist", { address: "a", token: "t" }, "/lock");
  const { env, shellEnv } = createEnvironment();
  expect(env).toMatchObject({
    OPENCODE_CLIENT: "acp",
    OPENCODE_ENABLE_QUESTION_TOOL: "false",
    OPENCODE_SERVER_PASSWORD: expect.stringMatching(/^\w{48}$/),
  });
  expect(env.OPENCODE_SERVER_PASSWORD).not.toBe(createEnvironment().env.OPENCODE_SERVER_PASSWORD);
  expect(JSON.parse(env.OPENCODE_CONFIG_CONTENT)).toMatchObject({
    model: "a/b",
    plugin: ["theirs", expect.stringMatching(/^file:.*companion$/)],
  });
  expect(shellEnv).toMatchObject({ ...inherited, PILLION_COMPANION: null });
});

test("selectDialect selects by version, and throws for an unsupported version", () => {
  expect(
    ["1.19.5", "1.20.0", "opencode v2.2.5", "3.0.0"].map((version) => selectDialect(version).credentialStore),
  ).toEqual(["file", "file", "database", "database"]);
  expect(() => selectDialect("1.18.20")).toThrow(/too old/);
});

test("PathIndex fuzzy-matches files, directories and root names", async () => {
  const index = await PathIndex.build(
    ["/a/src/main.ts", "/b/src/main.ts", "/b/docs/Résumé.md", "/a/src/userProfileCard.tsx"],
    ["/a", "/b"],
  );
  const findBestPath = (query) => index.search(query, 1)[0]?.path;
  expect(["b/main", "resume", "upcard", "docs", "zzz"].map(findBestPath)).toEqual([
    "/b/src/main.ts",
    "/b/docs/Résumé.md",
    "/a/src/userProfileCard.tsx",
    "/b/docs",
    undefined,
  ]);
});
