import { join } from "node:path";
import { AgentPool } from "./agent/pool";
import type { EditorIntegration } from "./base/editor-integration";
import type { HostContext } from "./base/host-context";
import { redactSecrets, type Log } from "./base/log";
import type { Settings } from "./base/settings";
import { ChatStore } from "./chat/chat-store";
import { MEMORY_TOOLS } from "./chat/context-provider";
import { ChatSearch } from "./chat/search";
import { UserFileWriter } from "./maintenance/user-file-writer";
import { WorkspaceStorage } from "./maintenance/workspace-storage";
import { Memory } from "./memory/memory";
import { findFormatterCode } from "./opencode/formatter-code";
import { AgentList } from "./registry/agent-list";
import { ModelCatalog } from "./registry/model-catalog";
import type { ChangeTracker } from "./review/change-tracker";
import { createGitRunner, type GitRunner } from "./process/git-runner";
import { createReviewServices } from "./review/review-services";
import type { ReviewRegistry } from "./review/review-registry";
import { Sandbox } from "./sandbox/sandbox";
import { ModelCooldowns } from "./session/model-cooldowns";
import type { WorkingTree } from "./session/working-tree";
import { getDataDirectory } from "./storage/data-directory";
import { JsonFile } from "./storage/json-file";
import { WORKSPACE_FORMAT, type WorkspaceStateFile } from "./storage/workspace-state";
import { TaskScheduler } from "./tasks/task-scheduler";

/** What the core needs from the editor or the CLI. */
export interface WorkspaceOptions {
  /** Returns the workspace folders. The first is the agent's working directory. */
  getRoots(): string[];
  /** Identifies a multi-root workspace, whatever its roots are. */
  getWorkspaceFile?(): string | undefined;
  /** Set by a caller that already knows where the workspace's data is. */
  storageDirectory?: string | undefined;
  env: NodeJS.ProcessEnv;
  distDirectory: string;
  version: string;
  log: Log;
  /** Shows the user an error that no single action caused. */
  warn(message: string): void;
  getSettings(): Settings;
  editor?: EditorIntegration;
}

/**
 * The composition root: it creates the parts that live as long as a workspace is open, and starts no process. Only the
 * editor and the CLI import it. Each part of the core gets what it needs as arguments.
 */
export class Workspace {
  readonly root: string;
  readonly dataDirectory: string;
  readonly storageDirectory: string;
  readonly log: Log;
  readonly host: HostContext;
  readonly storage: WorkspaceStorage;
  readonly state: WorkspaceStateFile;
  readonly git: GitRunner | undefined;
  readonly agents: AgentList;
  readonly pool: AgentPool;
  readonly cooldowns = new ModelCooldowns();
  readonly tracker: ChangeTracker;
  readonly reviews: ReviewRegistry;
  /** The workspace's own directories, as opposed to a worktree. */
  readonly tree: WorkingTree;
  readonly chats: ChatStore;
  readonly search: ChatSearch;
  readonly userWrites: UserFileWriter;
  readonly memory: Memory;
  readonly catalog: ModelCatalog;
  readonly taskScheduler: TaskScheduler;
  readonly #closeController = new AbortController();
  readonly #reportedWarnings = new Set<string>();

  constructor(readonly options: WorkspaceOptions) {
    const { env, version, editor } = options;
    const { warn } = this;
    const getRoots = () => this.roots;
    const getSettings = () => this.settings;
    const dataDirectory = getDataDirectory(env);
    const log = createRedactingLog(options.log);
    const host = { env, version, distDirectory: options.distDirectory, dataDirectory, log, warn, getSettings };
    this.root = getRoots()[0] ?? "";
    this.dataDirectory = dataDirectory;
    this.log = log;
    this.host = host;
    const storage = new WorkspaceStorage({
      dataDirectory,
      getRoots,
      getWorkspaceFile: () => options.getWorkspaceFile?.(),
      directory: options.storageDirectory,
      warn,
    });
    const storageDirectory = storage.directory;
    const state = new JsonFile(join(storageDirectory, "workspace.json"), WORKSPACE_FORMAT, warn);
    this.storage = storage;
    this.storageDirectory = storageDirectory;
    this.state = state;
    this.git = createGitRunner(env, this.#closeController.signal);
    this.agents = new AgentList(dataDirectory, env, getSettings, warn);
    this.catalog = new ModelCatalog(dataDirectory, warn);
    const { tracker, reviews, shellEnv } = createReviewServices({
      getRoots,
      dataDirectory,
      storageDirectory,
      git: this.git,
      saveBuffers: async (paths) => editor?.saveDirtyBuffers(paths),
      warn,
    });
    this.tracker = tracker;
    this.reviews = reviews;
    this.userWrites = new UserFileWriter({ tracker, editor });
    const tools = [...MEMORY_TOOLS, ...(editor?.tools ?? [])];
    this.pool = new AgentPool({
      findFormatterCode: (realPaths, cwd) => findFormatterCode(realPaths, cwd, env),
      distDirectory: options.distDirectory,
      version,
      env,
      shellEnv,
      log,
      tools,
    });
    const tree: WorkingTree = {
      cwd: this.root,
      realCwd: storage.realRoot,
      tracker,
      sandbox: new Sandbox({ host, tracker, git: this.git, getRoots }),
      editor,
      getRoots,
      getAgent: async (agentId) => this.pool.getAgent(this.agents.getLaunchConfig(agentId), this.root),
    };
    this.tree = tree;
    this.memory = new Memory({
      host,
      state,
      storageDirectory,
      root: this.root,
      searchChats: (query) => this.search.search(query, { match: "any" }),
    });
    this.chats = new ChatStore(
      { directory: join(storageDirectory, "chats"), tree, reviews },
      {
        host,
        state,
        agents: this.agents,
        catalog: this.catalog,
        cooldowns: this.cooldowns,
        memory: this.memory,
        getDefaultSessionDirectory: () => storage.defaultSessionDirectory,
        getScheduler: () => this.taskScheduler,
        reevaluateRequests: () => this.chats.reevaluateRequests(),
      },
    );
    this.search = new ChatSearch(this.chats, log);
    this.taskScheduler = new TaskScheduler({
      host,
      state,
      tree,
      chats: this.chats,
      agents: this.agents,
      directory: join(storageDirectory, "tasks"),
      restartAgents: () => this.pool.restart(),
    });
  }

  get roots(): string[] {
    return this.options.getRoots();
  }

  get settings(): Settings {
    return this.options.getSettings();
  }

  /** Reports each distinct `message` once. */
  readonly warn = (message: string): void => {
    if (this.#reportedWarnings.has(message) || this.#closeController.signal.aborted) {
      return;
    }
    this.#reportedWarnings.add(message);
    this.log.warn(message);
    this.options.warn(redactSecrets(message));
  };

  async close(): Promise<void> {
    await this.taskScheduler.close();
    await this.chats.closeAll();
    this.reviews.close();
    this.#closeController.abort();
    this.storage.close();
    await Promise.all([this.pool.close(), this.tree.sandbox.close()]);
  }
}

function createRedactingLog(log: Log): Log {
  return {
    info: (line) => log.info(redactSecrets(line)),
    warn: (line) => log.warn(redactSecrets(line)),
    get trace() {
      return log.trace && ((line: string) => log.trace?.(redactSecrets(line)));
    },
  };
}
