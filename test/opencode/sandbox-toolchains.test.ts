import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findOnPath } from "../../scripts/tools.mjs";
import { useOpenCode } from "../support/core";
import { commitAllFiles, runCommand, runGit, startHttpServer } from "../support/sandbox";

const PYTHON_TEST = `import socket

def test_server(tmp_path):
    (tmp_path / "file").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            assert client.send(b"x") == 1
`;

// The toolchains do not depend on OpenCode's generation.
describe("toolchains in the sandbox", () => {
  const fixture = useOpenCode("2.x", {
    settings: { approvals: "sandbox" },
    files: {
      ".gitignore": "node_modules/\ntarget/\n*.o\n/c/sum\n.pytest_cache/\n__pycache__/\n",
      "c/Makefile": "check: sum\n\t./sum\nsum: sum.o\n",
      "c/sum.c": '#include <stdio.h>\nint main(void) { printf("sum=%d\\n", 1 + 2); }\n',
      "js/package.json": { name: "app", scripts: { test: "node --test" }, dependencies: { answer: "1.0.0" } },
      "js/app.test.js": 'require("node:assert").equal(require("answer"), 42);\n',
      "py/test_server.py": PYTHON_TEST,
      "rust/Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\nanswer = "1"\n',
      "rust/src/lib.rs": "extern crate answer;\n#[test]\nfn has_answer() { assert_eq!(answer::ANSWER, 42); }\n",
    },
    prepare(project) {
      commitAllFiles(project);
      // Version managers find their installations through the real home directory.
      project.env.RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
      delete project.env.npm_config_offline;
    },
  });
  const run = (command) => runCommand(fixture, fixture.createChat(), command);
  const allowHost = (address) => fixture.updateSettings({ sandbox: { allowedHosts: [address], writablePaths: [] } });
  const expectSuccess = (outcome, text) =>
    expect(outcome).toMatchObject({
      requests: [],
      row: { sandbox: "workspace", exit: 0 },
      result: expect.stringMatching(new RegExp(`^(?!.*The sandbox).*${text}`, "s")),
    });

  function createArchive(directoryName, files) {
    for (const [name, content] of Object.entries(files)) {
      fixture.writeAbsolute(join(fixture.base, directoryName, name), content);
    }
    return execFileSync("tar", ["-cz", directoryName], { cwd: fixture.base });
  }

  test("npm installs from the user's registry into a private cache, and again offline", async () => {
    const manifest = { name: "answer", version: "1.0.0" };
    const archive = createArchive("package", { "package.json": manifest, "index.js": "module.exports = 42;\n" });
    const { address } = await startHttpServer((url) => {
      const versions = { "1.0.0": { ...manifest, dist: { tarball: `http://${address}/answer.tgz` } } };
      return { "/answer": JSON.stringify({ name: "answer", versions }), "/answer.tgz": archive }[url];
    });
    fixture.writeAbsolute(join(fixture.home, ".npmrc"), `registry=http://${address}/\naudit=false\n`);
    allowHost(address);
    expectSuccess(await run("cd js && npm install && npm test"), "pass 1");
    expectSuccess(await run("cd js && rm -r node_modules && npm ci --offline && npm test"), "pass 1");
    expect(existsSync(join(fixture.home, ".npm/_cacache"))).toBe(false);
    expect(runGit(fixture, "status", "--porcelain", "js")).toBe("?? js/package-lock.json\n");
  });

  test("pytest runs a test that uses a temporary directory and a server of its own", async () => {
    const pytest = findOnPath("pytest-3", "pytest");
    expectSuccess(await run(`${pytest} -q py`), "1 passed");
    expectSuccess(await run(`${pytest} -q --failed-first py`), "1 passed");
  });

  test("cargo downloads a crate into a private home, with the user's config", async () => {
    const archive = createArchive("answer-1.0.0", {
      "Cargo.toml": '[package]\nname = "answer"\nversion = "1.0.0"\n',
      "src/lib.rs": "pub const ANSWER: u8 = 42;\n",
    });
    const cksum = createHash("sha256").update(archive).digest("hex");
    const { address } = await startHttpServer(
      (url) =>
        ({
          "/config.json": JSON.stringify({ dl: `http://${address}/files` }),
          "/an/sw/answer": JSON.stringify({ name: "answer", vers: "1.0.0", deps: [], features: {}, cksum }),
          "/files/answer/1.0.0/download": archive,
        })[url],
    );
    const config = `[source.crates-io]\nreplace-with = "local"\n[source.local]\nregistry = "sparse+http://${address}/"\n`;
    fixture.writeAbsolute(join(fixture.home, ".cargo/config.toml"), config);
    await fixture.reopen();
    allowHost(address);
    expectSuccess(await run("cd rust && cargo test"), "1 passed");
    expectSuccess(await run("cd rust && cargo clean && cargo test --offline"), "1 passed");
    expect(readdirSync(join(fixture.home, ".cargo"))).toEqual(["config.toml"]);
  });

  test("make replaces the ignored objects and program of the user's own build", async () => {
    execFileSync("make", ["-C", fixture.path("c")]);
    expectSuccess(await run("cd c && sed 's/1 + 2/2 + 2/' sum.c > new && mv new sum.c && make -B"), "sum=4");
  });
});
