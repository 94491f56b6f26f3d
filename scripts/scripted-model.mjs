// An OpenAI-compatible model server on loopback that returns scripted replies, so that real OpenCode runs without a
// provider.
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const DEFAULT_CHUNK_LENGTH = 16;
const RESET_DELAY_MS = 200;

/**
 * A reply is `{ text, reasoning, tools: [{ name, args }], usage, chunk, gapMs }`, or a failure:
 * `{ status, headers, error }`, or `end: "hang" | "reset" | "unfinished"`. A function is called with the request
 * body and returns the reply.
 * Replies come from `queue`, then from `fallback`. Requests for a session title are recorded in `titleRequests`, all
 * others in `requests`. `open` is the number of open responses.
 */
export async function startModel(fallback = () => ({ text: "ok" })) {
  const model = { requests: [], titleRequests: [], queue: [], fallback, open: 0 };
  let toolCallCount = 0;
  const server = createServer(async (request, response) => {
    model.open++;
    response.on("close", () => model.open--);
    const body = await json(request).catch(() => ({ messages: [] }));
    const isTitleRequest =
      !body.tools?.length && /title generator|You name conversations/.test(JSON.stringify(body.messages[0] ?? ""));
    (isTitleRequest ? model.titleRequests : model.requests).push(Object.assign(body, { at: performance.now() }));
    const scriptedReply = isTitleRequest
      ? { text: model.title ?? "A scripted chat" }
      : (model.queue.shift() ?? model.fallback);
    const reply = await Promise.resolve(typeof scriptedReply === "function" ? scriptedReply(body) : scriptedReply);
    if (reply.status) {
      response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
      return response.end(JSON.stringify({ error: reply.error ?? { message: `scripted ${reply.status}` } }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const sendChunk = (delta, finishReason = null, usage) => {
      const choices = [{ index: 0, delta, finish_reason: finishReason }];
      response.write(
        `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", created: 1, model: body.model, choices, usage })}\n\n`,
      );
    };
    sendChunk({ role: "assistant" });
    for (const [field, text = ""] of [
      ["reasoning_content", reply.reasoning],
      ["content", reply.text],
    ]) {
      const chunkLength = reply.chunk ?? DEFAULT_CHUNK_LENGTH;
      for (let offset = 0; offset < text.length && !response.destroyed; offset += chunkLength) {
        sendChunk({ [field]: text.slice(offset, offset + chunkLength) });
        if (reply.gapMs) {
          await sleep(reply.gapMs);
        }
      }
    }
    if (reply.end === "hang") {
      return;
    }
    if (reply.end === "reset") {
      await sleep(RESET_DELAY_MS);
      response.socket?.resetAndDestroy();
      return;
    }
    for (const [index, { name, args }] of (reply.tools ?? []).entries()) {
      const call = translateToolCall(name, args, body);
      toolCallCount++;
      sendChunk({
        tool_calls: [
          {
            index,
            id: `call_${toolCallCount}`,
            type: "function",
            function: { name: call.name, arguments: JSON.stringify(call.args) },
          },
        ],
      });
    }
    const { input = 1200, output = 30 } = reply.usage ?? {};
    const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
    if (reply.end !== "unfinished") {
      sendChunk({}, reply.tools?.length ? "tool_calls" : "stop", usage);
    }
    response.end("data: [DONE]\n\n");
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return Object.assign(model, {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}

/**
 * Scripted replies use the tool and parameter names of 2.x. Translates them to those of 1.x if `tools` declares these.
 */
function translateToolCall(name, args, { tools = [] }) {
  const parametersByTool = new Map(
    tools.map((tool) => [tool.function.name, tool.function.parameters?.properties ?? {}]),
  );
  const legacyName = { shell: "bash", subagent: "task", patch: "apply_patch" }[name];
  const toolName = parametersByTool.has(legacyName) ? legacyName : name;
  const legacyKeys = { path: "filePath", agent: "subagent_type", id: "name" };
  const translateKey = (key) => (legacyKeys[key] in (parametersByTool.get(toolName) ?? {}) ? legacyKeys[key] : key);
  return {
    name: toolName,
    args: Object.fromEntries(Object.entries(args).map(([key, value]) => [translateKey(key), value])),
  };
}

/** Returns an OpenCode config, valid in both generations, with one provider that serves all `models` from `url`. */
export function createModelConfig(url, models, providerName = "Lab") {
  const providerId = providerName.toLowerCase();
  const modelEntries = Object.entries(models).map(([modelId, overrides]) => [
    modelId,
    {
      name: modelId[0].toUpperCase() + modelId.slice(1),
      tool_call: true,
      limit: { context: 200_000, output: 8000 },
      cost: { input: 3, output: 15 },
      ...overrides,
    },
  ]);
  const defaultModel = `${providerId}/${modelEntries[0][0]}`;
  const options = { baseURL: url, apiKey: "scripted-provider-key" };
  return {
    model: defaultModel,
    small_model: defaultModel,
    enabled_providers: [providerId],
    provider: {
      [providerId]: {
        npm: "@ai-sdk/openai-compatible",
        name: providerName,
        options,
        models: Object.fromEntries(modelEntries),
      },
    },
  };
}

/**
 * Returns environment variables that keep all of OpenCode's state under `homeDirectory` and disable its network
 * requests.
 */
export function createIsolatedEnv(homeDirectory) {
  const disabledFeatures = ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "FREE_MODELS"];
  return {
    XDG_CONFIG_HOME: join(homeDirectory, ".config"),
    XDG_DATA_HOME: join(homeDirectory, ".local/share"),
    XDG_CACHE_HOME: join(homeDirectory, ".cache"),
    XDG_STATE_HOME: join(homeDirectory, ".local/state"),
    npm_config_offline: "true",
    ...Object.fromEntries(disabledFeatures.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  };
}
