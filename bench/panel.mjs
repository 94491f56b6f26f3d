// The scenarios that need an editor. Each extension runs in a separate editor instance.
import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startEditor } from "../scripts/editor.mjs";
import { packageExtension, createProbeClient } from "../scripts/probe.mjs";
import { ROOT } from "../scripts/tools.mjs";
import { SHAPES } from "../test/support/load.mjs";
import { EXTENSION_DRIVERS } from "./extension-drivers.mjs";
import { getMedian, getQuantile, measureUntilPainted } from "./measure.mjs";

const SETTLE_DELAY_MS = 3000;
const KEYSTROKE_INTERVAL_MS = 53;
const CPU_SAMPLE_INTERVAL_MS = 250;

/** `recordSample(metric, subject, value)` receives each measurement. `isSelected(scenario)` filters the scenarios. */
export async function runPanelBenchmarks(vsixPath, project, { runCount, recordSample, isSelected }) {
  const shimPath = join(project.base, "bin/opencode");
  const realAgentFlagPath = join(project.base, "use-real");
  project.writeAbsolute(
    shimPath,
    `#!/bin/sh\n[ -e "${realAgentFlagPath}" ] && exec "${project.env.OPENCODE_BIN}" "$@"\nexec "${process.execPath}" "${join(ROOT, "test/support/fake-agent.mjs")}" "$@"\n`,
  );
  chmodSync(shimPath, 0o755);
  const probeSocketPath = join(project.base, "probe");
  const fakeAgentConfig = JSON.stringify({
    sessions: 2 * runCount,
    turns: [...Array(runCount).fill(1000), ...Array(runCount).fill(10_000)],
    // Only Pillion gets the large model list: a peer renders every model in its webview.
    models: vsixPath === join(ROOT, "pillion.vsix") ? 2000 : 3,
  });
  // A peer starts the agent through the shell, and a login shell would reset PATH.
  const env = {
    ...project.env,
    SHELL: "/bin/sh",
    PROBE_SOCKET: probeSocketPath,
    FAKE: fakeAgentConfig,
    PATH: `${project.base}/bin:${project.env.PATH}`,
  };
  const settings = Object.assign({}, ...Object.values(EXTENSION_DRIVERS).map((driver) => driver.settings));
  const editor = {
    ...(await startEditor({
      workspaceDirectory: project.root,
      vsix: [vsixPath, await packageExtension("test/support/probe")],
      env,
      settings,
    })),
    api: createProbeClient(probeSocketPath),
  };
  try {
    const installedIds = await editor.api((vscode) => vscode.extensions.all.map(({ id }) => id));
    const extensionId = Object.keys(EXTENSION_DRIVERS).find((id) => installedIds.includes(id));
    if (!extensionId) {
      throw new Error(`bench/extension-drivers.mjs has no driver for ${vsixPath}`);
    }
    const benchmark = new PanelBenchmark(editor, extensionId, { runCount, recordSample, isSelected });
    await benchmark.measureStartup(realAgentFlagPath, project);
    await benchmark.measureHistory();
    await benchmark.measureStreaming();
    if (extensionId === "pillion.pillion") {
      await benchmark.measureStress();
    }
  } finally {
    await editor.stop();
  }
}

class PanelBenchmark {
  #floodCount = 0;

  constructor(editor, extensionId, { runCount, recordSample, isSelected }) {
    const [publisher, extensionName] = extensionId.split(".");
    this.editor = editor;
    this.extensionId = extensionId;
    this.runCount = runCount;
    this.isSelected = isSelected;
    this.driver = EXTENSION_DRIVERS[extensionId];
    this.subject = extensionId === "bench.floor" ? extensionName : publisher;
    this.recordMetric = (metric, value) => recordSample(metric, this.subject, value);
    this.isPeer = !["pillion", "floor"].includes(this.subject);
  }

  /** Reloads the window with the extension's view closed. */
  async reloadWindow() {
    await this.editor.api((vscode) => vscode.commands.executeCommand("workbench.view.search"));
    await this.editor.reload();
    await sleep(SETTLE_DELAY_MS);
  }

  /** Opens the chat view and returns the milliseconds until `selector` matches in it. */
  async openChat(selector = this.driver.readySelector) {
    const startTime = performance.now();
    await this.driver.openChat(this.editor);
    this.frame = await this.editor.webview(selector);
    return performance.now() - startTime;
  }

  async measureStartup(realAgentFlagPath, project) {
    const { editor } = this;
    if (this.isPeer) {
      project.writeAbsolute(realAgentFlagPath, "");
    }
    for (let runIndex = 0; runIndex < this.runCount && this.isSelected("Open Activation"); runIndex++) {
      await this.reloadWindow();
      const elapsedMs = await this.openChat();
      if (this.subject !== "pillion") {
        this.recordMetric(this.isPeer ? "Open to ready on OpenCode 2.x, ms" : "Open an empty webview, ms", elapsedMs);
      }
      await editor.api((vscode) => vscode.commands.executeCommand("workbench.action.showRuntimeExtensions"));
      const extensionLabel = await editor.api((vscode, id) => {
        const manifest = vscode.extensions.getExtension(id).packageJSON;
        return manifest.displayName ?? manifest.name;
      }, this.extensionId);
      const activationTimeText = await editor.page
        .locator(".runtime-extensions-editor .extension")
        .filter({ hasText: extensionLabel })
        .locator(".activation-time")
        .innerText();
      this.recordMetric("Activation, ms", Number(/\d+/.exec(activationTimeText)));
      await editor.api((vscode) => vscode.commands.executeCommand("workbench.action.closeAllEditors"));
    }
    rmSync(realAgentFlagPath, { force: true });
    await this.reloadWindow();
    await this.openChat();
  }

  /**
   * Sends the fake agent's `flood` prompt with `floodArguments`, and measures until the end of the reply is painted.
   */
  async measureFlood(floodArguments, options) {
    if (this.isPeer) {
      await this.reloadWindow();
      await this.openChat();
    }
    await this.driver.startNewChat?.(this.editor);
    await this.editor.webview(this.driver.readySelector);
    const composer = this.frame.locator(this.driver.composerSelector);
    this.#floodCount++;
    await composer.fill(`flood ${floodArguments} id=${this.#floodCount}`);
    await sleep(200);
    return measureUntilPainted(this.frame, `FLOODEND${this.#floodCount}X`, () => composer.press("Enter"), options);
  }

  async measureStreaming() {
    const byteCounts = { "20 KB": 20_000, "200 KB": 200_000, "2 MB": 2_000_000 };
    const cases = [
      ...Object.keys(byteCounts).map((size) => [size, "mixed"]),
      ...Object.keys(SHAPES)
        .slice(1)
        .flatMap((shape) => [
          ["200 KB", shape],
          ["2 MB", shape],
        ]),
    ];
    // A peer runs only the smallest case, because the larger ones take it minutes.
    for (const [size, shape] of this.isPeer ? cases.slice(0, 1) : cases) {
      const scenario = `${size} reply, ${shape}`;
      for (let runIndex = 0; runIndex < this.runCount && this.isSelected(scenario); runIndex++) {
        const { elapsedMs, longestTaskMs } = await this.measureFlood(`bytes=${byteCounts[size]} shape=${shape}`);
        this.recordMetric(`${scenario}, ms`, elapsedMs);
        if (!this.isPeer) {
          this.recordMetric(`${scenario}: longest task over 50 ms`, longestTaskMs);
        }
      }
    }
    if (this.isPeer) {
      return;
    }
    for (let runIndex = 0; runIndex < this.runCount && this.isSelected("Keystroke"); runIndex++) {
      const runConcurrently = async (isFinished) => {
        while (!isFinished()) {
          await Promise.all([this.editor.page.keyboard.press("x"), sleep(KEYSTROKE_INTERVAL_MS)]);
        }
      };
      this.recordMetric(
        "Keystroke to paint while streaming, p95, ms",
        getQuantile((await this.measureFlood("bytes=100000 rate=1000", { runConcurrently })).keyLatenciesMs, 0.95),
      );
    }
    for (const shape of this.subject === "pillion" && this.isSelected("Cost of a chunk") ? Object.keys(SHAPES) : []) {
      const cdpSession = await this.editor.page.context().newCDPSession(this.editor.page);
      await cdpSession.send("Performance.enable");
      const cumulativeTaskSeconds = [];
      const runConcurrently = async (isFinished) => {
        for (; !isFinished(); await sleep(CPU_SAMPLE_INTERVAL_MS)) {
          cumulativeTaskSeconds.push(
            (await cdpSession.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value,
          );
        }
      };
      await this.measureFlood(`bytes=2000000 chunk=200 rate=2000 shape=${shape}`, { runConcurrently });
      const taskSecondsPerInterval = cumulativeTaskSeconds
        .slice(1, 20)
        .map((total, index) => total - cumulativeTaskSeconds[index]);
      this.recordMetric(
        `Cost of a chunk, last third of 2 MB ÷ first, ${shape}`,
        getMedian(taskSecondsPerInterval.slice(-6)) / getMedian(taskSecondsPerInterval.slice(1, 7)),
      );
    }
  }

  async measureHistory() {
    const { editor, driver, runCount } = this;
    for (const [turnCountLabel, firstSessionIndex] of [
      ["1,000", 0],
      ["10,000", runCount],
    ]) {
      if (
        !driver.prepareLoad ||
        !this.isSelected(`Load ${turnCountLabel} turns`) ||
        (this.isPeer && firstSessionIndex > 0)
      ) {
        continue;
      }
      // A peer loads only once, because a second load prompts for confirmation to replace its chat.
      for (let runIndex = 0; runIndex < (this.isPeer ? 1 : runCount); runIndex++) {
        await this.reloadWindow();
        await this.openChat(this.isPeer ? driver.readySelector : driver.composerSelector);
        await driver.startNewChat?.(editor);
        await editor.webview(driver.readySelector);
        const { elapsedMs } = await measureUntilPainted(
          this.frame,
          "LOADENDX",
          await driver.prepareLoad(editor, `Old session ${firstSessionIndex + runIndex}`),
          {
            timeoutMs: 75_000,
          },
        );
        this.recordMetric(`Load ${turnCountLabel} turns from the agent, ms`, elapsedMs);
        if (this.isPeer) {
          continue;
        }
        await this.reloadWindow();
        this.recordMetric(
          `Reopen a stored chat of ${turnCountLabel} turns, ms`,
          await this.openChat("p:has-text('LOADENDX')"),
        );
        this.recordMetric(
          `Reopen a stored chat of ${turnCountLabel} turns: DOM nodes`,
          await this.frame.locator("*").count(),
        );
      }
    }
    if (this.subject !== "pillion" || !this.isSelected("Load 10,000 turns")) {
      return;
    }
    const cdpSession = await editor.page.context().newCDPSession(editor.page);
    const getHeapMb = () =>
      cdpSession
        .send("HeapProfiler.collectGarbage")
        .then(() => cdpSession.send("Runtime.getHeapUsage"))
        .then(({ usedSize }) => usedSize / 1e6);
    const initialHeapMb = await getHeapMb();
    const startTime = performance.now();
    await this.frame.locator(driver.composerSelector).press("Control+f");
    await this.frame.locator(".find input").fill("fix step 1.");
    await this.frame.getByText("Please fix step 1.", { exact: true }).waitFor();
    this.recordMetric("Find the first of 10,000 turns, ms", performance.now() - startTime);
    this.recordMetric("Heap growth with all 10,000 turns loaded, MB", (await getHeapMb()) - initialHeapMb);
  }

  async measureStress() {
    const { editor } = this;
    /** Records the longest task in the webview and the longest event loop delay in the extension host. */
    const measureStalls = async (scenario, marker, trigger) => {
      await editor.api(() => {
        globalThis.delayHistogram = process.getBuiltinModule("perf_hooks").monitorEventLoopDelay({ resolution: 5 });
        globalThis.delayHistogram.enable();
      });
      const { longestTaskMs } = await measureUntilPainted(this.frame, marker, trigger);
      this.recordMetric(`${scenario}: longest task over 50 ms`, longestTaskMs);
      const maxDelayMs = await editor.api(() => {
        globalThis.delayHistogram.disable();
        return globalThis.delayHistogram.max / 1e6;
      });
      this.recordMetric(`${scenario}: longest stall of the host, ms`, maxDelayMs);
    };
    const sendPrompt = async (text, frame = this.frame) => {
      await frame.locator(this.driver.composerSelector).fill(text);
      await frame.locator(this.driver.composerSelector).press("Enter");
    };
    for (const [scenario, step] of Object.entries({
      "20 MB tool result": { output: 20_000_000 },
      "2 MB patch": { patch: 2_000_000 },
    })) {
      for (let runIndex = 0; runIndex < this.runCount && this.isSelected(scenario); runIndex++) {
        await this.driver.startNewChat(editor);
        await measureStalls(scenario, "ALLSENT", () =>
          sendPrompt(`do ${JSON.stringify([step, { say: "ALL" }, { say: "SENT" }])}`),
        );
      }
    }
    for (let runIndex = 0; runIndex < this.runCount && this.isSelected("Model picker"); runIndex++) {
      const startTime = performance.now();
      await editor.api((vscode) => void vscode.commands.executeCommand("pillion.switchModel"));
      await editor.row("model-0").waitFor();
      this.recordMetric("Model picker with 2,000 models, ms", performance.now() - startTime);
      await editor.page.keyboard.press("Escape");
    }
    if (!this.isSelected("8 chats")) {
      return;
    }
    const createFloodPrompt = (id) => `flood bytes=300000 rate=500 id=${id}`;
    for (let chatIndex = 0; chatIndex < 7; chatIndex++) {
      await this.driver.startNewChat(editor);
      await sendPrompt(createFloodPrompt(chatIndex));
      await this.frame.getByText("Section").last().waitFor();
      await editor.api((vscode) => vscode.commands.executeCommand("pillion.moveChatToTab"));
    }
    await this.driver.startNewChat(editor);
    await measureStalls("8 chats streaming at once", "FLOODEND8X", () => sendPrompt(createFloodPrompt(8)));
  }
}
