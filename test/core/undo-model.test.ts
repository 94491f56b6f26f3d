// UNDO_MODEL_RUNS and UNDO_MODEL_SEED select a longer or another run.
import fc from "fast-check";
import { spawnSync } from "node:child_process";
import { cpSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { getBaseText } from "../../src/core/review/tracked-file";
import { undoReviews } from "../../src/core/review/undo-all";
import { openWorkspace } from "../support/core";
import { createTempProject } from "../support/project";
import { assertProperty } from "../support/property";
import { GIT, readTree, useReviewHost } from "../support/review";

const RUN_COUNT = Number(process.env.UNDO_MODEL_RUNS ?? 60);
const FILES = ["a", "b", "d/c", "d/e/f", "long"];
const PATHS = [...FILES, "d", "d/e", "new", "new/g", "link", "local"];
const IGNORED_CONTENT = "the only copy";

const path = fc.constantFrom(...PATHS);
const createCommand = (weight, template) => ({
  weight,
  arbitrary: fc.tuple(path, path, fc.nat(999)).map((values) => template(...values)),
});
const command = fc.oneof(
  createCommand(4, (source, target) => `mv ${source} ${target}`),
  createCommand(2, (source, target) => `mv ${source} ${target} && ln -s "$PWD/${target}" ${source}`),
  createCommand(3, (source) => `rm -rf ${source}`),
  createCommand(2, (source, target) => `ln -s ${source} ${target}`),
  createCommand(1, (source, target) => `cp -RP ${source} ${target}`),
  createCommand(1, (source) => `mkdir -p ${source}`),
  createCommand(2, (source, _, number) => `chmod ${[700, 755, 750][number % 3]} ${source}`),
  createCommand(4, (source, _, number) => `sed -i '${4 + (number % 4)}s/.*/agent ${number}/' ${source}`),
  createCommand(2, (source, _, number) => `echo agent ${number} >> ${source}`),
  createCommand(1, (source) => `echo /${source} >> .gitignore`),
  createCommand(1, () => "rm -f .gitignore"),
  createCommand(1, (source) => `truncate -s 11M ${source}`),
  createCommand(1, (source) => `truncate -s 20 ${source}`),
  createCommand(1, (_, __, number) => `${GIT} stash -q${number % 2 ? "u" : ""}`),
  createCommand(1, () => "git stash pop -q"),
  createCommand(1, (source) => `git checkout -q -- ${source}`),
  createCommand(1, (_, __, number) => `git checkout -q ${number % 2 ? "main" : "other"}`),
);
const script = fc.array(command, { minLength: 1, maxLength: 2 }).map((commands) => commands.join("; "));
const chat = fc.constantFrom("chat", "chat", "chat", "second");
const fileSizeLimit = fc.constantFrom(0, 2, 16, 40);
const createStep = (weight, type, fields) => ({ weight, arbitrary: fc.record({ type: fc.constant(type), ...fields }) });
const step = fc.oneof(
  createStep(30, "command", { script, chat }),
  createStep(10, "edit", { path, chat }),
  createStep(10, "user edit", { path }),
  createStep(4, "user edit during command", { path, script }),
  createStep(2, "kill", { script }),
  createStep(1, "command on full disk", { script, fileSizeLimit }),
  createStep(1, "undo on full disk", { fileSizeLimit }),
);

const runInHost = useReviewHost();
let template;
beforeAll(() => {
  const createLines = (name) =>
    Array.from({ length: name === "long" ? 2000 : 8 }, (_, line) => `${name} line ${line}\n`);
  const files = Object.fromEntries(FILES.map((name) => [name, createLines(name).join("")]));
  template = createTempProject({ ...files, ".gitignore": "/local\n", local: `${IGNORED_CONTENT}\n`, branch: "main\n" });
  const setup = `ln -s a link; git init -q -b main --template=; git add .; ${GIT} commit -qm main
    git checkout -qb other; echo other > branch; ${GIT} commit -qam other; git checkout -q main`;
  expect(runScript(template, setup).status).toBe(0);
});
afterAll(() => template.remove());

function runScript({ root, env }, text) {
  return spawnSync("sh", ["-c", text], { cwd: root, env });
}

function isDirectlyReachable(file) {
  try {
    return realpathSync(dirname(file)) === dirname(file) && lstatSync(dirname(file)).isDirectory();
  } catch {
    return false;
  }
}

/** Returns the user's edit of `name` in the project and in the oracle, or `undefined` if it would overlap the agent's. */
function planUserEdit(roots, name, text) {
  const files = roots.map((root) => join(root, name));
  const states = roots.map((root) => readTree(root, [".git"])[name]);
  if (!files.every(isDirectlyReachable)) {
    return undefined;
  }
  if (states.every((state) => state === undefined)) {
    return () => files.forEach((file) => writeFileSync(file, `${text}\n`));
  }
  const contents = states.map((state) => /^file \d+ ((?:.*\n){3}[^\0]*)$/.exec(state ?? "")?.[1].split("\n"));
  const [actualHead, expectedHead] = contents.map((lines) => lines?.slice(0, 3).join());
  if (actualHead === undefined || actualHead !== expectedHead) {
    return undefined;
  }
  return () => files.forEach((file, index) => writeFileSync(file, contents[index].with(1, text).join("\n")));
}

async function runSequence(steps, project, workspace) {
  const { tracker, reviews } = workspace;
  const oracleRoot = join(project.base, "oracle");
  const roots = [project.root, oracleRoot];
  const announced = [];
  const collectAnnouncements = async () => {
    for (const review of reviews.loadAll()) {
      await review.refresh();
      announced.push(
        ...[...review.unrestorablePaths, ...review.files.filter(({ overlap }) => overlap)].map((entry) => entry.path),
      );
    }
  };
  const runTool = async (id, action, job) => {
    const finish = await tracker.beginToolCall(reviews.getReview(id), action);
    await job();
    await finish();
    await tracker.waitUntilIdle();
  };
  for (const [index, { type, script, path, chat = "chat", fileSizeLimit }] of steps.entries()) {
    const file = project.path(path ?? "");
    if (type === "command" || type === "user edit during command") {
      await runTool(chat, { kind: "command", command: script }, async () => {
        runScript(project, script);
        const applyEdit = path && planUserEdit(roots, path, `user ${index}`);
        if (applyEdit) {
          await tracker.runUserOperation([file], async () => applyEdit());
        }
      });
    } else if (type === "edit") {
      await runTool(chat, { kind: "edit", paths: [file] }, () => {
        runScript(project, `mkdir -p ${dirname(path)}; echo edit ${index} >> ${path}`);
      });
    } else if (type === "user edit") {
      planUserEdit(roots, path, `user ${index}`)?.();
    } else {
      await collectAnnouncements();
      runInHost({ ...project, workspace }, { script, kill: type === "kill" }, fileSizeLimit);
      await tracker.recoverAbandonedOperations();
      reviews.loadAll();
    }
  }
  // The content of a branch that the agent checked out is not the agent's change.
  const branch = runScript(project, "git show HEAD:branch").stdout;
  writeFileSync(join(oracleRoot, "branch"), branch);

  await collectAnnouncements();
  const readAllContent = () => Object.values(readTree(project.root, [".git"])).join();
  const hadIgnoredContent = readAllContent().includes(IGNORED_CONTENT);
  const pendingPaths = reviews.listPending().flatMap(({ files }) => files.map((entry) => entry.path));
  const { failed } = await undoReviews(reviews.loadAll(), pendingPaths, workspace.roots);
  // A renamed file stays if its earlier name is marked as overlapping.
  announced.push(...failed.filter(({ reason }) => reason.includes("earlier name")).map((entry) => entry.path));

  const scripts = steps.map((entry) => `${entry.script} ${entry.path}`).join();
  const [actual, expected] = roots.map((root) => readTree(root, [".git"]));
  // Without an ignored or oversized file there is nothing to announce, so the tree must be exact.
  const hasUnstoredFiles = /local|gitignore|11M|stash -qu/.test(scripts);
  const ignoredPaths = Array.from(scripts.matchAll(/echo \/(\S+) >> \.gitignore/g), ([, name]) => project.path(name));
  const exemptPaths = hasUnstoredFiles ? [...announced, ...ignoredPaths] : [];
  const isExempt = (name) =>
    (hasUnstoredFiles && name.endsWith(".recovered")) ||
    exemptPaths.some(
      (exempt) => `${project.path(name)}/`.startsWith(`${exempt}/`) || exempt.startsWith(`${project.path(name)}/`),
    );
  const omitExempt = (tree) => Object.fromEntries(Object.entries(tree).filter(([name]) => !isExempt(name)));
  expect(omitExempt(actual)).toEqual(omitExempt(expected));
  // A copy, or a rename that the same command rewrites, cannot be told from a file that the agent wrote.
  if (hadIgnoredContent && !/cp -RP local|mv local [^,]*; (sed|cp|git)|sed [^,]* local; mv local/.test(scripts)) {
    // If its path is occupied again, the content stays in Review, as the left side of an overlapping change.
    const pendingBaseTexts = reviews
      .listPending()
      .flatMap(({ files, store }) => files.map((entry) => getBaseText(store.readTrackedFile(entry))));
    expect([readAllContent(), ...pendingBaseTexts].join(), "the only copy of an ignored file").toContain(
      IGNORED_CONTENT,
    );
  }
}

test(
  "after Undo All the tree equals a copy with only the user's edits, except for paths reported beforehand",
  () =>
    assertProperty(
      fc.array(step, { minLength: 1, maxLength: 6 }),
      async (steps) => {
        const project = createTempProject();
        mkdirSync(join(project.base, "oracle"));
        cpSync(template.root, project.root, { recursive: true, verbatimSymlinks: true });
        cpSync(template.root, join(project.base, "oracle"), {
          recursive: true,
          verbatimSymlinks: true,
          filter: (source) => !source.endsWith(".git"),
        });
        const workspace = openWorkspace(project);
        try {
          await runSequence(steps, project, workspace);
        } finally {
          await workspace.close();
          rmSync(project.base, { recursive: true, force: true });
        }
      },
      { numRuns: RUN_COUNT, interruptAfterTimeLimit: undefined, seed: Number(process.env.UNDO_MODEL_SEED ?? 1) },
    ),
  Math.max(RUN_COUNT * 5000, 120_000),
);
