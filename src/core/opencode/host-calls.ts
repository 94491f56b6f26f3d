import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { Authorization, ToolCall, CompanionHost, ToolInput, SessionRef } from "../../companion/protocol";
import { getFirstLine } from "../../shared/text";
import type { ToolEvent } from "../../shared/transcript";
import { expandHome } from "../base/paths";
import { raceAbort, raceTimeout } from "../base/async";
import { findExecutable, getHostPlatform } from "../process/find-executable";
import { quoteShellWord } from "../process/shell-quote";
import { ProcessTree } from "../process/process-tree";
import { getToolId, type Session } from "../agent/session";
import { getOpenCodeDirectories } from "./config";

/** The session and agent on whose behalf Pillion runs a command or attaches a file. */
export interface HostCallContext extends Pick<ToolCall, "agent" | "rules" | "base"> {
  session: Session;
  sessionRef: SessionRef;
  /** The functions that authorize and complete the model's own tool calls. */
  authorizer: Pick<CompanionHost, "authorizeToolCall" | "completeToolCall">;
  signal: AbortSignal;
}

export interface HostCommand {
  /** The shell line that is authorized and shown. */
  line: string;
  /** The program and arguments that execute `line`. */
  argv: string[];
  env?: Record<string, string> | undefined;
}

export type HostCommandResult =
  | { type: "denied"; message: string }
  | { type: "stopped" }
  | { type: "exited"; output: string; exitCode: number };

/** Runs `command` like a shell tool call: authorized, shown in the transcript, and with its changes recorded. */
export async function runAuthorizedCommand(context: HostCallContext, command: HostCommand): Promise<HostCommandResult> {
  const { line } = command;
  const row = { kind: "command", target: getFirstLine(line, MAX_TARGET_LENGTH), input: { text: line } } as const;
  const { authorization, completeCall } = await authorizeCall(context, "bash", { command: line }, row);
  if (authorization.type === "deny") {
    return { type: "denied", message: authorization.message };
  }
  let outcome: Partial<ToolEvent> = { status: "failed" };
  try {
    const result = await runProcess(context.session.agent, command, authorization, context.signal);
    outcome =
      result.type === "exited"
        ? { status: "done", exit: result.exitCode, output: { text: result.output } }
        : { status: "stopped" };
    return result;
  } finally {
    await completeCall(outcome);
  }
}

export interface FileReference {
  /** The text after the `@`. */
  name: string;
  path: string;
}

/** Finds the distinct `@path` references in `text` that name an existing file or directory. */
export function findFileReferences(text: string, baseDirectory: string, env: NodeJS.ProcessEnv): FileReference[] {
  const names = new Set(Array.from(text.matchAll(FILE_REFERENCE), ([, name = ""]) => name));
  const { home } = getOpenCodeDirectories(env);
  return [...names]
    .map((name) => ({ name, path: resolve(baseDirectory, name.startsWith("~/") ? expandHome(name, home) : name) }))
    .filter(({ name, path }) => name && existsSync(path));
}

/** Inserts a zero-width space into the references in `names`, so that they no longer name a file. */
export function disableFileReferences(text: string, names: string[]): string {
  return text.replace(FILE_REFERENCE, (reference, name: string) =>
    names.includes(name) ? `@\u200B${name}` : reference,
  );
}

/** Authorizes reading `path` like a read tool call, with a row in the transcript. */
export async function authorizeRead(context: HostCallContext, path: string): Promise<boolean> {
  const { authorization, completeCall } = await authorizeCall(
    context,
    "read",
    { filePath: path, path },
    { kind: "read", path },
  );
  if (authorization.type === "deny") {
    return false;
  }
  await completeCall({ status: "done" });
  return true;
}

/** Returns the arguments that run `line` in the shell that OpenCode's shell tool would use. */
export function getShellArguments(line: string, configuredShell: string | undefined, env: NodeJS.ProcessEnv): string[] {
  const platform = getHostPlatform(env);
  const defaultShells = DEFAULT_SHELLS[process.platform] ?? ["bash"];
  // The authorizer cannot parse the syntax of fish or Nushell, and OpenCode's shell tool skips both as well.
  const shell = [configuredShell, env.SHELL, ...defaultShells]
    .map((candidate) => candidate && findExecutable(candidate, platform))
    .find((path) => path && !/^(fish|nu)(\.exe)?$/i.test(basename(path)));
  const program = shell ?? (process.platform === "win32" ? "cmd" : "/bin/sh");
  return /^cmd(\.exe)?$/i.test(basename(program)) ? [program, "/d", "/c", line] : [program, "-c", line];
}

async function authorizeCall(context: HostCallContext, tool: string, input: ToolInput, row: Partial<ToolEvent>) {
  const { session, sessionRef, authorizer, agent, rules, base } = context;
  const id = randomUUID();
  const updateRow = (fields: Partial<ToolEvent>) =>
    session.listener.handleEvent({ ...fields, type: "tool", id: getToolId(id, sessionRef.child) });
  updateRow({ ...row, name: tool });
  const authorization = await authorizer.authorizeToolCall(sessionRef, { id, tool, input, agent, rules, base });
  if (authorization.type === "deny") {
    updateRow({ status: "failed", output: { text: authorization.message } });
  }
  async function completeCall(outcome: Partial<ToolEvent>): Promise<void> {
    await authorizer.completeToolCall(sessionRef, id);
    // A stopped turn finalizes its rows when it ends, and a later event would be applied to the next turn.
    if (!context.signal.aborted) {
      updateRow(outcome);
    }
  }
  return { authorization, completeCall };
}

/** Runs `argv` with the agent's environment, and in the sandbox if `authorization` says so. */
export async function runProcess(
  agent: Session["agent"],
  { argv, env: commandEnv, cwd = agent.cwd }: Omit<HostCommand, "line"> & { cwd?: string },
  { sandboxScript, env: authorizedEnv }: Authorization,
  signal: AbortSignal,
): Promise<HostCommandResult> {
  const variables = Object.entries({ ...agent.env, ...agent.host.shellEnv, ...commandEnv, ...authorizedEnv });
  const env = Object.fromEntries(variables.map(([name, value]) => [name, value ?? undefined]));
  const [program = "", ...args] = sandboxScript
    ? ["/bin/sh", sandboxScript, "/bin/sh", "-c", argv.map(quoteShellWord).join(" ")]
    : argv;
  const command = /[\\/]/.test(program)
    ? resolve(cwd, program)
    : (findExecutable(program, getHostPlatform(env)) ?? program);
  const tree = new ProcessTree({ command, args, cwd, env }, agent.host.distDirectory);
  const { child } = tree;
  const closed = once(child, "close").catch(() => undefined);
  let output = "";
  child.stdin.end();
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      output += output.length > MAX_OUTPUT_LENGTH ? "" : chunk;
    });
  }
  const exitDescription = await raceAbort(signal, Promise.race([tree.exited, agent.closed.then(() => undefined)]));
  await tree.stop(0);
  if (exitDescription === undefined) {
    return { type: "stopped" };
  }
  await raceTimeout(PIPE_DRAIN_TIMEOUT_MS, closed);
  if (child.pid === undefined) {
    return { type: "exited", output: exitDescription, exitCode: SPAWN_FAILURE_EXIT_CODE };
  }
  if (output.length > MAX_OUTPUT_LENGTH) {
    output = `${output.slice(0, MAX_OUTPUT_LENGTH)}\n[Output truncated at ${MAX_OUTPUT_LENGTH} characters.]`;
  }
  return { type: "exited", output, exitCode: child.exitCode ?? 1 };
}

/** OpenCode's syntax: an `@` that follows no word character or backtick, up to whitespace, a comma or a final period. */
const FILE_REFERENCE = /(?<![\w`])@((?:[^\s`,.]|\.(?=[^\s`,.])|(?<=@)\.)*)/g;
const DEFAULT_SHELLS: Partial<Record<NodeJS.Platform, string[]>> = { win32: ["pwsh", "powershell"], darwin: ["zsh"] };
const MAX_OUTPUT_LENGTH = 1_000_000;
const PIPE_DRAIN_TIMEOUT_MS = 1000;
const MAX_TARGET_LENGTH = 200;
const SPAWN_FAILURE_EXIT_CODE = 127;
