import type { HostContext } from "../base/host-context";
import type { Memory } from "../memory/memory";
import type { AgentList } from "../registry/agent-list";
import type { ModelCatalog } from "../registry/model-catalog";
import type { ModelCooldowns } from "../session/model-cooldowns";
import type { Role } from "../session/role";
import type { WorkspaceStateFile } from "../storage/workspace-state";
import type { MessageContent } from "./outbox";

/** The dependencies that all chats of a workspace share, whatever their working tree. */
export interface ChatDependencies {
  host: HostContext;
  state: WorkspaceStateFile;
  agents: AgentList;
  catalog: ModelCatalog;
  cooldowns: ModelCooldowns;
  memory: Memory;
  /** Returns the working directory of a session whose record has no `sessionDirectory`. */
  getDefaultSessionDirectory(): string;
  getScheduler(): ChatScheduler;
  /** Applies a change of a rule or level to the pending requests of all open chats. */
  reevaluateRequests(): void;
}

/** Starts and cancels the turns of scheduled chats. */
export interface ChatScheduler {
  createRole(chatId: string): Role;
  /** Throws if the turn cannot be scheduled. The result never rejects. */
  run(chatId: string, followUp?: MessageContent): Promise<unknown>;
  cancel(chatId: string): void;
}
