import { cpSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/core/base/settings";
import { getWorkspaceStorageDirectory } from "../../src/core/storage/data-directory";
import { Workspace } from "../../src/core/workspace";
import { ROOT, createTempProject } from "./project";

/** Creates a project with the version 1 fixture as its stored data, and one pending change of `a.txt`. */
export function createProjectWithStoredData() {
  const project = createTempProject({ "a.txt": "one\n2\n" });
  const storageDirectory = getWorkspaceStorageDirectory(project.env.PILLION_HOME, project.root);
  cpSync(join(ROOT, "test/fixtures/version-1/workspace"), storageDirectory, { recursive: true });
  for (const name of ["reviews/chat-1.json", "tasks/task-1.json", "workspace.json", "chats/chat-1/events.jsonl"]) {
    const file = join(storageDirectory, name);
    writeFileSync(file, readFileSync(file, "utf8").replaceAll('"/project', JSON.stringify(project.root).slice(0, -1)));
  }
  const workspaces = [];
  const warnings = [];
  onTestFinished(async () => {
    await Promise.all(workspaces.map((workspace) => workspace.close()));
    project.remove();
  });
  function openWorkspace(roots, workspaceFile) {
    const workspace = new Workspace({
      getRoots: () => roots,
      getWorkspaceFile: () => workspaceFile,
      env: project.env,
      distDirectory: join(ROOT, "dist"),
      version: "0.0.0",
      log: { info() {}, warn() {} },
      warn: (message) => warnings.push(message),
      getSettings: () => DEFAULT_SETTINGS,
    });
    workspaces.push(workspace);
    return workspace;
  }
  function createDirectory(name) {
    mkdirSync(join(project.base, name), { recursive: true });
    return join(project.base, name);
  }
  function moveRoot(name) {
    renameSync(project.root, join(project.base, name));
    return join(project.base, name);
  }
  return { ...project, storageDirectory, warnings, openWorkspace, createDirectory, moveRoot };
}

/** Asserts that `workspace` has all of the fixture's data, with its paths under `root`. Undoes the pending change. */
export async function expectAllData(workspace, root) {
  const file = join(root, "a.txt");
  const chat = workspace.chats.get(workspace.state.read().currentChat);
  const { entries } = chat.transcript.latestTurn;
  expect(chat.record).toMatchObject({ title: "A stored chat", draft: "half a thought" });
  expect([entries[0].attachments[0].path, entries[3].path, entries[3].diffs[0].path]).toEqual([file, file, file]);
  expect(await workspace.memory.listNotes()).toContainEqual(expect.objectContaining({ id: "note-1" }));
  expect(workspace.state.read().rules.flatMap(({ path }) => path ?? [])).toEqual([file, "/etc/hosts"]);
  expect(workspace.taskScheduler.list()).toMatchObject([{ id: "task-1", root }]);
  expect(chat.review.files.map(({ path }) => path)).toEqual([file]);
  await chat.review.undo([file]);
  expect(readFileSync(file, "utf8")).toBe("one\ntwo\n");
}
