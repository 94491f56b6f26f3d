import { REDACTED, redactNamedSecrets } from "./named-secrets";

export interface Log {
  info(line: string): void;
  warn(line: string): void;
  /** Defined only while protocol tracing is enabled. */
  trace?: ((line: string) => void) | undefined;
}

/** Masks common formats of keys, tokens and passwords in `text`. Applied to all logged or captured text. */
export function redactSecrets(text: string): string {
  const maskedText = SECRET_PATTERNS.reduce((result, pattern) => result.replace(pattern, `$1${REDACTED}`), text);
  return redactNamedSecrets(maskedText);
}

export function hasSecret(text: string): boolean {
  return redactSecrets(text) !== text;
}

/** Matches secrets by format or context. Capture group 1 is preserved. Each pattern takes linear time. */
const SECRET_PATTERNS = [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----[^]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----|$)/g,
  /(\bauthorization\\?["']?[:=] {0,4}\\?["']?(?:Bearer|Basic|Token) )[\w.~+/=-]{8,}/gi,
  // Outside a header, a credential differs from a word by a digit, padding or repeated changes of case.
  /(\b(?:Bearer|Basic) )(?=[\w.~+/-]{0,60}(?:\d[\w.~+/-]{2}|=)|(?:\w{0,8}?[a-z][A-Z]){3}|(?:\w{0,8}?[a-z][A-Z]{2}){2})[\w.~+/=-]{8,}/g,
  /(:\/\/[^\s:/@"']{0,100}:)(?![$<{%]\D|\d{2,5}\?\w+=)[^\s/"']{1,200}(?=@)/g,
  // A token in the position of the user name, as in a git remote or a Sentry DSN.
  /(\bhttps?:\/\/)(?=[a-z]{0,100}\d)[a-z\d]{20,100}(?=@)/gi,
  /(\bhooks\.slack\.com\/services\/|\bdiscord\.com\/api\/webhooks\/)[\w/-]{20,}/g,
  /(<(?:password|passphrase|secret|api-?key)>)(?![$<{])[^\s<]{1,200}(?=<\/)/gi,
  /(\bmachine \S{1,100}\s{1,8}login \S{1,100}\s{1,8}password )(?![$<{])[^\s"\\]+/g,
  /(\bdefine\( ?["']\w{0,40}(?:PASSWORD|SECRET|TOKEN|_SALT|(?:API|AUTH|SECRET)_KEY)["'], {0,12}["'])[^\n"']{1,200}/g,
  /(\\?"auth\\?": ?\\?")[A-Za-z\d+/]{16,}={0,2}(?=\\?")/g,
  /(\b(?:ENV [A-Z_]{0,40}(?:PASSWORD|SECRET|TOKEN|API_KEY)|configure set aws_secret_access_key) {1,8}["']?)(?![$<{=])[^\s"'\\]+/g,
  /(\bcurl [^\n]{0,200}?(?<= )(?:-u ?|--user[ =])["']?[^\s:]{1,100}:)(?![$<{])[^\s"']+/g,
  /(\b(?:(?:mysql|mysqldump|mysqladmin|mariadb) [^\n;|&]{0,200}?(?<= )-p|sshpass -p ?|redis-cli (?:[^\n;|&]{0,200}? )?-a |docker login [^\n;|&]{0,200}?(?<= )-p )["']?)(?![$<{])[^\s"']+/g,
  /()\b(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|pypi-|AIza|xai-|gsk_)(?=[\w-]{0,60}[A-Z\d])[\w-]{16,}/g,
  /()\b(?:npm|hf)_[A-Za-z\d]{30,}/g,
  /()\bA[KS]IA[A-Z\d]{16}\b/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
];
