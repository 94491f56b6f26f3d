import { relative } from "node:path";

/** Returns `true` if a tool automatically runs code from `file`, or reads its permissions from it. */
export function isProtectedPath(root: string, file: string): boolean {
  // Windows and macOS ignore case, and Windows also trailing dots, spaces and a stream name.
  const segments = relative(root, file)
    .toLowerCase()
    .split(/[\\/]/)
    .map((segment) => segment.replace(/:.*/, "").replace(/(?<![. ])[. ]+$/, ""));
  const name = segments.at(-1) ?? "";
  const path = `/${segments.join("/")}`;
  return (
    segments.some((segment) => PROTECTED_DIRECTORY_NAMES.has(segment) || WINDOWS_SHORT_NAME.test(segment)) ||
    PROTECTED_FILE_NAMES.has(name) ||
    PROTECTED_FILE_PATTERNS.some((pattern) => pattern.test(name)) ||
    PROTECTED_SUBPATHS.some((subpath) => path.includes(subpath))
  );
}

/** An 8.3 name such as `git~1` can be an alias of any protected name. */
const WINDOWS_SHORT_NAME = /^[\w.]{1,6}~\d$/;
const PROTECTED_DIRECTORY_NAMES = new Set(
  `.git .githooks .git-hooks .husky .lefthook .lefthook-local .hg .vscode .idea .zed .devcontainer .ssh .yarn .cargo .mvn .mise
  .opencode .claude .agents .cursor .gemini .qwen .codex .windsurf .kiro .roo
  .circleci .buildkite .woodpecker .teamcity .semaphore .tekton .harness .azure-pipelines .azuredevops .jenkins .ci .builds
  .cirrus .depot`.split(/\s+/),
);
const PROTECTED_SUBPATHS = [
  ...[".github", ".gitea", ".forgejo"].flatMap((host) => [`/${host}/workflows/`, `/${host}/actions/`]),
  ..."/.github/hooks/ /.github/scripts/ /.gitlab/ci/ /.gitlab-ci/ /.config/ /node_modules/.bin/ /pillion/workspaces/".split(
    " ",
  ),
];
const PROTECTED_FILE_NAMES = new Set(
  `opencode.json opencode.jsonc .mcp.json .envrc .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml .gitconfig .gitmodules
  .devcontainer.json .cirrus.star .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile
  .zlogin .zlogout prek.toml hk.pkl captainhook.json`.split(/\s+/),
);
const PROTECTED_FILE_PATTERNS = [
  /\.code-workspace$/,
  /^\.?mise(?:\.[\w-]+){0,2}\.toml$/,
  // CI pipelines
  /^jenkinsfile(?:$|[._-])|\.jenkinsfile$/,
  /\.gitlab-ci\.ya?ml$|^action\.ya?ml$/,
  /^\.(?:travis|drone|woodpecker|cirrus|build|gitpod|readthedocs)\.(?:ya?ml|jsonnet|star)$/,
  /^\.?(?:appveyor|azure-pipelines|bitbucket-pipelines|bitrise|buildkite|buildspec|cloudbuild|codefresh|codemagic)(?:[._-].*)?\.(?:ya?ml|json)$/,
  // Git hook managers, and the tools that they run by convention
  /^\.?lefthook(?:-local)?\.(?:ya?ml|toml|jsonc?)$/,
  /^\.(?:pre-commit-config|pre-commit-hooks|overcommit)\.ya?ml$/,
  /^\.(?:lintstaged|husky|commitlint)rc(?:$|\.)|^(?:lint-staged|husky|commitlint)\.config\./,
  /^\.?(?:simple-git-hooks|nano-staged)\.(?:[cm]?js|json)$/,
];
