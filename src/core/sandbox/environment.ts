import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasSecret } from "../base/log";
import { tryReadTextFile } from "../base/text-file";
import { quoteShellWord } from "../process/shell-quote";
import { PRIVATE_FILE_OPTIONS } from "../storage/data-directory";

/** Returns the names of the variables of `env` that may hold a credential, by their name or by their value. */
export function findSecretVariables(env: NodeJS.ProcessEnv): string[] {
  return Object.entries(env)
    .filter(([name, value = ""]) => SECRET_NAME.test(name) || (!PATH_LIST_NAME.test(name) && hasSecret(value)))
    .map(([name]) => name);
}

/**
 * Returns the variables that move toolchains' caches to `cacheDirectory`. The user's own caches stay read-only, because
 * builds outside the sandbox run the code in them.
 */
export function createCacheVariables(cacheDirectory: string, home: string, env: NodeJS.ProcessEnv) {
  const variables: Record<string, string> = {};
  for (const [name, subdirectory] of Object.entries(CACHE_SUBDIRECTORIES)) {
    variables[name] = join(cacheDirectory, subdirectory);
  }
  // These tools find their installed programs through XDG_CACHE_HOME.
  for (const [name, subdirectory] of Object.entries(INSTALLATION_SUBDIRECTORIES)) {
    const path = join(env.XDG_CACHE_HOME ?? join(home, ".cache"), subdirectory);
    if (!env[name] && existsSync(path)) {
      variables[name] = path;
    }
  }
  // Go makes its module cache read-only, which would keep the cleanup from deleting it.
  return { ...variables, GOFLAGS: `${env.GOFLAGS ?? ""} -modcacherw`.trim() };
}

/**
 * Returns shell code that links the user's cargo config and downloaded crates into the private CARGO_HOME. It runs
 * inside the sandbox, so it cannot be led outside by a symlink that an earlier command left in the cache.
 */
export function createCargoPrelude(home: string, env: NodeJS.ProcessEnv): string {
  const userHome = quoteShellWord(env.CARGO_HOME ?? join(home, ".cargo"));
  return `{
    mkdir -p "$CARGO_HOME/registry"
    cp -sf ${userHome}/config* "$CARGO_HOME"
    cp -Rsn ${userHome}/registry/cache ${userHome}/registry/index "$CARGO_HOME/registry"
  } 2>/dev/null`;
}

/** Copies the user's .npmrc, which is hidden, to `directory` without its credentials. Returns the copy's path. */
export function copyNpmConfig(directory: string, home: string, env: NodeJS.ProcessEnv): string {
  const sourcePath = env.npm_config_userconfig ?? env.NPM_CONFIG_USERCONFIG ?? join(home, ".npmrc");
  const lines = (tryReadTextFile(sourcePath) ?? "").split(/\r?\n/).filter((line) => {
    const [key = ""] = line.split("=", 1);
    return !/^\s*[#;]/.test(line) && !NPM_REMOVED_KEY.test(key.trim()) && !hasSecret(line);
  });
  const path = join(directory, "npmrc");
  const content = lines.join("\n");
  if (tryReadTextFile(path) !== content) {
    writeFileSync(path, content, PRIVATE_FILE_OPTIONS);
  }
  return path;
}

/**
 * By default private networks bypass the proxy too, so their connections would fail without a request. Only on Linux does
 * the sandbox have a loopback interface of its own.
 */
const DIRECT_HOSTS = process.platform === "linux" ? "localhost,127.0.0.1,::1" : "";
export const NETWORK_VARIABLES = {
  NO_PROXY: DIRECT_HOSTS,
  no_proxy: DIRECT_HOSTS,
  NODE_USE_ENV_PROXY: "1",
  // An update check would raise a request during a command that needs no network.
  npm_config_update_notifier: "false",
  NO_UPDATE_NOTIFIER: "1",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
  DENO_NO_UPDATE_CHECK: "1",
  CHECKPOINT_DISABLE: "1",
};
const SECRET_NAME =
  /(?:^|_)(?:(?:API|ACCESS|PRIVATE)?KEYS?|(?:AUTH)?TOKENS?|SECRETS?|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT|COOKIE)(?:_|$)|PASSWORD$|_PWD$|^OPENCODE_/i;
/** A directory's name can look like a key. */
const PATH_LIST_NAME = /(?:PATH|HOME|PWD|DIR)$/;
/** Credentials, and the proxies that would override the sandbox's. */
const NPM_REMOVED_KEY = /(?:^|:)(?:_\w+|username|key|keyfile|otp)$|proxy$/i;
const CACHE_SUBDIRECTORIES = {
  XDG_CACHE_HOME: "xdg",
  npm_config_cache: "npm",
  npm_package_config_node_gyp_devdir: "node-gyp",
  YARN_CACHE_FOLDER: "yarn",
  BUN_INSTALL_CACHE_DIR: "bun",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  CARGO_HOME: "cargo",
  GOCACHE: "go-build",
  GOMODCACHE: "go-modules",
  CCACHE_DIR: "ccache",
};
const INSTALLATION_SUBDIRECTORIES = {
  PLAYWRIGHT_BROWSERS_PATH: "ms-playwright",
  CYPRESS_CACHE_FOLDER: "Cypress",
  COREPACK_HOME: "node/corepack",
};
