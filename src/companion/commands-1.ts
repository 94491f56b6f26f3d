import { randomUUID } from "node:crypto";
import type { Part, UserMessage } from "./plugin-types-1";
import type { PromptRoute } from "./protocol";

/** Applies a command's agent or subtask to the ordinary prompt that carries its expanded text on 1.x. */
export class PromptRouter {
  readonly #routes = new Map<string, PromptRoute>();
  /** Maps a parent session's id to the parts that its next subtask receives. */
  readonly #pendingParts = new Map<string, Part[]>();
  readonly #partsByToken = new Map<string, Part[]>();

  setRoute(sessionId: string, route: PromptRoute): void {
    this.#routes.set(sessionId, route);
  }

  /** Mutates a user message before OpenCode stores it. */
  routeMessage(sessionId: string, message: UserMessage, parts: Part[]): void {
    const { agent, subtask } = this.#routes.get(sessionId) ?? {};
    this.#routes.delete(sessionId);
    message.agent = agent ?? message.agent;
    const tokenPart = parts.find((part) => this.#partsByToken.has(getText(part) ?? ""));
    const token = getText(tokenPart);
    if (tokenPart && token) {
      const storedParts = this.#partsByToken.get(token) ?? [];
      this.#partsByToken.delete(token);
      // OpenCode orders a message's parts by id.
      const restoredParts = storedParts.map((part, index) => ({
        ...part,
        id: tokenPart.id + String(index).padStart(4, "0"),
        sessionID: sessionId,
        messageID: message.id,
      }));
      parts.splice(parts.indexOf(tokenPart), 1, ...restoredParts);
    }
    const [firstPart] = parts;
    if (subtask && firstPart) {
      const [providerID = "", ...modelPath] = subtask.model?.split("/") ?? [];
      this.#pendingParts.set(sessionId, parts.splice(0));
      const subtaskPart = {
        ...subtask,
        type: "subtask" as const,
        id: firstPart.id,
        sessionID: sessionId,
        messageID: message.id,
        prompt: getText(firstPart) ?? "",
        model: subtask.model ? { providerID, modelID: modelPath.join("/") } : message.model,
      };
      parts.push(subtaskPart);
    }
  }

  /**
   * Returns a token to use as the prompt of the session's pending subtask. The task tool would read the files that a
   * prompt references, so `routeMessage` restores the real parts only after that step.
   */
  takeSubtaskToken(sessionId: string, prompt: unknown): string | undefined {
    const parts = this.#pendingParts.get(sessionId);
    // After a Stop before the subtask started, the next task call can be the model's own.
    if (!parts || getText(parts[0]) !== prompt) {
      return undefined;
    }
    const token = randomUUID();
    this.#pendingParts.delete(sessionId);
    this.#partsByToken.set(token, parts);
    return token;
  }
}

/** 1.x reads `config.shell` just before it runs a template's substitutions, so a throwing getter prevents them. */
export class SubstitutionGuard {
  /** Maps each guarded session's id to the number of blocked reads. */
  readonly #blockedCounts = new Map<string, number>();
  #config: object | undefined;
  #shell: unknown;

  attach(config: object): void {
    this.#config = config;
  }

  block(sessionId: string): void {
    if (!this.#config) {
      throw new Error("OpenCode has not called the config hook.");
    }
    if (!this.#blockedCounts.size) {
      this.#shell = Reflect.get(this.#config, "shell");
      const get = () => {
        for (const [id, count] of this.#blockedCounts) {
          this.#blockedCounts.set(id, count + 1);
        }
        throw new Error("Pillion blocked a shell substitution.");
      };
      // A property that is not enumerable is skipped when OpenCode copies or serializes the config.
      Object.defineProperty(this.#config, "shell", { get, enumerable: false, configurable: true });
    }
    this.#blockedCounts.set(sessionId, 0);
  }

  /** Returns the number of blocked reads since `block`. */
  unblock(sessionId: string): number {
    const blockedCount = this.#blockedCounts.get(sessionId) ?? 0;
    if (this.#blockedCounts.delete(sessionId) && !this.#blockedCounts.size && this.#config) {
      Reflect.deleteProperty(this.#config, "shell");
      Object.assign(this.#config, this.#shell === undefined ? {} : { shell: this.#shell });
    }
    return blockedCount;
  }
}

function getText(part: Part | undefined): string | undefined {
  return part && "text" in part ? part.text : undefined;
}
