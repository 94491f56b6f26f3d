import { dirname, join, resolve } from "node:path";
import type { ToolCall } from "../../companion/protocol";
import type { Session } from "../agent/session";
import { expandHome } from "../base/paths";
import { tryReadTextFile } from "../base/text-file";
import type { AgentRestrictions, ShellTool } from "../tools/action";
import { getOpenCodeDirectories } from "./config";
import { listConfigSources, readConfiguredShell } from "./config-sources";
import { getConfigScope } from "./dialect";
import { getShellArguments, runProcess } from "./host-calls";
import { loadReadRestrictions } from "./read-restrictions";
import type { ReloadLock } from "./reload-lock";

/** Returns what the sandbox needs for one call of OpenCode's shell tool. */
export function createShellTool(
  session: Session,
  call: ToolCall,
  action: { command: string; cwd: string },
  reloadLock: ReloadLock,
): ShellTool {
  const { agent } = session;
  return {
    getRestrictions: () => getRestrictions(session, call, reloadLock),
    suspendConfigReload: () => reloadLock.acquire(),
    async rerun(authorization, signal) {
      const argv = getShellArguments(action.command, readConfiguredShell(getConfigScope(agent)), agent.env);
      const { timeout } = call.input;
      const timeoutSignal = AbortSignal.timeout(
        typeof timeout === "number" && timeout > 0 ? timeout : DEFAULT_TIMEOUT_MS,
      );
      const combinedSignal = AbortSignal.any([signal, timeoutSignal]);
      const result = await runProcess(agent, { argv, cwd: action.cwd }, authorization, combinedSignal);
      return result.type === "exited" ? result : undefined;
    },
  };
}

async function getRestrictions(
  { agent, roots }: Session,
  call: ToolCall,
  reloadLock: ReloadLock,
): Promise<AgentRestrictions> {
  const { env } = agent;
  const { home, config, data } = getOpenCodeDirectories(env);
  // A config can hold a provider's key, or name the variable or file that does.
  const hiddenPaths = [config, data, ...(env.OPENCODE_CONFIG ? [resolve(agent.cwd, env.OPENCODE_CONFIG)] : [])];
  const secretVariableNames: string[] = [];
  for (const source of listConfigSources(getConfigScope(agent))) {
    const text = source.type === "inline" ? source.text : (tryReadTextFile(source.path) ?? "");
    const directory = source.type === "inline" ? agent.cwd : dirname(source.path);
    for (const [, type, name = ""] of text.matchAll(CREDENTIAL_REFERENCE)) {
      if (type === "env") {
        secretVariableNames.push(name);
      } else {
        hiddenPaths.push(resolve(directory, expandHome(name, home)));
      }
    }
  }
  const readRestrictions = await loadReadRestrictions(call, roots, env);
  return {
    env,
    isReadRestricted: readRestrictions.isReadRestricted,
    hiddenPaths: [...hiddenPaths, ...readRestrictions.hiddenPaths],
    readablePaths: [
      join(data, "tool-output"),
      join(data, "shell"),
      join(config, "skills"),
      join(home, ".claude/skills"),
    ],
    secretVariableNames,
    placeholderNames: [".opencode", ...reloadLock.placeholderNames],
  };
}

/** `{env:NAME}` or `{file:PATH}` in the value of a key such as `apiKey` or `Authorization`. */
const CREDENTIAL_REFERENCE = /"[\w-]*(?:key|token|secret|auth|password)[\w-]*"\s*:\s*"[^"{]*\{(env|file):([^{}]+)\}/gi;
/** The default of OpenCode's shell tool. */
const DEFAULT_TIMEOUT_MS = 120_000;
