// npm run bench -- [--peer file.vsix]... [--only pattern] [--runs 3]
import { readdirSync, statSync } from "node:fs";
import { cpus } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { CACHE_DIRECTORY, ROOT, runProgram } from "../scripts/tools.mjs";
import { getMedian } from "./measure.mjs";

const { values } = parseArgs({
  options: {
    peer: { type: "string", multiple: true, default: [] },
    only: { type: "string", default: "" },
    runs: { type: "string", default: "3" },
  },
});
runProgram(process.execPath, ["scripts/package.mjs"], { stdio: ["ignore", "ignore", "inherit"] });
// Imported dynamically, because package.mjs may only just have installed their dependencies.
const { build } = await import("esbuild");
const { runPanelBenchmarks } = await import("./panel.mjs");
const { packageExtension } = await import("../scripts/probe.mjs");
// The bundle must be at the same depth as scripts/, because tools.mjs derives `ROOT` from `import.meta.url`.
const outfile = join(CACHE_DIRECTORY, "bench-core.mjs");
const banner = { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' };
await build({
  entryPoints: [join(ROOT, "bench/core.ts")],
  outfile,
  bundle: true,
  platform: "node",
  format: "esm",
  mainFields: ["module", "main"],
  external: ["playwright-core"],
  banner,
});
const { runCoreBenchmarks, createOpenCodeProject } = await import(pathToFileURL(outfile).href);

/** Maps a metric's name to the samples of each subject. */
const samplesByMetric = new Map();
const options = {
  runCount: Number(values.runs),
  isSelected: (scenario) => new RegExp(values.only, "i").test(scenario),
  recordSample(metric, subject, value) {
    console.error(`${subject}: ${metric}: ${formatValue(value)}`);
    const samplesBySubject = samplesByMetric.get(metric) ?? {};
    samplesBySubject[subject] = [...(samplesBySubject[subject] ?? []), value];
    samplesByMetric.set(metric, samplesBySubject);
  },
};

function formatValue(value) {
  return value === Infinity ? "not done" : value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

const pillionVsixPath = join(ROOT, "pillion.vsix");
const isCoreOnly = /^(OpenCode|Sandbox|Checkpoints|History search|\|)+$/i.test(values.only);
if (!isCoreOnly) {
  const peerVsixPaths = values.peer.map((file) => resolve(file));
  for (const vsixPath of [...peerVsixPaths, pillionVsixPath, await packageExtension("bench/floor")]) {
    const project = await createOpenCodeProject("2.x");
    await runPanelBenchmarks(vsixPath, project, options).finally(project.remove);
  }
}
await runCoreBenchmarks(options);
options.recordSample("Size of the .vsix, KB", "pillion", statSync(pillionVsixPath).size / 1024);
const firstPaintFiles = readdirSync(join(ROOT, "dist/webview")).filter((name) =>
  /^(main|chunk).*\.(js|css)$/.test(name),
);
options.recordSample(
  "Webview scripts and styles at first paint, KB",
  "pillion",
  firstPaintFiles.reduce((sum, name) => sum + statSync(join(ROOT, "dist/webview", name)).size, 0) / 1024,
);

const columns = [...new Set(["pillion", "floor", ...[...samplesByMetric.values()].flatMap(Object.keys)])];
console.log(`\nMedians of ${options.runCount} or more, on ${cpus().length} cores of ${cpus()[0].model}.\n`);
console.log(`| Work | ${columns.join(" | ")} |\n| --- |${" ---: |".repeat(columns.length)}`);
for (const [metric, samplesBySubject] of samplesByMetric) {
  console.log(
    `| ${metric} | ${columns.map((subject) => (samplesBySubject[subject] ? formatValue(getMedian(samplesBySubject[subject])) : "")).join(" | ")} |`,
  );
}
