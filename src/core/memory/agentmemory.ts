import { t } from "@vscode/l10n";
import { basename } from "node:path";
import * as z from "zod";
import type { Session } from "../agent/session";
import { PillionError, getErrorMessage } from "../base/errors";
import { readJsonResponse } from "../base/http";
import type { Log } from "../base/log";
import { isPluginCapturing, SessionCapture } from "./capture";
import { createFileNoteFilter, type MemoryCapture, type MemoryStore, type Note } from "./store";

export interface AgentMemoryServer {
  url: string;
  secret: string | undefined;
}

/**
 * One project's memory on an agentmemory server. The routes /enrich and /smart-search return results of all projects, and
 * /context omits saved notes, so this class uses /search, and /memories filtered on the client.
 */
export class AgentMemoryStore implements MemoryStore {
  constructor(
    private readonly server: AgentMemoryServer,
    readonly project: string,
    readonly root: string,
    readonly log: Log,
  ) {}

  async checkHealth(): Promise<string> {
    return (await this.sendRequest("health", undefined, z.object({ version: z.string() }))).version;
  }

  async getSessionContext(sessionId: string): Promise<string[]> {
    const [notes, { context }] = await Promise.all([
      this.listNotes(),
      this.sendRequest(
        "context",
        { sessionId, project: this.project, budget: CONTEXT_TOKEN_BUDGET },
        CONTEXT_RESPONSE_SCHEMA,
      ),
    ]);
    return [...notes.flatMap(({ text, files }) => (files.length ? [] : `- ${text}`)), ...(context ? [context] : [])];
  }

  async getFileNotes(sessionId: string, paths: string[]): Promise<string[]> {
    const [notes, searchResults] = await Promise.all([
      this.listNotes(),
      this.#search(paths.map((path) => basename(path)).join(" ")),
    ]);
    const fileObservations = searchResults.filter(
      (result) =>
        result.sessionId !== sessionId &&
        !isNote(result) &&
        result.observation.files.some((file) => paths.includes(file)),
    );
    return [
      ...notes.filter(createFileNoteFilter(this.root, paths)).map(({ text }) => `- ${text}`),
      ...fileObservations.slice(0, MAX_FILE_OBSERVATIONS).map(formatSearchResult),
    ];
  }

  async searchMemory(query: string): Promise<string[]> {
    const [notes, searchResults, { lessons }] = await Promise.all([
      this.listNotes(),
      this.#search(query),
      this.sendRequest("lessons/search", { query, project: this.project }, LESSONS_RESPONSE_SCHEMA),
    ]);
    // /search also returns notes that belong to no project.
    const projectResults = searchResults.filter(
      (result) => !isNote(result) || notes.some(({ id }) => id === result.observation.id),
    );
    return [
      ...projectResults.map(formatSearchResult),
      ...lessons.filter(({ project }) => project === this.project).map(({ content }) => `- ${content}`),
    ];
  }

  async saveNote(content: string, files: string[]): Promise<Note> {
    const body = { content, files, type: "fact", project: this.project };
    const { memory } = await this.sendRequest("remember", body, z.object({ memory: MEMORY_SCHEMA }));
    return convertToNote(memory);
  }

  async listNotes(): Promise<Note[]> {
    const { memories } = await this.sendRequest(
      "memories?latest=true",
      undefined,
      z.object({ memories: z.array(MEMORY_SCHEMA) }),
    );
    return memories
      .filter(({ project }) => project === this.project)
      .map(convertToNote)
      .sort((left, right) => right.at - left.at);
  }

  async deleteNote(memoryId: string): Promise<void> {
    if ((await this.listNotes()).some(({ id }) => id === memoryId)) {
      await this.sendRequest("forget", { memoryId }, z.unknown());
    }
  }

  captureSession(
    session: Session,
    isNew: boolean,
    currentCapture: MemoryCapture | undefined,
  ): MemoryCapture | undefined {
    if (
      currentCapture instanceof SessionCapture &&
      currentCapture.store === this &&
      currentCapture.sessionId === session.id
    ) {
      return currentCapture;
    }
    return isPluginCapturing(session.agent) ? undefined : new SessionCapture(this, session.id, isNew);
  }

  /**
   * Sends a POST with `body` to `route`, or a GET if `body` is undefined, and validates the response against `schema`.
   */
  async sendRequest<Result>(route: string, body: object | undefined, schema: z.ZodType<Result>): Promise<Result> {
    const { url, secret } = this.server;
    try {
      const response = await fetch(`${url.replace(/\/+$/, "")}/agentmemory/${route}`, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", ...(secret && { authorization: `Bearer ${secret}` }) },
        body: body && JSON.stringify(body),
        redirect: "error",
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      if (response.status === 401) {
        throw new PillionError("signed-out", t("agentmemory requires a secret, or rejected this one."));
      }
      if (!response.ok) {
        throw new Error(`HTTP ${response.status}`);
      }
      const responseBody = await readJsonResponse(response, MAX_RESPONSE_BYTES);
      const errorResponse = ERROR_RESPONSE_SCHEMA.safeParse(responseBody).data;
      const parsed = schema.safeParse(responseBody);
      if (errorResponse || !parsed.success) {
        throw new Error(errorResponse?.error ?? t("unexpected response format"));
      }
      return parsed.data;
    } catch (error) {
      if (error instanceof PillionError) {
        throw error;
      }
      const detail =
        error instanceof TypeError ? t("no connection") : getErrorMessage(error).slice(0, MAX_ERROR_DETAIL_LENGTH);
      throw new PillionError("agent-failed", t("agentmemory is offline at {0}:", url), { detail });
    }
  }

  async #search(query: string): Promise<SearchResult[]> {
    const body = { query, project: this.project, limit: MAX_SEARCH_RESULTS };
    const { results } = await this.sendRequest("search", body, z.object({ results: z.array(SEARCH_RESULT_SCHEMA) }));
    return results;
  }
}

const CONTEXT_TOKEN_BUDGET = 1000;
const MAX_FILE_OBSERVATIONS = 3;
const MAX_SEARCH_RESULTS = 10;
const MAX_ERROR_DETAIL_LENGTH = 200;
const REQUEST_TIMEOUT_MS = 5000;
const MAX_RESPONSE_BYTES = 32 * 1024 * 1024;
const FILE_LIST_SCHEMA = z.array(z.string()).catch([]);
const MEMORY_SCHEMA = z.object({
  id: z.string(),
  content: z.string(),
  createdAt: z.string(),
  files: FILE_LIST_SCHEMA,
  project: z.string().optional(),
});
const SEARCH_RESULT_SCHEMA = z.object({
  sessionId: z.string(),
  observation: z.object({
    id: z.string(),
    title: z.string().catch(""),
    narrative: z.string().catch(""),
    files: FILE_LIST_SCHEMA,
  }),
});
const CONTEXT_RESPONSE_SCHEMA = z.object({ context: z.string() });
const LESSONS_RESPONSE_SCHEMA = z.object({
  lessons: z.array(z.object({ content: z.string(), project: z.string().optional() })),
});
const ERROR_RESPONSE_SCHEMA = z.object({ success: z.literal(false), error: z.string().catch("refused") });
type SearchResult = z.infer<typeof SEARCH_RESULT_SCHEMA>;

function convertToNote(memory: z.infer<typeof MEMORY_SCHEMA>): Note {
  return { id: memory.id, text: memory.content, files: memory.files, at: Date.parse(memory.createdAt) || 0 };
}

function isNote({ observation }: SearchResult): boolean {
  return observation.id.startsWith("mem_");
}

function formatSearchResult(result: SearchResult): string {
  const { title, narrative } = result.observation;
  return `- ${isNote(result) ? narrative : `${title}: ${narrative}`.replace(/\s+/g, " ")}`;
}
