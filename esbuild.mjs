import { build } from "esbuild";
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeNotices } from "./scripts/notices.mjs";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const commonOptions = {
  bundle: true,
  minify: true,
  metafile: true,
  logLevel: "warning",
  legalComments: "none",
  define: { PILLION_VERSION: JSON.stringify(version) },
};
// jsonc-parser's `main` entry requires its modules dynamically, which esbuild cannot bundle.
const nodeOptions = { ...commonOptions, platform: "node", target: "node20", mainFields: ["module", "main"] };

/** The maximum size of each bundle, by its path in dist/. */
const SIZE_BUDGETS_KB = {
  "extension.js": 10,
  "editor.js": 1000,
  "cli.js": 850,
  "companion/index.js": 20,
  "sandbox/worker.mjs": 800,
  "webview/main.js": 190,
};

/** Removes from codicon.css the rule of every icon whose name is not a string literal in the source. */
const removeUnusedIconsPlugin = {
  name: "used-icons",
  setup(builder) {
    const sourceText = ["src", "webview"]
      .flatMap((directory) => readdirSync(directory, { recursive: true }).map((name) => join(directory, name)))
      .flatMap((file) => (/\.tsx?$/.test(file) ? readFileSync(file, "utf8") : []))
      .join();
    builder.onLoad({ filter: /codicon\.css$/ }, ({ path }) => ({
      loader: "css",
      contents: readFileSync(path, "utf8").replace(/^\.codicon-([\w-]+):before \{.*\}$/gm, (rule, iconName) =>
        sourceText.includes(`"${iconName}"`) ? rule : "",
      ),
    }));
  },
};

rmSync("dist", { recursive: true, force: true });
const buildResults = await Promise.all([
  build({
    ...nodeOptions,
    entryPoints: { extension: "src/vscode/extension.ts", editor: "src/vscode/editor.ts" },
    outdir: "dist",
    external: ["vscode", "./editor.js"],
  }),
  // `vscode` is not external here, so an import from src/vscode fails the build.
  build({
    ...nodeOptions,
    entryPoints: { cli: "src/cli/main.ts" },
    outdir: "dist",
    banner: { js: "#!/usr/bin/env node" },
  }),
  build({ ...nodeOptions, entryPoints: { reaper: "src/core/process/reaper.ts" }, outdir: "dist" }),
  build({
    ...nodeOptions,
    entryPoints: ["src/core/sandbox/worker.ts"],
    outfile: "dist/sandbox/worker.mjs",
    // The sandbox runtime reads `import.meta.url`, and its CommonJS dependencies call `require`.
    format: "esm",
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  }),
  build({ ...nodeOptions, entryPoints: ["src/companion/index.ts"], outdir: "dist/companion", format: "esm" }),
  build({
    ...commonOptions,
    entryPoints: ["webview/main.tsx"],
    outdir: "dist/webview",
    format: "esm",
    splitting: true,
    plugins: [removeUnusedIconsPlugin],
    target: "chrome130",
    loader: { ".ttf": "file" },
    alias: { react: "preact/compat", "react-dom": "preact/compat", "react/jsx-runtime": "preact/jsx-runtime" },
  }),
]);
writeFileSync("dist/companion/package.json", '{"type":"module"}\n');
const sandboxVendorDirectory = "node_modules/@anthropic-ai/sandbox-runtime/vendor";
cpSync(`${sandboxVendorDirectory}/java-proxy-agent/srt-proxy-agent.jar`, "dist/sandbox/srt-proxy-agent.jar");
for (const architecture of ["x64", "arm64"]) {
  cpSync(
    `${sandboxVendorDirectory}/seccomp/${architecture}/apply-seccomp`,
    `dist/sandbox/apply-seccomp-${architecture}`,
  );
}
writeNotices(
  buildResults.flatMap(({ metafile }) => Object.keys(metafile.inputs)),
  "dist/THIRD-PARTY-NOTICES.txt",
);

for (const [file, budgetKb] of Object.entries(SIZE_BUDGETS_KB)) {
  const sizeKb = Math.ceil(statSync(`dist/${file}`).size / 1024);
  if (sizeKb > budgetKb) {
    throw new Error(`dist/${file} is ${sizeKb} KB, over its budget of ${budgetKb} KB.`);
  }
}
