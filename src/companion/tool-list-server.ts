import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { ExternalToolSet } from "./protocol";

/**
 * Starts a loopback MCP server that lists `tools`, and returns its URL, which has a random path. Tool calls are no-ops.
 */
export async function serveToolList(tools: ExternalToolSet["tools"]): Promise<string> {
  const path = `/${randomUUID()}`;
  const server = createServer((request, response) => {
    if (request.url !== path || request.method !== "POST") {
      response.writeHead(405).end();
      return;
    }
    const sendResponse = (body: unknown) => {
      const { id, method, params } = body as { id?: unknown; method: string; params?: { protocolVersion?: string } };
      if (id === undefined) {
        response.writeHead(202).end();
        return;
      }
      const result = createResult(method, params?.protocolVersion, tools);
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    };
    json(request)
      .then(sendResponse)
      .catch(() => response.writeHead(400).end());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
}

function createResult(method: string, protocolVersion: string | undefined, tools: ExternalToolSet["tools"]): object {
  if (method === "initialize") {
    return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "pillion", version: "1" } };
  }
  return method === "tools/list" ? { tools } : { content: [] };
}
