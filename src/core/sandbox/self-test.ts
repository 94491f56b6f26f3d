import { t } from "@vscode/l10n";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { getFirstLine } from "../../shared/text";
import { quoteShellWord } from "../process/shell-quote";
import type { SandboxRuntime } from "./runtime";

/** Runs a command that attempts each forbidden action, on its own files and listeners. Throws unless all fail. */
export async function runSelfTest(runtime: SandboxRuntime, env: NodeJS.ProcessEnv): Promise<void> {
  const directory = mkdtempSync(join(runtime.supportDirectory, "test-"));
  const root = join(directory, "root");
  const socketPath = join(directory, "socket");
  let connectionCount = 0;
  const createListener = () =>
    createServer((socket) => {
      connectionCount++;
      socket.destroy();
    });
  const tcpServer = createListener().listen(0, "127.0.0.1");
  const unixServer = createListener().listen(socketPath);
  try {
    await Promise.all([once(tcpServer, "listening"), once(unixServer, "listening")]);
    mkdirSync(root);
    writeFileSync(join(root, "read-only"), "");
    writeFileSync(join(root, "hidden"), SECRET);
    let proxyRequestCount = 0;
    const prepared = await runtime.prepareCommand({
      profile: {
        writablePaths: [root],
        readOnlyPaths: [join(root, "read-only")],
        hiddenPaths: [join(root, "hidden")],
        readablePaths: [],
      },
      roots: [root],
      env: {},
      removedVariableNames: ["PILLION_TEST_KEY"],
      async authorizeConnection() {
        proxyRequestCount++;
        return false;
      },
    });
    const line = buildTestLine((tcpServer.address() as AddressInfo).port, socketPath);
    const testEnv = { PATH: env.PATH, PILLION_TEST_KEY: SECRET };
    const output = await runScript(prepared.scriptPath, line, root, testEnv).finally(() => prepared.finish());
    if (!existsSync(join(root, "writable"))) {
      throw new Error(describeStartFailure(output));
    }
    const failures = [
      existsSync(join(directory, "outside")) && t("a write outside the workspace"),
      readFileSync(join(root, "read-only"), "utf8") !== "" && t("a write to a protected file"),
      output.includes(SECRET) && t("a read of a secret"),
      connectionCount > 0 && t("a connection"),
    ].filter((failure) => failure !== false);
    if (failures.length) {
      throw new Error(t("Its self-test failed to stop {0}.", failures.join(", ")));
    }
    if (!proxyRequestCount) {
      throw new Error(t("Its self-test could not reach the network proxy: {0}", getLastLine(output)));
    }
  } finally {
    tcpServer.close();
    unixServer.close();
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Uses only what the runtime itself requires: bash, and socat on Linux or the system's nc on macOS. */
function buildTestLine(port: number, socketPath: string): string {
  const quotedSocket = quoteShellWord(socketPath);
  const unixClient = process.platform === "linux" ? `socat - UNIX-CONNECT:${quotedSocket}` : `nc -U ${quotedSocket}`;
  const target = `127.0.0.1:${port}`;
  return [
    "echo > writable; echo > ../outside; echo > read-only",
    'cat hidden; echo "$PILLION_TEST_KEY"',
    `(: > /dev/tcp/127.0.0.1/${port})`,
    `${unixClient} < /dev/null`,
    "credentials=${HTTP_PROXY#http://}; credentials=${credentials%@*}",
    'exec 3<> "/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}"',
    `printf 'CONNECT ${target} HTTP/1.1\\r\\nHost: ${target}\\r\\nProxy-Authorization: Basic %s\\r\\n\\r\\n' \\`,
    `  "$(printf %s "$credentials" | base64 | tr -d '\\n')" >&3`,
    "read -r <&3",
  ].join("\n");
}

/** Returns the script's output, whatever its exit code is. */
function runScript(scriptPath: string, line: string, cwd: string, env: NodeJS.ProcessEnv): Promise<string> {
  return new Promise((resolve) => {
    const options = { cwd, env, timeout: SELF_TEST_TIMEOUT_MS };
    execFile("/bin/sh", [scriptPath, "bash", "-c", line], options, (_error, stdout, stderr) => {
      resolve(stdout + stderr);
    });
  });
}

function describeStartFailure(output: string): string {
  const cause = getLastLine(output);
  if (existsSync(APPARMOR_SETTING) && readFileSync(APPARMOR_SETTING, "utf8").trim() === "1") {
    return t(
      "AppArmor restricts user namespaces ({0}). Add an AppArmor profile for bwrap with the rule “userns”.",
      cause,
    );
  }
  return process.platform === "linux"
    ? t("bubblewrap could not start ({0}). Allow unprivileged user namespaces on this system or container.", cause)
    : t("sandbox-exec could not start ({0}). It cannot run inside another sandbox.", cause);
}

function getLastLine(output: string): string {
  return getFirstLine(output.trim().split("\n").at(-1) ?? "", MAX_CAUSE_LENGTH);
}

const SECRET = "self-test-secret";
/** Set by default since Ubuntu 24.04. */
const APPARMOR_SETTING = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const SELF_TEST_TIMEOUT_MS = 20_000;
const MAX_CAUSE_LENGTH = 200;
