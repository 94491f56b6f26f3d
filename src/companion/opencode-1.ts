import type { Hooks, PluginInput, ToolContext, ToolDefinition } from "@opencode-ai/plugin";
import { PromptRouter, SubstitutionGuard } from "./commands-1";
import { applyEnvOverrides, getCallKey, connectToHost, toCommandResult, type HostConnection } from "./host-connection";
import { EXTERNAL_TOOL_PATTERN, ExternalToolRegistry } from "./external-tools";
import {
  EXTERNAL_TOOL_PREFIX,
  NO_SANDBOX,
  SANDBOX_ENV_VARIABLE,
  type ToolInput,
  type ExternalToolSet,
  type ModelMetadata,
  type CompanionEvent,
  type EnvOverrides,
} from "./protocol";
import type { AgentDescription, CommandDefinition } from "./protocol";
import type { Agent, Client, Command, Event, Part } from "./plugin-types-1";
import { serveToolList } from "./tool-list-server";

/** The hooks for OpenCode 1.x. */
export async function server({ client, worktree }: PluginInput): Promise<Hooks> {
  const externalTools = new ExternalToolRegistry();
  const router = new PromptRouter();
  const substitutionGuard = new SubstitutionGuard();
  const connection = await connectToHost(
    {
      listModels: () => listModels(client),
      listSkills: async () => [],
      registerSessionTools: (id, toolSet) => registerSessionTools(client, externalTools, id, toolSet),
      describeAgent: (name) => describeAgent(client, worktree, name),
      routeNextPrompt: async (id, route) => router.setRoute(id, route),
      async abortSession(id) {
        await client.session.abort({ path: { id }, throwOnError: true });
      },
      findCommand: (name) => findCommand(client, name),
      async blockSubstitutions(id) {
        // The shell tool reads `config.shell` once, when the tool registry is initialized.
        await client.tool.ids({ throwOnError: true });
        substitutionGuard.block(id);
      },
      unblockSubstitutions: async (id) => substitutionGuard.unblock(id),
    },
    async (id) => (await client.session.get({ path: { id }, throwOnError: true })).data,
  );
  const { host, getSessionRef } = connection;
  const agentsBySession = new Map<string, string>();
  const envOverridesByCall = new Map<string, EnvOverrides>();
  const finishedSessionIds = new Set<string>();
  let hasShellWrapper = false;

  return {
    dispose: async () => connection.close(),
    async config(config) {
      // All sessions share the MCP servers, so deny external tools by default. `registerSessionTools` allows them per
      // session.
      Object.assign(config, { permission: { ...config.permission, [EXTERNAL_TOOL_PATTERN]: "deny" } });
      // 1.x has one shell for all commands. The wrapper reads each command's policy from `shell.env`.
      const wrapper = await host.getShellWrapper(Reflect.get(config, "shell"));
      Object.assign(config, wrapper ? { shell: wrapper } : {});
      hasShellWrapper = wrapper !== undefined;
      substitutionGuard.attach(config);
    },
    tool: Object.fromEntries(
      connection.tools.map(({ name, description, properties }) => {
        const execute = async (input: ToolInput, { sessionID }: ToolContext) =>
          host.runTool(await getSessionRef(sessionID), name, input);
        // `args` is declared as zod schemas, but JSON schemas work as well.
        return [name, { description, args: properties as ToolDefinition["args"], execute }];
      }),
    ),
    async "command.execute.before"({ sessionID }, { parts }) {
      const text = parts.flatMap((part) => getPartText(part) ?? []).join("\n");
      if (await host.interceptPrompt(await getSessionRef(sessionID), text)) {
        throw new Error("Pillion sends this prompt itself.");
      }
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      router.routeMessage(sessionID, message, parts);
      agentsBySession.set(sessionID, message.agent);
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }: { args: ToolInput }) {
      if (externalTools.findOriginalName(sessionID, tool) !== undefined) {
        return;
      }
      const agent = agentsBySession.get(sessionID) ?? "";
      const rules = (await describeAgent(client, worktree, agent))?.rules ?? [];
      const call = { id: callID, tool, input: args, agent, rules, base: worktree };
      const subtaskToken = tool === "task" ? router.takeSubtaskToken(sessionID, args.prompt) : undefined;
      const { env, sandboxScript } = await connection.authorizeToolCall(sessionID, call);
      if (tool === "bash") {
        if (sandboxScript && !hasShellWrapper) {
          throw new Error("Pillion could not replace OpenCode's shell, so the command was not run.");
        }
        const policy = hasShellWrapper ? (sandboxScript ?? NO_SANDBOX) : null;
        envOverridesByCall.set(getCallKey(sessionID, callID), { ...env, [SANDBOX_ENV_VARIABLE]: policy });
      } else if (tool === "task" && typeof args.prompt === "string") {
        // The task tool attaches each file that its prompt references, without a permission check.
        args.prompt =
          subtaskToken ?? (await host.authorizeFileReferences(await getSessionRef(sessionID), call, args.prompt));
      }
    },
    async "tool.execute.after"(
      { tool, sessionID, callID, args },
      // Wider than the declared type: an MCP tool passes its raw result, and `result` can be absent.
      result?: { output?: string; content?: object[]; metadata?: Record<string, unknown> },
    ) {
      const externalToolName = externalTools.findOriginalName(sessionID, tool);
      if (externalToolName !== undefined && result) {
        // Run the tool in this hook, because the MCP call itself would time out after 60 s.
        result.content = [
          {
            type: "text",
            text: await host.runTool({ root: sessionID }, EXTERNAL_TOOL_PREFIX + externalToolName, args),
          },
        ];
        return;
      }
      envOverridesByCall.delete(getCallKey(sessionID, callID));
      const commandResult = tool === "bash" ? toCommandResult(result?.output ?? "", result?.metadata) : undefined;
      const note = await connection.completeToolCall(sessionID, callID, "succeeded", commandResult);
      if (typeof result?.output !== "string") {
        return;
      }
      result.output = (await connection.redactToolResult(callID, result.output)) + (note ? `\n\n${note}` : "");
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      applyEnvOverrides(env, { ...connection.shellEnv, ...envOverridesByCall.get(getCallKey(sessionID, callID)) });
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      // The title generation request also triggers this hook, with the same `sessionID`.
      if (!sessionID || system[0]?.startsWith("You are a title generator")) {
        return;
      }
      const text = await host.getSystemPrompt(await getSessionRef(sessionID));
      const systemPromptOverride = externalTools.getToolSet(sessionID)?.systemPromptOverride;
      if (systemPromptOverride !== undefined) {
        system.splice(0, system.length, systemPromptOverride);
      } else if (text) {
        system[0] = `${system[0] ?? ""}\n\n${text}`;
      }
    },
    async "experimental.compaction.autocontinue"(input, output) {
      // Auto-continue would make the model reply again to a turn that it has finished.
      if (finishedSessionIds.has(input.sessionID) && !input.overflow) {
        output.enabled = false;
      }
    },
    async event(input) {
      const event = input.event as unknown as Event;
      if (
        event.type === "message.updated" &&
        event.properties.info.role === "assistant" &&
        !event.properties.info.summary
      ) {
        if (event.properties.info.finish === "stop") {
          finishedSessionIds.add(event.properties.sessionID);
        } else {
          finishedSessionIds.delete(event.properties.sessionID);
        }
      }
      // OpenCode does not await this hook. A rejection means that the host disconnected or the session was deleted.
      await forwardEvent(connection, client, event).catch(() => undefined);
    },
  };
}

async function describeAgent(client: Client, base: string, name: string): Promise<AgentDescription | undefined> {
  const agents = (await client.app.agents({ throwOnError: true })).data as unknown as Agent[];
  const agent = agents.find((candidate) => candidate.name === name);
  if (!agent) {
    return undefined;
  }
  const rules = agent.permission.map((rule) => ({
    action: rule.permission,
    resource: rule.pattern,
    effect: rule.action,
  }));
  const model = agent.model ? `${agent.model.providerID}/${agent.model.modelID}` : undefined;
  return { rules, base, model, isSubagent: agent.mode === "subagent" };
}

async function findCommand(client: Client, name: string): Promise<CommandDefinition | undefined> {
  const commands = (await client.command.list({ throwOnError: true })).data as Command[];
  const command = commands.find((candidate) => candidate.name === name);
  if (!command) {
    return undefined;
  }
  // The API serializes an absent field as `null`, and the pending template of an MCP prompt as an object.
  return {
    name,
    template: typeof command.template === "string" && command.source !== "mcp" ? command.template : undefined,
    description: command.description ?? undefined,
    agent: command.agent ?? undefined,
    model: command.model ?? undefined,
    subtask: command.subtask ?? undefined,
  };
}

/** 1.x reads a plugin's tools only at startup, so tools added later must come from an MCP server. */
async function registerSessionTools(
  client: Client,
  externalTools: ExternalToolRegistry,
  sessionId: string,
  toolSet: ExternalToolSet,
): Promise<void> {
  const { prefix, isNew } = externalTools.registerToolSet(sessionId, toolSet);
  if (isNew && toolSet.tools.length) {
    const config = { type: "remote", url: await serveToolList(toolSet.tools), oauth: false } as const;
    await client.mcp.add({ body: { name: prefix, config }, throwOnError: true });
  }
  const permission: Agent["permission"] = [
    {
      permission: toolSet.systemPromptOverride === undefined ? EXTERNAL_TOOL_PATTERN : "*",
      pattern: "*",
      action: "deny",
    },
    { permission: `${prefix}_*`, pattern: "*", action: "allow" },
  ];
  // The declared type of `body` lacks `permission`, which the server accepts.
  const body: object = { permission };
  await client.session.update({ path: { id: sessionId }, body, throwOnError: true });
}

async function forwardEvent({ host, getSessionRef }: HostConnection, client: Client, event: Event): Promise<void> {
  if (event.type === "permission.asked") {
    const { id, sessionID, permission, patterns, tool } = event.properties;
    const sessionRef = await getSessionRef(sessionID);
    if (!sessionRef.child) {
      return;
    }
    const isAllowed = await host
      .requestPermission(sessionRef, tool?.callID ?? id, permission, patterns)
      .catch(() => false);
    const body = { response: isAllowed ? "once" : "reject" } as const;
    await client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body });
    return;
  }
  const companionEvent = toCompanionEvent(event);
  const sessionId = "sessionID" in event.properties ? event.properties.sessionID : undefined;
  if (!companionEvent || typeof sessionId !== "string") {
    return;
  }
  const sessionRef = await getSessionRef(sessionId);
  if (companionEvent.type !== "childTool" || sessionRef.child) {
    await host.handleEvent(sessionRef, companionEvent);
  }
}

function toCompanionEvent({ type, properties }: Event): CompanionEvent | undefined {
  if (type === "session.status" && properties.status.type === "retry") {
    return { type: "retry", message: properties.status.message, until: properties.status.next };
  }
  if (type === "session.error" && properties.error?.name === "APIError") {
    return { type: "error", status: properties.error.data.statusCode, retryable: properties.error.data.isRetryable };
  }
  if (type === "message.updated" && properties.info.role === "assistant" && properties.info.summary === true) {
    const { id, error, time } = properties.info;
    const progress = time.completed ? "done" : "running";
    return { type: "summary", messageId: id, status: error ? "failed" : progress };
  }
  if (type !== "message.part.updated") {
    return undefined;
  }
  const { part } = properties;
  if (part.type === "step-finish") {
    const { input, output, reasoning, cache } = part.tokens;
    const finished = !["unknown", "other"].includes(part.reason);
    return { type: "step", input: input + cache.read + cache.write, output: output + reasoning, finished };
  }
  if (part.type !== "tool") {
    return undefined;
  }
  const { state } = part;
  const output = "output" in state ? state.output : undefined;
  const error = "error" in state ? state.error : undefined;
  const exit = "metadata" in state ? (state.metadata?.exit as number | undefined) : undefined;
  return {
    type: "childTool",
    id: part.callID,
    tool: part.tool,
    status: state.status,
    input: state.input,
    output: output ?? error,
    exit,
  };
}

function getPartText(part: Part): string | undefined {
  if ("text" in part) {
    return part.text;
  }
  return part.type === "subtask" ? part.prompt : undefined;
}

async function listModels(client: Client): Promise<ModelMetadata[]> {
  const { providers } = (await client.config.providers({ throwOnError: true })).data;
  return providers.flatMap((provider) =>
    Object.values(provider.models).map(({ id, limit, cost, capabilities }) => ({
      id: `${provider.id}/${id}`,
      context: limit.context,
      output: limit.output,
      price: { input: cost.input, output: cost.output },
      images: capabilities.input.image,
    })),
  );
}
