// npm's `prepare` script: runs before packing, and on an install from a directory or a git URL.
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { ROOT } from "./tools.mjs";

// For a global install from git, npm prepares a temporary clone with `--global` still set. That symlinks the clone into
// the global node_modules, so the real install is written to the clone and deleted with it. Replace the symlink with an
// empty directory.
if (process.env.npm_config_global === "true" && basename(ROOT).startsWith("git-clone")) {
  const libDirectory = process.platform === "win32" ? "" : "lib";
  const symlinkPath = join(
    process.env.npm_config_global_prefix,
    libDirectory,
    "node_modules",
    process.env.npm_package_name,
  );
  if (
    existsSync(symlinkPath) &&
    lstatSync(symlinkPath).isSymbolicLink() &&
    realpathSync(symlinkPath) === realpathSync(ROOT)
  ) {
    unlinkSync(symlinkPath);
    mkdirSync(symlinkPath);
  }
}
await import("./package.mjs");
