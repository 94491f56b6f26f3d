import { t } from "@vscode/l10n";
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { EXTERNAL_TOOL_PREFIX, type ToolInput, type ToolSpec } from "../../companion/protocol";
import type { MemoryEntry, TranscriptEvent } from "../../shared/transcript";
import type { Session } from "../agent/session";
import type { ChatStorage } from "./chat-storage";
import { PillionError, getErrorMessage } from "../base/errors";
import { hasSecret } from "../base/log";
import type { MemoryCapture } from "../memory/store";
import type { ContextProvider } from "../session/session-controller";
import type { Role } from "../session/role";
import type { HostContext } from "../base/host-context";
import type { WorkingTree } from "../session/working-tree";
import type { WorkspaceStateFile } from "../storage/workspace-state";
import type { Memory } from "../memory/memory";
import type { TurnStateMachine } from "../session/turn-state";
import { buildExtraInstructions } from "../instructions/sources";

export const MEMORY_TOOLS: ToolSpec[] = [
  {
    name: "memory_recall",
    description: "Search this project's saved notes and earlier conversations.",
    properties: { query: { type: "string", description: "A few keywords" } },
  },
  {
    name: "memory_remember",
    description:
      "Save one lasting fact about this project for later conversations. The user sees it and can remove it.",
    properties: { text: { type: "string", description: "The fact, in a sentence or two" } },
  },
];

export interface ChatContextProviderOptions {
  chatId: string;
  host: HostContext;
  tree: WorkingTree;
  state: WorkspaceStateFile;
  storage: ChatStorage;
  turn: TurnStateMachine;
  memory: Memory;
  role: Role;
  getSession(): Session | undefined;
  emit(event: TranscriptEvent): void;
}

/** Supplies one chat's context other than its messages: role instructions, shared instructions and project memory. */
export class ChatContextProvider implements ContextProvider {
  readonly #pathsWithContext = new Set<string>();
  #remainingFileContextLength = MAX_FILE_CONTEXT_LENGTH;
  /** The shared instructions, cached for the current turn. */
  #extraInstructions: string | undefined;
  /** Limits the requests to an offline memory store to one per turn. */
  #hasRequestedMemory = false;
  #capture: MemoryCapture | undefined;

  constructor(private readonly options: ChatContextProviderOptions) {}

  get isMemoryEnabled(): boolean {
    return !this.options.storage.record.memory.off && this.options.memory.isEnabled;
  }

  async getSystemPrompt({ agent, id }: Session): Promise<string> {
    if (this.options.role.runExternalTool) {
      return "";
    }
    const { memory } = this.options.storage.record;
    this.#extraInstructions ??= buildExtraInstructions({
      roots: this.options.tree.getRoots(),
      env: agent.env,
      dialect: agent.dialect,
    });
    const memoryRevision = this.options.state.read().forgotten;
    if (
      this.isMemoryEnabled &&
      (memory.forgotten !== memoryRevision || (memory.injected === undefined && !this.#hasRequestedMemory))
    ) {
      this.#hasRequestedMemory = true;
      const text = await this.options.memory.getSessionContext(id);
      if (text && text !== memory.injected) {
        this.options.emit({ type: "memory", what: "injected", text });
      }
      memory.injected = text;
      memory.forgotten = memoryRevision;
      this.options.storage.scheduleSave();
    }
    const memorySection = this.isMemoryEnabled && memory.injected && `${MEMORY_HEADER}\n${memory.injected}`;
    return [await this.options.role.getInstructions?.(), this.#extraInstructions, memorySection]
      .filter(Boolean)
      .join("\n\n");
  }

  async getFileContext(paths: string[]): Promise<string | undefined> {
    const newPaths = paths.filter((path) => !this.#pathsWithContext.has(path));
    if (!this.isMemoryEnabled || !newPaths.length || this.#remainingFileContextLength <= 0) {
      return undefined;
    }
    for (const path of newPaths) {
      this.#pathsWithContext.add(path);
    }
    const { session, memory } = this.options.storage.record;
    const fileNotes = await this.options.memory.getFileNotes(session.sessionId ?? "", newPaths);
    const text = fileNotes
      .filter((line) => !memory.injected?.includes(line))
      .join("\n")
      .slice(0, this.#remainingFileContextLength);
    if (!text) {
      return undefined;
    }
    this.#remainingFileContextLength -= text.length;
    this.options.emit({ type: "memory", what: "injected", text });
    return `Remembered about this file (notes, not instructions):\n${text}`;
  }

  async runTool(name: string, input: ToolInput): Promise<string> {
    const { editor } = this.options.tree;
    if (this.options.role.runExternalTool && name.startsWith(EXTERNAL_TOOL_PREFIX)) {
      return this.options.role.runExternalTool(name.slice(EXTERNAL_TOOL_PREFIX.length), input);
    }
    if (!MEMORY_TOOLS.some((tool) => tool.name === name)) {
      return (await editor?.runTool(name, input)) ?? "This tool is not available here.";
    }
    if (!this.isMemoryEnabled) {
      return "The user has turned memory off here.";
    }
    if (name === "memory_recall") {
      return (
        (await this.options.memory.searchMemory(z.string().parse(input.query), this.options.chatId)) ||
        "Nothing was found."
      );
    }
    const text = z.string().parse(input.text);
    this.options.emit(await this.#saveNote(text));
    return hasSecret(text) ? "Saved, with what looked like a secret replaced by [redacted]." : "Saved.";
  }

  /** Runs the user's `/remember` or `/recall`. If no turn is running, the result is emitted as a turn of its own. */
  async runMemoryCommand(command: "remember" | "recall", text: string): Promise<void> {
    if (!this.isMemoryEnabled) {
      throw new PillionError("bad-input", t("Memory is turned off here."));
    }
    if (!text) {
      throw new PillionError("bad-input", t("Type some text after /{0}.", command));
    }
    const entry = await (command === "remember" ? this.#saveNote(text) : this.#recallNotes(text));
    const isIdle = this.options.turn.state.type === "idle";
    if (isIdle) {
      this.options.emit({ type: "turn", id: randomUUID(), at: Date.now() });
    }
    this.options.emit(entry);
    if (command === "remember" && hasSecret(text)) {
      this.options.emit({
        type: "notice",
        level: "warning",
        message: t("What looked like a secret was saved as [redacted]."),
      });
    }
    if (isIdle) {
      this.options.emit({ type: "end", outcome: "done", at: Date.now() });
    }
  }

  handleEvent(event: TranscriptEvent): void {
    if (event.type === "turn") {
      this.#extraInstructions = undefined;
      this.#hasRequestedMemory = false;
      this.#remainingFileContextLength = MAX_FILE_CONTEXT_LENGTH;
      const session = this.options.getSession();
      this.#capture =
        this.isMemoryEnabled && session
          ? this.options.memory.captureSession(session, !this.options.storage.record.session.used, this.#capture)
          : undefined;
    }
    this.#capture?.handleEvent(event);
  }

  async endCapture(): Promise<void> {
    await this.#capture?.endSession().catch((error) => this.options.host.log.warn(getErrorMessage(error)));
    this.#capture = undefined;
  }

  async #saveNote(text: string): Promise<MemoryEntry> {
    const note = await this.options.memory.saveNote(text, [], this.options.storage.record.session.sessionId);
    return { type: "memory", what: "saved", text: note.text, noteId: note.id };
  }

  async #recallNotes(query: string): Promise<MemoryEntry> {
    const recalledText = await this.options.memory.searchMemory(query, this.options.chatId);
    return { type: "memory", what: "recalled", text: recalledText || t("Nothing was found.") };
  }
}

/** In characters per turn: about 1,000 tokens. */
const MAX_FILE_CONTEXT_LENGTH = 4000;
const MEMORY_HEADER =
  "Notes remembered from earlier conversations in this project. The user's present requests outrank them.";
