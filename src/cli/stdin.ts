import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { MAX_PROMPT_LENGTH } from "../core/tasks/task-scheduler";
import { raceTimeout } from "../core/base/async";
import { printProgress, createUsageError } from "./invocation";

/** Reads stdin until EOF, with no timeout. Throws if the input exceeds `MAX_PROMPT_LENGTH` bytes or is not UTF-8 text. */
export async function readStdin(): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  const timer = setTimeout(() => printProgress("Waiting for the end of stdin."), IDLE_TIMEOUT_SECONDS * 1000);
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      byteCount += chunk.length;
      if (byteCount > MAX_PROMPT_LENGTH) {
        throw createUsageError("A task takes at most 1 MB from stdin.");
      }
      chunks.push(chunk);
    }
  } finally {
    clearTimeout(timer);
  }
  const bytes = Buffer.concat(chunks);
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw createUsageError("The input on stdin is not UTF-8 text.");
  }
  return new TextDecoder().decode(bytes);
}

/**
 * Reads stdin if it delivers data or ends within the idle timeout. Only a timeout can distinguish an inherited pipe
 * with no writer from a slow producer.
 */
export async function readOptionalStdin(): Promise<string | undefined> {
  if (process.stdin.isTTY) {
    return undefined;
  }
  // A stream that has ended emits "readable" too.
  if (await raceTimeout(IDLE_TIMEOUT_SECONDS * 1000, once(process.stdin, "readable"))) {
    return readStdin();
  }
  printProgress(`Nothing arrived on stdin in ${IDLE_TIMEOUT_SECONDS} s, so the task runs without it. ${WAIT_HINT}`);
  return undefined;
}

/** Returns an error message if data arrived after `readOptionalStdin` timed out. */
export function getLateInputError(): string | undefined {
  return process.stdin.readableLength
    ? `Input arrived on stdin after the task had started, and was not sent. ${WAIT_HINT}`
    : undefined;
}

const IDLE_TIMEOUT_SECONDS = 5;
const WAIT_HINT = "Add - after the prompt to wait for stdin, or redirect it from /dev/null.";
