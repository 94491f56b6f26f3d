import { setTimeout as sleep } from "node:timers/promises";

const POLL_INTERVAL_MS = 10;

/** Polls `predicate` every 10 ms. Returns `true` when it is truthy, or `false` after `timeoutMs`. */
export async function waitUntil(timeoutMs: number, predicate: () => unknown): Promise<boolean> {
  const deadline = Date.now() + timeoutMs;
  while (!predicate()) {
    if (Date.now() > deadline) {
      return false;
    }
    await sleep(POLL_INTERVAL_MS);
  }
  return true;
}

/** Returns the value of `promise`, or `undefined` after `timeoutMs`. The underlying operation is not cancelled. */
export async function raceTimeout<Value>(timeoutMs: number, promise: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, timeoutMs, undefined);
  });
  try {
    return await Promise.race([promise, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/** Returns the value of `promise`, or `undefined` once `signal` aborts. The underlying operation is not cancelled. */
export async function raceAbort<Value>(signal: AbortSignal, promise: Promise<Value>): Promise<Value | undefined> {
  let onAbort = () => {};
  const aborted = new Promise<undefined>((resolve) => {
    onAbort = () => resolve(undefined);
  });
  if (signal.aborted) {
    onAbort();
  }
  signal.addEventListener("abort", onAbort);
  try {
    return await Promise.race([aborted, promise]);
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
}

/** Returns a function that runs jobs sequentially in FIFO order. A failed job rejects only its own promise. */
export function createSerialQueue(): <Value>(job: () => Promise<Value>) => Promise<Value> {
  let queueTail: Promise<unknown> = Promise.resolve();
  return (job) => {
    const result = queueTail.then(job);
    queueTail = result.catch(() => undefined);
    return result;
  };
}
