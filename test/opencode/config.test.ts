import { existsSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { checkSetup } from "../../src/core/maintenance/doctor";
import { ALLOW, useOpenCode } from "../support/core";
import { toolCall, GENERATIONS, shellCall, getSystemPrompt } from "../support/project";

const VALID_CONFIG =
  '\uFEFF{\r\n// comment\r\n"snapshot": {env:SNAPSHOT},\r\n"permission": {"bash": {"touch *": "{env:EFFECT}",}},\r\n}';
const INVALID_CONFIG = '{\n"username": "hunter2"\n"permission": {"bash": {"touch *": "deny"}}\n}';

describe.each(GENERATIONS)("launch and config on OpenCode %s", (generation) => {
  const roots = [];
  const proxiedUrls = [];
  const fixture = useOpenCode(generation, {
    roots,
    files: { "opencode.json": INVALID_CONFIG },
    config: {
      agent: { build: { disable: true }, plan: { disable: true } },
    },
    async prepare({ env, root, writeAbsolute }) {
      const proxy = createServer((request, response) => {
        proxiedUrls.push(request.url);
        response.writeHead(502).end();
      });
      await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
      const proxyUrl = `http://127.0.0.1:${proxy.address().port}`;
      Object.assign(env, {
        SNAPSHOT: "false",
        EFFECT: "deny",
        http_proxy: proxyUrl,
        no_proxy: undefined,
        NO_PROXY: undefined,
      });
      writeAbsolute(
        join(root, ".opencode/agents/writer.md"),
        "---\nmode: primary\ndescription: Use when: writing\n---\nYou write.",
      );
      roots.push(root);
    },
  });

  async function expectConfigErrorThenRecovery(driver) {
    const requestCount = fixture.model.requests.length;
    await driver.runTurn("Queued");
    const { problem, queue } = driver.chat.state;
    expect(problem.message).toContain(`${fixture.path("opencode.json")}, line 3`);
    expect(JSON.stringify(problem)).not.toContain("hunter2");
    expect(queue).toMatchObject([{ text: "Queued" }]);
    expect(fixture.model.requests).toHaveLength(requestCount);
    const checks = await checkSetup(fixture.workspace);
    expect(checks.at(-1)).toMatchObject({ ok: false, detail: problem.message });
    fixture.write("opencode.json", VALID_CONFIG);
    fixture.queueReplies(shellCall("touch denied.txt"));
    driver.chat.retry();
    const turn = await driver.waitUntilIdle();
    expect(turn.entries).toMatchObject([{ text: "Queued" }, { status: "rejected" }, { text: "ok" }]);
  }

  test("an invalid config blocks the first message until it is corrected", async () => {
    await expectConfigErrorThenRecovery(fixture.createChat({ approvals: "auto" }));
  });

  test("a config that becomes invalid during a turn blocks its tool calls and its next model request", async () => {
    const driver = fixture.createChat({ approvals: "auto" });
    fixture.queueReplies(() => {
      fixture.write("opencode.json", INVALID_CONFIG);
      return shellCall("touch denied.txt");
    });
    const turn = await driver.runTurn("Go");
    expect(turn.end.outcome).toBe("failed");
    expect(driver.getEntries("notice").at(-1).message).toContain("opencode.json, line 3");
    expect(fixture.model.requests).toHaveLength(1);
    await expectConfigErrorThenRecovery(driver);
    expect(existsSync(fixture.path("denied.txt"))).toBe(false);
  });

  test("a chat starts on the user's agent when build and plan are disabled", async () => {
    const driver = fixture.createChat();
    await driver.runTurn("Hi");
    expect(driver.chat.controller.optionController.mode).toBe("writer");
    expect(getSystemPrompt(fixture.getLastRequest())).toContain("You write.");
  });

  test("loopback requests bypass the proxy, and commands get the user's proxy variables", async () => {
    const driver = fixture.createChat();
    fixture.queueReplies(shellCall("env | grep -i _proxy="));
    await driver.runTurn("Show", ALLOW);
    expect(driver.getEntries("tool")[0].output.text.trim()).toBe(`http_proxy=${fixture.env.http_proxy}`);
    expect(proxiedUrls.filter((url) => /127\.0\.0\.1|localhost/.test(url))).toEqual([]);
  });

  test("a read requires approval after its root is removed from the workspace", async () => {
    const path = join(fixture.base, "second/file.txt");
    fixture.writeAbsolute(path, "text");
    onTestFinished(() => rmSync(path));
    roots.push(join(fixture.base, "second"));
    const driver = fixture.createChat();
    fixture.queueReplies(toolCall("read", { path }));
    expect((await driver.runTurn("Read")).receivedRequests).toEqual([]);
    roots.pop();
    fixture.queueReplies(toolCall("read", { path }));
    expect((await driver.runTurn("Read again")).receivedRequests).toHaveLength(1);
  });
});
