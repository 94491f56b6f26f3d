import { t } from "@vscode/l10n";
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { posix, win32 } from "node:path";
import { PillionError } from "../base/errors";
import { expandHome } from "../base/paths";

export interface HostPlatform {
  platform: NodeJS.Platform;
  home: string;
  env: NodeJS.ProcessEnv;
  isExecutable(file: string): boolean;
}

/**
 * Returns the absolute path of `command`, searching PATH and then the common install directories. The working directory
 * is never searched, so a workspace cannot supply the executable.
 */
export function findExecutable(command: string, host: HostPlatform): string | undefined {
  const platformPath = host.platform === "win32" ? win32 : posix;
  const name = expandHome(command.trim().replace(/^"(.*)"$/, "$1"), host.home);
  const isBareName = platformPath.basename(name) === name;
  if (!isBareName && !platformPath.isAbsolute(name)) {
    return undefined;
  }
  const candidatePaths = isBareName
    ? getSearchDirectories(host).map((directory) => platformPath.join(directory, name))
    : [name];
  // npm installs a shell script without an extension next to its .cmd shim, and Windows cannot execute that script.
  const needsExtension = host.platform === "win32" && !/\.(exe|com|cmd|bat)$/i.test(name);
  const extensions = needsExtension ? [".exe", ".com", ".cmd", ".bat"] : [""];
  return candidatePaths
    .flatMap((path) => extensions.map((extension) => path + extension))
    .find((path) => host.isExecutable(path));
}

/** Like `findExecutable`, but throws an `agent-missing` error that names `displayName` and the searched directories. */
export function resolveExecutableOrThrow(displayName: string, command: string, host: HostPlatform): string {
  const executablePath = findExecutable(command, host);
  if (executablePath) {
    return executablePath;
  }
  const detail = /[\\/]/.test(command)
    ? t("{0} is not the absolute path of a program.", command)
    : t("Looked for {0} in: {1}", command, getSearchDirectories(host).join(", "));
  throw new PillionError("agent-missing", t("{0} was not found.", displayName), {
    detail,
    remedies: displayName === "OpenCode" ? ["install", "locate"] : ["showLog"],
  });
}

export function getHostPlatform(env: NodeJS.ProcessEnv): HostPlatform {
  return {
    platform: process.platform,
    home: env.HOME ?? homedir(),
    env,
    isExecutable(file) {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    },
  };
}

function getSearchDirectories({ platform, home, env }: HostPlatform): string[] {
  const platformPath = platform === "win32" ? win32 : posix;
  const pathVariable = Object.entries(env).find(([name]) => name.toUpperCase() === "PATH")?.[1] ?? "";
  const homeSubdirectories = [".opencode/bin", ".local/bin", ".bun/bin", ".volta/bin", ".npm-global/bin"];
  const installDirectories =
    platform === "win32"
      ? [
          platformPath.join(env.APPDATA ?? platformPath.join(home, "AppData/Roaming"), "npm"),
          platformPath.join(env.LOCALAPPDATA ?? platformPath.join(home, "AppData/Local"), "Microsoft/WinGet/Links"),
          platformPath.join(home, "scoop/shims"),
          platformPath.join(env.ProgramData ?? "C:\\ProgramData", "chocolatey/bin"),
        ]
      : ["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/bin"];
  const directories = [
    ...pathVariable.split(platformPath.delimiter).map((directory) => expandHome(directory.replaceAll('"', ""), home)),
    ...homeSubdirectories.map((directory) => platformPath.join(home, directory)),
    ...installDirectories,
  ];
  return [...new Set(directories)].filter((directory) => platformPath.isAbsolute(directory));
}
