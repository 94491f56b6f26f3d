import { createVSIX } from "@vscode/vsce";
import { existsSync, mkdirSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { waitUntil } from "./editor.mjs";
import { CACHE_DIRECTORY, ROOT } from "./tools.mjs";

/**
 * Packages the test or benchmark extension in `extensionDirectory` and returns the .vsix path. Reuses an up-to-date
 * file.
 */
export async function packageExtension(extensionDirectory) {
  const vsixPath = join(CACHE_DIRECTORY, `${extensionDirectory.split("/").at(-1)}.vsix`);
  if (
    existsSync(vsixPath) &&
    statSync(vsixPath).mtimeMs > statSync(join(ROOT, extensionDirectory, "main.cjs")).mtimeMs
  ) {
    return vsixPath;
  }
  mkdirSync(CACHE_DIRECTORY, { recursive: true });
  await createVSIX({
    cwd: join(ROOT, extensionDirectory),
    packagePath: vsixPath,
    dependencies: false,
    allowMissingRepository: true,
    skipLicense: true,
  });
  return vsixPath;
}

/**
 * Returns `api(callback, ...args)`, which runs `callback(vscode, ...args)` in the probe extension listening on
 * `socketPath`.
 */
export function createProbeClient(socketPath) {
  return async (callback, ...args) => {
    const sendRequest = () =>
      new Promise((resolve) => {
        request({ socketPath, method: "POST", agent: false }, resolve)
          .on("error", () => resolve(undefined))
          .end(JSON.stringify({ source: String(callback), args }));
      });
    const { value, error } = await json(await waitUntil(sendRequest, "the probe extension"));
    if (error) {
      throw new Error(error);
    }
    return value;
  };
}
