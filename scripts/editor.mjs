// Drives a real VS Code (code-server) in headless Chromium, on loopback. The tests, benchmark and screenshots share it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { ensureChromium, ensureCodeServer, ROOT } from "./tools.mjs";

export const QUIET_SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "workbench.enableExperiments": false,
  "extensions.autoUpdate": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "json.schemaDownload.enable": false,
  "typescript.disableAutomaticTypeAcquisition": true,
  "npm.fetchOnlinePackageInfo": false,
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "chat.disableAIFeatures": true,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.colorTheme": "Dark Modern",
  "remote.autoForwardPorts": false,
  "git.openRepositoryInParentFolders": "never",
  "terminal.integrated.gpuAcceleration": "off",
  // The web build saves by itself, and the desktop build does not.
  "files.autoSave": "off",
};

/** Polls `predicate` and returns its first truthy result. Throws after `timeout` milliseconds. */
export async function waitUntil(predicate, description, timeout = 30_000) {
  for (const deadline = Date.now() + timeout; Date.now() < deadline; await sleep(25)) {
    const value = await predicate();
    if (value) {
      return value;
    }
  }
  throw new Error(`timed out waiting for ${description}`);
}

/**
 * `env` is the extension host's entire environment. `trust` enables Workspace Trust. `query` returns the URL's query
 * parameters.
 */
export async function startEditor({
  workspaceDirectory,
  vsix = [join(ROOT, "pillion.vsix")],
  settings = {},
  env = {},
  trust = false,
  query,
  viewport = { width: 1300, height: 850 },
  install,
}) {
  const { node, entry } = ensureCodeServer();
  // The path is short because it contains a Unix socket, whose path length is limited.
  const tempDirectory = mkdtempSync(join(tmpdir(), "ed-"));
  // To code-server the machine is a remote one, so settings of that scope come from a second file.
  for (const scope of ["User", "Machine"]) {
    mkdirSync(join(tempDirectory, "data", scope), { recursive: true });
    writeFileSync(
      join(tempDirectory, "data", scope, "settings.json"),
      JSON.stringify(scope === "User" ? { ...QUIET_SETTINGS, ...settings } : getMachineSettings(settings)),
    );
  }
  const commonArgs = [
    entry,
    "--config",
    join(tempDirectory, "config.yaml"),
    "--user-data-dir",
    join(tempDirectory, "data"),
    "--extensions-dir",
    join(tempDirectory, "extensions"),
  ];
  // Without VSCODE_CLI the server takes its environment from a login shell.
  const options = {
    env: { PATH: process.env.PATH, HOME: tempDirectory, VSCODE_CLI: "1", EXTENSIONS_GALLERY: "{}", ...env },
  };
  let server, browser;
  let serverOutput = "";
  const signalProcessGroup = (name) => {
    try {
      process.kill(-server.pid, name);
    } catch {
      // The process group has already exited.
    }
  };
  const kill = () => signalProcessGroup("SIGKILL");
  process.once("exit", kill);

  async function stop() {
    process.off("exit", kill);
    await browser?.close();
    if (server) {
      const exited = server.exitCode === null && server.signalCode === null && once(server, "exit");
      // The whole group: an extension host outlives its tab by hours.
      signalProcessGroup("SIGTERM");
      await Promise.race([exited, sleep(2000, null, { ref: false })]);
      kill();
    }
    rmSync(tempDirectory, { recursive: true, force: true, maxRetries: 5 });
  }

  try {
    if (vsix.length) {
      await promisify(execFile)(
        node,
        [...commonArgs, ...vsix.flatMap((file) => ["--install-extension", file])],
        options,
      );
    }
    await install?.([node, ...commonArgs]);
    const flags = [
      "--auth",
      "none",
      "--bind-addr",
      "127.0.0.1:0",
      "--disable-telemetry",
      "--disable-update-check",
      "--disable-proxy",
    ];
    server = spawn(node, [...commonArgs, ...flags, ...(trust ? [] : ["--disable-workspace-trust"])], {
      ...options,
      detached: true,
    });
    for (const stream of [server.stdout, server.stderr]) {
      stream.on("data", (data) => {
        serverOutput += data;
      });
    }
    const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
    browser = await chromium.launch({ executablePath: await ensureChromium(), args });
    const url = await waitUntil(() => serverOutput.match(/listening on (http:\S+)/)?.[1], "code-server to listen");
    const context = await browser.newContext({
      viewport,
      locale: "en-US",
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const address = `${url}?${new URLSearchParams(query?.(new URL(url).host) ?? { folder: workspaceDirectory })}`;
    const openWindow = async () => createWorkbenchDriver(await context.newPage(), address);

    return { ...(await openWindow()), openWindow, tempDirectory, pid: server.pid, stop };
  } catch (error) {
    await stop();
    throw new Error(`${error.message}\n${serverOutput}`, { cause: error });
  }
}

function getMachineSettings(settings) {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => key.startsWith("pillion.")));
}

async function createWorkbenchDriver(page, address) {
  page.setDefaultTimeout(20_000);
  const input = page.locator(".quick-input-widget .quick-input-box input");
  // A closed quick pick keeps its rows in the DOM, and the next one reuses those elements for other items.
  const row = (label) =>
    page
      .locator(".quick-input-list .monaco-list-row:visible")
      .filter({ has: page.locator(".label-name").getByText(label, { exact: true }) })
      .first();
  async function waitUntilReady() {
    await page.locator(".monaco-workbench .part.statusbar .statusbar-item").first().waitFor({ timeout: 60_000 });
    // The workbench moves the focus when it has restored its editors, which would close the palette.
    await page.waitForFunction(() => performance.getEntriesByName("code/didStartWorkbench").length > 0);
  }

  /** Opens the palette by mouse, since a webview may swallow F1. It opens once: a palette that closes is a failure. */
  async function quickOpen(label, query) {
    if (await input.isVisible()) {
      await input.press("Escape");
    }
    await page.locator(".command-center-center").click();
    await input.waitFor();
    await waitUntil(() => acceptRow(label, query), `"${label}" in the palette`);
  }

  /** Returns `false` if `query` lists no row named `label`. The palette lists a late command only for a new query. */
  async function acceptRow(label, query) {
    if (!(await input.isVisible())) {
      throw new Error(`The palette closed before "${label}" was accepted: something took the focus.`);
    }
    await input.fill(query.slice(0, -1));
    await input.fill(query);
    try {
      await row(label).waitFor({ timeout: 2000 });
    } catch {
      return false;
    }
    // Slower sources add their rows a moment later and reorder the list, so a click could land on another row.
    await sleep(250);
    for (let steps = 0; steps < 10; steps++) {
      if (/\bfocused\b/.test(await row(label).getAttribute("class"))) {
        await input.press("Enter");
        return true;
      }
      await input.press("ArrowDown");
    }
    return false;
  }
  const command = (title) => quickOpen(title, `>${title}`);

  await page.goto(address, { timeout: 60_000 });
  await waitUntilReady();
  return {
    page,
    input,
    row,
    command,
    pick: (label) => row(label).click({ position: { x: 60, y: 10 } }),
    async openFile(name) {
      await quickOpen(name.split("/").pop(), name);
      await page.locator(`.monaco-editor.focused[data-uri$="/${encodeURI(name)}"]`).waitFor();
    },
    /** The inner frame of the webview that holds `selector`. A reload replaces it. */
    webview: (selector, timeout) =>
      waitUntil(
        async () => {
          for (const frame of page.frames().filter((candidate) => candidate.parentFrame()?.parentFrame())) {
            if (
              await frame
                .locator(selector)
                .count()
                .catch(() => 0)
            ) {
              return frame;
            }
          }
          return undefined;
        },
        `a webview with ${selector}`,
        timeout,
      ),
    async reload() {
      await Promise.all([page.waitForEvent("load"), command("Developer: Reload Window")]);
      await waitUntilReady();
    },
  };
}
