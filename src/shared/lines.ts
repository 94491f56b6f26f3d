/** The maximum length of a frame accepted from an agent or the companion, in characters. */
export const MAX_FRAME_LENGTH = 64 * 1024 * 1024;

/**
 * Returns a function that takes chunks of text and calls `onLine` for each complete line. It throws a `RangeError` if
 * the incomplete line exceeds `MAX_FRAME_LENGTH`. Node's readline is unsuitable:
 * newer versions also split at U+2028, which JSON leaves unescaped.
 */
export function createLineSplitter(onLine: (line: string) => void): (chunk: string) => void {
  let incompleteLine = "";
  return (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = incompleteLine + lines[0];
    incompleteLine = lines.pop() ?? "";
    for (const line of lines) {
      onLine(line);
    }
    if (incompleteLine.length > MAX_FRAME_LENGTH) {
      throw new RangeError(`A message is longer than ${MAX_FRAME_LENGTH / 1024 / 1024} MB.`);
    }
  };
}
