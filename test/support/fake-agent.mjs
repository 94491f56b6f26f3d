#!/usr/bin/env node
// An ACP agent on stdio, for fault injection and load tests. The prompt selects its behaviour:
//   do [steps]                                     runs steps, each a key of `STEPS` with its argument
//   flood bytes= chunk= rate= shape= id=           streams Markdown, ending in FLOODEND<id>X
//   anything else                                  is echoed
// The variable FAKE contains options as JSON. Each received frame is appended to the file at FAKE_LOG.
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setImmediate as yieldToEventLoop, setTimeout as sleep } from "node:timers/promises";
import { code, markdown, section } from "./load.mjs";

const AUTH_REQUIRED_CODE = -32000;
const METHOD_NOT_FOUND_CODE = -32601;
const INTERNAL_ERROR_CODE = -32603;
const SESSION_PAGE_SIZE = 50;

const options = JSON.parse(process.env.FAKE ?? "{}");
if (process.argv.includes("--version")) {
  console.log(options.version ?? "1.19.5");
  process.exit();
}
if (options.exit) {
  console.error(options.exit);
  process.exit(1);
}
if (options.noise) {
  console.log(options.noise);
}

async function writeStdout(text) {
  if (!process.stdout.write(text)) {
    await once(process.stdout, "drain");
  }
}

const sendFrame = (message) => writeStdout(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const sendUpdate = (sessionId, update) => sendFrame({ method: "session/update", params: { sessionId, update } });
const createTextBlock = (text) => ({ type: "text", text });
const sendText = (sessionId, text, messageId) =>
  sendUpdate(sessionId, { sessionUpdate: "agent_message_chunk", messageId, content: createTextBlock(text) });

const pendingRequests = new Map();
let requestCount = 0;
let sessionCount = 0;
let cwd = process.cwd();

function sendRequest(method, params) {
  requestCount++;
  const id = requestCount;
  return new Promise((resolve) => {
    pendingRequests.set(id, resolve);
    void sendFrame({ id, method, params });
  });
}

let models = options.models
  ? Array.from({ length: options.models }, (_, index) => `maker${index % 40}/model-${index}`)
  : ["lab/alpha", "lab/beta"];
const configValues = { model: models[0], mode: "build", fast: false };
function getSessionConfig() {
  if (options.legacy) {
    const availableModels = models.map((modelId) => ({ modelId, name: modelId }));
    return {
      models: { currentModelId: configValues.model, availableModels },
      modes: { currentModeId: configValues.mode, availableModes: ["build", "plan"].map((id) => ({ id, name: id })) },
    };
  }
  const createSelectOption = (id, name, values) => ({
    id,
    name,
    category: id,
    type: "select",
    currentValue: configValues[id],
    options: values.map((value) => ({ value, name: value })),
  });
  return {
    configOptions: [
      createSelectOption("model", "Model", models),
      createSelectOption("mode", "Mode", ["build", "plan"]),
      { id: "fast", name: "Fast", type: "boolean", currentValue: configValues.fast },
    ],
  };
}

const cancelledSessionIds = new Set();
let lastTerminalId;
const STEPS = {
  say: (sessionId, text) => sendText(sessionId, text),
  raw: (_, text) => writeStdout(text),
  update: (sessionId, update) => sendUpdate(sessionId, update),
  sleep: (_, durationMs) => sleep(durationMs),
  exit: (_, exitCode) => process.exit(exitCode),
  chosen: (sessionId) => sendText(sessionId, JSON.stringify(configValues)),
  fail(_, error) {
    throw error;
  },
  models(sessionId, modelIds) {
    models = modelIds;
    return sendUpdate(sessionId, { sessionUpdate: "config_option_update", ...getSessionConfig() });
  },
  /** Sends `requests` concurrently and replies with the responses. A `terminalId` refers to the latest terminal. */
  async ask(sessionId, requests) {
    const responses = await Promise.all(
      requests.map(([method, params]) =>
        sendRequest(method, { sessionId, ...params, ...(params.terminalId && { terminalId: lastTerminalId }) }),
      ),
    );
    lastTerminalId = responses[0].terminalId ?? lastTerminalId;
    await sendText(sessionId, `${JSON.stringify(responses)}\n`);
  },
  output: (sessionId, byteCount) =>
    sendUpdate(sessionId, {
      sessionUpdate: "tool_call",
      toolCallId: `out${Date.now()}`,
      title: "Big",
      kind: "execute",
      status: "completed",
      rawInput: { command: "dump" },
      content: [{ type: "content", content: createTextBlock(`${markdown(byteCount, "fence")}LASTLINE`) }],
    }),
  patch(sessionId, byteCount) {
    const oldText = markdown(byteCount, "fence");
    const content = [{ type: "diff", path: `${cwd}/big.ts`, oldText, newText: oldText.replaceAll("total", "sum") }];
    return sendUpdate(sessionId, {
      sessionUpdate: "tool_call",
      toolCallId: `patch${Date.now()}`,
      title: "Patch",
      kind: "edit",
      status: "completed",
      locations: [{ path: `${cwd}/big.ts` }],
      content,
    });
  },
  /** Streams lines until the prompt is cancelled, or indefinitely if `isCancellable` is false. */
  async drip(sessionId, isCancellable) {
    for (let index = 0; !(isCancellable && cancelledSessionIds.has(sessionId)); index++) {
      await sleep(20);
      await sendText(sessionId, `Line ${index}.\n\n`);
    }
  },
};

async function streamMarkdown(sessionId, promptText) {
  const parseArgument = (name, defaultValue) =>
    Number(promptText.match(new RegExp(`\\b${name}=(\\d+)`))?.[1] ?? defaultValue);
  const chunkLength = parseArgument("chunk", 20);
  const chunksPerSecond = parseArgument("rate", 0);
  const id = parseArgument("id", 0);
  const body = markdown(parseArgument("bytes", 200), promptText.match(/shape=(\w+)/)?.[1]);
  const startTime = Date.now();
  for (let index = 0; index * chunkLength < body.length && !cancelledSessionIds.has(sessionId); index++) {
    await sendText(sessionId, body.slice(index * chunkLength, (index + 1) * chunkLength), `m${id}`);
    const delayMs = chunksPerSecond ? startTime + (index * 1000) / chunksPerSecond - Date.now() : 0;
    if (delayMs > 0) {
      await sleep(delayMs);
    } else if (index % 200 === 0) {
      await yieldToEventLoop();
    }
  }
  await sendText(sessionId, `\n\nFLOODEND${id}X`, `m${id}`);
}

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    agentInfo: { name: "fake", version: options.version ?? "1.0.0" },
    authMethods: options.needsAuth ? [{ id: "magic", name: "Magic link" }] : [],
    agentCapabilities: options.bare
      ? {}
      : {
          loadSession: true,
          promptCapabilities: { embeddedContext: true, image: true },
          sessionCapabilities: { list: {}, resume: {} },
        },
  }),
  authenticate() {
    options.needsAuth = false;
    return {};
  },
  "session/new"(params) {
    if (options.needsAuth) {
      throw Object.assign(new Error("Authentication required"), { code: AUTH_REQUIRED_CODE });
    }
    sessionCount++;
    const sessionId = `fake-${process.pid}-${sessionCount}`;
    cwd = params.cwd;
    if (options.lateModels) {
      setTimeout(() => STEPS.models(sessionId, [...models, ...options.lateModels]), 300);
    }
    return { sessionId, ...getSessionConfig() };
  },
  "session/list"({ cursor = "0", cwd: directory = cwd }) {
    const sessions = Array.from({ length: options.sessions ?? 0 }, (_, index) => ({
      sessionId: `old-${index}`,
      cwd: directory,
      title: options.title ?? `Old session ${index}`,
      updatedAt: new Date(1e12 - index).toISOString(),
    }));
    const endIndex = Number(cursor) + SESSION_PAGE_SIZE;
    return { sessions: sessions.slice(Number(cursor), endIndex), nextCursor: String(endIndex) };
  },
  "session/resume": getSessionConfig,
  "session/set_config_option"({ configId, value }) {
    configValues[configId] = value;
    return getSessionConfig();
  },
  "session/set_mode"({ modeId }) {
    configValues.mode = modeId;
    return {};
  },
  "session/set_model"({ modelId }) {
    configValues.model = modelId;
    return {};
  },
  "session/cancel"({ sessionId }) {
    cancelledSessionIds.add(sessionId);
  },
  async "session/load"({ sessionId, cwd: directory }) {
    const turnCount = options.turns?.[sessionId.replace("old-", "")] ?? options.turns ?? 0;
    for (let index = 1; index <= turnCount; index++) {
      const path = `${directory}/src/step${index}.ts`;
      await sendUpdate(sessionId, {
        sessionUpdate: "user_message_chunk",
        messageId: `u${index}`,
        content: createTextBlock(`Please fix step ${index}.`),
      });
      const results = {
        read: { type: "content", content: createTextBlock(code(index)) },
        edit: { type: "diff", path, oldText: code(index), newText: code(index).replace("> 3", ">= 3") },
      };
      for (const [kind, result] of Object.entries(results)) {
        const toolCallId = `${kind}-${index}`;
        await sendUpdate(sessionId, {
          sessionUpdate: "tool_call",
          toolCallId,
          kind,
          title: `${kind} step${index}.ts`,
          status: "pending",
          locations: [{ path }],
          rawInput: { filePath: path },
        });
        await sendUpdate(sessionId, {
          sessionUpdate: "tool_call_update",
          toolCallId,
          status: "completed",
          content: [result],
        });
      }
      await sendText(sessionId, section(index) + (index === turnCount ? "LOADENDX" : ""), `a${index}`);
    }
    return getSessionConfig();
  },
  async "session/prompt"({ sessionId, prompt }) {
    const promptText = prompt[0]?.text ?? "";
    cancelledSessionIds.delete(sessionId);
    if (promptText.startsWith("do ")) {
      for (const [name, value] of JSON.parse(promptText.slice(3)).flatMap(Object.entries)) {
        await STEPS[name](sessionId, value);
      }
    } else if (promptText.startsWith("flood")) {
      await streamMarkdown(sessionId, promptText);
    } else {
      await sendText(sessionId, `Echo: ${prompt.map((block) => block.text ?? `[${block.type}]`).join("")}`);
    }
    return { stopReason: cancelledSessionIds.has(sessionId) ? "cancelled" : "end_turn" };
  },
};

async function handleFrame(line) {
  if (process.env.FAKE_LOG) {
    appendFileSync(process.env.FAKE_LOG, `${line}\n`);
  }
  const { id, method, params, result, error } = JSON.parse(line);
  if (!method) {
    return pendingRequests.get(id)?.(result ?? { error: error.message });
  }
  try {
    if (!Object.hasOwn(methods, method)) {
      throw Object.assign(new Error(`no ${method}`), { code: METHOD_NOT_FOUND_CODE });
    }
    const response = await methods[method](params);
    if (id !== undefined) {
      await sendFrame({ id, result: response });
    }
  } catch (handlerError) {
    if (id !== undefined) {
      await sendFrame({ id, error: { code: handlerError.code ?? INTERNAL_ERROR_CODE, message: handlerError.message } });
    }
  }
}

let partialLine = "";
process.stdin.setEncoding("utf8").on("end", () => process.exit());
process.stdin.on("data", (data) => {
  const lines = (partialLine + data).split("\n");
  partialLine = lines.pop();
  for (const line of lines) {
    void handleFrame(line);
  }
});
