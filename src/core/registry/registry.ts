import { t } from "@vscode/l10n";
import { join } from "node:path";
import * as z from "zod";
import { PillionError, getErrorMessage } from "../base/errors";
import { readJsonResponse } from "../base/http";
import { JsonFile } from "../storage/json-file";
import type { AgentEntry } from "../base/settings";
import type { AgentList } from "./agent-list";

// The pattern rejects a `package` that npx or uvx would parse as an option, a path or a URL.
const PACKAGE_SCHEMA = z.object({
  package: z.string().regex(/^(@\w[\w.-]*\/)?\w[\w.-]*(\[[\w,-]+\])?((@|==)\w[\w.+-]*)?$/),
  args: z.array(z.string()).default([]),
  env: z.record(z.string().regex(/^\w+$/), z.string()).default({}),
});
const OPTIONAL_HTTPS_URL_SCHEMA = z
  .url({ protocol: /^https$/ })
  .optional()
  .catch(undefined);
const ENTRY_SCHEMA = z.object({
  id: z.string().regex(/^[a-z][a-z\d-]*$/),
  name: z.string().max(100),
  version: z.string().max(50),
  description: z.string().catch(""),
  website: OPTIONAL_HTTPS_URL_SCHEMA,
  repository: OPTIONAL_HTTPS_URL_SCHEMA,
  distribution: z.object({ npx: PACKAGE_SCHEMA.optional(), uvx: PACKAGE_SCHEMA.optional() }),
});
const CACHE_SCHEMA = z.object({ fetchedAt: z.number().default(0), agents: z.array(ENTRY_SCHEMA).default([]) });
export const REGISTRY_CACHE_FORMAT = { schema: CACHE_SCHEMA, migrations: [] };

export interface RegistryAgent {
  id: string;
  name: string;
  version: string;
  description: string;
  link: string | undefined;
  status: "available" | "added" | "update available" | "built in" | "manual install";
  launch: Required<Pick<AgentEntry, "command" | "args" | "env" | "name">> | undefined;
}

export interface RegistryListing {
  agents: RegistryAgent[];
  fetchedAt: number;
  /** The fetch error's message, if the fetch failed and `agents` comes from the cache. */
  stale?: string;
}

/** A cached client of the official ACP agent registry. Only `listAgents` makes a network request. */
export class AgentRegistry {
  readonly #cacheFile: JsonFile<z.infer<typeof CACHE_SCHEMA>>;

  constructor(
    dataDirectory: string,
    private readonly agents: AgentList,
    private readonly env: NodeJS.ProcessEnv,
    warn: (message: string) => void,
  ) {
    this.#cacheFile = new JsonFile(join(dataDirectory, "registry.json"), REGISTRY_CACHE_FORMAT, warn);
  }

  async listAgents(refresh = false): Promise<RegistryListing> {
    let cache = this.#cacheFile.read();
    let fetchErrorMessage: string | undefined;
    if (refresh || Math.abs(Date.now() - cache.fetchedAt) > CACHE_TTL_MS) {
      try {
        cache = { fetchedAt: Date.now(), agents: await this.#fetchEntries() };
        this.#cacheFile.write(cache);
      } catch (error) {
        fetchErrorMessage = getErrorMessage(error instanceof TypeError ? (error.cause ?? error) : error);
        if (!cache.agents.length) {
          throw new PillionError("agent-failed", t("The ACP registry could not be read, and there is no saved copy."), {
            detail: fetchErrorMessage,
          });
        }
      }
    }
    const storedEntries = this.agents.file.read().agents;
    const agents = cache.agents.map((entry) => createRegistryAgent(entry, storedEntries[entry.id]?.registry?.version));
    return { agents, fetchedAt: cache.fetchedAt, ...(fetchErrorMessage && { stale: fetchErrorMessage }) };
  }

  /** Adds the agent to agents.json, or updates it to `version`. Fields that the user has edited are preserved. */
  async addAgent({ id, name, version, status, launch, link }: RegistryAgent): Promise<void> {
    if (status === "built in") {
      throw new PillionError("bad-input", t("{0} is built in. Install it, and Pillion finds it.", name), {
        detail: link,
      });
    }
    if (!launch) {
      throw new PillionError(
        "bad-input",
        t("{0} comes only as a binary. Install it, then name it in pillion.agents.", name),
        { detail: link },
      );
    }
    if (!this.agents.isInstalled({ command: launch.command, env: {} })) {
      throw new PillionError(
        "agent-missing",
        t(
          "{0} needs {1}, which was not found. Install it first.",
          name,
          launch.command === "npx" ? "Node.js (npx)" : "uv (uvx)",
        ),
      );
    }
    await this.agents.file.update(({ agents }) => {
      const { registry: previousLaunch, ...storedEntry } = agents[id] ?? {};
      const mergeField = <Key extends keyof typeof launch>(key: Key) =>
        isUserEdited(storedEntry[key], previousLaunch?.[key]) ? storedEntry[key] : launch[key];
      const args = mergeField("args")?.map((arg) =>
        arg === findPackageSpec(previousLaunch) ? (findPackageSpec(launch) ?? arg) : arg,
      );
      const editedVariables = Object.entries(storedEntry.env ?? {}).filter(([key, value]) =>
        isUserEdited(value, previousLaunch?.env?.[key]),
      );
      const env = { ...launch.env, ...Object.fromEntries(editedVariables) };
      agents[id] = {
        ...storedEntry,
        name: mergeField("name"),
        command: mergeField("command"),
        args,
        env,
        registry: { ...launch, version },
      };
    });
  }

  async #fetchEntries(): Promise<z.infer<typeof ENTRY_SCHEMA>[]> {
    const response = await fetch(this.env.PILLION_REGISTRY_URL ?? DEFAULT_REGISTRY_URL, {
      signal: AbortSignal.timeout(FETCH_TIMEOUT_MS),
    });
    if (!response.ok) {
      throw new Error(`HTTP ${response.status}`);
    }
    const rawEntries =
      z.object({ agents: z.array(z.unknown()) }).safeParse(await readJsonResponse(response, MAX_RESPONSE_BYTES)).data
        ?.agents ?? [];
    const agents = rawEntries.flatMap((entry) => ENTRY_SCHEMA.safeParse(entry).data ?? []);
    if (!agents.length) {
      throw new Error(t("the response lists no agents"));
    }
    return agents;
  }
}

/** `addedVersion` is the version in agents.json, or `undefined` if the agent has not been added. */
function createRegistryAgent(entry: z.infer<typeof ENTRY_SCHEMA>, addedVersion: string | undefined): RegistryAgent {
  const { id, name, version, description, website, repository } = entry;
  const { npx, uvx } = entry.distribution;
  const distribution = npx ?? uvx;
  const launch = distribution && {
    name,
    command: npx ? "npx" : "uvx",
    args: [...(npx ? ["-y"] : []), distribution.package, ...distribution.args],
    env: distribution.env,
  };
  let status: RegistryAgent["status"];
  if (BUILT_IN_AGENT_IDS.has(id)) {
    status = "built in";
  } else if (!launch) {
    status = "manual install";
  } else if (addedVersion === undefined) {
    status = "available";
  } else {
    status = addedVersion === version ? "added" : "update available";
  }
  return { id, name, version, description, link: website ?? repository, launch, status };
}

function isUserEdited(storedValue: unknown, registryValue: unknown): boolean {
  return storedValue !== undefined && JSON.stringify(storedValue) !== JSON.stringify(registryValue);
}

/** Returns the package argument of an npx or uvx command. */
function findPackageSpec(entry: AgentEntry | undefined): string | undefined {
  return entry?.args?.find((arg) => arg !== "-y");
}

const FETCH_TIMEOUT_MS = 15_000;
const DEFAULT_REGISTRY_URL = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json";
const CACHE_TTL_MS = 6 * 60 * 60 * 1000;
const MAX_RESPONSE_BYTES = 8 * 1024 * 1024;
const BUILT_IN_AGENT_IDS = new Set(["opencode", "opencode-v2", "grok-build", "grok", "omp", "hermes"]);
