/** Splits `text` into words. Han, Hiragana and Katakana are written without spaces, so each character is a token. */
export function tokenize(text: string): string[] {
  return (
    text.match(
      /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}\p{M}]){1,40}/gu,
    ) ?? []
  );
}
