import type { AgentProcess } from "../agent/agent-process";
import type { EditorIntegration } from "../base/editor-integration";
import type { ChangeTracker } from "../review/change-tracker";
import type { Sandbox } from "../sandbox/sandbox";

/** Everything that depends on the directory in which a chat runs. */
export interface WorkingTree {
  /** The agent's working directory. */
  readonly cwd: string;
  readonly realCwd: string;
  readonly tracker: ChangeTracker;
  readonly sandbox: Sandbox;
  /** Absent in the CLI. */
  readonly editor: EditorIntegration | undefined;
  /** Returns the directories that the agent may work in. They can change while a session is open. */
  getRoots(): string[];
  /** Returns the process of the agent `agentId` for this tree, and starts it if it is not running. */
  getAgent(agentId: string): Promise<AgentProcess>;
}
