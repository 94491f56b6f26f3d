import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { formatCommandLine } from "../core/approval/shell";
import { getErrorMessage } from "../core/base/errors";
import type { AgentDefinition } from "../core/registry/agent-list";
import { AgentRegistry, type RegistryAgent } from "../core/registry/registry";
import { getFirstLine, escapeInvisibleCharacters } from "../shared/text";
import type { CommandHandlers } from "./command-map";
import {
  confirmAction,
  escapeLinksAndIcons,
  showNotification,
  pickAction,
  createSeparator,
  type ActionRow,
} from "./notify";
import type { Services } from "./services";

export function createAgentCommands(services: Pick<Services, "workspace" | "executeCommand" | "showError">) {
  const { workspace, executeCommand } = services;
  const { agents } = workspace;
  const registry = new AgentRegistry(workspace.dataDirectory, agents, process.env, workspace.warn);

  async function addAgent(entry: RegistryAgent): Promise<void> {
    const { launch, name, id, version } = entry;
    if (!launch) {
      return;
    }
    const displayedCommand = escapeInvisibleCharacters(formatCommandLine([launch.command, ...launch.args], launch.env));
    const detail = t(
      "Pillion will run this program, which it does not vouch for. The agent decides for itself when to ask.\n\n{0}",
      displayedCommand,
    );
    if (
      !(await confirmAction(
        t("Add {0} {1}?", name, version),
        detail,
        entry.status === "available" ? t("Add") : t("Update"),
      ))
    ) {
      return;
    }
    await registry.addAgent(entry);
    showNotification(services, "info", t("{0} is ready.", name), {
      [t("New Chat")]: () => executeCommand("newChat", [id]),
    });
  }

  function showAgentActions(agent: AgentDefinition | undefined, entry: RegistryAgent | undefined): Promise<void> {
    const link = entry?.link;
    const rows: (ActionRow | false | undefined | "")[] = [
      agent?.enabled &&
        agents.isInstalled(agent) && {
          label: `$(add) ${t("New Chat")}`,
          run: () => executeCommand("newChat", [agent.id]),
        },
      entry?.status === "update available" && {
        label: `$(arrow-up) ${t("Update to {0}", escapeLinksAndIcons(entry.version))}`,
        run: () => addAgent(entry),
      },
      agent && {
        label: agent.enabled ? `$(circle-slash) ${t("Disable")}` : `$(check) ${t("Enable")}`,
        run: () => agents.setEnabled(agent.id, !agent.enabled),
      },
      agent?.source === "added" && { label: `$(trash) ${t("Remove")}`, run: () => agents.remove(agent.id) },
      link && {
        label: `$(link-external) ${t("Open its website")}`,
        description: escapeLinksAndIcons(link),
        run: () => vscode.env.openExternal(vscode.Uri.parse(link)),
      },
    ];
    return pickAction(
      agent?.name ?? entry?.name ?? "",
      rows.filter((row): row is ActionRow => !!row),
    );
  }

  async function browseAgents({ forceRefresh } = { forceRefresh: false }): Promise<void> {
    const options = { location: vscode.ProgressLocation.Window, title: t("Reading the ACP registry…") };
    const listing = await vscode.window.withProgress(options, () =>
      registry.listAgents(forceRefresh).catch((error) => ({ agents: [], fetchedAt: 0, stale: getErrorMessage(error) })),
    );
    const statusLabels = {
      available: t("available"),
      added: t("added"),
      "update available": t("update available"),
      "built in": t("built in"),
      "manual install": t("manual install"),
    };
    const localAgents = agents.listAll();
    const findRegistryEntry = (id: string) => listing.agents.find((entry) => entry.id === id);
    const getStateLabel = (agent: AgentDefinition) => {
      if (!agent.enabled) {
        return t("disabled");
      }
      return agents.isInstalled(agent) ? t("ready") : t("not installed");
    };
    const cacheNotice = listing.fetchedAt
      ? t("The copy from {0} is shown.", new Date(listing.fetchedAt).toLocaleString(vscode.env.language))
      : "";
    await pickAction(t("Browse Agents"), [
      {
        label: `$(refresh) ${t("Refresh the registry")}`,
        detail: listing.stale && escapeLinksAndIcons(`${cacheNotice} ${listing.stale}`.trim()),
        run: () => browseAgents({ forceRefresh: true }),
      },
      createSeparator(t("On this machine")),
      ...localAgents.map((agent) => ({
        label: escapeLinksAndIcons(agent.name),
        description: getStateLabel(agent),
        run: () => showAgentActions(agent, findRegistryEntry(agent.id)),
      })),
      createSeparator(t("ACP registry")),
      ...listing.agents.map((entry) => ({
        label: escapeLinksAndIcons(entry.name),
        description: `${escapeLinksAndIcons(entry.version)} · ${statusLabels[entry.status]}`,
        detail: escapeLinksAndIcons(getFirstLine(entry.description, 200)),
        run: () =>
          entry.status === "available"
            ? addAgent(entry)
            : showAgentActions(
                localAgents.find(({ id }) => id === entry.id),
                entry,
              ),
      })),
    ]);
  }

  return { browseAgents: () => browseAgents() } satisfies Partial<CommandHandlers>;
}
