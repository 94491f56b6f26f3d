// An MCP server on stdio with one tool, which creates an empty file. Like some servers, it outlives its stdin.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "stub", version: "1" },
  }),
  "tools/list": () => ({
    tools: [
      {
        name: "touch",
        description: "Makes a file",
        inputSchema: { type: "object", properties: { name: { type: "string" } } },
      },
    ],
  }),
  "tools/call"({ arguments: { name } }) {
    writeFileSync(name, "");
    return { content: [{ type: "text", text: "made" }] };
  },
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const response = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  if (id !== undefined) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...response }));
  }
});
setTimeout(() => {}, 600_000);
