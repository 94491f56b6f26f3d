import { isAbsolute, join } from "node:path";
import { tryReadDirectory } from "../base/directory-entries";
import { getAncestorPaths } from "../base/paths";
import { isSecretFile } from "../base/secret-files";

/** Returns the usual locations of credentials outside the workspace. They need not exist. */
export function listCredentialPaths(home: string, roots: string[], env: NodeJS.ProcessEnv): string[] {
  const configDirectories = [join(home, ".config"), env.XDG_CONFIG_HOME, join(home, "Library/Application Support")];
  const dataDirectories = [join(home, ".local/share"), env.XDG_DATA_HOME];
  const joinAll = (directories: (string | undefined)[], names: string[]) =>
    directories.flatMap((directory) => (directory ? names.map((name) => join(directory, name)) : []));
  const parentDirectories = new Set([home, ...roots.flatMap((root) => getAncestorPaths(root).slice(1))]);
  return [
    ...joinAll([home], HOME_STORES),
    ...joinAll(configDirectories, CONFIG_STORES),
    ...joinAll(dataDirectories, DATA_STORES),
    ...joinAll([env.CARGO_HOME], ["credentials", "credentials.toml"]),
    ...LOCATION_VARIABLES.flatMap((name) => env[name]?.split(":") ?? []),
    ...[...parentDirectories].flatMap((directory) => listSecretFiles(directory)),
  ].filter((path) => isAbsolute(path));
}

function listSecretFiles(directory: string): string[] {
  return tryReadDirectory(directory)
    .filter((entry) => !entry.isDirectory() && isSecretFile(entry.name))
    .map(({ name }) => join(directory, name));
}

const HOME_STORES =
  `.ssh .gnupg .aws .azure .kube .docker .oci .password-store .netrc .git-credentials .npmrc .pypirc .pgpass
  .my.cnf .s3cfg .boto .vault-token .terraformrc .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml
  .gem/credentials .m2/settings-security.xml .composer/auth.json .pulumi/credentials.json .cache/huggingface/token
  .claude .claude.json .codex .gemini .qwen .agentmemory .mozilla Library/Keychains Library/Cookies
  .bash_history .zsh_history .python_history .node_repl_history .psql_history .mysql_history`.split(/\s+/);
const CONFIG_STORES = [
  ..."gh glab-cli hub git/credentials gcloud doctl op rclone configstore github-copilot composer/auth.json".split(" "),
  ..."containers/auth.json pypoetry/auth.toml code-server google-chrome chromium BraveSoftware Firefox".split(" "),
  "Google/Chrome",
  ...["Code", "Code - Insiders", "VSCodium", "Cursor"].map((editor) => `${editor}/User`),
];
const DATA_STORES = ["keyrings", "kwalletd", "fish/fish_history", "code-server/User"];
/** Each holds the path of a credential file or directory, or a list of them. */
const LOCATION_VARIABLES =
  `GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE KUBECONFIG
  DOCKER_CONFIG GH_CONFIG_DIR GNUPGHOME NETRC NPM_CONFIG_USERCONFIG npm_config_userconfig`.split(/\s+/);
