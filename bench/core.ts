// The scenarios that need no editor. bench/run.mjs bundles this file.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { PathIndex } from "../src/core/chat/path-index";
import { code, section } from "../test/support/load.mjs";
import { toolCall, GENERATIONS, createOpenCodeProject, ROOT, createTempProject } from "../test/support/project";
import { startMinimalClient } from "./minimal-client.mjs";
import { runSandboxBenchmarks } from "./sandbox";
import { openWorkspace, startPillionClient } from "./workspace";

export { createOpenCodeProject };

const TURNS_PER_CHAT = 20;

/** Returns the duration of `operation` in milliseconds. */
async function measureMs(operation) {
  const startTime = performance.now();
  await operation();
  return performance.now() - startTime;
}

function createEnvWithEmptyPlugin({ env, base, writeAbsolute }) {
  writeAbsolute(join(base, "empty/index.js"), "export default { id: 'empty', server: async () => ({}), setup() {} };");
  const OPENCODE_CONFIG_CONTENT = JSON.stringify({ plugin: [pathToFileURL(join(base, "empty")).href] });
  return { ...env, OPENCODE_CONFIG_CONTENT, npm_config_fetch_retries: "0" };
}

async function measureAgainstBaseline(generation, { runCount, recordSample }) {
  const project = await createOpenCodeProject(generation, { files: { "a.txt": "a\n" } });
  const { model } = project;
  const baselineEnv = createEnvWithEmptyPlugin(project);
  const runScript = (env, script, ...args) =>
    promisify(execFile)(process.execPath, [join(ROOT, script), ...args], { env, cwd: project.root });
  const clients = {
    floor: {
      start: () => startMinimalClient(baselineEnv, project.root),
      runCommand: () => runScript(baselineEnv, "bench/minimal-client.mjs", "Hello"),
    },
    pillion: {
      start: () => startPillionClient(project),
      runCommand: () => runScript(project.env, "dist/cli.js", "intern", project.root, "Hello"),
    },
  };
  // The run at index -1 is a warm-up, and is not recorded.
  for (let runIndex = -1; runIndex < runCount + 2; runIndex++) {
    for (const [subject, { start, runCommand }] of Object.entries(clients)) {
      const recordMetric = (metric, value) => {
        if (runIndex >= 0) {
          recordSample(`${metric}, OpenCode ${generation}, ms`, subject, value);
        }
      };
      const startTime = performance.now();
      const client = await start();
      await client.runTurn("Hello");
      recordMetric("Cold start to the end of an instant reply", performance.now() - startTime);
      for (let turnIndex = 0; turnIndex < 5; turnIndex++) {
        const submitTime = performance.now();
        await client.runTurn("Again");
        recordMetric("Enter to provider request", model.requests.at(-1).at - submitTime);
      }
      await client.close();
      recordMetric("`pillion intern`", await measureMs(runCommand));
    }
  }
  const client = startPillionClient(project, { fallbackModels: ["lab/beta"] });
  await client.runTurn("Warm");
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    client.workspace.cooldowns.clearCooldown("lab/alpha");
    model.queue.push(toolCall("read", { path: project.path("a.txt") }), { status: 429 });
    await client.runTurn("Fail");
    recordSample(
      `Refusal to the fallback's request, OpenCode ${generation}, ms`,
      "pillion",
      model.requests.at(-1).at - model.requests.at(-2).at,
    );
  }
  await client.close();
  project.remove();
}

async function measureRepository(fileCount, recordMetric, runCount) {
  const project = createTempProject();
  const relativePaths = Array.from(
    { length: fileCount },
    (_, index) =>
      `packages/p${index % 97}/src/m${index % 13}/${["user", "order", "cart"][index % 3]}Handler${index}.ts`,
  );
  for (const [index, relativePath] of relativePaths.entries()) {
    project.write(relativePath, code(index));
  }
  const workspace = openWorkspace(project);
  const { tracker } = workspace;
  const review = workspace.reviews.getReview("bench");
  const trackChanges = async (action, changeFiles) => {
    const finishTracking = await tracker.beginToolCall(review, action);
    changeFiles();
    await finishTracking();
    await tracker.waitUntilIdle();
  };
  const fileCountLabel = `${fileCount.toLocaleString("en")} files`;
  recordMetric(
    `First checkpoint, in the background, ${fileCountLabel}`,
    await measureMs(() => tracker.preloadSnapshots()),
  );
  const pathIndex = await PathIndex.build(relativePaths.map(project.path), [project.root]);
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    let finishTracking;
    recordMetric(
      `Checkpoint that holds back a command, ${fileCountLabel}`,
      await measureMs(async () => {
        finishTracking = await tracker.beginToolCall(review, { kind: "command", command: "" });
      }),
    );
    project.write(relativePaths[0], `// ${runIndex}\n`);
    recordMetric(
      `Checkpoint after it, beside the model's call, ${fileCountLabel}`,
      await measureMs(() => finishTracking().then(() => tracker.waitUntilIdle())),
    );
    const searchDurationsMs = [];
    for (const query of ["c", "ca", "crt", "p5/ordhan", "zq"]) {
      searchDurationsMs.push(await measureMs(() => pathIndex.search(query, 20)));
    }
    recordMetric(`Slowest keystroke of an @ search, ${fileCountLabel}`, Math.max(...searchDurationsMs));
    const changedPaths = relativePaths.slice(0, fileCount / 100);
    recordMetric(
      `Record ${changedPaths.length} changed files`,
      await measureMs(() =>
        trackChanges({ kind: "command", command: "" }, () =>
          changedPaths.forEach((relativePath) => project.write(relativePath, `${project.read(relativePath)}// more\n`)),
        ),
      ),
    );
    recordMetric(
      `Undo ${changedPaths.length} files`,
      await measureMs(() => review.undo(changedPaths.map(project.path))),
    );
    const lines = Array.from({ length: fileCount * 0.4 }, (_, index) =>
      index % 7 ? `const value${index} = ${index};\n` : "}\n",
    );
    project.write("long.ts", lines.join(""));
    const editedText = lines.map((line, index) => (index % 100 ? line : `// changed ${index}\n`)).join("");
    recordMetric(
      `Hunks of a ${lines.length.toLocaleString("en")}-line file`,
      await measureMs(() =>
        trackChanges({ kind: "edit", paths: [project.path("long.ts")] }, () => project.write("long.ts", editedText)),
      ),
    );
    await review.keep([project.path("long.ts")]);
  }
  await workspace.close();
  project.remove();
}

async function measureHistory(itemCount, recordMetric, runCount) {
  const project = createTempProject();
  const workspace = openWorkspace(project);
  const { chats, search, memory } = workspace;
  for (let chatIndex = 0; chatIndex < itemCount / TURNS_PER_CHAT; chatIndex++) {
    const createTurnEvents = (index) => [
      { type: "turn", id: `t${index}`, at: index },
      { type: "text", id: "m", text: section(chatIndex * TURNS_PER_CHAT + index) },
      { type: "end", outcome: "done", at: index },
    ];
    chats
      .getChatLog(chats.create({}))
      .append(Array.from({ length: TURNS_PER_CHAT }, (_, index) => createTurnEvents(index)).flat());
  }
  const notes = Array.from({ length: itemCount }, (_, index) => ({
    id: String(index),
    text: `Note ${index}: module m${index}.ts rounds its totals.`,
    files: [],
    at: index,
  }));
  project.writeAbsolute(join(workspace.storageDirectory, "notes.json"), { version: 1, notes });
  const countLabel = itemCount.toLocaleString("en");
  recordMetric(
    `First history search, ${countLabel} turns`,
    await measureMs(() => search.search("running total", { match: "all" })),
  );
  recordMetric(`Memory for a first turn, ${countLabel} notes`, await measureMs(() => memory.getSessionContext("s")));
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    recordMetric(
      `Later history search, ${countLabel} turns`,
      await measureMs(() => search.search(`step${runIndex + 7} reads`, { match: "all" })),
    );
    recordMetric(
      `Memory for a file, ${countLabel} notes`,
      await measureMs(() => memory.getFileNotes("s", [project.path(`m${runIndex}.ts`)])),
    );
  }
  await workspace.close();
  project.remove();
}

export async function runCoreBenchmarks(options) {
  const { runCount, recordSample, isSelected } = options;
  const recordMetric = (metric, value) => recordSample(`${metric}, ms`, "pillion", value);
  if (isSelected("OpenCode")) {
    for (const generation of GENERATIONS) {
      await measureAgainstBaseline(generation, options);
    }
  }
  if (isSelected("Sandbox")) {
    await runSandboxBenchmarks(options);
  }
  if (isSelected("Checkpoints")) {
    for (const fileCount of [5000, 50_000]) {
      await measureRepository(fileCount, recordMetric, runCount);
    }
  }
  if (isSelected("History search")) {
    for (const itemCount of [1000, 10_000]) {
      await measureHistory(itemCount, recordMetric, runCount);
    }
  }
}
