import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { code } from "../test/support/load.mjs";
import {
  createOpenCodeProject,
  editCall,
  GENERATIONS,
  ROOT,
  shellCall,
  toolCall,
  writeCall,
} from "../test/support/project";
import { startPillionClient } from "./workspace";

export async function runSandboxBenchmarks(options) {
  for (const generation of GENERATIONS) {
    for (const fileCount of [500, 5000]) {
      await measureOverhead(generation, fileCount, options);
    }
  }
  await countRequests(options);
}

/** Times one command, from the model's call to its next request, at `auto` and at `sandbox` in turn. */
async function measureOverhead(generation, fileCount, { runCount, recordSample }) {
  const project = await createOpenCodeProject(generation, { files: { ".gitignore": ".env\n", ".env": "A=1\n" } });
  for (let index = 0; index < fileCount; index++) {
    project.write(`src/m${index % 50}/file${index}.ts`, code(index));
  }
  execFileSync("git", ["init", "-q"], { cwd: project.root });
  const { model } = project;
  const client = startPillionClient(project);
  async function timeCommand(level, command) {
    client.chat.setApprovals(level);
    model.queue.push(shellCall(command));
    await client.runTurn("Run it");
    await client.workspace.tracker.waitUntilIdle();
    return model.requests.at(-1).at - model.requests.at(-2).at;
  }
  for (const [kind, command] of Object.entries({ command: "touch out.txt", "read-only command": "ls src" })) {
    // The run at index -1 is a warm-up, and is not recorded.
    for (let runIndex = -1; runIndex < runCount * 3; runIndex++) {
      const outsideMs = await timeCommand("auto", command);
      const insideMs = await timeCommand("sandbox", command);
      const metric = `Added by the sandbox to a ${kind}, ${fileCount} files, OpenCode ${generation}, ms`;
      if (runIndex >= 0) {
        recordSample(metric, "pillion", insideMs - outsideMs);
      }
    }
  }
  await client.close();
  project.remove();
}

/** Plays `FEATURE_CALLS` on a clone of this repository at `sandbox`, and allows each request but a connection. */
async function countRequests({ recordSample }) {
  const project = await createOpenCodeProject("2.x");
  execFileSync("git", ["clone", "-q", ROOT, project.root]);
  execFileSync("cp", ["-R", join(ROOT, "node_modules"), project.root]);
  project.writeAbsolute(join(project.home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
  const { chat, runTurn, close } = startPillionClient(project, { approvals: "sandbox" });
  let requestCount = 0;
  chat.transcript.onDidFlush(() => {
    for (const { id, kind, subject } of chat.state.requests) {
      requestCount++;
      console.error(`Request: ${subject}`);
      chat.controller.requests.submitAnswer(id, { type: kind === "fetch" ? "reject" : "allow" });
    }
  });
  project.model.queue.push(...FEATURE_CALLS);
  await runTurn("Add a function that formats byte counts, with tests.");
  const rows = chat.transcript.latestTurn.entries.filter(({ type }) => type === "tool");
  const failedRows = rows.filter(({ status, exit }) => status !== "done" || exit);
  await close();
  project.remove();
  if (rows.length !== FEATURE_CALLS.length || failedRows.length) {
    throw new Error(`${rows.length} calls ran, and these failed: ${JSON.stringify(failedRows)}`);
  }
  recordSample(`Requests in a feature task of ${rows.length} calls at sandbox`, "pillion", requestCount);
}

const SOURCE = "src/shared/byte-count.ts";
const TEST = "test/shared/byte-count.test.ts";
const RUN_TEST = `npx vitest run ${TEST}`;
const readCall = (path) => toolCall("read", { path });
const addCaseCall = (input, expected) => editCall(TEST, "test.each([\n", `test.each([\n  [${input}, "${expected}"],\n`);

/** A model-written task in the manner of an agent: explore, write, fail, fix, check, commit. */
const FEATURE_CALLS = [
  shellCall("ls -la"),
  shellCall("git status --short && git log --oneline -5"),
  readCall("README.md"),
  shellCall("cat package.json | grep -A 12 '\"scripts\"'"),
  shellCall("find src/shared test/shared -name '*.ts' | xargs wc -l"),
  toolCall("grep", { pattern: "1024", path: "src" }),
  shellCall("grep -rn 'MB' src --include='*.ts' | head -20"),
  toolCall("glob", { pattern: "test/shared/*.ts" }),
  readCall("src/shared/text.ts"),
  shellCall("sed -n '1,30p' test/shared/text.test.ts"),
  shellCall("cat vitest.config.mjs tsconfig.json"),
  shellCall("node --version && npm --version"),
  shellCall("npx vitest run test/shared/text.test.ts 2>&1 | tail -15"),
  writeCall(
    SOURCE,
    'const UNITS = ["B", "KB", "MB"];\n\nexport function formatByteCount(count: number): string {\n  const index = Math.floor(Math.log2(count) / 10);\n  return `${count / 1024 ** index} ${UNITS[index]}`;\n}\n',
  ),
  writeCall(
    TEST,
    'import { expect, test } from "vitest";\nimport { formatByteCount } from "../../src/shared/byte-count";\n\ntest.each([\n  [2048, "2 KB"],\n])("formats %d as %s", (count, expected) => {\n  expect(formatByteCount(count)).toBe(expected);\n});\n',
  ),
  shellCall(`${RUN_TEST} 2>&1 | tail -15`),
  addCaseCall(0, "0 B"),
  shellCall(`${RUN_TEST} 2>&1 | grep -A 6 FAIL`),
  shellCall('node -e "console.log(Math.log2(0), Math.floor(Math.log2(1) / 10))"'),
  readCall(SOURCE),
  editCall(SOURCE, "Math.log2(count)", "Math.log2(Math.max(count, 1))"),
  shellCall(RUN_TEST),
  addCaseCall(1500, "1.5 KB"),
  shellCall(`${RUN_TEST} > "$TMPDIR/test.log" 2>&1; grep -c FAIL "$TMPDIR/test.log"`),
  shellCall(`cat > scratch.mjs <<'EOF'\nconsole.log(Number((1500 / 1024).toFixed(1)));\nEOF\nnode scratch.mjs`),
  shellCall("rm scratch.mjs"),
  editCall(SOURCE, "count / 1024 ** index}", "Number((count / 1024 ** index).toFixed(1))}"),
  shellCall(`cd "$(git rev-parse --show-toplevel)" && ${RUN_TEST} 2>&1 | tail -8`),
  addCaseCall(3 * 1024 ** 3, "3 GB"),
  shellCall(`perl -pi -e 's/"MB"\\]/"MB", "GB"]/' ${SOURCE}`),
  shellCall(`grep -n UNITS ${SOURCE}`),
  shellCall(`for run in 1 2; do ${RUN_TEST} || exit 1; done`),
  shellCall("npx tsc -p . 2>&1 | head -20"),
  shellCall(`npx oxfmt ${SOURCE} ${TEST}`),
  shellCall(`npx oxlint ${SOURCE} ${TEST}`),
  shellCall("git diff --stat; git status --short"),
  readCall(SOURCE),
  editCall(SOURCE, "export function", "/** Formats `count` with one decimal at most. */\nexport function"),
  shellCall("npm run build"),
  shellCall("ls -la dist && du -sh dist"),
  shellCall("npm run build 2>&1 | tail -5 && node dist/cli.js --version"),
  shellCall("mkdir -p docs/notes && echo '# Byte counts' > docs/notes/bytes.md"),
  shellCall("mv docs/notes/bytes.md docs/bytes.md && rmdir docs/notes"),
  readCall("CHANGELOG.md"),
  editCall("CHANGELOG.md", "# Changelog\n", "# Changelog\n\n- Byte counts have a unit.\n"),
  shellCall("grep -rln formatByteCount src test"),
  shellCall("NO_COLOR=1 npx vitest run test/shared 2>&1 | tail -6"),
  shellCall("npx oxfmt --check src/shared test/shared"),
  shellCall("rm -rf dist"),
  shellCall("git diff | head -40"),
  shellCall('git add -A && git commit -m "Format byte counts"'),
  shellCall("git log --stat -1"),
];
