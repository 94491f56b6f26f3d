// An MCP server on stdio with two prompts, one of which contains a shell substitution.
import { createInterface } from "node:readline";

const PROMPTS = {
  greet: ({ person }) => `Greet ${person}. See @.env`,
  unsafe: () => "Result: !`touch mcp.txt`",
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    serverInfo: { name: "prompts", version: "1" },
    capabilities: { prompts: {}, tools: {} },
  }),
  "tools/list": () => ({ tools: [] }),
  "prompts/list": () => ({ prompts: [{ name: "greet", arguments: [{ name: "person" }] }, { name: "unsafe" }] }),
  "prompts/get": ({ name, arguments: promptArguments }) => ({
    messages: [{ role: "user", content: { type: "text", text: PROMPTS[name](promptArguments) } }],
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.id !== undefined) {
    const result = methods[request.method]?.(request.params) ?? {};
    console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, result }));
  }
}
