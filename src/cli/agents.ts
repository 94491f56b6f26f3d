import { findOption } from "../core/agent/options";
import { formatCommandLine } from "../core/approval/shell";
import { probeAgent } from "../core/language-model/probe";
import { AgentRegistry } from "../core/registry/registry";
import type { Workspace } from "../core/workspace";
import {
  expectArguments,
  printProgress,
  formatTable,
  createUsageError,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";

export function runAgentsCommand([subcommand = "list", ...args]: string[], flags: Flags): Promise<CommandOutput> {
  return withWorkspace(process.cwd(), flags, async (workspace) => {
    const registry = new AgentRegistry(workspace.dataDirectory, workspace.agents, process.env, printProgress);
    switch (subcommand) {
      case "models": {
        const [agentId = "opencode"] = expectArguments(args, "[id]");
        return listModels(workspace, agentId);
      }
      case "list":
        expectArguments(args);
        return listAgents(workspace, flags);
      case "registry":
        expectArguments(args);
        return listRegistry(registry, flags);
      case "add":
        return addAgent(workspace, registry, parseAgentId(args), flags);
      case "remove":
      case "enable":
      case "disable":
        return updateAgent(workspace, parseAgentId(args), subcommand);
      default:
        throw createUsageError(`There is no command "agents ${subcommand}".`);
    }
  });
}

function parseAgentId(args: string[]): string {
  const [agentId = ""] = expectArguments(args, "the agent's id");
  return agentId;
}

async function addAgent(
  workspace: Workspace,
  registry: AgentRegistry,
  id: string,
  flags: Flags,
): Promise<CommandOutput> {
  const listing = await registry.listAgents(flags.refresh);
  const registryAgent = listing.agents.find((agent) => agent.id === id);
  if (!registryAgent) {
    throw createUsageError(`The registry has no agent ${JSON.stringify(id)}.`);
  }
  await registry.addAgent(registryAgent);
  const addedAgent = workspace.agents.listAll().find((agent) => agent.id === id);
  const command = addedAgent
    ? formatCommandLine([addedAgent.command, ...addedAgent.args], registryAgent.launch?.env)
    : "";
  return {
    json: { success: true, id, version: registryAgent.version, command },
    text: `Added ${id} ${registryAgent.version}: ${command}`,
  };
}

async function updateAgent(
  workspace: Workspace,
  id: string,
  operation: "remove" | "enable" | "disable",
): Promise<CommandOutput> {
  if (!workspace.agents.find(id)) {
    throw createUsageError(`There is no agent called ${JSON.stringify(id)}.`);
  }
  if (operation === "remove") {
    await workspace.agents.remove(id);
  } else {
    await workspace.agents.setEnabled(id, operation === "enable");
  }
  return { json: { success: true, id }, text: `${id}: ${operation}d` };
}

function listAgents({ agents: agentList }: Workspace, flags: Flags): CommandOutput {
  // `env` is omitted because it may contain API keys.
  const rows = (flags.all ? agentList.listAll() : agentList.listUsable()).map((agent) => {
    const { id, name, command, args, source, enabled } = agent;
    let state = "disabled";
    if (enabled) {
      state = agentList.isInstalled(agent) ? "ready" : "not installed";
    }
    return { id, name, command, args, source, state };
  });
  return {
    json: { agents: rows },
    text: formatTable(
      rows.map(({ id, state, source, command, args }) => [id, state, source, formatCommandLine([command, ...args])]),
    ),
  };
}

async function listRegistry(registry: AgentRegistry, flags: Flags): Promise<CommandOutput> {
  const listing = await registry.listAgents(flags.refresh);
  const errors = listing.stale
    ? [`This is the copy saved on ${new Date(listing.fetchedAt).toISOString()}: ${listing.stale}`]
    : [];
  const rows = listing.agents.map(({ id, version, status, name, link }) => [
    id,
    version,
    status,
    status === "manual install" ? `${name} ${link ?? ""}` : name,
  ]);
  return { json: listing, text: formatTable(rows), errors };
}

async function listModels(workspace: Workspace, agentId: string): Promise<CommandOutput> {
  const { options, modelMetadata } = await probeAgent(workspace, agentId);
  const modelOption = findOption(options, "model");
  const rows = (modelOption?.choices ?? []).map(({ value, name }) => ({
    ...modelMetadata.get(value),
    id: value,
    name,
    default: value === modelOption?.value,
  }));
  return {
    json: { models: rows },
    text: formatTable(rows.map((row) => [row.id, row.name, row.default ? "default" : ""])),
  };
}
