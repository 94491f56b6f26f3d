import type * as acp from "@agentclientprotocol/sdk";
import { join } from "node:path";
import * as z from "zod";
import type { Companion, ExternalToolSet, ModelMetadata, TemplateCompanion } from "../../companion/protocol";
import type { SlashCommand } from "../../shared/protocol";
import type { ProcessExtension } from "../agent/adapter";
import type { Agent } from "../agent/agent";
import { createAgentError } from "../agent/agent-errors";
import type { Session } from "../agent/session";
import { raceTimeout } from "../base/async";
import { createCompanionHost } from "./companion-host";
import { CompanionServer } from "./companion-server";
import { ConfigMonitor } from "./config-monitor";
import { getConfigScope, isOpenCodeDialect, type OpenCodeDialect } from "./dialect";
import { createImplicitCallHost } from "./implicit-calls";
import { createOpenCodeEnvironment } from "./environment";
import { OpenCodeSession } from "./opencode-session";
import { QUESTION_TOOL } from "./question-tool";
import { ReloadLock } from "./reload-lock";
import type { CompanionAccess } from "./slash-commands";

/** The companion connection and the config checks of one OpenCode process. */
export class OpenCodeProcess implements ProcessExtension {
  readonly env: NodeJS.ProcessEnv;
  readonly temporaryDirectory: string;
  readonly clientMeta = { "opencode/child-session-updates": true };
  readonly ready: Promise<void>;
  readonly #configMonitor: ConfigMonitor;
  readonly #companionServer: CompanionServer;
  readonly #authorizer: CompanionAccess["authorizer"];

  constructor(
    private readonly agent: Agent,
    private readonly sessions: ReadonlyMap<string, Session>,
  ) {
    const { distDirectory, tools, shellEnv } = agent.host;
    this.#configMonitor = new ConfigMonitor(() => getConfigScope(agent));
    this.#configMonitor.assertValid();
    const server = new CompanionServer();
    this.#companionServer = server;
    this.temporaryDirectory = server.socketDirectory;
    try {
      const reloadLock = new ReloadLock(join(server.socketDirectory, "reload"), () => getConfigScope(agent));
      const serverInfo = { address: server.address, token: server.token };
      const environment = createOpenCodeEnvironment(agent.env, distDirectory, serverInfo, reloadLock.path);
      const toolNames = tools.map(({ name }) => name);
      const host = this.#configMonitor.guardHost(
        createCompanionHost(sessions, agent.env, toolNames, reloadLock),
        reloadLock,
      );
      this.env = environment.env;
      this.#authorizer = host;
      this.ready = server.listen(
        { tools: [QUESTION_TOOL, ...tools], shellEnv: { ...environment.shellEnv, ...shellEnv } },
        { ...host, ...createImplicitCallHost(sessions, host) },
      );
    } catch (error) {
      server.close();
      throw error;
    }
    server.onDidChange(() => void this.#stopUnlessConnected());
  }

  registerHandlers(client: acp.ClientApp): acp.ClientApp {
    // 1.x sends `fs/write_text_file` for an approved edit, although it writes the file itself.
    const withWriteHandler = client.onRequest("fs/write_text_file", () => ({}));
    return withWriteHandler.onNotification("opencode/session/child_update", CHILD_UPDATE, ({ params }) => {
      const child = { id: params.childSessionId, title: params.title ?? "" };
      if (params.update) {
        this.sessions.get(params.rootSessionId)?.handleUpdate(params.update as acp.SessionUpdate, child);
      }
    });
  }

  extendSession(session: Session): OpenCodeSession {
    const companionAccess = { authorizer: this.#authorizer, getCompanion: () => this.#getCompanion() };
    return new OpenCodeSession(session, this.#getDialect(), companionAccess);
  }

  assertConfigValid(): void {
    this.#configMonitor.assertValid();
  }

  waitForConfig(): Promise<void> {
    return this.#configMonitor.waitUntilLoaded();
  }

  async waitForPreToolHook(): Promise<void> {
    if (this.#companionServer.companion) {
      return;
    }
    const { agent } = this;
    const connection = Promise.race([this.#companionServer.waitForConnection(), agent.closed.then(() => false)]);
    if (await raceTimeout(COMPANION_CONNECT_TIMEOUT_MS, connection)) {
      return;
    }
    await agent.stop(agent.isAlive ? createAgentError("unguarded", agent.launch.name) : undefined);
    throw await agent.closed;
  }

  async listSkills(): Promise<SlashCommand[]> {
    return (await this.#companionServer.companion?.listSkills().catch(() => undefined)) ?? [];
  }

  async listModels(): Promise<ModelMetadata[]> {
    return (await this.#companionServer.companion?.listModels()) ?? [];
  }

  async registerTools(sessionId: string, toolSet: ExternalToolSet): Promise<void> {
    await this.#companionServer.companion?.registerSessionTools(sessionId, toolSet);
  }

  async findChildSessions(sessionIds: string[]): Promise<string[]> {
    const [firstId] = sessionIds;
    if (firstId === undefined || !this.#getDialect().listsChildSessions) {
      return [];
    }
    // 2.x loads plugins with its first session.
    if (!this.#companionServer.companion) {
      await this.agent.resumeSession(firstId);
    }
    await this.waitForPreToolHook();
    return (await this.#companionServer.companion?.findChildSessions(sessionIds)) ?? [];
  }

  close(): void {
    this.#companionServer.close();
  }

  #getDialect(): OpenCodeDialect {
    const { dialect } = this.agent;
    if (!isOpenCodeDialect(dialect)) {
      throw new Error("OpenCode has not answered `initialize` yet, so its dialect is unknown.");
    }
    return dialect;
  }

  async #getCompanion(): Promise<Companion & TemplateCompanion> {
    await this.waitForPreToolHook();
    const { companion } = this.#companionServer;
    if (!companion) {
      throw createAgentError("unguarded", this.agent.launch.name);
    }
    return companion;
  }

  /**
   * OpenCode reloads plugins when its config changes. If the companion does not reconnect, tools would run
   * unauthorized.
   */
  async #stopUnlessConnected(): Promise<void> {
    if (this.#companionServer.companion || !this.sessions.size) {
      return;
    }
    const hasReconnected = await raceTimeout(COMPANION_RECONNECT_TIMEOUT_MS, this.#companionServer.waitForConnection());
    if (!hasReconnected && this.agent.isAlive) {
      await this.agent.stop(createAgentError("unguarded", this.agent.launch.name));
    }
  }
}

const COMPANION_CONNECT_TIMEOUT_MS = 8000;
const COMPANION_RECONNECT_TIMEOUT_MS = 1000;

const CHILD_UPDATE = z.object({
  rootSessionId: z.string(),
  childSessionId: z.string(),
  title: z.string().optional(),
  update: z.looseObject({ sessionUpdate: z.string() }).optional(),
});
