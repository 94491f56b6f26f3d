import { describe, expect, test } from "vitest";
import { addSavedRules } from "../../src/core/storage/workspace-state";
import { useOpenCode } from "../support/core";
import { GENERATIONS, getMessagesByRole, shellCall, subagentCall } from "../support/project";

const READ_ONLY_LINE = "cd src && grep -rn needle . 2>/dev/null | head -5";
const READ_ONLY_OUTPUT = "a.txt:1:needle";

describe.each(GENERATIONS)("read-only commands and chained rules on OpenCode %s", (generation) => {
  const fixture = useOpenCode(generation, {
    files: {
      "src/a.txt": "needle\n",
      ".env": "TOKEN=hidden\n",
      "opencode.json": { permission: { bash: { "wc *": "ask" } } },
    },
  });
  const getToolResults = () =>
    fixture.model.requests.flatMap((request) => getMessagesByRole(request, "tool")).join("\n");

  test.each(["build", "plan"])("in %s mode only a secret file and an ask rule raise requests", async (mode) => {
    fixture.queueReplies(shellCall(READ_ONLY_LINE), shellCall("cat .env"), shellCall("wc src/a.txt"));
    const { receivedRequests } = await fixture.createChat({ session: { chosen: { mode } } }).runTurn("Look");
    expect(receivedRequests.map(({ subject }) => subject)).toEqual(["cat .env", "wc src/a.txt"]);
    expect(getToolResults()).toContain(READ_ONLY_OUTPUT);
    expect(getToolResults()).not.toContain("TOKEN=hidden");
  });

  test("a subagent runs one unasked, unless the setting is off", async () => {
    fixture.queueReplies(subagentCall("Search"), shellCall(READ_ONLY_LINE));
    expect((await fixture.createChat().runTurn("Look")).receivedRequests).toEqual([]);
    expect(getToolResults()).toContain(READ_ONLY_OUTPUT);
    fixture.updateSettings({ allowReadOnlyCommands: false });
    fixture.queueReplies(shellCall(READ_ONLY_LINE));
    expect((await fixture.createChat().runTurn("Look")).receivedRequests).toHaveLength(1);
  });

  test("the unattended intern runs one, and is told why another is denied", async () => {
    const { taskScheduler } = fixture.workspace;
    fixture.queueReplies(shellCall(READ_ONLY_LINE), shellCall("sort -o out src/a.txt"));
    const unattended = { allow: [], allowAll: false };
    await taskScheduler.run(taskScheduler.create({ title: "A task", prompt: "Look", unattended }));
    expect(getToolResults()).toContain(READ_ONLY_OUTPUT);
    expect(getToolResults()).toContain("“sort” with “-o”");
  });

  test("a rule for one command covers a chain in which the others are read-only", async () => {
    await addSavedRules(fixture.workspace.state, [{ kind: "command", command: "cp -v", anyArguments: true }]);
    fixture.queueReplies(shellCall("cd src && cp -v a.txt b.txt 2>&1 | tail -30"), shellCall("cp -v a b && touch c"));
    const { receivedRequests } = await fixture.createChat().runTurn("Copy");
    expect(fixture.read("src/b.txt")).toBe("needle\n");
    expect(receivedRequests.map(({ reason }) => reason)).toEqual(["No rule allows “touch c”."]);
  });
});
