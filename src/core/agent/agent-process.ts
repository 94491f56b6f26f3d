import * as acp from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { stripVTControlCharacters } from "node:util";
import type { ExternalToolSet, ModelMetadata } from "../../companion/protocol";
import type { TranscriptEvent } from "../../shared/transcript";
import { PillionError, getErrorMessage } from "../base/errors";
import { redactSecrets } from "../base/log";
import { raceTimeout } from "../base/async";
import type { LaunchConfig, ProcessExtension } from "./adapter";
import type { Agent, AgentHost, RequestMethod, RequestParams, RequestResults } from "./agent";
import { createAcpClient, getClientCapabilities } from "./client";
import { ClientServices } from "./client-services";
import { GENERIC_ACP_DIALECT, type Dialect, type ProviderError } from "./dialect";
import { classifyAgentError, createAgentError } from "./agent-errors";
import { resolveExecutableOrThrow, getHostPlatform } from "../process/find-executable";
import { ProcessTree } from "../process/process-tree";
import { Session, type SessionListener } from "./session";
import { createAcpTransport } from "./transport";

/** One running agent process and the sessions on it. */
export class AgentProcess implements Agent {
  dialect: Dialect = GENERIC_ACP_DIALECT;
  initializeResponse: acp.InitializeResponse = { protocolVersion: acp.PROTOCOL_VERSION };
  readonly env: NodeJS.ProcessEnv;
  readonly command: string;
  readonly closed: Promise<PillionError>;
  readonly #sessions = new Map<string, Session>();
  readonly #extension: ProcessExtension | undefined;
  readonly #services: ClientServices | undefined;
  readonly #processTree: ProcessTree;
  readonly #connection: acp.ClientConnection;
  /** Updates for unknown session ids. An agent can send them before its `session/new` response. */
  #bufferedUpdates: acp.SessionNotification[] = [];
  #pendingSessionCount = 0;
  #stderr = "";
  #exitError: PillionError | undefined;
  #isInitialized = false;

  constructor(
    readonly launch: LaunchConfig,
    readonly cwd: string,
    readonly host: AgentHost,
  ) {
    const { log, distDirectory } = host;
    this.env = { ...host.env, ELECTRON_RUN_AS_NODE: undefined, ...launch.env };
    this.command = resolveExecutableOrThrow(launch.name, launch.command, getHostPlatform(this.env));
    this.#extension = launch.adapter.prepareLaunch?.(this, this.#sessions);
    // An agent with a pre-tool hook does its own file I/O and runs its own shell, regardless of client capabilities.
    this.#services = this.hasPreToolHook ? undefined : new ClientServices(this.env, distDirectory);
    log.info(`Starting ${this.command} ${launch.args.join(" ")} in ${cwd}`);
    // If spawned in `cwd`, npx and uvx would resolve the package, or the registry URL, from project files.
    const spawnDirectory = /(^|[\\/])(npx|uvx|bunx|pnpx)(\.\w+)?$/i.test(this.command) ? distDirectory : cwd;
    this.#processTree = new ProcessTree(
      { command: this.command, args: launch.args, cwd: spawnDirectory, env: this.#extension?.env ?? this.env },
      distDirectory,
      this.#extension?.temporaryDirectory,
    );
    const { stdin, stdout, stderr } = this.#processTree.child;
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-MAX_STDERR_LENGTH);
      log.info(`stderr: ${text.slice(0, MAX_STDERR_LENGTH).trimEnd()}`);
    });
    const bufferUpdate = (notification: acp.SessionNotification) => {
      if (this.#pendingSessionCount) {
        this.#bufferedUpdates.push(notification);
      }
    };
    const client = createAcpClient(this.#sessions, bufferUpdate, this.#services);
    this.#connection = (this.#extension?.registerHandlers(client) ?? client).connect(
      createAcpTransport(stdout, stdin, log),
    );
    this.closed = this.#waitForExit();
  }

  get pid(): number | undefined {
    return this.#processTree.child.pid;
  }

  get isAlive(): boolean {
    return !this.#exitError && !this.#connection.signal.aborted;
  }

  get hasPreToolHook(): boolean {
    return this.launch.adapter.hasPreToolHook;
  }

  get capabilities(): acp.AgentCapabilities {
    return this.initializeResponse.agentCapabilities ?? {};
  }

  get sessionCapabilities(): Set<string> {
    return new Set(
      Object.entries(this.capabilities.sessionCapabilities ?? {}).flatMap(([name, value]) => (value ? name : [])),
    );
  }

  async initialize(): Promise<void> {
    const { name, adapter } = this.launch;
    try {
      await this.#extension?.ready;
      const response = await raceTimeout(
        INITIALIZE_TIMEOUT_MS,
        this.request("initialize", {
          protocolVersion: acp.PROTOCOL_VERSION,
          clientInfo: { name: "pillion", title: "Pillion", version: this.host.version },
          clientCapabilities: getClientCapabilities(this.#services, this.#extension?.clientMeta),
        }),
      );
      if (!response) {
        throw createAgentError(
          "agent-failed",
          name,
          t("It did not answer within {0} s.", INITIALIZE_TIMEOUT_MS / 1000),
        );
      }
      if (response.protocolVersion !== acp.PROTOCOL_VERSION) {
        throw createAgentError(
          "agent-failed",
          name,
          t("It speaks ACP version {0}, and Pillion speaks 1.", response.protocolVersion),
        );
      }
      this.initializeResponse = response;
      this.dialect = adapter.selectDialect(response.agentInfo?.version ?? "");
      this.#extension?.assertConfigValid();
      this.#isInitialized = true;
    } catch (error) {
      const hasExited = !this.isAlive;
      await this.stop(error instanceof PillionError && error.code === "bad-config" ? error : undefined);
      if (hasExited) {
        await adapter.diagnoseEarlyExit?.(this.command, this.env);
      }
      throw error;
    }
  }

  async checkConfig(): Promise<void> {
    await this.#extension?.waitForConfig();
  }

  /** Creates a session, or reopens `existing`. If `existing.replay` is set, its history is emitted as events. */
  async openSession(listener: SessionListener, existing?: ExistingSession): Promise<Session> {
    await this.checkConfig();
    const additionalDirectories = listener.getRoots().filter((root) => root !== this.cwd);
    const supportsAdditionalDirectories = this.capabilities.sessionCapabilities?.additionalDirectories;
    const params = {
      cwd: this.cwd,
      mcpServers: [],
      ...(supportsAdditionalDirectories && additionalDirectories.length && { additionalDirectories }),
    };
    const session = await (existing
      ? this.#openExistingSession(listener, params, existing)
      : this.#openNewSession(listener, params));
    await this.#extension?.waitForPreToolHook();
    session.skills = (await this.#extension?.listSkills()) ?? [];
    return session;
  }

  async releaseSession({ id }: { id: string }): Promise<void> {
    this.#sessions.delete(id);
    if (!this.isAlive || !this.capabilities.sessionCapabilities?.close) {
      return;
    }
    await raceTimeout(SESSION_CLOSE_TIMEOUT_MS, this.request("session/close", { sessionId: id })).catch((error) =>
      this.host.log.warn(getErrorMessage(error)),
    );
  }

  async listModelMetadata(): Promise<ModelMetadata[]> {
    return (await this.#extension?.listModels()) ?? [];
  }

  async registerSessionTools(session: { id: string }, toolSet: ExternalToolSet): Promise<void> {
    await this.#extension?.registerTools(session.id, toolSet);
  }

  async findChildSessions(sessionIds: string[]): Promise<string[]> {
    return (await this.#extension?.findChildSessions(sessionIds)) ?? [];
  }

  async authenticate(methodId: string): Promise<void> {
    await this.request("authenticate", { methodId });
  }

  listSessionPage(cursor: string | undefined): Promise<acp.ListSessionsResponse> {
    return this.request("session/list", { cwd: this.cwd, cursor });
  }

  async resumeSession(sessionId: string): Promise<void> {
    await this.request("session/resume", { sessionId, cwd: this.cwd });
  }

  async forkSession(sessionId: string): Promise<string> {
    const fork = await this.request("session/fork", { sessionId, cwd: this.cwd, mcpServers: [] });
    return fork.sessionId;
  }

  async deleteSession(sessionId: string): Promise<void> {
    await this.request("session/delete", { sessionId });
  }

  cancelPrompt(sessionId: string): void {
    // A closed connection is reported through `closed`.
    this.#connection.agent.notify("session/cancel", { sessionId }).catch(() => undefined);
  }

  async request<Method extends RequestMethod>(
    method: Method,
    params: RequestParams[Method],
    getProviderError?: () => Promise<ProviderError | undefined> | undefined,
  ): Promise<RequestResults[Method]> {
    if (method === "session/prompt") {
      await this.#extension?.waitForPreToolHook();
    }
    try {
      return await this.#connection.agent.request<RequestResults[Method]>(method, params);
    } catch (error) {
      if (!this.isAlive) {
        throw await this.closed;
      }
      // A config that became invalid during a prompt fails its next model request.
      this.#extension?.assertConfigValid();
      throw classifyAgentError(error, this.launch.name, this.dialect, await getProviderError?.());
    }
  }

  async stop(reason?: PillionError): Promise<void> {
    this.#exitError ??=
      reason ?? new PillionError("agent-exited", t("{0} was stopped.", this.launch.name), { remedies: ["retry"] });
    await this.#processTree.stop(STOP_GRACE_PERIOD_MS);
    await this.closed;
  }

  async #openNewSession(listener: SessionListener, params: acp.NewSessionRequest): Promise<Session> {
    this.#pendingSessionCount++;
    const response = await this.request("session/new", params).finally(() => {
      this.#pendingSessionCount--;
    });
    const session = this.#createSession(response.sessionId, listener);
    session.applyConfig(response);
    for (const { sessionId, update } of this.#bufferedUpdates) {
      if (sessionId === session.id) {
        session.handleUpdate(update);
      }
    }
    if (!this.#pendingSessionCount) {
      this.#bufferedUpdates = [];
    }
    return session;
  }

  async #openExistingSession(
    listener: SessionListener,
    params: acp.NewSessionRequest,
    { id, replay }: ExistingSession,
  ): Promise<Session> {
    const { sessionCapabilities, loadSession: canLoad } = this.capabilities;
    const canResume = sessionCapabilities?.resume;
    if (!canResume && !canLoad) {
      throw new PillionError("session-missing", t("{0} cannot reopen a session.", this.launch.name));
    }
    let isMuted = !replay;
    const forwardEvent = (event: TranscriptEvent) => {
      if (!isMuted) {
        listener.handleEvent(event);
      }
    };
    const session = this.#createSession(id, { ...listener, handleEvent: forwardEvent });
    session.isReplaying = true;
    try {
      const method = canLoad && (replay || !canResume) ? "session/load" : "session/resume";
      session.applyConfig((await this.request(method, { ...params, sessionId: id })) ?? {});
    } catch (error) {
      this.#sessions.delete(id);
      throw error;
    }
    session.isReplaying = false;
    isMuted = false;
    return session;
  }

  #createSession(id: string, listener: SessionListener): Session {
    const session = new Session(this, id, listener, (created) => this.#extension?.extendSession(created));
    this.#sessions.set(id, session);
    return session;
  }

  async #waitForExit(): Promise<PillionError> {
    // After the exit, drain the remaining frames. A surviving child can keep the pipe open, hence the timeout.
    await Promise.race([
      this.#connection.closed,
      this.#processTree.exited.then(() => raceTimeout(PIPE_DRAIN_TIMEOUT_MS, this.#connection.closed)),
    ]);
    const closeReason: unknown = this.#connection.signal.reason;
    this.#connection.close();
    await Promise.all([this.#processTree.stop(STOP_GRACE_PERIOD_MS), this.#services?.close()]);
    this.#extension?.close();
    const exitDescription = await this.#processTree.exited;
    const { name } = this.launch;
    this.host.log.info(`${name} ended: ${exitDescription}`);
    const stderrTail = stripVTControlCharacters(this.#stderr)
      .trim()
      .split("\n")
      .slice(-STDERR_TAIL_LINE_COUNT)
      .join("\n");
    const detail = redactSecrets(
      [closeReason instanceof RangeError ? closeReason.message : exitDescription, stderrTail].join("\n").trim(),
    );
    this.#exitError ??= this.#isInitialized
      ? new PillionError("agent-exited", t("{0} stopped unexpectedly. The conversation is kept.", name), {
          detail,
          remedies: ["retry", "showLog"],
        })
      : new PillionError("agent-exited", t("{0} exited as soon as it started.", name), {
          detail,
          remedies: ["showLog", "restart", "locate"],
        });
    return this.#exitError;
  }
}

interface ExistingSession {
  id: string;
  replay: boolean;
}

/** Long enough for `npx` to download an agent. */
const INITIALIZE_TIMEOUT_MS = 120_000;
const SESSION_CLOSE_TIMEOUT_MS = 1000;
const STOP_GRACE_PERIOD_MS = 1500;
const PIPE_DRAIN_TIMEOUT_MS = 500;
const MAX_STDERR_LENGTH = 4000;
const STDERR_TAIL_LINE_COUNT = 6;
