import { defineConfig } from "vitest/config";

const slow = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 30_000, interval: 25 } } };
const project = (name, include, more) => ({ test: { name, include, ...slow, ...more } });

export default defineConfig({
  test: {
    maxWorkers: 2,
    silent: "passed-only",
    projects: [
      {
        ...project("unit", ["test/{shared,core,webview}/**/*.test.{ts,tsx}"]),
        oxc: { jsx: { importSource: "preact" } },
      },
      project("agents", ["test/{opencode,agents,cli}/**/*.test.ts"]),
      project("editor", ["test/editor/**/*.test.ts"], { fileParallelism: false, sequence: { groupOrder: 1 } }),
    ],
  },
});
