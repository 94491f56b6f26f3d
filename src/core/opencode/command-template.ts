import { t } from "@vscode/l10n";
import { PillionError } from "../base/errors";

/** In a `text` segment, the user's arguments are escaped with `escapeArguments`. */
export type TemplateSegment = { type: "text"; text: string } | { type: "substitution"; command: string };

export function hasSubstitution(template: string): boolean {
  return SUBSTITUTION.test(template);
}

/**
 * Splits `template` at its shell substitutions, then fills in `$ARGUMENTS` and `$1`, `$2`, ... In this order, no
 * argument can open a substitution. Inside a substitution, each argument is quoted.
 */
export function parseTemplate(template: string, argumentText: string): TemplateSegment[] {
  const words = Array.from(
    argumentText.matchAll(/"([^"]*)"|'([^']*)'|[^\s"']+/g),
    ([word, doubleQuoted, singleQuoted]) => doubleQuoted ?? singleQuoted ?? word,
  );
  const placeholders = template.match(PLACEHOLDER) ?? [];
  const lastPosition = Math.max(0, ...placeholders.map((placeholder) => Number(placeholder.slice(1)) || 0));
  function selectWords(placeholder: string): string[] {
    if (placeholder === "$ARGUMENTS") {
      return splitShellWords(argumentText);
    }
    const position = Number(placeholder.slice(1));
    // The highest position also takes all the words after it.
    return position ? words.slice(position - 1, position === lastPosition ? undefined : position) : [];
  }
  const segments = template.split(SUBSTITUTION).map((source, index): TemplateSegment => {
    if (index % 2) {
      const command = source.replace(PLACEHOLDER, (placeholder, offset: number) =>
        quoteWords(selectWords(placeholder), source.slice(0, offset)),
      );
      return { type: "substitution", command };
    }
    const text = source.replace(PLACEHOLDER, (placeholder) =>
      escapeArguments(placeholder === "$ARGUMENTS" ? argumentText : selectWords(placeholder).join(" ")),
    );
    return { type: "text", text };
  });
  if (!placeholders.length && argumentText) {
    segments.push({ type: "text", text: `\n\n${escapeArguments(argumentText)}` });
  }
  return segments;
}

/**
 * Maps the characters that OpenCode interprets in a template to private-use code points. OpenCode also collapses
 * whitespace, so any run other than one space is mapped too, followed by a space that still separates the words.
 */
export function escapeArguments(text: string): string {
  return text.replace(/[!`@$\u{F0000}\u{F0001}]|\s{2,}|[^\S ]/gu, (match) => {
    const escaped = Array.from(match, (character) => `${ESCAPE}${character.codePointAt(0)?.toString(16)};`).join("");
    return match.trim() ? escaped : `${escaped}${SEPARATOR} `;
  });
}

export function unescapeArguments(text: string): string {
  return text.replace(/\u{F0000}([\da-f]{1,5});|\u{F0001} ?/gu, (_, codePoint?: string) =>
    codePoint ? String.fromCodePoint(Number.parseInt(codePoint, 16)) : "",
  );
}

/** Splits `text` at unquoted whitespace and removes its quotes. An apostrophe between two letters is not a quote. */
function splitShellWords(text: string): string[] {
  const words = text.match(new RegExp(`(?:${QUOTED_TEXT.source}|\\S)+`, "gu")) ?? [];
  return words.map((word) => word.replace(QUOTED_TEXT, (quotedText) => quotedText.slice(1, -1)));
}

/** Quotes `words` for a POSIX shell, at the position that follows `precedingSource`. */
function quoteWords(words: string[], precedingSource: string): string {
  if (words.every((word) => PLAIN_WORD.test(word))) {
    return words.join(" ");
  }
  // A here-document, an arithmetic or parameter expansion, and a Windows shell have other quoting rules.
  if (process.platform === "win32" || /<<|\(\(|\$\[|\$\{[^}]*$/.test(precedingSource)) {
    const message = t(
      "This command passes its arguments to a shell. Use only letters, digits and _ + = : . / - in them.",
    );
    throw new PillionError("bad-input", message);
  }
  const quote = findOpenQuote(precedingSource);
  if (quote) {
    return quote + quoteWord(words.join(" ")) + quote;
  }
  return words.map((word) => (PLAIN_WORD.test(word) ? word : quoteWord(word))).join(" ");
}

function quoteWord(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** Returns the quote character that is open at the end of `source`. `$(` starts a new quoting context. */
function findOpenQuote(source: string): string | undefined {
  const stack: string[] = [];
  for (let index = 0; index < source.length; index++) {
    const character = source.charAt(index);
    const context = stack.at(-1);
    if (character === context) {
      stack.pop();
    } else if (context === "'") {
      continue;
    } else if (character === "\\") {
      index++;
    } else if (character === "(" && (context !== '"' || source[index - 1] === "$")) {
      stack.push(")");
    } else if ((character === '"' || character === "'") && context !== '"') {
      stack.push(character);
    }
  }
  const context = stack.at(-1);
  return context === ")" ? undefined : context;
}

const SUBSTITUTION = /!`([^`]+)`/;
const PLACEHOLDER = /\$(?:ARGUMENTS|\d+)/g;
const QUOTED_TEXT = /"[^"]*"|(?:(?<!\p{L})'|'(?!\p{L}))[^']*'/gu;
const PLAIN_WORD = /^[\p{L}\p{N}_+=:./-]+$/u;
const ESCAPE = "\u{F0000}";
const SEPARATOR = "\u{F0001}";
