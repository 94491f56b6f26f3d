import { resolve } from "node:path";
import { expandHome, isPathInside } from "../base/paths";
import type { ShellWord } from "../process/shell-syntax";
import { getProgramName, skipGitOptions } from "../process/shell-wrappers";
import { isReadOnlyProgram } from "./read-only/check-command";
import { parseGitQuery } from "./read-only/git-syntax";
import { listInvocations } from "./shell";

export interface CommandLocation {
  cwd: string;
  roots: string[];
  env: NodeJS.ProcessEnv;
}

/**
 * Returns the name of the first command in `line` that plainly cannot work in the sandbox. This is not a guard: a
 * command that it misses runs in the sandbox and fails there. With `location`, a `cd` out of the workspace counts too,
 * if a command that may write follows it.
 */
export function findOutsideCommand(line: string, location?: CommandLocation): string | undefined {
  let cwd = location?.cwd ?? "";
  let outsideCd: string | undefined;
  for (const { words, text } of listInvocations(line).invocations) {
    const [programWord, ...args] = words;
    const program = programWord ? getProgramName(programWord) : "";
    if (location && ["cd", "pushd"].includes(program) && args.every(({ isStatic }) => isStatic)) {
      cwd = resolve(cwd, expandHome(args.at(-1)?.value ?? "~", location.env.HOME));
      const isInside = cwd === TEMPORARY_DIRECTORY || location.roots.some((root) => isPathInside(root, cwd));
      outsideCd = isInside ? undefined : text;
      continue;
    }
    const name = program === "git" ? findGitWrite(skipGitOptions(args)) : findOutsideProgram(program, args, line);
    if (name || (outsideCd && !isReadOnlyProgram(program))) {
      return name ?? outsideCd;
    }
  }
  return undefined;
}

const TEMPORARY_DIRECTORY = "/tmp";

function findGitWrite(args: ShellWord[]): string | undefined {
  const subcommand = args[0]?.value ?? "";
  const text = args.map(({ value }) => value).join(" ");
  const isWrite = GIT_WRITES.has(subcommand) || /^apply .*--(?:index|cached|3way)/.test(text);
  const isMixedWrite = GIT_MIXED_SUBCOMMANDS.has(subcommand) && !OTHER_GIT_QUERY.test(text) && !isGitQuery(args);
  return isWrite || isMixedWrite ? `git ${subcommand}` : undefined;
}

function isGitQuery(args: ShellWord[]): boolean {
  try {
    parseGitQuery(args);
    return true;
  } catch {
    return false;
  }
}

function findOutsideProgram(program: string, args: ShellWord[], line: string): string | undefined {
  const values = args.map(({ value }) => value);
  if (values.length === 1 && /^--(?:help|version)$/.test(values[0] ?? "")) {
    return undefined;
  }
  // A line can signal the jobs that it has started itself, and reach a server that it runs in the background.
  const hasBackgroundJob = /[^&|>]&(?![&>])/.test(line);
  if (/^(?:kill|pkill|killall)$/.test(program)) {
    return hasBackgroundJob && /\$!|%\d/.test(line) ? undefined : program;
  }
  if (OUTSIDE_PROGRAMS.has(program)) {
    return program;
  }
  const text = [program, ...values].join(" ").replace(RUNNER_PREFIX, "");
  const isTemporaryServer = hasBackgroundJob && /\bkill\b/.test(line);
  const name = (OUTSIDE_OPERATION.exec(text) ?? (isTemporaryServer ? null : DEV_SERVER.exec(text)))?.[0];
  return name?.trim();
}

const splitNames = (names: string) => new Set(names.split(/\s+/));

/** These write to `.git` or use the network with the user's credentials. */
const GIT_WRITES = splitNames(`add am bisect checkout cherry-pick clone commit fetch filter-branch filter-repo gc init
  ls-remote maintenance merge mv prune pull push rebase repack replace reset restore revert rm sparse-checkout switch
  update-index update-ref`);
/** These write unless their arguments make them a query. */
const GIT_MIXED_SUBCOMMANDS = splitNames("branch config lfs notes reflog remote stash submodule tag worktree");
const OTHER_GIT_QUERY =
  /^(?:config (?:.* )?(?:--get\S*|--list|-l|get|list)(?: |$)|config(?: --\w+)* [\w.-]+$|(?:stash|notes|reflog) (?:list|show)|submodule(?:$| status| summary)|lfs (?:ls-files|status|env))/;

/** These need credentials, a daemon's socket, privileges, the desktop or the host's processes. */
const OUTSIDE_PROGRAMS = splitNames(`gh glab hub docker docker-compose podman nerdctl act kubectl helm minikube vagrant
  ssh scp sftp ssh-add ssh-copy-id gpg sudo doas su aws gcloud gsutil az flyctl heroku vercel netlify systemctl service
  launchctl crontab mount umount apt apt-get dnf yum pacman apk snap brew open xdg-open code code-insiders cursor osascript
  pbcopy pbpaste xclip tmux screen adb`);

const RUNNER_PREFIX = /^(?:(?:uv|poetry|pipenv) run|(?:bundle|pnpm|npm) exec) /;
const NODE_MANAGER = "(?:npm|pnpm|yarn|bun)";
const OUTSIDE_OPERATION = new RegExp(
  `^(?:${[
    `${NODE_MANAGER} (?:install|i|add|remove|rm|uninstall|update|upgrade)(?=.* (?:-g|--global|--location=global)(?: |$))`,
    `${NODE_MANAGER} (?:-g|--global|global|link|unlink|login|logout|adduser|publish|unpublish)`,
    "(?:npm|pnpm|yarn) version (?=[a-z\\d])",
    String.raw`(?:pip3?|python3? -m pip) (?:install|uninstall)(?=.* --(?:user|break-system-packages)\b)`,
    "uv (?:tool (?:install|uninstall|upgrade)|python install|self update|publish)",
    "pipx (?:install|uninstall|upgrade)|(?:cargo|go|gem) (?:install|uninstall)|rustup (?:install|update|default)",
    "(?:cargo|poetry) (?:publish|login)|twine upload|gem push|terraform (?:apply|destroy|plan)|pre-commit install",
  ].join("|")})(?:(?<= )|(?= |$))`,
);
const DEV_SERVER = new RegExp(
  `^(?:${[
    String.raw`${NODE_MANAGER} (?:run )?(?:dev|start|serve|preview|storybook)(?::[\w-]+)?`,
    "(?:next|nuxt|astro|remix|wrangler|vite|webpack|ng|hugo|jekyll|mkdocs|fastapi) (?:dev|start|serve|server|preview)",
    "vite(?=$| --)|http-server|live-server|serve|nodemon|uvicorn|gunicorn|flask run|streamlit run|rails (?:s|server)",
    String.raw`python3? (?:-m (?:http\.server|uvicorn|flask run)|manage\.py runserver)|php (?:-S|artisan serve)`,
    "jupyter (?:lab|notebook)",
  ].join("|")})(?= |$)`,
);
