export const REDACTED = "[redacted]";

/** Masks the values that follow a secret's name, as in `DB_PASS=x`, `"token": "x"` or `--password x`, in linear time. */
export function redactNamedSecrets(text: string): string {
  let result = "";
  let copiedLength = 0;
  for (const match of text.matchAll(NAME_AND_SEPARATOR)) {
    const [prefix, name = "", separator = "", quote = ""] = match;
    const start = match.index + prefix.length;
    if (match.index < copiedLength || !isSecretName(name)) {
      continue;
    }
    const startsLine = /(?:^|\n|\\n)[ \t+-]*$/.test(
      text.slice(Math.max(match.index - LOOKBEHIND_LENGTH, 0), match.index),
    );
    const isDotenvLine = startsLine && separator === "=" && /[A-Z]$/.test(name);
    const valuePattern = QUOTED_VALUES.get(quote) ?? (isDotenvLine ? DOTENV_VALUE : UNQUOTED_VALUE);
    const sample = text.slice(start, start + SAMPLE_LENGTH);
    const value = readValue(valuePattern, sample, 0);
    if (isSecretValue({ name, separator, quote, value, suffix: sample.slice(value.length), startsLine })) {
      result += text.slice(copiedLength, start) + REDACTED;
      copiedLength = start + readValue(valuePattern, text, start).length;
    }
  }
  return result + text.slice(copiedLength);
}

interface SecretCandidate {
  name: string;
  /** Includes the surrounding whitespace. After a command-line option it is a single space. */
  separator: string;
  /** The opening quote, or empty. */
  quote: string;
  value: string;
  /** The text after the value. */
  suffix: string;
  startsLine: boolean;
}

const NAME_AND_SEPARATOR =
  /(?<![\w-])([\w-]{0,80}(?:key|key_base|token|secret|pass|password|passwd|passphrase|pwd|auth|credentials))(?:_(?:v?\d{1,2}|prod|production|staging|dev|test|live|ci|old|new|base64))?(?:\\?["']\]?)?([ \t]{0,8}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,8}|(?<=--[\w-]{1,40}) )(\\?["']|)/gi;
/** The number of characters of a value that are examined, so that a long line is not rescanned for each name in it. */
const SAMPLE_LENGTH = 200;
/** The number of characters before a name that are searched for the start of the line. */
const LOOKBEHIND_LENGTH = 40;
const MIN_COMPLEX_VALUE_LENGTH = 6;
const MIN_PLAIN_VALUE_LENGTH = 4;
const UNQUOTED_VALUE = /[^\s"'`\\,;&]*/y;
/** In a line of a `.env` file, a punctuation character inside the value belongs to it. */
const DOTENV_VALUE = /[^\s"'`\\]*(?<![,;&])/y;
/** An escaped quote opens a value inside a JSON string, as in a protocol frame. */
const QUOTED_VALUES = new Map([
  ['"', /[^"\r\n]*(?:(?<=\\)"[^"\r\n]*){0,8}/y],
  ["'", /[^'\r\n]*/y],
  ['\\"', /[^"\\\r\n]*/y],
  ["\\'", /[^'\\\r\n]*/y],
]);

function readValue(pattern: RegExp, text: string, start: number): string {
  pattern.lastIndex = start;
  return pattern.exec(text)?.[0] ?? "";
}

function isSecretName(name: string): boolean {
  const snakeCaseName = name.replace(/([a-z\d])([A-Z])/g, "$1_$2").replaceAll("-", "_");
  if (NON_SECRET_TOKEN_NAME.test(snakeCaseName)) {
    return false;
  }
  if (/(?:token|secret|password|passwd|passphrase)$|[^_]_(?:pass|pwd)$|^_auth$/i.test(snakeCaseName)) {
    return true;
  }
  if (/^(?:pass|[pP]wd|__pass)$/.test(snakeCaseName) || SECRET_KEY_NAME.test(snakeCaseName)) {
    return true;
  }
  if (/^(?:DB|SMTP|MAIL|ADMIN|ROOT|USER|SSH)PASS$|[A-Z]_CREDENTIALS$/.test(name)) {
    return !name.endsWith("APPLICATION_CREDENTIALS");
  }
  return /[A-Z\d]_KEY$/.test(name) && !NON_SECRET_KEY_NAME.test(name);
}

/** The tokens of a parser or a language model. */
const NON_SECRET_TOKEN_NAME = /(?:^|_)(?:max|min|num|per|pad|eos|bos|unk|sep|cls|mask)_token$/i;
const SECRET_KEY_NAME =
  /(?:api|access|private|secret|app|auth|account|signing|encryption|master|license|client|subscription)_?key(?:_base)?$/i;
const NON_SECRET_KEY_NAME =
  /(?:PUBLIC|PRIMARY|FOREIGN|SORT|PARTITION|CACHE|STORAGE|STATE|CONFIG|META|ENTER|ESCAPE|TAB)_KEY$/;

function isSecretValue({ name, separator, quote, value, suffix, startsLine }: SecretCandidate): boolean {
  if (!value || PLACEHOLDER.test(value)) {
    return false;
  }
  if (isNonSecretPhrase(name, value, suffix)) {
    return false;
  }
  const isPassword = /pass|pwd|secret/i.test(name);
  if (quote) {
    // A message such as "Password is required" is not a passphrase.
    const isMessage = value.includes(" ") && (!isPassword || /^ |pass|secret/i.test(value));
    return !isMessage;
  }
  if (!separator.trim()) {
    return !/^-|^[A-Z_]+$/.test(value) && !OPTION_PROSE.test(value);
  }
  const isEnvironmentVariable = separator === "=" && /[A-Z]$/.test(name);
  if (isEnvironmentVariable) {
    return !/^[a-z_][\w.]*(?:[([]|\(\w*\))$|^(?:process|import\.meta)\.env\./.test(value);
  }
  if (isExpression(value)) {
    return false;
  }
  if (value.length >= MIN_COMPLEX_VALUE_LENGTH && /\d|.[@#$%^*+/=!]./.test(value)) {
    return true;
  }
  // What remains is a plain word or a short number: a value in a URL or a config file, but not in prose or code.
  if (separator === "=") {
    return !value.endsWith(")") && !suffix.startsWith(",");
  }
  const endsLine = /^(?:[ \t]*(?:$|[\r\n])|\\[rn])/.test(suffix) && !/[).:?]$/.test(value);
  return (
    endsLine &&
    value.length >= MIN_PLAIN_VALUE_LENGTH &&
    name !== "pass" &&
    (isPassword || (startsLine && separator.includes(":")))
  );
}

/** Whether the text is a test count, a workflow's permission, or prose such as `token: 24-hour expiry`. */
function isNonSecretPhrase(name: string, value: string, suffix: string): boolean {
  return (
    (/^pass$/i.test(name) && /^\d{1,5}$/.test(value)) ||
    (name === "id-token" && /^(?:read|write)$/.test(value)) ||
    (name === "token" &&
      /^(?:[a-z]{1,12}|\d{1,3})(?:-(?:[a-z]{1,12}|\d{1,3})){1,3}$/.test(value) &&
      /^ [a-z]/.test(suffix))
  );
}

/** Whether `value` is a call, an index, a member access, a type, or another variable that names a secret. */
function isExpression(value: string): boolean {
  const expression = value.replace(/[)}\]!?:.]{1,4}$/, "");
  return (
    /^[&*!@]?[a-z_$][\w$.?:]*(?:[([<]|->)|^[([{/]/i.test(value) ||
    /^[a-z_$]{1,30}\d{0,2}(?:\??\.[a-z_$]{1,30}\d{0,2})+$/i.test(expression) ||
    /^(?:u?int\d+\w*|base64\w*)$/i.test(expression) ||
    /^[a-z_]*(?:token|key|password)$|^[a-z_]+_secret$/i.test(expression)
  );
}

/** A reference to a secret, a masked one, or a keyword of a programming language. */
const PLACEHOLDER =
  /^(?:\$[a-z_{(]|\{[{\w]+\}|\{env:|\{file:|<|%\(|%\w+%|\[redacted\]|\*+$|\.{3}|(?:true|false|null|none|nil|undefined|await|new|string|str|secretstr|number|boolean|bool|bytes|any|unknown|required|optional)[)}]?$)/i;
const OPTION_PROSE =
  /^(?:flag|option|argument|parameter|switch|is|was|to|and|or|in|on|for|with|if|when|instead|must|can|from|as|only|takes)[.:)]?$/;
