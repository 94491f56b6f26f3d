/**
 * Matches `text` against an OpenCode permission pattern: `*` is any text, `?` is one character, and a trailing ` *`
 * also matches the empty string. A backslash equals a slash.
 */
export function matchesWildcard(pattern: string, text: string): boolean {
  const normalizedPattern = pattern.replaceAll("\\", "/");
  const normalizedText = text.replaceAll("\\", "/");
  if (normalizedPattern.endsWith(" *") && matchesWildcard(normalizedPattern.slice(0, -2), normalizedText)) {
    return true;
  }
  let patternIndex = 0;
  let textIndex = 0;
  // Backtracking to the last `*` is sufficient, and unlike a regular expression it cannot take exponential time.
  let lastStar: { patternIndex: number; textIndex: number } | undefined;
  while (textIndex < normalizedText.length) {
    const patternCharacter = normalizedPattern[patternIndex];
    if (patternCharacter === "*") {
      lastStar = { patternIndex, textIndex };
      patternIndex++;
    } else if (patternCharacter === "?" || patternCharacter === normalizedText[textIndex]) {
      patternIndex++;
      textIndex++;
    } else if (lastStar) {
      lastStar.textIndex++;
      textIndex = lastStar.textIndex;
      patternIndex = lastStar.patternIndex + 1;
    } else {
      return false;
    }
  }
  return /^\**$/.test(normalizedPattern.slice(patternIndex));
}

/** Returns `true` if `pattern` matches some text that starts with `prefix`. */
export function matchesWildcardPrefix(pattern: string, prefix: string): boolean {
  const starIndex = pattern.indexOf("*");
  const length = starIndex < 0 ? prefix.length : Math.min(starIndex, prefix.length);
  return matchesWildcard(pattern.slice(0, length), prefix.slice(0, length));
}
