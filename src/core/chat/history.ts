import { t } from "@vscode/l10n";
import type { Agent } from "../agent/agent";
import { PillionError } from "../base/errors";
import type { WorkingTree } from "../session/working-tree";
import type { WorkspaceStateFile } from "../storage/workspace-state";
import { getChatTraits } from "./chat-kinds";
import type { ChatStore } from "./chat-store";
import type { Chat } from "./chat";
import { listSessions } from "../agent/session-list";

export interface HistoryContext {
  chats: ChatStore;
  state: WorkspaceStateFile;
  tree: WorkingTree;
}

/** A stored chat or, if `chatId` is absent, a session that was started outside Pillion. */
export interface HistoryItem {
  chatId?: string;
  sessionId?: string | undefined;
  agent: string;
  title: string;
  updatedAt: number;
}

export function listStoredChats({ chats }: HistoryContext): HistoryItem[] {
  return chats
    .list()
    .filter(
      ({ record }) =>
        getChatTraits(record).isInteractive && (record.session.used || record.draft || record.queue.length),
    )
    .map(({ id, record: { agent, title, updatedAt, session } }) => ({
      chatId: id,
      sessionId: session.sessionId,
      agent,
      title: title || t("New chat"),
      updatedAt,
    }));
}

/** Lists the agent's sessions that have no stored chat, other than subagent sessions and hidden sessions. */
export async function listExternalSessions(context: HistoryContext, agentId: string): Promise<HistoryItem[]> {
  const agent = await context.tree.getAgent(agentId);
  const excludedIds = new Set([
    ...context.chats.list().map(({ record }) => record.session.sessionId),
    ...context.state.read().hiddenSessions,
  ]);
  const sessions = [];
  for await (const session of listSessions(agent)) {
    if (!excludedIds.has(session.sessionId)) {
      sessions.push(session);
    }
  }
  const childIds = new Set(await agent.findChildSessions(sessions.map(({ sessionId }) => sessionId)));
  return sessions
    .filter(({ sessionId }) => !childIds.has(sessionId))
    .map(({ sessionId, title, updatedAt }) => ({
      sessionId,
      agent: agentId,
      title: title || t("Untitled"),
      updatedAt: Date.parse(updatedAt ?? "") || 0,
    }));
}

/** Returns `chatId`, or creates a chat for an external session and returns its id. */
export function getOrImportChatId(
  { chats }: HistoryContext,
  { chatId, sessionId, agent, title, updatedAt }: HistoryItem,
): string {
  return chatId ?? chats.create({ agent, title, updatedAt, session: { sessionId, used: true } });
}

export async function forkChat(context: HistoryContext, chat: Chat): Promise<string> {
  if (chat.isBusy) {
    throw new PillionError("busy", t("Wait for the turn to end, or stop it, before you fork the chat."));
  }
  const { agent, id } = await chat.controller.attachSession();
  if (!agent.sessionCapabilities.has("fork")) {
    throw new PillionError("bad-input", t("{0} cannot fork a session.", agent.launch.name));
  }
  const sessionId = await agent.forkSession(id);
  return context.chats.copy(chat, sessionId);
}

/** Deletes `chat` and, if possible, its session in the agent. Returns whether no session remains. */
export async function deleteChat(context: HistoryContext, chat: Chat): Promise<boolean> {
  const { agent: agentId, session } = chat.record;
  await context.chats.remove(chat);
  if (!session.sessionId) {
    return true;
  }
  return deleteSession(context, await chat.tree.getAgent(agentId).catch(() => undefined), session.sessionId);
}

/** Returns whether `agent` deleted the session. If not, the session is hidden from the history. */
export async function deleteSession(
  context: HistoryContext,
  agent: Agent | undefined,
  sessionId: string,
): Promise<boolean> {
  const isDeleted =
    !!agent &&
    agent.sessionCapabilities.has("delete") &&
    (await agent.deleteSession(sessionId).then(
      () => true,
      () => false,
    ));
  await context.state.update((state) => {
    state.hiddenSessions = [
      ...state.hiddenSessions.filter((id) => id !== sessionId),
      ...(isDeleted ? [] : [sessionId]),
    ];
  });
  return isDeleted;
}
