import { expect, test } from "vitest";
import manifest from "../../package.json";
import { CONTRIBUTED_COMMAND_IDS } from "../../src/vscode/command-map";

test("the command map has exactly the commands that package.json contributes", () => {
  // The menus of a chat use aliases with the prefix `sideBar.` or `tab.`.
  const manifestIds = manifest.contributes.commands.map(({ command }) =>
    command.replace(/^pillion\.((sideBar|tab)\.)?/, ""),
  );
  expect(new Set(CONTRIBUTED_COMMAND_IDS)).toEqual(new Set(manifestIds));
});
