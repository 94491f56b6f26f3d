import { t } from "@vscode/l10n";
import { PillionError, getErrorMessage } from "../base/errors";
import type { Log } from "../base/log";
import type { HistoryContext } from "../chat/history";
import { ModelThread, type ModelRequest, type ReplyPart } from "./model-thread";

/**
 * Answers stateless requests, each of which carries its full history. A request that extends an earlier history reuses
 * its session.
 */
export class ModelService {
  #threads: ModelThread[] = [];

  constructor(private readonly context: HistoryContext & { log: Log }) {}

  async respond(request: ModelRequest, onPart: (part: ReplyPart) => void, signal: AbortSignal): Promise<void> {
    const invalidTool = request.tools.find(({ name }) => name.length > MAX_TOOL_NAME_LENGTH);
    if (invalidTool) {
      throw new PillionError(
        "bad-input",
        t("The tool name {0} is longer than {1} characters.", invalidTool.name, MAX_TOOL_NAME_LENGTH),
      );
    }
    const thread =
      this.#threads.find((candidate) => candidate.canContinue(request)) ??
      new ModelThread(this.context, request.agentLoop);
    this.#threads = [thread, ...this.#threads.filter((candidate) => candidate !== thread)];
    for (const idleThread of this.#threads.slice(MAX_THREADS).filter((candidate) => !candidate.isResponding)) {
      void this.#closeThread(idleThread);
    }
    try {
      await thread.respond(request, onPart, signal);
    } catch (error) {
      await this.#closeThread(thread);
      throw error;
    }
    if (signal.aborted) {
      await this.#closeThread(thread);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => this.#closeThread(thread)));
  }

  async #closeThread(thread: ModelThread): Promise<void> {
    this.#threads = this.#threads.filter((candidate) => candidate !== thread);
    await thread.close().catch((error) => this.context.log.warn(getErrorMessage(error)));
  }
}

const MAX_THREADS = 8;
/** Providers allow 64 characters, and the prefix that identifies the caller uses 6. */
const MAX_TOOL_NAME_LENGTH = 58;
