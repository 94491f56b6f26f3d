import { t } from "@vscode/l10n";
import { join } from "node:path";
import * as z from "zod";
import { PillionError } from "../base/errors";
import { JsonFile } from "../storage/json-file";
import type { HostContext } from "../base/host-context";
import type { Memory } from "./memory";
import { AgentMemoryStore, type AgentMemoryServer } from "./agentmemory";

const DEFAULT_URL = "http://localhost:3111";
const CONNECTION_SCHEMA = z.object({ url: z.string().optional() });
export const CONNECTION_FORMAT = { schema: CONNECTION_SCHEMA, migrations: [] };

export interface AgentMemoryConnectionOptions {
  host: HostContext;
  memory: Memory;
  root: string;
  storage: { projectId: string };
}

/**
 * The user's connection to an agentmemory server. Its URL is stored in the data directory, so no workspace can change
 * it.
 */
export class AgentMemoryConnection {
  readonly #file: JsonFile<z.infer<typeof CONNECTION_SCHEMA>>;

  constructor(private readonly options: AgentMemoryConnectionOptions) {
    this.#file = new JsonFile(
      join(options.host.dataDirectory, "agentmemory.json"),
      CONNECTION_FORMAT,
      options.host.warn,
    );
  }

  get isConnected(): boolean {
    return !!this.#file.read().url;
  }

  get url(): string {
    return this.options.host.env.AGENTMEMORY_URL || (this.#file.read().url ?? DEFAULT_URL);
  }

  /**
   * Selects the stored server, if any, as the memory store. `savedSecret` is sent only to the URL that it was saved
   * for.
   */
  restoreConnection(savedSecret: string | undefined): void {
    const { url } = this.#file.read();
    if (!url) {
      this.options.memory.setRemoteStore(undefined);
      return;
    }
    const secret = url === this.url ? savedSecret : undefined;
    this.options.memory.setRemoteStore(this.#createStore({ url: this.url, secret }));
  }

  /**
   * Connects to `server` and returns its version. If the health check fails, throws and keeps the current connection.
   */
  async connect(server: AgentMemoryServer): Promise<string> {
    if (!/^https?:\/\/[^\s@?#]+$/.test(server.url) || !URL.canParse(server.url)) {
      throw new PillionError("bad-input", t("Enter an address such as http://localhost:3111."));
    }
    const store = this.#createStore(server);
    const version = await store.checkHealth();
    this.#file.write({ url: server.url });
    this.options.memory.setRemoteStore(store);
    return version;
  }

  disconnect(): void {
    this.#file.write({});
    this.options.memory.setRemoteStore(undefined);
  }

  #createStore({ url, secret }: AgentMemoryServer): AgentMemoryStore {
    const { root, host, storage } = this.options;
    // agentmemory's default project name is the directory's basename, which is not unique.
    const project = host.env.AGENTMEMORY_PROJECT_NAME?.trim() || storage.projectId;
    return new AgentMemoryStore({ url, secret: host.env.AGENTMEMORY_SECRET || secret }, project, root, host.log);
  }
}
