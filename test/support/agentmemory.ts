import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { WebSocketServer } from "ws";
import { ensureAgentMemory } from "../../scripts/tools.mjs";

/** The worker counts as started when it has registered this many HTTP routes. */
const MIN_ROUTE_COUNT = 130;
const STARTUP_TIMEOUT_MS = 30_000;

/**
 * Starts agentmemory's real worker on a fake of its native engine, which is not published in any registry. The fake
 * stores state in maps and forwards HTTP requests to the worker's handlers. To inject a failure, set the result's
 * `fault` to "down" (closes the connection), "slow" (never responds) or "nonsense" (responds with a malformed body).
 */
export async function startAgentMemory(homeDirectory, secret) {
  const workerFunctionIds = new Set();
  const routes = new Map();
  const scopes = new Map();
  const pendingInvocations = new Map();
  const fixture = { fault: undefined, requests: [] };
  let workerSocket;

  function getScope(name) {
    if (!scopes.has(name)) {
      scopes.set(name, new Map());
    }
    return scopes.get(name);
  }

  const engineFunctions = {
    "state::get": ({ scope, key }) => getScope(scope).get(key) ?? null,
    "state::set"({ scope, key, value }) {
      getScope(scope).set(key, value);
      return value;
    },
    "state::delete": ({ scope, key }) => getScope(scope).delete(key),
    "state::list": ({ scope }) => [...getScope(scope).values()],
    "state::update"({ scope, key, ops }) {
      const updatedFields = Object.fromEntries(ops.map((operation) => [operation.path, operation.value]));
      const value = { ...getScope(scope).get(key), ...updatedFields };
      getScope(scope).set(key, value);
      return value;
    },
    "engine::workers::list": () => ({ workers: [] }),
  };

  async function invokeFunction(functionId, data) {
    if (!workerFunctionIds.has(functionId)) {
      return engineFunctions[functionId]?.(data) ?? null;
    }
    const invocationId = randomUUID();
    workerSocket.send(
      JSON.stringify({ type: "invokefunction", invocation_id: invocationId, function_id: functionId, data }),
    );
    return new Promise((resolve) => pendingInvocations.set(invocationId, resolve));
  }

  async function handleHttpRequest(request, response) {
    const url = new URL(request.url, "http://localhost");
    const body = JSON.parse((await text(request)) || "{}");
    fixture.requests.push({ route: url.pathname.replace("/agentmemory/", ""), body });
    if (fixture.fault === "down") {
      request.socket.destroy();
    } else if (fixture.fault === "nonsense") {
      response.end('{"context":7,"memories":"<html>"}');
    }
    if (fixture.fault) {
      return;
    }
    const route = routes.get(`${request.method} ${url.pathname}`);
    const workerRequest = {
      body,
      headers: request.headers,
      query_params: Object.fromEntries(url.searchParams),
      path_params: {},
    };
    let workerResponse;
    for (const functionId of route.middleware_function_ids ?? []) {
      workerResponse ??= (await invokeFunction(functionId, { request: workerRequest })).response;
    }
    workerResponse ??= await invokeFunction(route.function_id, workerRequest);
    response.writeHead(workerResponse?.status_code ?? 500).end(JSON.stringify(workerResponse?.body));
  }

  async function handleWorkerMessage(socket, message) {
    if (message.type === "registerfunction") {
      workerSocket = socket;
      workerFunctionIds.add(message.id);
    } else if (message.type === "registertrigger") {
      routes.set(`${message.config.http_method} ${message.config.api_path}`, {
        ...message.config,
        function_id: message.function_id,
      });
    } else if (message.type === "invocationresult") {
      pendingInvocations.get(message.invocation_id)?.(message.result);
    } else if (message.type === "invokefunction") {
      const result = await invokeFunction(message.function_id, message.data);
      if (message.invocation_id) {
        socket.send(JSON.stringify({ type: "invocationresult", invocation_id: message.invocation_id, result }));
      }
    }
  }

  const server = createServer(handleHttpRequest);
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (data) => handleWorkerMessage(socket, JSON.parse(data))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const [nodePath, entryPath] = ensureAgentMemory();
  mkdirSync(homeDirectory, { recursive: true });
  const env = {
    HOME: homeDirectory,
    III_ENGINE_URL: `ws://127.0.0.1:${port}`,
    III_REST_PORT: String(port),
    OTEL_ENABLED: "false",
    AGENTMEMORY_SECRET: secret,
  };
  const workerProcess = spawn(nodePath, [entryPath], { cwd: homeDirectory, env, stdio: "ignore" });
  const deadline = Date.now() + STARTUP_TIMEOUT_MS;
  while (routes.size < MIN_ROUTE_COUNT && Date.now() < deadline) {
    await sleep(50);
  }
  expect(routes.size).toBeGreaterThanOrEqual(MIN_ROUTE_COUNT);
  return Object.assign(fixture, {
    url: `http://127.0.0.1:${port}`,
    rows: (scopeName) => [...getScope(scopeName).values()],
    close() {
      workerProcess.kill("SIGKILL");
      server.closeAllConnections();
      server.close();
    },
  });
}
