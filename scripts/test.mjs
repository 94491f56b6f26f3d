// npm test -- [arguments for vitest]. With arguments, only those tests run, without the static checks.
import {
  ensureAgentMemory,
  ensureChromium,
  ensureCodeServer,
  GENERATIONS,
  installDependencies,
  ensureOpenCode,
  ensureQwenCode,
  runProgram,
} from "./tools.mjs";

const vitestArgs = process.argv.slice(2);
installDependencies();
GENERATIONS.forEach(ensureOpenCode);
ensureCodeServer();
ensureQwenCode();
ensureAgentMemory();
await ensureChromium();

if (!vitestArgs.length) {
  for (const check of ["oxfmt --check", "oxlint --type-aware --deny-warnings", "tsc -p .", "tsc -p webview", "knip"]) {
    console.log(`> ${check}`);
    runProgram("npx", check.split(" "));
  }
  runProgram(process.execPath, ["scripts/strings.mjs", "--check"]);
}
runProgram(process.execPath, ["scripts/package.mjs"], { stdio: ["ignore", "ignore", "inherit"] });
if (!vitestArgs.length) {
  runProgram(process.execPath, ["scripts/host-suite.mjs"]);
}
runProgram("npx", ["vitest", "run", ...vitestArgs]);
