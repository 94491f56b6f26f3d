// Runs test/host/suite.cjs inside an extension host: in code-server, and in desktop VS Code where that can be downloaded.
// With --desktop it runs only in desktop VS Code, and a failed download fails the run.
import { downloadAndUnzipVSCode, runTests } from "@vscode/test-electron";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startEditor, waitUntil } from "./editor.mjs";
import { createIsolatedEnv, createModelConfig, startModel } from "./scripted-model.mjs";
import { CACHE_DIRECTORY, DESKTOP_VERSION, GENERATIONS, ensureOpenCode, ROOT } from "./tools.mjs";

const SUITE_PATH = join(ROOT, "test/host/suite.cjs");
const isDesktopOnly = process.argv.includes("--desktop");

/** The suite writes its results to the file at `HOST_RESULT`, because code-server does not report its exit code. */
async function runSuite(editorName, generation, launchEditor) {
  const tempDirectory = mkdtempSync(join(tmpdir(), "ph-"));
  const projectDirectory = join(tempDirectory, "project");
  const resultPath = join(tempDirectory, "result.json");
  const model = await startModel(({ messages }) => {
    const editCall = {
      name: "edit",
      args: { path: join(projectDirectory, "a.txt"), oldString: "two", newString: "2" },
    };
    return messages.at(-1).role === "tool" ? { text: "Edited." } : { tools: [editCall] };
  });
  for (const directory of [projectDirectory, join(tempDirectory, ".config/opencode")]) {
    mkdirSync(directory, { recursive: true });
  }
  writeFileSync(join(projectDirectory, "a.txt"), "one\ntwo\n");
  writeFileSync(
    join(tempDirectory, ".config/opencode/opencode.json"),
    JSON.stringify(createModelConfig(model.url, { alpha: {} })),
  );
  try {
    await launchEditor({
      tempDirectory,
      projectDirectory,
      env: {
        ...createIsolatedEnv(tempDirectory),
        HOST_RESULT: resultPath,
        OPENCODE_BIN: ensureOpenCode(generation),
        PILLION_HOME: join(tempDirectory, "data"),
      },
    });
    const results = JSON.parse(readFileSync(resultPath, "utf8"));
    for (const { title, error } of results) {
      console.log(
        `${error ? "FAIL" : "ok  "} ${editorName}, OpenCode ${generation}: ${title}${error ? `\n${error}` : ""}`,
      );
    }
    if (!results.length || results.some(({ error }) => error)) {
      process.exitCode = 1;
    }
  } finally {
    model.close();
    rmSync(tempDirectory, { recursive: true, force: true, maxRetries: 10 });
  }
}

async function launchCodeServer({ projectDirectory, env }) {
  const createPayload = (host) =>
    Object.entries({ extensionDevelopmentPath: ROOT, extensionTestsPath: SUITE_PATH }).map(([key, path]) => [
      key,
      `vscode-remote://${host}${path}`,
    ]);
  const editor = await startEditor({
    vsix: [],
    env,
    query: (host) => ({ folder: projectDirectory, payload: JSON.stringify(createPayload(host)) }),
  });
  await waitUntil(() => existsSync(env.HOST_RESULT), "the suite's result", 120_000).finally(editor.stop);
}

/**
 * Returns the path of the desktop VS Code executable, downloading it if needed, or `undefined` if it cannot run here.
 */
async function resolveDesktopExecutable() {
  const cachePath = join(CACHE_DIRECTORY, "tools", "desktop");
  const isUpdateServerReachable = () =>
    fetch("https://update.code.visualstudio.com/", { method: "HEAD", signal: AbortSignal.timeout(5000) }).then(
      () => true,
      () => false,
    );
  const hasDisplay = process.platform !== "linux" || process.env.DISPLAY || process.env.WAYLAND_DISPLAY;
  if (isDesktopOnly || (hasDisplay && (existsSync(cachePath) || (await isUpdateServerReachable())))) {
    return downloadAndUnzipVSCode({ version: DESKTOP_VERSION, cachePath });
  }
  console.log(
    `NOT RUN in desktop VS Code: ${hasDisplay ? "it cannot be downloaded here" : "there is no display"}. Where it can run: npm run test:desktop`,
  );
  return undefined;
}

const vscodeExecutablePath = await resolveDesktopExecutable();
for (const generation of GENERATIONS) {
  if (!isDesktopOnly) {
    await runSuite("code-server", generation, launchCodeServer);
  }
  if (!vscodeExecutablePath) {
    continue;
  }
  await runSuite("desktop", generation, ({ tempDirectory, projectDirectory, env }) =>
    runTests({
      vscodeExecutablePath,
      extensionDevelopmentPath: ROOT,
      extensionTestsPath: SUITE_PATH,
      extensionTestsEnv: env,
      launchArgs: [projectDirectory, "--user-data-dir", join(tempDirectory, "editor")],
    }),
  );
}
