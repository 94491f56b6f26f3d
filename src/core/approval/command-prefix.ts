import { stat } from "node:fs/promises";
import { isPathInside } from "../base/paths";
import { isSecretFile } from "../base/secret-files";
import type { ShellWord } from "../process/shell-syntax";
import type { ReadScope } from "./read-only/read-scope";

/** Returns the prefix of a command for a "with any arguments" rule, or `undefined` unless it matches `TASK_PREFIX`. */
export function getSafeCommandPrefix(words: ShellWord[], roots: string[]): string | undefined {
  return hasSafeArguments(words, roots) ? TASK_PREFIX.exec(words.map(({ text }) => text).join(" "))?.[0] : undefined;
}

/**
 * Returns `true` if no argument in `words` is a secret file, a path that may be outside `roots`, or an option that
 * deletes data or runs code.
 */
export function hasSafeArguments(words: ShellWord[], roots: string[]): boolean {
  const taskName = words
    .slice(0, MAX_TASK_WORD_COUNT)
    .map(({ value }) => value)
    .join(" ");
  if (TARGET_RUNNER_PREFIX.test(taskName)) {
    return words.slice(2).every(({ value }) => TARGET_RUNNER_ARGUMENT.test(value));
  }
  const safeOptions = TASK_SAFE_OPTIONS.find(({ task }) => task.test(taskName))?.options ?? [];
  const gitOptions = GIT_REF_COMMAND_OPTIONS.get(taskName.split(" ", 2).join(" "));
  const takesMessage = /^git (?:commit|merge) /.test(taskName);
  return words.every((word, index) => {
    if (index === 0 || safeOptions.includes(word.value) || (takesMessage && isCommitMessage(word, words[index - 1]))) {
      return true;
    }
    if (taskName.startsWith("git ") && GIT_UNSAFE_SHORT_OPTIONS.test(word.value)) {
      return false;
    }
    return gitOptions ? GIT_REF.test(word.value) || gitOptions.includes(word.value) : isSafeArgument(word, roots);
  });
}

/** Rejects an argument that names a file whose content needs approval, or that a symlink leads out of the workspace. */
export async function assertArgumentFilesReadable(words: ShellWord[], scope: ReadScope): Promise<void> {
  const paths = words.slice(1).flatMap(({ value }) => [value, ...splitArgumentPaths(value)]);
  for (const path of new Set(paths.map((relativePath) => scope.getAbsolutePath(relativePath)))) {
    // `hasSafeArguments` judges a path that is spelled as outside, which may be part of a commit message.
    const stats = scope.containsPath(path) && (await stat(await scope.resolvePath(path)).catch(() => undefined));
    if (stats && stats.isFile()) {
      await scope.resolveReadablePath(path);
    }
  }
}

/** A path can follow `--file=`, `-F` or `HEAD:`. */
function splitArgumentPaths(argument: string): string[] {
  return argument.replace(/^-[a-z]+/i, "").split(/[=:,]/);
}

/** A message is text, whatever paths it mentions. */
function isCommitMessage({ plain }: ShellWord, previousWord: ShellWord | undefined): boolean {
  const isText = !!plain && !plain.isGlob && /^[^-].*\s/s.test(plain.value);
  return isText && /^(?:-a?m|--message)$/.test(previousWord?.value ?? "");
}

function isSafeArgument({ text, value, isStatic }: ShellWord, roots: string[]): boolean {
  const isOutside = (path: string) =>
    /^~|(?:^|\/)\.\.(?:\/|$)/.test(path) || (path.startsWith("/") && !roots.some((root) => isPathInside(root, path)));
  // Backslashes separate directories in PowerShell and cmd.
  const paths = [value, text.replace(/["']/g, "").replaceAll("\\", "/")].flatMap(splitArgumentPaths);
  const option = value.split("=", 1)[0] ?? "";
  return (
    isStatic &&
    !paths.some((path) => isSecretFile(path) || isOutside(path)) &&
    // A quoted pattern is expanded by the program, as git does with `'.e*'`.
    !/^\S*[*?[]\S*$/.test(value) &&
    !/^-(?:[a-z]{0,2}[fFoOD]|exec$|toolexec$|vettool$)/.test(option.replace(GO_TEST_OPTION, "")) &&
    // git and npm accept an abbreviated option.
    !(option.length >= MIN_ABBREVIATED_OPTION_LENGTH && UNSAFE_OPTIONS.some((name) => name.startsWith(option)))
  );
}

const MAX_TASK_WORD_COUNT = 3;
/** Includes the leading `--`. */
const MIN_ABBREVIATED_OPTION_LENGTH = 3;
/** git accepts any number of short options in one word. */
const GIT_UNSAFE_SHORT_OPTIONS = /^-[a-zA-Z\d]*[fFoOD]/;
const GO_TEST_OPTION = /^-(?:count|cover|covermode|coverpkg|short|failfast|json)$/;
/** Options that are safe for `task`, although in other programs they force, delete or name a file. */
const TASK_SAFE_OPTIONS = [
  { task: /^cargo clippy\b/, options: ["-D", "-Dwarnings"] },
  { task: /^(?:docker|podman)(?: compose)? logs\b/, options: ["-f"] },
  { task: /^git status\b/, options: ["-uno"] },
];
/** Besides these options they may get only plain refs: `+ref` forces, `:ref` deletes, and a URL selects another remote. */
const GIT_REF_COMMAND_OPTIONS = new Map([
  ["git push", ["-u", "--set-upstream", "--tags", "--follow-tags", "--dry-run", "-q"]],
  ["git checkout", ["-b", "-q", "--track", "--no-track"]],
  ["git switch", ["-c", "-q", "--track", "--no-track"]],
  ["git fetch", ["--all", "--tags", "-q"]],
  ["git pull", ["--rebase", "--no-rebase", "--ff-only", "--no-edit", "-q"]],
  ["git merge", ["--no-ff", "--ff-only", "--squash", "--no-edit", "--no-commit", "-m"]],
]);
const GIT_REF = /^\w[\w-]*(?:[./][\w-]+)*$/;
const UNSAFE_OPTIONS =
  `--force --delete --prune --amend --global --no-index --ext-diff --output --file --exec --eval --config
  --script-shell --node-options --prefix --basetemp --endpoint-url --pathspec-from-file --template`.split(/\s+/);

const SCRIPT_NAME = String.raw`[a-z][\w:-]*`;
/** A relative path without `..`. */
const SCRIPT_FILE = String.raw`(?:\./)?(?:\w[\w.-]*/)*\w[\w.-]*\.(?:py|[cm]?[jt]s|rb|sh)`;
const CHECK_TASK = "(?:test|build|lint|check|typecheck|format|fmt|vet|clippy|analyze|compile|bench|doc|validate)";
const QUERY_SUBCOMMAND = "(?:list|ls|view|status|diff|checks|logs|ps|outdated)";
const CHECK_PROGRAM =
  "(?:pytest|unittest|mypy|pyright|pylint|flake8|ruff (?:check|format)|ty check|black|isort|biome (?:check|lint|format)|prettier|tsc|tsgo|vue-tsc|eslint|oxlint|vitest|jest|mocha|playwright test|vite build|rspec|rubocop|rails test|phpunit)";

/** These programs run each further word as another target, and `NAME=value` can replace a recipe's program. */
const TARGET_RUNNER = "(?:make|gmake|just|task|rake|mvn|gradle|sbt)";
const TARGET_RUNNER_PREFIX = new RegExp(`^${TARGET_RUNNER} `);
const TARGET_RUNNER_ARGUMENT = new RegExp(
  String.raw`^(?:${CHECK_TASK}|-j\d*|\d+|-[kqsB]|--(?:info|offline|quiet|stacktrace)|-Dtest=[\w.,]+)$`,
);

/**
 * Each ends at the word that selects the operation, so that further arguments cannot select another. A program that is
 * not listed may read its second word as a file or a group of subcommands.
 */
const TASK_PREFIXES = [
  `(?:npm|pnpm|yarn|bun) run (?!(?:env|node|sh|bash|exec)(?: |$))${SCRIPT_NAME}`,
  `(?:npm|pnpm|yarn|bun|deno|cargo|go|dotnet|swift|mix|dart|flutter|zig|ruff|composer|terraform|bazel|cabal|stack|meson|ng) ${CHECK_TASK}`,
  String.raw`(?:pnpm|yarn|bun) ${CHECK_TASK}:[\w:-]+`,
  "(?:npm|pnpm|yarn|bun) (?:start|dev|ci)",
  "cargo (?:tree|nextest run)|go (?:list|mod tidy)|golangci-lint run",
  `${TARGET_RUNNER} ${SCRIPT_NAME}`,
  `(?:npm|pnpm|yarn|pip|pip3|brew|docker|docker compose|podman) ${QUERY_SUBCOMMAND}`,
  `(?:(?:npx|bunx|uv run|poetry run|pnpm exec|pnpm|yarn|bundle exec|(?:(?:uv|poetry) run )?python3? -m) )?${CHECK_PROGRAM}`,
  `(?:(?:uv|poetry) run(?: python3?)?|python3?|node|(?:npx )?(?:tsx|ts-node)|bun(?: run)?|ruby|(?:ba)?sh) ${SCRIPT_FILE}`,
  "mkdir(?: -p)?",
  "git (?:status|diff|log|show|blame|add|commit|ls-files|rev-parse|stash list|stash show|worktree list|checkout -b|switch -c)",
  "git (?:fetch|pull|merge|push(?: -u)? origin)",
  `(?:gh|glab) (?:repo|pr|mr|issue|run|release|workflow) ${QUERY_SUBCOMMAND}`,
  "aws s3 ls",
  `echo ${SCRIPT_NAME}`,
];
const TASK_PREFIX = new RegExp(`^(?:${TASK_PREFIXES.join("|")})(?= |$)`);
