import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ensureCodeServer } from "../../scripts/tools.mjs";
import { runCli } from "../support/cli";
import { ROOT, createTempProject } from "../support/project";

const project = createTempProject();
const runProgram = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });
afterAll(project.remove);

function installGlobally(name, source) {
  const prefix = join(project.base, name);
  runProgram(
    project.base,
    "npm",
    "install",
    "--global",
    "--prefix",
    prefix,
    "--prefer-offline",
    "--no-audit",
    "--no-fund",
    source,
  );
  return [join(prefix, "bin/pillion")];
}

/** Commits the working tree's files, without build output, to a new repository and returns its path. */
function createRepository(name) {
  const repositoryPath = join(project.base, name);
  const files = runProgram(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files.filter((relativePath) => relativePath && existsSync(join(ROOT, relativePath)))) {
    cpSync(join(ROOT, file), join(repositoryPath, file));
  }
  runProgram(
    repositoryPath,
    "sh",
    "-c",
    "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm all",
  );
  return repositoryPath;
}

/** Packs the package and returns the tarball's path. */
function packTarball() {
  const output = runProgram(ROOT, "npm", "pack", "--ignore-scripts", "--json", "--pack-destination", project.base);
  return join(project.base, JSON.parse(output)[0].filename);
}

test.each([
  ["the packed tarball", () => installGlobally("from-tarball", packTarball())],
  ["a local git URL", () => installGlobally("from-git", `git+file://${createRepository("clone")}`)],
])(
  "the CLI installed from %s runs, and installs the extension into an editor on PATH",
  { timeout: 300_000 },
  async (name, installCli) => {
    const command = installCli();
    const { node, entry } = ensureCodeServer();
    const shimPath = join(project.base, "bin/code-server");
    const extensionsDirectory = join(project.base, `extensions of ${name}`);
    project.writeAbsolute(
      shimPath,
      `#!/bin/sh\nexec "${node}" "${entry}" --extensions-dir "${extensionsDirectory}" "$@"\n`,
    );
    chmodSync(shimPath, 0o755);
    const env = { ...project.env, PATH: [dirname(shimPath), project.env.PATH].join(delimiter) };
    expect((await runCli({ ...project, env }, ["--version"], { command })).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
    expect((await runCli({ ...project, env }, ["install", "--json"], { command })).json.editors).toContainEqual(
      expect.objectContaining({ name: "code-server", installed: true }),
    );
    expect(readdirSync(extensionsDirectory)).toContainEqual(expect.stringMatching(/^pillion\.pillion-/));
  },
);
