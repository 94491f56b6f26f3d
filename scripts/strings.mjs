// Writes l10n/bundle.l10n.json, the list of strings to translate. With --check, fails if that would change it.
import { getL10nJson } from "@vscode/l10n-dev";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./tools.mjs";

// Matches `t(` and `l10n.t(`, and captures a first argument that is a string or template literal.
const CALL_PATTERN = /(?:(?<![\w.])|\bl10n\.)t\(\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`)?/g;

/** Returns one `l10n.t` statement for each call in `file`. The extractor does not follow a `t` imported by name. */
function extractCalls(file) {
  return [...readFileSync(file, "utf8").matchAll(CALL_PATTERN)].map(([, literal]) => {
    if (!literal) {
      throw new Error(`${file}: the first argument of t() must be a string literal.`);
    }
    return `l10n.t(${literal});`;
  });
}

const files = ["src", "webview"].flatMap((directory) =>
  readdirSync(join(ROOT, directory), { recursive: true }).map((name) => join(ROOT, directory, name)),
);
const calls = files.filter((file) => /\.tsx?$/.test(file)).flatMap(extractCalls);
// The extractor compiles its queries again for each source, which dominates its run time, so it gets only one.
const sources = [{ extension: ".ts", contents: ['import * as l10n from "@vscode/l10n";', ...calls].join("\n") }];
const strings = Object.entries(await getL10nJson(sources)).sort(([leftKey], [rightKey]) =>
  leftKey < rightKey ? -1 : 1,
);
const bundlePath = join(ROOT, "l10n/bundle.l10n.json");
const bundleJson = `${JSON.stringify(Object.fromEntries(strings), null, 2)}\n`;
if (!process.argv.includes("--check")) {
  writeFileSync(bundlePath, bundleJson);
} else if (!existsSync(bundlePath) || readFileSync(bundlePath, "utf8") !== bundleJson) {
  throw new Error("The list of strings is out of date. Run: npm run format");
}
