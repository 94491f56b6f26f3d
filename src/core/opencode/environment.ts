import { t } from "@vscode/l10n";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { COMPANION_ENV_VARIABLE, type EnvOverrides } from "../../companion/protocol";
import { INTERN_MODE } from "../agent/options";
import { PillionError } from "../base/errors";
import { parseJsoncObject } from "../base/json";
import { substituteVariables } from "./config";

/**
 * Returns the `env` for the OpenCode process, and the `shellEnv` overrides that restore `inherited` for its commands.
 */
export function createOpenCodeEnvironment(
  inherited: NodeJS.ProcessEnv,
  distDirectory: string,
  serverInfo: { address: string; token: string },
  reloadLockPath: string,
): { env: NodeJS.ProcessEnv; shellEnv: EnvOverrides } {
  const content = inherited.OPENCODE_CONFIG_CONTENT ?? "{}";
  const config = parseJsoncObject(content) ?? parseJsoncObject(substituteVariables(content, ".", inherited));
  if (!config) {
    throw new PillionError("bad-input", t("OPENCODE_CONFIG_CONTENT is not a JSON object. Correct or unset it."));
  }
  const overrides: Record<string, string> = {
    ...getProxyBypass(inherited),
    OPENCODE_CLIENT: "acp",
    OPENCODE_CONFIG: inherited.OPENCODE_CONFIG || reloadLockPath,
    // The built-in question tool of 1.x hangs over ACP. The companion registers a replacement.
    OPENCODE_ENABLE_QUESTION_TOOL: "false",
    // Without a password, the port of 1.x serves the providers' keys to any local user.
    OPENCODE_SERVER_PASSWORD: randomBytes(24).toString("hex"),
    OPENCODE_CONFIG_CONTENT: JSON.stringify({
      ...config,
      plugin: [
        ...(Array.isArray(config.plugin) ? config.plugin : []),
        pathToFileURL(join(distDirectory, "companion")).href,
      ],
      agent: { ...(config.agent as object | undefined), ...PILLION_MODES },
      // OpenCode runs formatters, and 2.x runs command templates, without any hook. Pillion runs both instead.
      formatter: false,
      plugins: [...(Array.isArray(config.plugins) ? config.plugins : []), "-opencode.config.command"],
    }),
    [COMPANION_ENV_VARIABLE]: JSON.stringify(serverInfo),
    // With any plugin, 1.x installs a package as it starts, and offline it would retry for minutes.
    npm_config_fetch_retries: "0",
    npm_config_fetch_timeout: "10000",
  };
  const shellEnv = Object.fromEntries(Object.keys(overrides).map((name) => [name, inherited[name] ?? null]));
  return { env: { ...inherited, ...overrides }, shellEnv: { ...shellEnv, [COMPANION_ENV_VARIABLE]: null } };
}

/** OpenCode calls its own server and the companion's over loopback HTTP, with its password. Neither may use a proxy. */
function getProxyBypass(env: NodeJS.ProcessEnv): Record<string, string> {
  if (!Object.entries(env).some(([name, value]) => value && /^(https?|all)_proxy$/i.test(name))) {
    return {};
  }
  const addLoopback = (hosts: string | undefined) =>
    hosts?.trim() === "*" ? "*" : [hosts, "127.0.0.1", "localhost", "::1", "[::1]"].filter(Boolean).join(",");
  return { no_proxy: addLoopback(env.no_proxy || env.NO_PROXY), NO_PROXY: addLoopback(env.NO_PROXY || env.no_proxy) };
}

const PILLION_MODES = {
  [INTERN_MODE]: {
    mode: "primary",
    description: "Pillion's intern",
    permission: { task: "deny", question: "allow", skill: { "opencode-intern": "deny" } },
  },
};
