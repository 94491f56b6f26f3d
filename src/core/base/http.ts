/** Parses the body of `response` as JSON. Throws a `RangeError` as soon as the body exceeds `maxBytes`. */
export async function readJsonResponse(response: Response, maxBytes: number): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    byteCount += chunk.length;
    if (byteCount > maxBytes) {
      throw new RangeError(`the response is larger than ${maxBytes / 1024 ** 2} MB`);
    }
    chunks.push(chunk);
  }
  return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
}
