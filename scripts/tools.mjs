// The programs that `npm start`, the tests and the benchmark need, pinned and kept in .cache/tools.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
export const CACHE_DIRECTORY = join(ROOT, ".cache");
export const DESKTOP_VERSION = "1.114.0";
const CODE_SERVER_VERSION = "4.114.0";
const OPENCODE_PACKAGE_SPECS = { "1.x": "opencode-ai@1.19.5", "2.x": "@opencode/cli@2.2.5" };
export const GENERATIONS = Object.keys(OPENCODE_PACKAGE_SPECS);

/** Runs `command` in the repository root with inherited stdio, and throws unless it exits with 0. */
export function runProgram(command, args, options = {}) {
  const needsShell = process.platform === "win32" && /^(npm|npx|code)$/.test(command);
  const quotedArgs = needsShell ? args.map((arg) => `"${arg}"`) : args;
  const { status, error } = spawnSync(command, quotedArgs, {
    cwd: ROOT,
    stdio: "inherit",
    shell: needsShell,
    ...options,
  });
  if (status !== 0) {
    throw new Error(`Command failed: ${[command, ...args].join(" ")}`, { cause: error });
  }
}

/** Returns the path of the first of `names` that is found on PATH, or `undefined`. */
export function findOnPath(...names) {
  const extensions = process.platform === "win32" ? [".exe", ".cmd"] : [""];
  const directories = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return names
    .flatMap((name) =>
      directories.flatMap((directory) => extensions.map((extension) => join(directory, name + extension))),
    )
    .find((file) => existsSync(file));
}

export function installDependencies() {
  const getMtimeMs = (file) => statSync(join(ROOT, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // A global install from a git URL passes its npm config to this nested install, so override it.
  if (getMtimeMs("node_modules/.package-lock.json") < getMtimeMs("package-lock.json")) {
    runProgram("npm", ["ci", "--ignore-scripts", "--global=false", "--include=dev", "--prefix", ROOT]);
  }
}

/** Returns the path of the pinned OpenCode executable of `generation`, installing it if needed. */
export function ensureOpenCode(generation) {
  const spec = OPENCODE_PACKAGE_SPECS[generation];
  return join(installNpmPackage(spec), spec.slice(0, spec.lastIndexOf("@")), "bin", "opencode.exe");
}

/**
 * Returns the argv of Qwen Code, a second real ACP agent. It needs a newer Node than Pillion's minimum, so it uses
 * code-server's.
 */
export function ensureQwenCode() {
  return [
    ensureCodeServer().node,
    join(installNpmPackage("@qwen-code/qwen-code@0.24.4", ...MINIMAL_INSTALL_FLAGS), "@qwen-code/qwen-code/cli.js"),
  ];
}

export function ensureAgentMemory() {
  return [
    ensureCodeServer().node,
    join(
      installNpmPackage("@agentmemory/agentmemory@0.9.29", ...MINIMAL_INSTALL_FLAGS),
      "@agentmemory/agentmemory/dist/index.mjs",
    ),
  ];
}

const MINIMAL_INSTALL_FLAGS = ["--ignore-scripts", "--omit=optional"];

/** Installs the package `spec` if needed, and returns the node_modules directory that contains it. */
function installNpmPackage(spec, ...flags) {
  const directory = ensureInstalled(spec, (prefix) =>
    runProgram("npm", ["install", "--prefix", prefix, "--no-audit", "--no-fund", ...flags, spec]),
  );
  return join(directory, "node_modules");
}

/**
 * Returns the paths of code-server's entry point, Node and ripgrep. Its launcher script is unusable: it splits
 * arguments at spaces.
 */
export function ensureCodeServer() {
  const prefix = process.env.CODE_SERVER
    ? realpathSync(process.env.CODE_SERVER)
    : ensureInstalled(`code-server@${CODE_SERVER_VERSION}`, installCodeServer);
  const root = [prefix, join(prefix, "share/code-server")].find((directory) =>
    existsSync(join(directory, "out/node/entry.js")),
  );
  if (!root) {
    throw new Error(`There is no code-server in ${prefix}. Set CODE_SERVER to the directory that it is installed in.`);
  }
  const node = [join(prefix, "bin/node"), join(root, "lib/node")].find((file) => existsSync(file)) ?? process.execPath;
  return {
    node,
    entry: join(root, "out/node/entry.js"),
    ripgrep: join(root, "lib/vscode/node_modules/@vscode/ripgrep/bin"),
  };
}

export async function ensureChromium() {
  const systemChromiumPath = process.env.CHROMIUM ?? findOnPath("chromium", "chromium-browser", "google-chrome");
  if (systemChromiumPath) {
    return systemChromiumPath;
  }
  process.env.PLAYWRIGHT_BROWSERS_PATH = join(CACHE_DIRECTORY, "tools", "browsers");
  const path = (await import("playwright-core")).chromium.executablePath();
  try {
    if (!existsSync(path)) {
      runProgram("npx", ["playwright-core", "install", "--no-shell", "chromium"]);
    }
  } catch (cause) {
    throw new Error("Chromium could not be downloaded. Install it (sudo apt-get install chromium) or set CHROMIUM.", {
      cause,
    });
  }
  return path;
}

function installCodeServer(prefix) {
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "--channel",
    "conda-forge",
    `code-server=${CODE_SERVER_VERSION}`,
  ];
  const condaPath = findOnPath("micromamba", "mamba", "conda");
  if (!condaPath) {
    throw new Error(
      `code-server comes from conda-forge. Install micromamba (brew install micromamba, or see its manual) and run this again, or set CODE_SERVER to the directory of a code-server ${CODE_SERVER_VERSION} release.`,
    );
  }
  rmSync(prefix, { recursive: true });
  runProgram(condaPath, args);
}

/** Calls `install(directory)` unless the cache has a complete installation of `spec`. Returns that directory. */
function ensureInstalled(spec, install) {
  const directory = join(CACHE_DIRECTORY, "tools", spec.replace(/^@/, "").replace(/[/@]/g, "-"));
  if (existsSync(join(directory, ".installed"))) {
    return directory;
  }
  console.log(`Installing ${spec}`);
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  install(directory);
  writeFileSync(join(directory, ".installed"), "");
  return directory;
}
