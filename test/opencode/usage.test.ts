import { build } from "esbuild";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { ensureCodeServer, ensureOpenCode } from "../../scripts/tools.mjs";
import { runCli } from "../support/cli";
import { createOpenCodeProject, ROOT } from "../support/project";

const execFileAsync = promisify(execFile);
const createUsageWindow = (percent) => ({
  status: percent > 99 ? "rate-limited" : "ok",
  percent,
  resetsAt: "2030-01-01T00:00:00Z",
});
const USAGE_REPLY = {
  status: 200,
  body: {
    usage: { rolling: createUsageWindow(104), weekly: createUsageWindow(12.5), monthly: createUsageWindow(0) },
    extra: 1,
  },
};
const AUTH_FILE = { opencode: { type: "api", key: "shared" }, "opencode-go": { type: "api", key: "from-file" } };
const OAUTH_CREDENTIAL = {
  type: "oauth",
  methodID: "device",
  access: "device-token",
  refresh: "r",
  expires: Date.now() + 1e7,
  metadata: { server: "https://opencode.ai", accountID: "a", orgID: "org" },
};
/** Prints the result of `fetchGoUsage` for the OpenCode version and the origin in its arguments. */
const SCRIPT_SOURCE = `
  import { fetchGoUsage } from "./src/core/opencode/go-usage";
  import { selectDialect } from "./src/core/opencode/version";
  const [version, origin] = process.argv.slice(2);
  fetchGoUsage(process.env, selectDialect(version), "0", origin).then((usage) => console.log(JSON.stringify(usage)));`;

let project;
let serverReply;
let receivedRequests;
const server = createServer((request, response) => {
  receivedRequests.push(
    [request.url, request.headers.authorization, request.headers["x-opencode-org-id"]].filter(Boolean).join(" "),
  );
  if (serverReply.closesConnection) {
    request.socket.destroy();
    return;
  }
  response.writeHead(serverReply.status, { location: "/elsewhere" }).end(JSON.stringify(serverReply.body));
});

const getScriptPath = () => join(project.base, "usage.cjs");
const getDataPath = (name) => join(project.home, ".local/share/opencode", name);

/** Runs `fetchGoUsage` against `server` on code-server's Node, which has node:sqlite. */
async function fetchUsage(generation, { env, reply = USAGE_REPLY } = {}) {
  receivedRequests = [];
  serverReply = reply;
  const args = [getScriptPath(), generation.replace("x", "19"), `http://127.0.0.1:${server.address().port}`];
  const { stdout } = await execFileAsync(ensureCodeServer().node, args, { env: { ...project.env, ...env } });
  return JSON.parse(stdout);
}

/** Returns the path and credential headers of each request that one call of `fetchGoUsage` sends. */
async function captureRequests(generation, env) {
  await fetchUsage(generation, { env });
  return receivedRequests;
}

/**
 * Runs `pillion usage`, which starts 1.x and so creates its database. Call it only before a credential is stored: with
 * one, the CLI would send a request to opencode.ai.
 */
function runSignedOutUsageCommand() {
  return runCli(project, ["usage", "--json"], { command: [ensureCodeServer().node, join(ROOT, "dist/cli.js")] });
}

function storeCredential(value) {
  const body = JSON.stringify({ integrationID: "opencode-go", value });
  return execFileAsync(ensureOpenCode("2.x"), ["api", "--standalone", "POST", "/api/credential", "-d", body], {
    env: project.env,
    cwd: project.root,
  });
}

function executeSql(sql) {
  return execFileAsync(ensureCodeServer().node, [
    "-e",
    "new (require('node:sqlite').DatabaseSync)(process.argv[1]).exec(process.argv[2])",
    getDataPath("opencode.db"),
    sql,
  ]);
}

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
beforeEach(async () => {
  project = await createOpenCodeProject("1.x");
  await build({
    stdin: { contents: SCRIPT_SOURCE, resolveDir: ROOT },
    bundle: true,
    platform: "node",
    mainFields: ["module", "main"],
    outfile: getScriptPath(),
  });
});
afterEach(() => project.remove());
afterAll(() => {
  server.close();
});

test("reports signed-out and sends no request if the database of 1.x has no credential", async () => {
  expect(await runSignedOutUsageCommand()).toMatchObject({ code: 1, json: { state: "signed-out" } });
  expect(readFileSync(getDataPath("opencode.db")).length).toBeGreaterThan(0);
  expect(await captureRequests("2.x")).toEqual([]);
});

test("1.x prefers OPENCODE_API_KEY, then an opencode.ai account, then OPENCODE_AUTH_CONTENT, then auth.json", async () => {
  await runSignedOutUsageCommand();
  project.writeAbsolute(getDataPath("auth.json"), AUTH_FILE);
  const authContentEnv = { OPENCODE_AUTH_CONTENT: '{"opencode":{"type":"api","key":"from-content"}}' };
  expect(await captureRequests("1.x")).toEqual(["/zen/go/v1/usage Bearer from-file"]);
  expect(await captureRequests("1.x", authContentEnv)).toEqual(["/zen/go/v1/usage Bearer from-content"]);
  await executeSql(
    `insert into account values ('a', 'e', 'https://opencode.ai.evil.test', 'account-token', 'r', ${Date.now() + 1e7}, 1, 1); insert or replace into account_state values (1, 'a', 'org')`,
  );
  expect(await captureRequests("1.x")).toEqual(["/zen/go/v1/usage Bearer from-file"]);
  await executeSql("update account set url = 'https://opencode.ai/console'");
  expect(await captureRequests("1.x", authContentEnv)).toEqual(["/inference/go/v1/usage Bearer account-token org"]);
  expect(await captureRequests("1.x", { OPENCODE_API_KEY: "from-env" })).toEqual(["/zen/go/v1/usage Bearer from-env"]);
  await executeSql("update account set token_expiry = 1");
  expect((await fetchUsage("1.x")).state).toBe("expired");
  expect(receivedRequests).toEqual([]);
});

test("2.x ignores auth.json once its database has credentials, while 1.x still reads the file", async () => {
  await runSignedOutUsageCommand();
  project.writeAbsolute(getDataPath("auth.json"), AUTH_FILE);
  await storeCredential({ type: "key", key: "from-table" });
  expect(await captureRequests("2.x")).toEqual(["/zen/go/v1/usage Bearer from-table"]);
  expect(await captureRequests("1.x")).toEqual(["/zen/go/v1/usage Bearer from-file"]);
  await storeCredential(OAUTH_CREDENTIAL);
  expect(await captureRequests("2.x")).toEqual(["/inference/go/v1/usage Bearer device-token org"]);
});

test("maps each failed response to an error state instead of 0 %, and does not follow a redirect", async () => {
  await runSignedOutUsageCommand();
  await storeCredential(OAUTH_CREDENTIAL);
  expect((await fetchUsage("2.x")).windows).toMatchObject([
    { name: "five-hour", percent: 100, limited: true },
    { name: "weekly", percent: 12.5 },
    { name: "monthly", percent: 0 },
  ]);
  const createErrorBody = (type) => ({ type: "error", error: { type, message: "device-token" } });
  const cases = [
    [{ status: 401, body: createErrorBody("AuthError") }, "expired"],
    [{ status: 403, body: createErrorBody("EntitlementError") }, "no-plan"],
    [{ status: 403, body: "firewall" }, "unreachable"],
    [{ status: 200, body: { usage: {} } }, "unreachable"],
    [{ status: 302, body: {} }, "unreachable"],
    [{ closesConnection: true }, "unreachable"],
  ];
  for (const [reply, state] of cases) {
    expect(await fetchUsage("2.x", { reply })).toEqual({ state, message: expect.not.stringContaining("device-token") });
    expect(receivedRequests).toHaveLength(1);
  }
});
