import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli";
import { FAKE_AGENT } from "../support/core";
import { createTempProject } from "../support/project";

const createNpxEntry = (id, version, overrides) => ({
  id,
  name: id,
  version,
  distribution: { npx: { package: `${id}@${version}`, args: ["--acp"], ...overrides } },
});
const OTHER_ENTRIES = [
  { id: "snake", name: "Snake", version: "1", distribution: { uvx: { package: "snake==1" } } },
  { id: "goose", name: "Goose", version: "1", website: "https://example.com/goose", distribution: { binary: {} } },
  { id: "opencode", name: "OpenCode", version: "1", distribution: { binary: {} } },
  { id: "sly", name: "Sly", version: "1", distribution: { npx: { package: "--call=touch owned" } } },
  "nonsense",
];

/** Creates a project with a registry server on loopback, and a PATH that contains only stub executables. */
async function createFixture() {
  const project = createTempProject();
  const scribeEntry = createNpxEntry("scribe", "1.0.0", { args: ["$(touch owned)"], env: { MODE: "a" } });
  const registry = { body: { agents: [scribeEntry, ...OTHER_ENTRIES] }, requestCount: 0 };
  const server = createServer((_, response) => {
    registry.requestCount++;
    response.end(typeof registry.body === "string" ? registry.body : JSON.stringify(registry.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    project.remove();
  });
  const getInvocationPath = (name) => join(project.base, `invocation-${name}`);
  /** Installs an executable that records its invocation and runs the fake agent. */
  const installStub = (name) => {
    const stubPath = join(project.base, "bin", name);
    project.writeAbsolute(
      stubPath,
      `#!/bin/sh\nprintf '%s\\n' "$PWD" "$@" > "${getInvocationPath(name)}"\nexec "${FAKE_AGENT.command}" "${FAKE_AGENT.args[0]}"\n`,
    );
    chmodSync(stubPath, 0o755);
  };
  /** Returns the working directory of the stub's last invocation, followed by its arguments. */
  const readInvocation = (name) => readFileSync(getInvocationPath(name), "utf8").trim().split("\n");
  Object.assign(project.env, {
    PATH: join(project.base, "bin"),
    PILLION_REGISTRY_URL: `http://127.0.0.1:${server.address().port}/`,
  });
  installStub("npx");
  const runAgentsCommand = async (...args) => (await runCli(project, ["agents", ...args, "--json"])).json;
  return { ...project, registry, installStub, runAgentsCommand, readInvocation };
}

test("installed agents are found, and a disabled agent is neither listed nor started", async () => {
  const { runAgentsCommand, installStub, registry, readInvocation } = await createFixture();
  installStub("grok");
  const listAgentStates = async (...args) =>
    (await runAgentsCommand("list", ...args)).agents.map(({ id, state }) => `${id} ${state}`);
  expect(await listAgentStates()).toEqual(["opencode not installed", "grok ready"]);
  await runAgentsCommand("disable", "grok");
  expect([await listAgentStates(), await listAgentStates("--all")]).toEqual([
    ["opencode not installed"],
    ["opencode not installed", "omp not installed", "grok disabled", "hermes not installed"],
  ]);
  expect((await runAgentsCommand("models", "grok")).errors).toEqual([expect.stringContaining("disabled")]);
  expect(() => readInvocation("grok")).toThrow(/ENOENT/);
  await runAgentsCommand("enable", "grok");
  expect((await runAgentsCommand("models", "grok")).models.map(({ id }) => id)).toEqual(["lab/alpha", "lab/beta"]);
  expect([readInvocation("grok").slice(1), registry.requestCount]).toEqual([["agent", "stdio"], 0]);
});

test("an agent is added, run without a shell and outside the project, updated without losing manual edits, and removed", async () => {
  const { runAgentsCommand, registry, readInvocation, root, env, writeAbsolute } = await createFixture();
  const listRegistryStatuses = async (...args) =>
    (await runAgentsCommand("registry", ...args)).agents.map(({ id, status }) => `${id} ${status}`);
  expect(await listRegistryStatuses()).toEqual([
    "scribe available",
    "snake available",
    "goose manual install",
    "opencode built in",
  ]);
  expect((await runAgentsCommand("add", "scribe")).command).toBe("MODE=a npx -y scribe@1.0.0 '$(touch owned)'");
  await runAgentsCommand("models", "scribe");
  expect(readInvocation("npx")).toEqual([expect.not.stringContaining(root), "-y", "scribe@1.0.0", "$(touch owned)"]);
  expect([(await runAgentsCommand("add", "snake")).errors, (await runAgentsCommand("add", "goose")).errors]).toEqual([
    [expect.stringContaining("needs uv")],
    [expect.stringContaining("example.com/goose")],
  ]);
  const agentListPath = join(env.PILLION_HOME, "agents.json");
  const agentList = JSON.parse(readFileSync(agentListPath, "utf8"));
  Object.assign(agentList.agents.scribe, {
    name: "Mine",
    args: ["-y", "scribe@1.0.0", "--mine"],
    env: { MODE: "a", KEY: "k" },
  });
  writeAbsolute(agentListPath, `\uFEFF${JSON.stringify(agentList, null, 2).replaceAll("\n", "\r\n")}`);
  registry.body.agents[0] = createNpxEntry("scribe", "2.0.0", { env: { MODE: "b" } });
  expect([
    (await listRegistryStatuses())[0],
    registry.requestCount,
    (await listRegistryStatuses("--refresh"))[0],
  ]).toEqual(["scribe added", 1, "scribe update available"]);
  await runAgentsCommand("add", "scribe");
  expect(JSON.parse(readFileSync(agentListPath, "utf8")).agents.scribe).toMatchObject({
    name: "Mine",
    args: ["-y", "scribe@2.0.0", "--mine"],
    env: { MODE: "b", KEY: "k" },
  });
  await runAgentsCommand("remove", "scribe");
  expect((await listRegistryStatuses())[0]).toBe("scribe available");
});

test("a malformed registry response falls back to the cached copy and reports the reason", async () => {
  const { runAgentsCommand, registry } = await createFixture();
  const validBody = registry.body;
  registry.body = "<html>";
  expect((await runAgentsCommand("registry")).errors).toEqual([expect.stringContaining("no saved copy")]);
  registry.body = validBody;
  await runAgentsCommand("registry");
  registry.body = { agents: [] };
  expect(await runAgentsCommand("registry", "--refresh")).toMatchObject({
    agents: { length: 4 },
    stale: "the response lists no agents",
  });
});
