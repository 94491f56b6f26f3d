// A minimal ACP client, used as the baseline. Run as a script, it sends its argument as a prompt and exits.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export async function startMinimalClient(env, cwd) {
  const child = spawn(env.OPENCODE_BIN, ["acp"], { cwd, env, stdio: ["pipe", "pipe", "ignore"] });
  let resolveResponse;
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, result } = JSON.parse(line);
    if (id) {
      resolveResponse(result);
    }
  });
  const sendRequest = (method, params) =>
    new Promise((resolve) => {
      resolveResponse = resolve;
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    });
  await sendRequest("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await sendRequest("session/new", { cwd, mcpServers: [] });
  return {
    runTurn: (text) => sendRequest("session/prompt", { sessionId, prompt: [{ type: "text", text }] }),
    close() {
      child.stdin.end();
      return once(child, "exit");
    },
  };
}

if (process.argv[1].endsWith("minimal-client.mjs")) {
  const client = await startMinimalClient(process.env, process.cwd());
  await client.runTurn(process.argv[2]);
  await client.close();
}
