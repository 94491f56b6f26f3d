import { t } from "@vscode/l10n";
import { formatPathList } from "../../shared/text";
import type { CommandResult } from "../../companion/protocol";
import type { PromptResult } from "./approval-prompter";

/** What the sandbox has kept one command from doing. */
export interface BlockedAccess {
  writePaths: string[];
  readPaths: string[];
  /** A connection failed that did not go through the proxy. */
  hasDirectConnection: boolean;
}

/** Returns the sentence that tells the user what was blocked, or `undefined` if nothing was. */
export function describeBlockedAccess(access: BlockedAccess, roots: string[]): string | undefined {
  if (access.writePaths.length) {
    return t("The sandbox blocked writing to {0}.", formatPaths(access.writePaths, roots));
  }
  if (access.readPaths.length) {
    return t("The sandbox blocked reading {0}.", formatPaths(access.readPaths, roots));
  }
  return access.hasDirectConnection
    ? t("A connection failed. The sandbox cannot reach this computer's servers, or any host without its proxy.")
    : undefined;
}

/** Returns the sentences that tell the model what was blocked. */
export function formatBlockedAccessNotes(
  access: BlockedAccess,
  refusedHosts: ReadonlyMap<string, string | undefined>,
  roots: string[],
): string[] {
  const notes = Array.from(
    refusedHosts,
    ([host, reason]) =>
      `The sandbox refused a connection to ${host}, which the user has not allowed.${reason ? ` They said: ${reason}` : ""}`,
  );
  if (access.writePaths.length) {
    notes.push(
      `The sandbox blocked writing to ${formatPaths(access.writePaths, roots)}. A command may write to $TMPDIR and the workspace, but not to protected files, .git, or git-ignored files other than dependencies and build output.`,
    );
  }
  if (access.readPaths.length) {
    notes.push(`The sandbox blocked reading ${formatPaths(access.readPaths, roots)}, which may hold secrets.`);
  }
  if (access.hasDirectConnection) {
    notes.push(
      "The sandbox has its own localhost, which ends with the command, and reaches other hosts only through HTTP_PROXY.",
    );
  }
  return notes;
}

export function formatRerunNote(location: string, result: CommandResult | undefined): string {
  if (!result) {
    return `The user allowed it, and the command ran again ${location}, but it was stopped or timed out.`;
  }
  const output = result.output.slice(-MAX_RERUN_OUTPUT_LENGTH);
  const heading = output.length < result.output.length ? "The end of its output" : "Its output";
  return `The user allowed it, and the command ran again ${location} with exit code ${result.exitCode}. ${heading}:\n${output}`;
}

export function formatRefusal(answer: PromptResult | undefined): string {
  if (answer?.type !== "reject") {
    return "Nobody is here to allow it. Carry on without it, and say so in your report.";
  }
  return `The user did not allow it. ${answer.reason ? `They said: ${answer.reason}` : "Do not try another way."}`;
}

export function formatPaths(paths: string[], roots: string[]): string {
  return formatPathList(paths, roots, MAX_LISTED_PATH_COUNT);
}

const MAX_LISTED_PATH_COUNT = 5;
const MAX_RERUN_OUTPUT_LENGTH = 30_000;
