import { closeSync, openSync, readSync } from "node:fs";
import { basename } from "node:path";
import { isDirectoryMode } from "../review/file-state";

/** Whether the git-ignored entry at `path` holds dependencies or build output, which a build can regenerate. */
export function isBuildOutput(path: string, mode: number): boolean {
  const name = basename(path);
  if (isDirectoryMode(mode)) {
    return DIRECTORY_NAMES.has(name) || DIRECTORY_PATTERN.test(name);
  }
  return FILE_PATTERN.test(name) || ((mode & EXECUTABLE_FILE_MASK) === EXECUTABLE_FILE && isNativeProgram(path));
}

function isNativeProgram(path: string): boolean {
  const header = Buffer.alloc(4);
  try {
    const descriptor = openSync(path, "r");
    readSync(descriptor, header);
    closeSync(descriptor);
  } catch {
    return false;
  }
  return NATIVE_MAGIC_NUMBERS.has(header.toString("hex"));
}

const DIRECTORY_NAMES = new Set(
  `node_modules bower_components vendor .venv venv __pycache__ __pypackages__ .eggs .tox .nox .hypothesis Pods deps
  dist build _build .build out target obj coverage htmlcov .nyc_output test-results playwright-report storybook-static
  .cache .next .nuxt .output .svelte-kit .astro .angular .docusaurus .turbo .parcel-cache .vite .gradle .dart_tool
  .pytest_cache .mypy_cache .ruff_cache .zig-cache zig-out .stack-work dist-newstyle CMakeFiles .deps .libs`.split(
    /\s+/,
  ),
);
const DIRECTORY_PATTERN = /\.(?:egg-info|dSYM)$|^cmake-build-/;
const FILE_PATTERN =
  /\.(?:[oad]|lo|la|so(?:\.\d+)*|dylib|gch|gcda|gcno|class|py[co]|tsbuildinfo|[cm]?js\.map|css\.map)$|^(?:\.coverage|coverage\.(?:xml|out)|lcov\.info|\.eslintcache|next-env\.d\.ts|\.DS_Store)$/;
/** A regular file that its owner may execute. */
const EXECUTABLE_FILE = 0o100_100;
const EXECUTABLE_FILE_MASK = 0o170_100;
/** ELF and 64-bit Mach-O. */
const NATIVE_MAGIC_NUMBERS = new Set(["7f454c46", "cffaedfe"]);
