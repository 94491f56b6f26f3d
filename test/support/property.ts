import fc from "fast-check";

/** Takes arbitraries, a predicate and optional fast-check parameters. Uses a fixed seed and a timeout. */
export function assertProperty(...args) {
  const options = typeof args.at(-1) === "object" ? args.pop() : {};
  const predicate = args.pop();
  return fc.assert(
    // The result is discarded, because fast-check treats a returned `false` as a failure.
    fc.asyncProperty(...args, async (...values) => {
      await predicate(...values);
    }),
    {
      seed: 20_270_102,
      numRuns: 300,
      interruptAfterTimeLimit: 60_000,
      markInterruptAsFailure: true,
      ...options,
    },
  );
}

/** Splits `text` into chunks whose lengths cycle through `sizes`. */
export function splitIntoChunks(text, sizes) {
  const chunks = [];
  for (let offset = 0; offset < text.length; offset += chunks.at(-1).length) {
    chunks.push(text.slice(offset, offset + sizes[chunks.length % sizes.length]));
  }
  return chunks;
}

export const chunkSizesArbitrary = (maxSize) =>
  fc.array(fc.integer({ min: 1, max: maxSize }), { minLength: 1, maxLength: 8 });
