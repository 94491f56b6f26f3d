export interface FileReference {
  path: string;
  line: number | null;
}

const MAX_REFERENCE_LENGTH = 500;
const MAX_CODE_POINT = 0x10ffff;
const REPLACEMENT_CODE_POINT = 0xfffd;

/**
 * Parses `src/a.ts`, `a.ts:12` or `a.ts#L12` in prose or a code span. Rejects text that may be code, such as
 * `console.log`.
 */
export function parseFileReference(text: string): FileReference | undefined {
  const reference = splitLineSuffix(text);
  if (!reference || !isLocalPath(reference.path)) {
    return undefined;
  }
  const { path, line } = reference;
  const hasDirectory = /[\\/]/.test(path);
  const hasFileNameSyntax =
    /^(?:[a-z]:)?[\p{L}\p{N}_@~./\\()[\]+ -]+\.\w{1,10}$/iu.test(path) &&
    (!path.includes(" ") || /^([a-z]:)?[\\/]/i.test(path));
  return hasFileNameSyntax && (hasDirectory || line !== null || KNOWN_EXTENSION_PATTERN.test(path))
    ? reference
    : undefined;
}

/** Parses the `href` of a Markdown link as a percent-encoded path or a file: URI, with an optional line suffix. */
export function parseFileLink(href: string): FileReference | undefined {
  const reference = splitLineSuffix(href);
  if (!reference) {
    return undefined;
  }
  const path = decodePercentEncoding(reference.path.replace(/^file:\/\/(\/(?=[a-z]:))?/i, ""));
  return isLocalPath(path) ? { ...reference, path } : undefined;
}

/**
 * Splits `text` so that each odd index holds a candidate reference: a path with a directory, or a file name with a
 * line.
 */
export function splitReferences(text: string): string[] {
  return text.includes(".")
    ? text.split(
        /(?<![\w./:@-])((?:[\w.@-]{0,100}\/){1,20}[\w.-]{1,100}\.[a-z]\w{0,9}(?::\d+)?|[\w-]{1,100}\.[a-z]\w{0,9}:\d+)\b/,
      )
    : [text];
}

/** Decodes HTML character references, which the lexer leaves encoded. */
export function decodeEntities(text: string): string {
  return text.replace(
    /&(?:#(\d{1,7})|#x([\da-f]{1,6})|([a-z]{2,8}));/gi,
    (match, decimal?: string, hex?: string, name?: string) => {
      if (name) {
        return NAMED_ENTITIES.get(name) ?? match;
      }
      const codePoint = decimal ? Number(decimal) : Number.parseInt(hex ?? "", 16);
      return String.fromCodePoint(codePoint > 0 && codePoint <= MAX_CODE_POINT ? codePoint : REPLACEMENT_CODE_POINT);
    },
  );
}

const KNOWN_EXTENSION_PATTERN =
  /^[^()[\]]+\.([cm]?[jt]sx?|jsonc?|md|py|rs|go|java|kt|rb|php|cs|c|h|cpp|hpp|swift|s?css|html|vue|svelte|ya?ml|toml|sh|sql|txt|xml|lock)$/;
const NAMED_ENTITIES = new Map(
  Object.entries({
    amp: "&",
    lt: "<",
    gt: ">",
    quot: '"',
    apos: "'",
    nbsp: "\u00A0",
    copy: "©",
    reg: "®",
    trade: "™",
    hellip: "…",
    mdash: "—",
    ndash: "–",
    larr: "←",
    rarr: "→",
    times: "×",
    middot: "·",
    bull: "•",
    deg: "°",
    le: "≤",
    ge: "≥",
    ne: "≠",
    lsquo: "‘",
    rsquo: "’",
    ldquo: "“",
    rdquo: "”",
    laquo: "«",
    raquo: "»",
    euro: "€",
    pound: "£",
    plusmn: "±",
    check: "✓",
  }),
);

function splitLineSuffix(text: string): FileReference | undefined {
  if (text.length > MAX_REFERENCE_LENGTH) {
    return undefined;
  }
  const [, path = "", line] = /^(.*?)(?:(?::|#L)(\d{1,7})(?:[:-]L?\d+)*)?$/s.exec(text) ?? [];
  return { path, line: line ? Number(line) : null };
}

/** Rejects an empty `path`, a URI scheme other than a drive letter, a protocol-relative URL and a fragment. */
function isLocalPath(path: string): boolean {
  return path !== "" && !/^(?![a-z]:[\\/])[a-z][\w+.-]*:|^(\/\/|#)/i.test(path);
}

/** Returns `text` unchanged if its percent-encoding is malformed. */
function decodePercentEncoding(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
