// npm start -- [directory] [--demo]
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { startDemo } from "./demo.mjs";
import { CACHE_DIRECTORY, ensureCodeServer, findOnPath, ensureOpenCode, ROOT, runProgram } from "./tools.mjs";

const { values, positionals } = parseArgs({ options: { demo: { type: "boolean" } }, allowPositionals: true });
const homeDirectory = join(CACHE_DIRECTORY, values.demo ? "demo" : "start");
const projectDirectory = positionals[0]
  ? resolve(process.env.INIT_CWD ?? ".", positionals[0])
  : join(CACHE_DIRECTORY, "sample");
if (!positionals[0] && !existsSync(projectDirectory)) {
  cpSync(join(ROOT, "scripts/sample"), projectDirectory, { recursive: true });
  // Without its own git repository, OpenCode would use Pillion's repository as the project root.
  if (findOnPath("git")) {
    runProgram("git", ["init", "--quiet", projectDirectory]);
  }
}
if (!statSync(projectDirectory, { throwIfNoEntry: false })?.isDirectory()) {
  throw new Error(`${projectDirectory} is not a directory.`);
}
runProgram(process.execPath, ["scripts/package.mjs"], { stdio: ["ignore", "ignore", "inherit"] });

const env = { ...process.env };
const hasInstalledOpenCode =
  env.OPENCODE_BIN ?? findOnPath("opencode") ?? existsSync(join(homedir(), ".opencode/bin/opencode"));
if (!hasInstalledOpenCode) {
  env.OPENCODE_BIN = ensureOpenCode("2.x");
}
const demo = values.demo && (await startDemo(homeDirectory, projectDirectory));
if (demo) {
  Object.assign(env, demo.env, {
    PILLION_HOME: join(homeDirectory, "pillion"),
    PILLION_BANNER: "Demo: real OpenCode, scripted model",
  });
}

// A separate profile leaves the user's editor unchanged, and forces a new process, which inherits `env`.
const profileArgs = [
  "--user-data-dir",
  join(homeDirectory, "editor"),
  "--extensions-dir",
  join(homeDirectory, "extensions"),
];
const settingsPath = join(homeDirectory, "editor/User/settings.json");
if (!existsSync(settingsPath)) {
  // Hide VS Code's built-in chat and welcome page, which would otherwise open on the first start.
  const initialSettings = {
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
  };
  mkdirSync(dirname(settingsPath), { recursive: true });
  writeFileSync(settingsPath, JSON.stringify(initialSettings, null, 2));
}
const installArgs = [...profileArgs, "--install-extension", join(ROOT, "pillion.vsix"), "--force"];
if (findOnPath("code")) {
  runProgram("code", installArgs);
  const { default: crossSpawn } = await import("cross-spawn");
  console.log("Opening VS Code. Click the motorcycle in its activity bar.");
  await once(
    crossSpawn("code", [...profileArgs, "--new-window", "--wait", projectDirectory], { env, stdio: "inherit" }),
    "exit",
  );
} else {
  const { node, entry, ripgrep } = ensureCodeServer();
  const commonArgs = [entry, "--config", join(homeDirectory, "code-server.yaml")];
  runProgram(node, [...commonArgs, ...installArgs]);
  const password = randomBytes(12).toString("hex");
  const serverArgs = [
    "--auth",
    "password",
    "--bind-addr",
    "127.0.0.1:0",
    "--disable-telemetry",
    "--disable-update-check",
    "--disable-proxy",
  ];
  const spawnOptions = {
    env: {
      ...env,
      PASSWORD: password,
      HASHED_PASSWORD: "",
      VSCODE_CLI: "1",
      EXTENSIONS_GALLERY: "{}",
      PATH: env.PATH + delimiter + ripgrep,
    },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  };
  const server = spawn(node, [...commonArgs, ...profileArgs, ...serverArgs, projectDirectory], spawnOptions);
  // Signal the whole process group, because an extension host outlives its browser tab.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => process.kill(-server.pid, "SIGTERM"));
  }
  createInterface({ input: server.stdout }).on("line", (line) => {
    const url = /listening on (http:\S+)/.exec(line)?.[1];
    if (url) {
      console.log(
        `\nOpen ${url}?folder=${encodeURIComponent(projectDirectory)}\nPassword: ${password}\nThen click the motorcycle in the activity bar. Ctrl-C stops the editor.`,
      );
    }
  });
  await once(server, "exit");
}
if (demo) {
  demo.model.close();
}
