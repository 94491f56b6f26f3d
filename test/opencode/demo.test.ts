import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startDemo } from "../../scripts/demo.mjs";
import { getReplyText } from "../../src/shared/transcript";
import { ALLOW, createChatDriver, openWorkspace } from "../support/core";
import { GENERATIONS, createOpenCodeProject, ROOT } from "../support/project";

test.each(GENERATIONS)(
  "the demo asks a question, compacts, and fixes the sample project on OpenCode %s",
  async (generation) => {
    const project = await createOpenCodeProject(generation);
    cpSync(join(ROOT, "scripts/sample"), project.root, { recursive: true });
    const demo = await startDemo(project.home, project.root);
    const workspace = openWorkspace(project);
    onTestFinished(async () => {
      await workspace.close();
      demo.model.close();
      project.remove();
    });
    const driver = createChatDriver(workspace);

    const questionTurn = await driver.runTurn("Ask me something");
    expect([questionTurn.receivedRequests[0].type, getReplyText(questionTurn)]).toEqual(["question", "Noted."]);
    driver.chat.compact();
    await driver.waitUntilIdle();
    expect(driver.getEntries("compaction")).toMatchObject([
      { status: "done", summary: expect.stringContaining("empty cart") },
    ]);
    await driver.runTurn("Fix the failing test", ALLOW);
    expect(driver.getEntries("tool").at(-1)).toMatchObject({ target: "node --test", exit: 0 });
  },
);
