import type { Plugin, Skill } from "@opencode/plugin";
import { CommandReservations } from "./command-reservations";
import { applyEnvOverrides, getCallKey, connectToHost, toCommandResult } from "./host-connection";
import { isExternalTool, getPrefixedToolName, ExternalToolRegistry } from "./external-tools";
import {
  EXTERNAL_TOOL_PREFIX,
  type ToolInput,
  type ExternalToolSet,
  type ModelMetadata,
  SANDBOX_ENV_VARIABLE,
  type Authorization,
} from "./protocol";
import type { AgentDescription, PromptRoute } from "./protocol";

/** The hooks for OpenCode 2.x. */
export async function setup(context: Plugin.Context): Promise<(() => void) | undefined> {
  // 1.x calls this as well, with a context that has no session hooks.
  if (!context.session?.hook) {
    return undefined;
  }
  const { session, tool, permission, shell } = context;
  const externalTools = new ExternalToolRegistry();
  const registerSessionTools = async (sessionId: string, toolSet: ExternalToolSet) => {
    if (externalTools.registerToolSet(sessionId, toolSet).isNew) {
      await tool.reload();
    }
  };
  const listSkills = async () =>
    (await context.skill.list()).data.map(({ id, description = "" }) => ({ name: id, description }));
  const routeNextPrompt = async (sessionID: string, { agent }: PromptRoute) => {
    if (agent && agent !== (await session.get({ sessionID })).agent) {
      await session.switchAgent({ sessionID, agent });
    }
  };
  const connection = await connectToHost(
    {
      listModels: () => listModels(context),
      describeAgent: (name) => describeAgent(context, name),
      listSkills,
      registerSessionTools,
      routeNextPrompt,
    },
    (sessionID) => session.get({ sessionID }),
  );
  const { host, getSessionRef } = connection;
  const runningScriptIds = new Set<string>();
  const reservations = new CommandReservations();

  async function authorizeToolCall(call: HookToolCall): Promise<Authorization> {
    const { sessionID, agent, id, tool: name } = call;
    const input = getInput(call);
    const rules = (await context.agent.get({ agentID: agent })).data.permissions;
    return connection.authorizeToolCall(sessionID, {
      id,
      tool: name,
      input,
      agent,
      rules,
      base: context.location.directory,
    });
  }

  await tool.hook("execute.before", async (call) => {
    if (externalTools.findOriginalName(call.sessionID, call.tool) !== undefined) {
      return;
    }
    const authorization = await authorizeToolCall(call);
    if (call.tool === "execute") {
      runningScriptIds.add(call.id);
    }
    if (call.tool === "shell") {
      await reservations.reserve(getInput(call).command, getCallKey(call.sessionID, call.id), authorization);
    }
  });
  await tool.hook("execute.after", async (call) => {
    if (call.tool === "execute") {
      runningScriptIds.delete(call.id);
    }
    if (call.tool === "shell") {
      reservations.cancel(getInput(call).command, getCallKey(call.sessionID, call.id));
    }
    const hasResult = "result" in call && !!call.result;
    const outcome = hasResult ? "succeeded" : "failed";
    const commandResult =
      hasResult && call.tool === "shell"
        ? toCommandResult(getResultText(call.result), call.result.metadata)
        : undefined;
    const text = await connection
      .completeToolCall(call.sessionID, call.id, outcome, commandResult)
      .catch(() => undefined);
    if (!hasResult || !(text || call.tool === "grep")) {
      return;
    }
    const { content = [] } = call.result;
    const [firstBlock, ...otherBlocks] =
      typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
    const redactedBlock =
      firstBlock?.type === "text"
        ? { ...firstBlock, text: await connection.redactToolResult(call.id, firstBlock.text) }
        : firstBlock;
    call.result = {
      ...call.result,
      content: [redactedBlock ?? [], otherBlocks, text ? { type: "text" as const, text } : []].flat(),
    };
  });
  // A script's `fetch` is not a tool call. This hook is the only one that sees it.
  await permission.hook("evaluate", async (check) => {
    if (check.action !== "webfetch" || !check.source || !runningScriptIds.has(check.source.id)) {
      return;
    }
    const input = { ...check.metadata, url: check.resources[0] };
    await authorizeToolCall({ ...check, agent: check.agent ?? "", id: check.source.id, tool: "webfetch", input }).catch(
      (error: Error) => {
        check.effect = "deny";
        check.message = error.message;
      },
    );
  });
  await shell.hook("create.before", async (event) => {
    const authorization = reservations.take(event.command);
    if (!authorization) {
      throw new Error("Pillion cannot tell which call this command belongs to, so it was not run. Repeat the call.");
    }
    applyEnvOverrides(event.env, { ...connection.shellEnv, ...authorization.env });
    if (authorization.sandboxScript) {
      const wrapper = await host.getShellWrapper(event.shell);
      if (!wrapper) {
        throw new Error("This platform has no sandbox, so the command was not run.");
      }
      event.shell = wrapper;
      event.env[SANDBOX_ENV_VARIABLE] = authorization.sandboxScript;
    }
  });
  await session.hook("context", async ({ sessionID, system, tools }) => {
    const text = await host.getSystemPrompt(await getSessionRef(sessionID));
    const systemPromptOverride = externalTools.getToolSet(sessionID)?.systemPromptOverride;
    if (systemPromptOverride !== undefined) {
      system.splice(0, system.length, { type: "text", text: systemPromptOverride });
    } else if (text) {
      system.push({ type: "text", text });
    }
    for (const name of Object.keys(tools)) {
      if (
        (systemPromptOverride !== undefined || isExternalTool(name)) &&
        externalTools.findOriginalName(sessionID, name) === undefined
      ) {
        delete tools[name];
      }
    }
  });
  await session.hook("prompt", async ({ sessionID, prompt }) => {
    if (await host.interceptPrompt(await getSessionRef(sessionID), prompt.text)) {
      throw new Error("Pillion sends this prompt itself.");
    }
    const id = /^\/(\S+)/.exec(prompt.text)?.[1];
    if (id && (await listSkills()).some(({ name }) => name === id)) {
      prompt.skills = [...(prompt.skills ?? []), { id: id as Skill.ID }];
    }
  });
  await tool.transform((editor) => {
    const addTool = (name: string, description: string, input: object, hostName = name) =>
      editor.add({
        name,
        description,
        input: input as Record<string, unknown>,
        options: { codemode: false },
        execute: async (toolInput, { sessionID }) => ({
          content: await host.runTool(await getSessionRef(sessionID), hostName, getInput({ input: toolInput })),
        }),
      });
    // 2.x has a question tool that works over ACP.
    for (const { name, description, properties } of connection.tools.filter((spec) => spec.name !== "question")) {
      addTool(name, description, { type: "object", properties, required: Object.keys(properties) });
    }
    for (const [prefix, tools] of externalTools.toolsByPrefix) {
      for (const externalTool of tools) {
        addTool(
          getPrefixedToolName(prefix, externalTool.name),
          externalTool.description,
          externalTool.inputSchema,
          EXTERNAL_TOOL_PREFIX + externalTool.name,
        );
      }
    }
  });
  return () => connection.close();
}

async function describeAgent(context: Plugin.Context, name: string): Promise<AgentDescription | undefined> {
  const agent = (await context.agent.list()).data.find(({ id }) => id === name);
  if (!agent) {
    return undefined;
  }
  const { providerID, id, variant } = agent.model ?? {};
  const model = id && `${providerID}/${id}${variant ? `#${variant}` : ""}`;
  return { rules: agent.permissions, base: context.location.directory, model, isSubagent: agent.mode === "subagent" };
}

async function listModels(context: Plugin.Context): Promise<ModelMetadata[]> {
  return (await context.model.list()).data.map(({ id, providerID, limit, cost: [cost], capabilities }) => ({
    id: `${providerID}/${id}`,
    context: limit.context,
    output: limit.output,
    price: cost && { input: cost.input, output: cost.output },
    images: capabilities.input.includes("image"),
  }));
}

function getResultText({ content = [] }: { content?: string | readonly { type: string; text?: string }[] }): string {
  return typeof content === "string" ? content : content.map(({ text = "" }) => text).join("\n");
}

interface HookToolCall {
  sessionID: string;
  agent: string;
  id: string;
  tool: string;
  input: unknown;
}

/** The plugin API types a tool's arguments as `unknown`. They are the JSON object that the model sent. */
function getInput(call: { input: unknown }): ToolInput {
  return call.input as ToolInput;
}
