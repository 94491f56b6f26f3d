import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ROOT } from "./project";

/** Runs the built CLI. With `--json`, the result's `json` is the parsed stdout, which must be exactly one JSON value. */
export function runCli(
  { env, root },
  args,
  { input = "", command = [process.execPath, join(ROOT, "dist/cli.js")] } = {},
) {
  const child = spawn(command[0], [...command.slice(1), ...args], { env, cwd: root });
  child.stdin.on("error", () => {}).end(input);
  const completion = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return Object.assign(
    completion.then(([stdout, stderr, [code]]) => ({
      stdout,
      stderr,
      code,
      json: args.includes("--json") ? JSON.parse(stdout) : undefined,
    })),
    { child },
  );
}
