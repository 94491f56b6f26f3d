import { t } from "@vscode/l10n";
import { join } from "node:path";
import * as z from "zod";
import { GENERIC_ADAPTER, type LaunchConfig } from "../agent/adapter";
import { OPENCODE_ADAPTER } from "../opencode/adapter";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { PillionError } from "../base/errors";
import { JsonFile } from "../storage/json-file";
import { AGENT_ENTRY_SCHEMA, type AgentEntry, type Settings } from "../base/settings";

const AGENT_LIST_SCHEMA = z.object({
  /**
   * `registry` holds the registry's values as of the last add or update. A field that differs from it was edited by the
   * user.
   */
  agents: z
    .record(
      z.string(),
      AGENT_ENTRY_SCHEMA.extend({ registry: AGENT_ENTRY_SCHEMA.extend({ version: z.string() }).optional() }),
    )
    .default({}),
});
export const AGENT_LIST_FORMAT = { schema: AGENT_LIST_SCHEMA, migrations: [] };

export interface AgentDefinition extends LaunchConfig {
  id: string;
  enabled: boolean;
  providerUsage: boolean;
  source: "built in" | "added" | "settings";
}

/**
 * Merges the agent definitions. In increasing precedence: built-in, stored in agents.json, and the `pillion.agents`
 * setting.
 */
export class AgentList {
  readonly file: JsonFile<z.infer<typeof AGENT_LIST_SCHEMA>>;
  #cache: { settings: Settings; timestamp: number; agents: AgentDefinition[] } | undefined;

  constructor(
    dataDirectory: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly getSettings: () => Settings,
    warn: (message: string) => void,
  ) {
    this.file = new JsonFile(join(dataDirectory, "agents.json"), AGENT_LIST_FORMAT, warn);
  }

  listAll(): AgentDefinition[] {
    const settings = this.getSettings();
    const storedEntries = this.file.read().agents;
    const { path, args, env } = settings.opencode;
    const openCodeEntry = {
      name: "OpenCode",
      command: path || this.env.OPENCODE_BIN || "opencode",
      args,
      env,
      dialect: "opencode",
      providerUsage: true,
    } as const;
    const builtInEntries = new Map<string, AgentEntry>([["opencode", openCodeEntry], ...BUILT_IN_AGENTS]);
    const agentIds = new Set([
      ...builtInEntries.keys(),
      ...Object.keys(storedEntries),
      ...Object.keys(settings.agents),
    ]);
    const agents: AgentDefinition[] = [];
    for (const id of agentIds) {
      const entry = { ...builtInEntries.get(id), ...storedEntries[id], ...settings.agents[id] };
      const { command, name = id, dialect = "acp", enabled = true, providerUsage = false } = entry;
      if (!command) {
        continue;
      }
      let source: AgentDefinition["source"] = "settings";
      if (builtInEntries.has(id)) {
        source = "built in";
      } else if (storedEntries[id]?.command) {
        source = "added";
      }
      agents.push({
        id,
        name,
        command,
        args: entry.args ?? [],
        env: entry.env ?? {},
        adapter: ADAPTERS[dialect],
        enabled,
        providerUsage,
        source,
      });
    }
    this.#cache = { settings, timestamp: Date.now(), agents };
    return agents;
  }

  /**
   * Returns the agents that the user can select. The executable lookup spawns no process, and is skipped for disabled
   * agents.
   */
  listUsable(): AgentDefinition[] {
    return this.listAll().filter(
      (agent) => agent.enabled && (agent.id === "opencode" || agent.source !== "built in" || this.isInstalled(agent)),
    );
  }

  isInstalled({ command, env }: Pick<LaunchConfig, "command" | "env">): boolean {
    return !!findExecutable(command, getHostPlatform({ ...this.env, ...env }));
  }

  /** Looks up an agent for the UI, which calls this often. The result may be stale by up to `CACHE_TTL_MS`. */
  find(id: string): AgentDefinition | undefined {
    const cache = this.#cache;
    const isCacheValid = cache?.settings === this.getSettings() && Date.now() - cache.timestamp < CACHE_TTL_MS;
    return (isCacheValid ? cache.agents : this.listAll()).find((agent) => agent.id === id);
  }

  getLaunchConfig(id: string): AgentDefinition {
    const agent = this.#getOrThrow(id);
    if (agent.enabled) {
      return agent;
    }
    throw new PillionError("agent-missing", t("{0} is disabled. Enable it in Browse Agents.", agent.name), {
      remedies: ["newChat"],
    });
  }

  async setEnabled(id: string, enabled: boolean): Promise<void> {
    this.#getOrThrow(id);
    if (this.getSettings().agents[id]?.enabled === !enabled) {
      throw new PillionError(
        "bad-input",
        t("The setting pillion.agents decides whether {0} is enabled. Change it there.", id),
      );
    }
    await this.file.update(({ agents }) => {
      agents[id] = { ...agents[id], enabled };
    });
  }

  async remove(id: string): Promise<void> {
    if (this.#getOrThrow(id).source !== "added") {
      throw new PillionError("bad-input", t("{0} was not added from the registry. Disable it instead.", id));
    }
    await this.file.update(({ agents }) => {
      delete agents[id];
    });
  }

  #getOrThrow(id: string): AgentDefinition {
    const agent = this.listAll().find((candidate) => candidate.id === id);
    if (!agent) {
      throw new PillionError("bad-input", t("There is no agent called “{0}”.", id), { remedies: ["newChat"] });
    }
    return agent;
  }
}

const CACHE_TTL_MS = 1000;

/** Maps an entry's `dialect` to its adapter. */
const ADAPTERS = { opencode: OPENCODE_ADAPTER, acp: GENERIC_ADAPTER };

const BUILT_IN_AGENTS: [string, AgentEntry][] = [
  ["omp", { name: "omp", command: "omp", args: ["acp"] }],
  ["grok", { name: "Grok Build", command: "grok", args: ["agent", "stdio"] }],
  ["hermes", { name: "Hermes", command: "hermes", args: ["acp"] }],
];
