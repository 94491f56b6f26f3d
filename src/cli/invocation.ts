import { statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { PillionError, getErrorMessage } from "../core/base/errors";
import { AgentMemoryConnection } from "../core/memory/agentmemory-connection";
import { DEFAULT_SETTINGS, type Settings } from "../core/base/settings";
import { Workspace } from "../core/workspace";

export type Flags = ReturnType<typeof parseCommandLine>["values"];

/**
 * The result of a command. With --json only `json` is printed; otherwise `text` goes to stdout and `errors` to stderr.
 */
export interface CommandOutput {
  json: object;
  text: string;
  errors?: string[];
  exitCode?: number;
}

export const EXIT_CODES = { success: 0, failure: 1, usage: 2, timeout: 124, agentMissing: 127, cancelled: 130 };

/** Maps the `code` of an error to the exit code of the process. */
export function getErrorExitCode(errorCode: unknown): number {
  switch (errorCode) {
    case "bad-input":
      return EXIT_CODES.usage;
    case "agent-missing":
      return EXIT_CODES.agentMissing;
    default:
      return EXIT_CODES.failure;
  }
}

export function parseCommandLine(args: string[]) {
  const options = {
    agent: { type: "string" },
    level: { type: "string" },
    model: { type: "string" },
    timeout: { type: "string" },
    opencode: { type: "string" },
    allow: { type: "string", multiple: true },
    fallback: { type: "string", multiple: true },
    json: { type: "boolean" },
    background: { type: "boolean" },
    all: { type: "boolean" },
    refresh: { type: "boolean" },
    yes: { type: "boolean" },
    user: { type: "boolean" },
    force: { type: "boolean" },
    verbose: { type: "boolean" },
    "allow-all": { type: "boolean" },
    sandbox: { type: "boolean" },
    "no-memory": { type: "boolean" },
    version: { type: "boolean" },
    help: { type: "boolean", short: "h" },
  } as const;
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw createUsageError(getErrorMessage(error));
  }
}

export function createUsageError(message: string): PillionError {
  return new PillionError("bad-input", message, { detail: "See pillion --help." });
}

/**
 * Returns `positionals`, or throws a usage error if their count does not match `names`. A bracketed name is optional.
 */
export function expectArguments(positionals: string[], ...names: string[]): string[] {
  const firstMissingName = names[positionals.length];
  if (firstMissingName && !firstMissingName.startsWith("[")) {
    throw createUsageError(`Missing ${firstMissingName}.`);
  }
  if (positionals.length > names.length) {
    throw createUsageError(`Unexpected argument ${JSON.stringify(positionals[names.length])}.`);
  }
  return positionals;
}

/** Returns `path` as an absolute path, or throws a usage error if it is not a directory. */
export function resolveDirectory(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw createUsageError(`${path} is not a folder.`);
  }
  return resolve(path);
}

/**
 * Opens the workspace at `root`, runs `callback`, and closes it so that no child process remains, even after Ctrl-C.
 */
export async function withWorkspace<Result>(
  root: string,
  flags: Flags,
  callback: (workspace: Workspace) => Promise<Result>,
  storageDirectory?: string,
): Promise<Result> {
  const timeoutSeconds = Number(flags.timeout ?? DEFAULT_SETTINGS.intern.timeoutSeconds);
  if (!(timeoutSeconds > 0 && Number.isFinite(timeoutSeconds))) {
    throw createUsageError("--timeout takes a number of seconds above 0.");
  }
  const settings: Settings = {
    ...DEFAULT_SETTINGS,
    opencode: {
      ...DEFAULT_SETTINGS.opencode,
      path: flags.opencode && /[\\/]/.test(flags.opencode) ? resolve(flags.opencode) : (flags.opencode ?? ""),
    },
    fallbackModels: flags.fallback ?? [],
    memory: !flags["no-memory"],
    intern: { model: flags.model ?? "", timeoutSeconds, maxParallel: 1 },
  };
  const log = (line: string) => {
    if (flags.verbose) {
      printProgress(line);
    }
  };
  const workspace = new Workspace({
    getRoots: () => [root],
    storageDirectory,
    env: process.env,
    distDirectory: __dirname,
    version: PILLION_VERSION,
    getSettings: () => settings,
    log: { info: log, warn: log },
    warn: printProgress,
  });
  new AgentMemoryConnection(workspace).restoreConnection(undefined);
  try {
    return await callback(workspace);
  } finally {
    await workspace.close();
  }
}

/** Writes `line` to stderr with its control characters replaced. */
export function printProgress(line: string): void {
  process.stderr.write(`${replaceControlCharacters(line)}\n`);
}

/** Replaces control characters other than tabs and line breaks, so that agent output cannot inject escape sequences. */
export function replaceControlCharacters(text: string): string {
  return text.replace(/(?![\n\t]|\r\n)\p{Cc}/gu, "\uFFFD");
}

export function formatTable(rows: string[][]): string {
  const columnWidths = (rows[0] ?? []).map((_, columnIndex) =>
    Math.max(...rows.map((row) => row[columnIndex]?.length ?? 0)),
  );
  return rows
    .map((row) =>
      row
        .map((cell, columnIndex) => cell.replace(/\s+/g, " ").padEnd(columnWidths[columnIndex] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
