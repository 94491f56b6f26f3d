import { buildSync } from "esbuild";
import { execSync, spawnSync } from "node:child_process";
import { lstatSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { createFakeWorkspace } from "./core";
import { ROOT } from "./project";

export const GIT = "git -c user.name=T -c user.email=t@example.com";

/** Real files and real git. The agent's tool calls are made directly on the tracker. */
export function createReviewFixture(files, options) {
  const project = createFakeWorkspace({ files, ...options });
  const runShell = (script) =>
    execSync(script, { cwd: project.root, env: project.env, encoding: "utf8", stdio: "pipe" });
  const useChat = (id, { tracker, reviews } = project.workspace) => {
    const review = reviews.getReview(id);
    const runTool = async (action, job) => {
      const finish = await tracker.beginToolCall(review, action);
      await job();
      await finish();
      await tracker.waitUntilIdle();
    };
    return {
      review,
      runEdit: (name, content) =>
        runTool({ kind: "edit", paths: [project.path(name)] }, () => project.write(name, content)),
      runCommand: (script) =>
        runTool(
          { kind: "command", command: String(script) },
          typeof script === "string" ? () => runShell(script) : script,
        ),
      listPendingNames: () => review.files.map(({ path }) => path.slice(project.root.length + 1)).sort(),
      listUnrestorable: () =>
        review.unrestorablePaths.map(({ path, reason }) => `${path.slice(project.root.length + 1)} ${reason}`).sort(),
      undoAll: () => review.undo(review.files.map(({ path }) => path)),
    };
  };
  return { ...project, runShell, useChat, readProjectTree: () => readTree(project.root), ...useChat("chat") };
}

/** Describes every entry under `directory`, by relative path, with none of Pillion's code. */
export function readTree(directory, excludedNames = [], prefix = "") {
  const tree = {};
  for (const name of readdirSync(directory).filter((entry) => !excludedNames.includes(entry))) {
    const path = join(directory, name);
    const stats = lstatSync(path);
    const mode = stats.mode.toString(8);
    if (stats.isDirectory()) {
      tree[prefix + name] = `directory ${mode}`;
      Object.assign(tree, readTree(path, excludedNames, `${prefix}${name}/`));
    } else if (stats.isSymbolicLink()) {
      tree[prefix + name] = `link ${readlinkSync(path)}`;
    } else {
      tree[prefix + name] = `file ${mode} ${stats.size > 1024 ** 2 ? stats.size : readFileSync(path, "latin1")}`;
    }
  }
  return tree;
}

/**
 * Returns a function that runs one job of `review-host.ts` in a process of its own. `fileSizeLimit`, in blocks of 512
 * bytes, makes larger writes fail as on a full disk.
 */
export function useReviewHost() {
  const directory = mkdtempSync(join(tmpdir(), "pt-host-"));
  const outfile = join(directory, "host.cjs");
  beforeAll(() => {
    const entryPoints = [join(ROOT, "test/support/review-host.ts")];
    buildSync({ entryPoints, outfile, bundle: true, minify: true, platform: "node", mainFields: ["module", "main"] });
  });
  afterAll(() => rmSync(directory, { recursive: true }));
  return ({ root, env, workspace }, job, fileSizeLimit = "unlimited") => {
    const argument = JSON.stringify({
      root,
      data: workspace.dataDirectory,
      storage: workspace.storageDirectory,
      id: "chat",
      ...job,
    });
    const script = `ulimit -S -f ${fileSizeLimit}; exec "$@"`;
    const { stdout, signal } = spawnSync("sh", ["-c", script, "sh", process.execPath, outfile, argument], {
      cwd: root,
      env,
      encoding: "utf8",
    });
    return { signal, result: stdout ? JSON.parse(stdout) : undefined };
  };
}
