import * as acp from "@agentclientprotocol/sdk";
import { randomUUID } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, isAbsolute, resolve as resolvePath } from "node:path";
import type { ToolInput } from "../../companion/protocol";
import type { ToolEvent } from "../../shared/transcript";
import { formatCommandLine } from "../approval/shell";
import { ignoreNotFound } from "../base/errors";
import { resolveInRoots } from "../base/paths";
import { planRebasedWrite } from "../tools/rebased-write";
import { isSecretPath } from "../tools/secret-content";
import { createEditAction } from "../tools/write-plan";
import { DEFAULT_RULE_DECISION, type ToolRequest } from "../tools/action";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { ProcessTree } from "../process/process-tree";
import type { Session } from "./session";

/**
 * Implements ACP's `fs/*` and `terminal/*` methods. Paths must be inside the workspace roots, and writes, commands and
 * reads of secret files must be authorized.
 */
export class ClientServices {
  readonly #terminals = new Map<string, Terminal>();
  /** For each session, maps a path to the text that the agent last read or wrote. */
  readonly #baseTexts = new WeakMap<Session, Map<string, string>>();

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly distDirectory: string,
  ) {}

  async readTextFile(
    session: Session,
    request: acp.ReadTextFileRequest,
    signal: AbortSignal,
  ): Promise<acp.ReadTextFileResponse> {
    const { line, limit } = request;
    const path = await assertInsideRoots(session, request.path);
    if (isSecretPath(path)) {
      const { toolId } = await authorizeOrThrow(session, { action: { kind: "read", path } }, signal);
      await session.listener.completeToolCall(toolId);
    }
    const text = session.listener.getUnsavedText(path) ?? (await readFile(path, "utf8").catch(ignoreNotFound));
    if (text === undefined) {
      throw acp.RequestError.resourceNotFound(path);
    }
    this.#getBaseTexts(session).set(path, text);
    const start = Math.max((line ?? 1) - 1, 0);
    const lines = text.split(/(?<=\n)/).slice(start, limit === undefined || limit === null ? undefined : start + limit);
    return { content: lines.join("") };
  }

  async writeTextFile(session: Session, request: acp.WriteTextFileRequest, signal: AbortSignal): Promise<object> {
    const path = await assertInsideRoots(session, request.path);
    const baseTexts = this.#getBaseTexts(session);
    const write = { content: request.content, baseText: baseTexts.get(path) };
    const action = createEditAction([path], [], (getUnsavedText) => planRebasedWrite(path, write, getUnsavedText));
    const { toolId, input } = await authorizeOrThrow(session, { action }, signal);
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, input?.content as string);
      // An agent that reads the disk itself could never refresh the entry.
      if (baseTexts.has(path)) {
        baseTexts.set(path, request.content);
      }
    } finally {
      await session.listener.completeToolCall(toolId);
    }
    return {};
  }

  async createTerminal(
    session: Session,
    request: acp.CreateTerminalRequest,
    signal: AbortSignal,
  ): Promise<acp.CreateTerminalResponse> {
    const { command, args = [] } = request;
    const cwd = await assertInsideRoots(session, request.cwd ?? session.agent.cwd);
    const variables = Object.fromEntries((request.env ?? []).map(({ name, value }) => [name, value]));
    // Environment variables can change what a command executes, so the displayed command includes them.
    const displayedCommand = args.length
      ? formatCommandLine([command, ...args], variables)
      : `${formatCommandLine([], variables)} ${command}`.trim();
    const stopController = new AbortController();
    const { toolId: terminalId } = await authorizeOrThrow(
      session,
      { action: { kind: "command", command: displayedCommand, cwd }, onStop: () => stopController.abort() },
      signal,
    );
    const env = { ...this.env, ...variables };
    // Without arguments, agents put a whole command line into `command`.
    const shell = process.platform === "win32" ? [this.env.ComSpec ?? "cmd.exe", "/d", "/c"] : ["/bin/sh", "-c"];
    const [program = "", ...programArgs] = args.length
      ? [findExecutable(command, getHostPlatform(env)) ?? command, ...args]
      : [...shell, command];
    const tree = new ProcessTree({ command: program, args: programArgs, cwd, env }, this.distDirectory);
    const updateToolRow = (event: Partial<ToolEvent>) =>
      session.listener.handleEvent({ type: "tool", id: terminalId, ...event });
    updateToolRow({
      kind: "command",
      target: displayedCommand.slice(0, MAX_TARGET_LENGTH),
      input: { text: displayedCommand },
    });
    const terminal = new Terminal(
      tree,
      Math.min(request.outputByteLimit ?? MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES),
      async ({ exitCode }) => {
        await session.listener.completeToolCall(terminalId);
        updateToolRow({ status: "done", exit: exitCode ?? undefined, output: { text: terminal.getOutput().output } });
      },
    );
    this.#terminals.set(terminalId, terminal);
    // The agent may be waiting for the exit, and need not kill its terminals when it is cancelled.
    stopController.signal.addEventListener("abort", () => void terminal.kill());
    return { terminalId };
  }

  getTerminal({ terminalId }: { terminalId: string }): Terminal {
    const terminal = this.#terminals.get(terminalId);
    if (!terminal) {
      throw acp.RequestError.invalidParams(undefined, "unknown terminal");
    }
    return terminal;
  }

  async releaseTerminal(request: { terminalId: string }): Promise<object> {
    await this.getTerminal(request).kill();
    this.#terminals.delete(request.terminalId);
    return {};
  }

  async close(): Promise<void> {
    await Promise.all([...this.#terminals.values()].map((terminal) => terminal.kill()));
  }

  #getBaseTexts(session: Session): Map<string, string> {
    const baseTexts = this.#baseTexts.get(session) ?? new Map<string, string>();
    this.#baseTexts.set(session, baseTexts);
    return baseTexts;
  }
}

class Terminal {
  readonly exit: Promise<acp.TerminalExitStatus>;
  #chunks: Buffer[] = [];
  #byteCount = 0;
  #isTruncated = false;
  #exitStatus: acp.TerminalExitStatus | undefined;

  constructor(
    private readonly tree: ProcessTree,
    private readonly byteLimit: number,
    onExit: (status: acp.TerminalExitStatus) => Promise<void>,
  ) {
    const { child } = tree;
    child.stdin.end();
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk: Buffer) => {
        this.#chunks.push(chunk);
        this.#byteCount += chunk.length;
        if (this.#byteCount > 2 * byteLimit) {
          this.#truncateOutput();
        }
      });
    }
    this.exit = new Promise<acp.TerminalExitStatus>((resolve) => {
      child.on("close", (exitCode, signal) =>
        resolve({ exitCode: exitCode !== null && exitCode < 0 ? SPAWN_FAILURE_EXIT_CODE : exitCode, signal }),
      );
    }).then(async (status) => {
      this.#exitStatus = status;
      await onExit(status);
      return status;
    });
  }

  getOutput(): acp.TerminalOutputResponse {
    const output = this.#truncateOutput().toString();
    return { output, truncated: this.#isTruncated, exitStatus: this.#exitStatus };
  }

  async kill(): Promise<object> {
    await this.tree.stop(0);
    return {};
  }

  /** Keeps the last `byteLimit` bytes, starting at a character boundary, as ACP specifies. */
  #truncateOutput(): Buffer {
    const buffer = Buffer.concat(this.#chunks);
    let start = Math.max(buffer.length - this.byteLimit, 0);
    while (start > 0 && isUtf8ContinuationByte(buffer[start] ?? 0)) {
      start++;
    }
    const tail = buffer.subarray(start);
    this.#isTruncated ||= start > 0;
    this.#chunks = [tail];
    this.#byteCount = tail.length;
    return tail;
  }
}

const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;
const MAX_TARGET_LENGTH = 200;
const SPAWN_FAILURE_EXIT_CODE = 127;

function isUtf8ContinuationByte(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}

/** Returns `path` normalized, so that the checked path is the one used. Throws if it is relative or outside `roots`. */
async function assertInsideRoots({ roots }: Session, path: string): Promise<string> {
  const normalizedPath = resolvePath(path);
  const { realRoot } = await resolveInRoots(normalizedPath, roots);
  if (isAbsolute(path) && realRoot !== undefined) {
    return normalizedPath;
  }
  throw acp.RequestError.invalidParams(undefined, `${path} is not an absolute path inside the workspace`);
}

async function authorizeOrThrow(
  session: Session,
  request: Pick<ToolRequest, "action" | "onStop">,
  signal: AbortSignal,
): Promise<{ toolId: string; input: ToolInput | undefined }> {
  const toolId = randomUUID();
  const authorization = await session.authorize(
    { ...request, toolId, ruleDecision: DEFAULT_RULE_DECISION, isAgentInitiated: false },
    signal,
  );
  if (authorization.type === "deny") {
    throw acp.RequestError.invalidParams(undefined, authorization.message);
  }
  return { toolId, input: authorization.input };
}
