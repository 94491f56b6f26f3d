import { t } from "@vscode/l10n";

/** Replaces characters that could hide or reorder part of a command with `⟨U+XXXX⟩`. Preserves line feeds and tabs. */
export function escapeInvisibleCharacters(text: string): string {
  return text.replace(/(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu, (character) => {
    return `⟨U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}⟩`;
  });
}

/** Formats the first `maxLength` characters of `text` as one line, followed by the count of omitted characters. */
export function truncateLine(text: string, maxLength: number): string {
  const line = escapeInvisibleCharacters(text.slice(0, maxLength)).replaceAll("\n", " ⏎ ");
  return text.length > maxLength ? t("{0}… [{1} more characters]", line, text.length - maxLength) : line;
}

export function getFirstLine(text: string, maxLength: number): string {
  const trimmed = text.trim();
  const line = trimmed.slice(0, maxLength).split(/\r?\n/, 1)[0] ?? "";
  return line.length < trimmed.length ? `${line}…` : line;
}

/** Wraps `text` in a Markdown code block whose fence is longer than any backtick sequence in `text`. */
export function formatCodeBlock(text: string, language = ""): string {
  let maxBacktickCount = 2;
  for (const [backticks] of text.matchAll(/`{3,}/g)) {
    maxBacktickCount = Math.max(maxBacktickCount, backticks.length);
  }
  const delimiter = "`".repeat(maxBacktickCount + 1);
  return `${delimiter}${language}\n${text}${text.endsWith("\n") ? "" : "\n"}${delimiter}`;
}

export function formatTokens(count: number): string {
  return COMPACT_NUMBER_FORMAT.format(count);
}

export function formatCost(dollars: number): string {
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, Math.round(durationMs / 1000));
  if (seconds < 1.5 * SECONDS_PER_MINUTE) {
    return t("{0} s", seconds);
  }
  if (seconds < 1.5 * SECONDS_PER_HOUR) {
    return t("{0} min", Math.round(seconds / SECONDS_PER_MINUTE));
  }
  if (seconds < 2 * SECONDS_PER_DAY) {
    return t("{0} h", Math.round(seconds / (SECONDS_PER_HOUR / 10)) / 10);
  }
  return t("{0} days", Math.round(seconds / SECONDS_PER_DAY));
}

/** Approximates the token count for budgets and previews, at four characters per token. */
export function estimateTokens(text: string): number {
  return Math.ceil(text.length / 4);
}

/** Makes `path` relative to the root that contains it, prefixed with the root's name if there are several `roots`. */
export function formatDisplayPath(path: string, roots: readonly string[]): string {
  for (const root of roots) {
    const rootName = root.split(/[\\/]/).at(-1) ?? "";
    if (path === root) {
      return rootName;
    }
    if (path.startsWith(root) && /[\\/]/.test(path.charAt(root.length))) {
      return (roots.length > 1 ? `${rootName}/` : "") + path.slice(root.length + 1).replaceAll("\\", "/");
    }
  }
  return path;
}

/** Joins the display paths of the first `maxCount` of `paths`, and appends an ellipsis if there are more. */
export function formatPathList(paths: readonly string[], roots: readonly string[], maxCount: number): string {
  const names = paths.slice(0, maxCount).map((path) => formatDisplayPath(path, roots));
  return names.join(", ") + (paths.length > maxCount ? ", …" : "");
}

/** Removes OSC sequences (links and titles) and text overwritten after a carriage return. Preserves colour codes. */
export function normalizeTerminalOutput(output: string): string {
  // oxlint-disable-next-line no-control-regex -- OSC sequences are delimited by control characters
  const lines = output.replace(/\u001B\][^\u0007\u001B\n]*(\u0007|\u001B\\)?/g, "").split("\n");
  return lines
    .map((line) => line.trimEnd())
    .map((line) => line.slice(line.lastIndexOf("\r") + 1))
    .join("\n")
    .trimEnd();
}

/** Tests for an http, https or mailto URL. No other scheme is opened outside the editor. */
export function isWebLink(url: string): boolean {
  return /^(https?:\/\/|mailto:)\S+$/i.test(url);
}

const SECONDS_PER_MINUTE = 60;
const SECONDS_PER_HOUR = 3600;
const SECONDS_PER_DAY = 86_400;
const COMPACT_NUMBER_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
