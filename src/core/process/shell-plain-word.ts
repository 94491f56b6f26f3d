import type { Word, WordPart } from "unbash";

export interface PlainWord {
  /** The text after quote removal. A leading `~` is not expanded. */
  value: string;
  isGlob: boolean;
}

/** Returns `undefined` if `word` has an expansion other than a glob, or syntax on which bash, dash and zsh disagree. */
export function getPlainWord({ text, value, parts }: Word): PlainWord | undefined {
  const hereDocumentText = getHereDocumentText(text);
  if (hereDocumentText !== undefined) {
    return { value: hereDocumentText, isGlob: false };
  }
  const isPlain = parts ? parts.every(isPlainPart) : isPlainUnquotedText(text);
  // zsh replaces `=name` with the path of the program `name`.
  if (!isPlain || /^(?:""|'')*=[^=]/.test(text)) {
    return undefined;
  }
  return { value, isGlob: !!parts?.some(({ type }) => type === "Glob") };
}

function isPlainPart(part: WordPart): boolean {
  switch (part.type) {
    case "SingleQuoted":
      return true;
    case "Literal":
      return isPlainUnquotedText(part.text);
    case "DoubleQuoted":
      return part.parts.every(({ type, text }) => type === "Literal" && !QUOTED_EXPANSION.test(removeEscapes(text)));
    case "Glob":
      return /^(?:\*+|\?|\[!?[\w.-]+\])$/.test(part.text);
    default:
      return false;
  }
}

function isPlainUnquotedText(text: string): boolean {
  return text === "[" || text === "{}" || !/[$`*?[{("'\\]/.test(removeEscapes(text).replace(GIT_REFLOG_SUFFIX, ""));
}

/** A line continuation stays, because it can join `$` to what follows. */
function removeEscapes(text: string): string {
  return text.replace(/\\[^\n]/g, "_");
}

/** As in `stash@{0}`, which is not a brace expansion. */
const GIT_REFLOG_SUFFIX = /@\{[\w-]+\}/g;
/** Includes zsh's `$=name`, `$~name`, `$^name` and `$+name`. */
const QUOTED_EXPANSION = /`|\$[\w({[=~^+\\]/;

/** Returns the text of `"$(cat <<'EOF' … EOF)"`, the form in which models pass a commit message. */
function getHereDocumentText(source: string): string | undefined {
  const [, delimiter = "", body] = /^"\$\(cat <<\s?'(\w+)'\n([^]*)\n\1\n *\)"$/.exec(source) ?? [];
  if (body === undefined || body.split("\n").some((line) => line.startsWith(delimiter)) || /\\$/m.test(body)) {
    return undefined;
  }
  // The Bash 3.2 of macOS ends the substitution at an unmatched `)` in the body, and reads the rest as double-quoted text.
  const canEndEarly = process.platform === "darwin" && body.replace(/(?<!\\)\([^()'"`\\#\n]*\)/g, "").includes(")");
  return canEndEarly && /["$`]/.test(body) ? undefined : body.replace(/\n+$/, "");
}
