import { basename } from "node:path";

/** Returns `true` if the name of `path` marks a file that holds credentials. Does not resolve symlinks. */
export function isSecretFile(path: string): boolean {
  const name = basename(path).toLowerCase();
  if (!name.includes(".env") || TEMPLATE_SUFFIX.test(name)) {
    return false;
  }
  return DOTFILE.test(name) || (ENV_EXTENSION.test(name) && !SOURCE_EXTENSION.test(name));
}

/** Returns `true` for a secret file, and for keys and credential stores, which are never attached automatically. */
export function isSensitiveFile(path: string): boolean {
  const normalizedPath = path.toLowerCase().replaceAll("\\", "/");
  const isPublic = TEMPLATE_SUFFIX.test(normalizedPath) || normalizedPath.endsWith(".pub");
  return isSecretFile(normalizedPath) || (CREDENTIAL_PATH.test(normalizedPath) && !isPublic);
}

const CREDENTIAL_PATH =
  /(?:^|\/)(?:\.env[a-z][^/]*|\.npmrc|\.netrc|\.pypirc|\.pgpass|\.git-credentials|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|(?:secrets?|credentials?|auth|service-account[^/]*)(?:\.(?:json|ya?ml|toml|ini|txt))?)$|\.(?:pem|key|p12|pfx|jks|keystore|tfvars|tfstate)$|\/\.(?:ssh|aws|gnupg)\//;
/** `.env`, `.env.local`, `.env-local`, `.env~`, `.envrc`. */
const DOTFILE = /^\.env(?:rc)?(?![a-z])/;
/** `prod.env`, `prod.env.bak`. */
const ENV_EXTENSION = /\.env(?:$|[.~])/;
const TEMPLATE_SUFFIX = /[._-](?:example|sample|template)(?:\.env)?$/;
/** `options.env.test.js` is source code about the environment. */
const SOURCE_EXTENSION =
  /\.(?:[cm]?[jt]sx?|vue|svelte|py|rb|go|rs|java|kt|scala|swift|dart|cs|c|cc|cpp|h|hpp|exs?|lua|php|mdx?|rst|html|s?css|snap|map)$/;
