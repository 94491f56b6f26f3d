import type { LaunchCommand } from "../agent/agent";

export const INSTALL_COMMANDS = { 1: "npm install -g opencode-ai", 2: "npm install -g @opencode/cli" };

/** Returns the arguments of OpenCode's login command, which works even if the agent cannot start. */
export function getSignInArguments(launch: LaunchCommand): string[] {
  return [...getLeadingArguments(launch), "auth", "login"];
}

/**
 * Returns the arguments that open `sessionId` in OpenCode's TUI. A Windows shim passes them to cmd.exe, so the id is
 * validated.
 */
export function getSessionArguments(launch: LaunchCommand, sessionId = ""): string[] | undefined {
  const isValid = /^ses_\w+$/.test(sessionId);
  return isValid ? [...getLeadingArguments(launch), "--session", sessionId] : undefined;
}

/** Returns the arguments before the `acp` subcommand, such as those of a wrapper. */
function getLeadingArguments({ args }: LaunchCommand): string[] {
  return args.slice(0, Math.max(args.lastIndexOf("acp"), 0));
}
