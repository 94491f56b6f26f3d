// Builds the bundles and writes pillion.vsix to the repository root.
import { join } from "node:path";
import { installDependencies, ROOT, runProgram } from "./tools.mjs";

installDependencies();
runProgram(process.execPath, ["esbuild.mjs"]);
const { createVSIX } = await import("@vscode/vsce");
await createVSIX({
  cwd: ROOT,
  packagePath: join(ROOT, "pillion.vsix"),
  dependencies: false,
  allowMissingRepository: true,
  rewriteRelativeLinks: false,
});
