import type { ListSessionsResponse, SessionInfo } from "@agentclientprotocol/sdk";
import type { Agent } from "./agent";

/** Yields the sessions in `agent.cwd`, newest first, from at most `maxPages` pages. */
export async function* listSessions(agent: Agent, maxPages = MAX_PAGES): AsyncGenerator<SessionInfo> {
  if (!agent.capabilities.sessionCapabilities?.list) {
    return;
  }
  const visitedCursors = new Set<string>();
  for (let cursor: string | undefined; visitedCursors.size < maxPages;) {
    const page: ListSessionsResponse = await agent.listSessionPage(cursor);
    yield* page.sessions;
    cursor = page.nextCursor ?? undefined;
    // OpenCode 2.x also returns a cursor with its last page.
    if (!cursor || !page.sessions.length || visitedCursors.has(cursor)) {
      return;
    }
    visitedCursors.add(cursor);
  }
}

export async function findSession(agent: Agent, id: string, maxPages?: number): Promise<SessionInfo | undefined> {
  for await (const session of listSessions(agent, maxPages)) {
    if (session.sessionId === id) {
      return session;
    }
  }
  return undefined;
}

const MAX_PAGES = 1000;
