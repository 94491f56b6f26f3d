import { cpSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addSavedRules } from "../../src/core/storage/workspace-state";
import { createProjectWithStoredData, expectAllData } from "../support/stored-data";

function expectNoData(workspace) {
  expect({ chats: workspace.chats.list(), rules: workspace.state.read().rules }).toEqual({ chats: [], rules: [] });
}

test.each([
  ["renamed", ({ moveRoot }) => moveRoot("renamed")],
  [
    "moved into a new directory of its old name",
    ({ moveRoot, root }) => {
      const temporaryRoot = moveRoot("temporary");
      mkdirSync(root);
      renameSync(temporaryRoot, join(root, "inner"));
      return join(root, "inner");
    },
  ],
  [
    "replaced by a symlink",
    ({ moveRoot, root }) => {
      const target = moveRoot("target");
      symlinkSync(target, root);
      return target;
    },
  ],
])("stored data is relocated when the root is %s", async (_, moveProject) => {
  const project = createProjectWithStoredData();
  const original = project.openWorkspace([project.root]);
  await original.close();
  const root = moveProject(project);
  const workspace = project.openWorkspace([root]);
  await expectAllData(workspace, root);
  expect(workspace.storage.projectId).toBe(original.storage.projectId);
  expect(project.warnings).toEqual([]);
});

test("a copy of the root has no stored data, even at the original's previous path", async () => {
  const { openWorkspace, root, base, moveRoot } = createProjectWithStoredData();
  await openWorkspace([root]).close();
  cpSync(root, join(base, "copy"), { recursive: true });
  const copy = openWorkspace([join(base, "copy")]);
  expectNoData(copy);
  expect(copy.storage.findDetachedData()).toEqual([]);
  const original = moveRoot("original");
  cpSync(original, root, { recursive: true });
  expectNoData(openWorkspace([root]));
  await expectAllData(openWorkspace([original]), original);
});

test("stored data is retained when roots are reordered, removed or renamed", async () => {
  const { openWorkspace, root, createDirectory, moveRoot } = createProjectWithStoredData();
  const secondRoot = createDirectory("second");
  const standalone = openWorkspace([secondRoot]);
  await addSavedRules(standalone.state, [{ kind: "edits" }]);
  await standalone.close();
  for (const roots of [[root, secondRoot], [secondRoot, root], [secondRoot]]) {
    const workspace = openWorkspace(roots, "file:///w.code-workspace");
    expect(workspace.chats.list()).toMatchObject([{ id: "chat-1" }]);
    await workspace.close();
  }
  expect(openWorkspace([secondRoot]).state.read().rules).toEqual([{ kind: "edits" }]);
  const renamedRoot = moveRoot("renamed");
  await expectAllData(openWorkspace([secondRoot, renamedRoot], "file:///w.code-workspace"), renamedRoot);
});

test("version 1 data of another root is suggested, and used after reattach", async () => {
  const { openWorkspace, root, createDirectory } = createProjectWithStoredData();
  const roots = [createDirectory("second"), root];
  const workspace = openWorkspace(roots);
  const suggestions = workspace.storage.findReattachSuggestions();
  expect(suggestions).toMatchObject([{ kind: "related", root }]);
  workspace.storage.reattach(suggestions[0].id);
  await workspace.close();
  await expectAllData(openWorkspace(roots), root);
});

test("version 1 data of a moved directory is only suggested, and reattach merges it with newer data", async () => {
  const { openWorkspace, root, createDirectory, moveRoot } = createProjectWithStoredData();
  createDirectory("elsewhere");
  const movedRoot = moveRoot("elsewhere/moved");
  const workspace = openWorkspace([movedRoot]);
  expectNoData(workspace);
  const suggestions = workspace.storage.findReattachSuggestions();
  expect(suggestions).toMatchObject([{ kind: "orphaned", root }]);
  workspace.storage.dismissReattachSuggestions(suggestions);
  expect(workspace.storage.findReattachSuggestions()).toEqual([]);
  await workspace.memory.saveNote("A later note", []);
  workspace.storage.reattach(suggestions[0].id);
  await expectAllData(workspace, movedRoot);
  expect(await workspace.memory.listNotes()).toHaveLength(2);
  expect(workspace.storage.findDetachedData()).toEqual([]);
});

test("relocation is deferred while another process has the data open", async () => {
  const { openWorkspace, root, moveRoot, warnings } = createProjectWithStoredData();
  const original = openWorkspace([root]);
  const movedRoot = moveRoot("moved");
  const concurrentWorkspace = openWorkspace([movedRoot]);
  expectNoData(concurrentWorkspace);
  expect(warnings).toEqual([expect.stringContaining("still uses that data")]);
  expect(original.chats.list()).toHaveLength(1);
  await Promise.all([original.close(), concurrentWorkspace.close()]);
  await expectAllData(openWorkspace([movedRoot]), movedRoot);
});

test("a file of a newer version prevents the whole relocation", async () => {
  const { openWorkspace, root, moveRoot, warnings, storageDirectory } = createProjectWithStoredData();
  await openWorkspace([root]).close();
  writeFileSync(join(storageDirectory, "notes.json"), '{"version":99}');
  const readTask = () => readFileSync(join(storageDirectory, "tasks/task-1.json"), "utf8");
  const originalTask = readTask();
  expectNoData(openWorkspace([moveRoot("moved")]));
  expect(warnings).toEqual([expect.stringContaining("newer Pillion")]);
  expect(readTask()).toBe(originalTask);
});
