import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { getWorkspaceStorageDirectory } from "../../src/core/storage/data-directory";
import { FAKE_AGENT } from "../support/core";
import { useEditor } from "../support/editor";
import { ROOT } from "../support/project";

const ui = useEditor(undefined, {
  files: {
    "one/a.txt": "a\n",
    "two/b.txt": "b\n",
    "both.code-workspace": { folders: [{ path: "one" }, { path: "two" }] },
  },
  settings: { "pillion.defaultAgent": "fake", "pillion.agents": { fake: FAKE_AGENT } },
  prepare({ env, path }) {
    mkdirSync(path("former"));
    const storageDirectory = getWorkspaceStorageDirectory(env.PILLION_HOME, path("former"));
    cpSync(join(ROOT, "test/fixtures/version-1/workspace"), storageDirectory, { recursive: true });
    rmSync(path("former"), { recursive: true });
    return { query: () => ({ workspace: path("both.code-workspace") }) };
  },
});

test("the data of a directory that no longer exists is offered and reattached", async () => {
  await ui.openChat();
  await ui.getButton("Reattach…", ui.getToast("may belong to this workspace")).click();
  await ui.row(ui.path("former")).waitFor();
  await ui.saveScreenshot("reattach");
  await ui.pick(ui.path("former"));
  await ui.getButton("Chat History", ui.getToast("are reattached")).click();
  await ui.pick("A stored chat");
  await ui.waitForReply("Done.");
});
