// Measures a webview externally. It needs only a Playwright frame and a marker string.
import { setTimeout as sleep } from "node:timers/promises";

export function getQuantile(values, fraction) {
  const sortedValues = values.toSorted((left, right) => left - right);
  return sortedValues[Math.min(values.length - 1, Math.floor(values.length * fraction))];
}

export function getMedian(values) {
  return getQuantile(values, 0.5);
}

/**
 * Calls `trigger` and waits until `marker` is painted in `frame`. `elapsedMs` is measured from the Enter key press, if
 * there is one, and is `Infinity` after `timeoutMs`. `runConcurrently(isFinished)` runs during the wait.
 */
export async function measureUntilPainted(frame, marker, trigger, { runConcurrently, timeoutMs = 90_000 } = {}) {
  await frame.evaluate(installObservers, marker);
  let isFinished = false;
  const concurrentWork = Promise.resolve(trigger()).then(() => runConcurrently?.(() => isFinished));
  const metricsHandle = frame.waitForFunction(() => globalThis.metrics.nodeCount && globalThis.metrics, undefined, {
    polling: 100,
    timeout: timeoutMs,
  });
  const metrics = await Promise.race([
    metricsHandle.then(
      (handle) => handle.jsonValue(),
      () => undefined,
    ),
    sleep(timeoutMs, undefined, { ref: false }),
  ]);
  isFinished = true;
  if (!metrics) {
    return { elapsedMs: Infinity, longestTaskMs: Infinity, keyLatenciesMs: [] };
  }
  await concurrentWork;
  return metrics;
}

/**
 * Collects `globalThis.metrics` until `marker` is painted. It is serialized into the webview, so it can use no outer
 * variable.
 */
function installObservers(marker) {
  const TAIL_LENGTH = 6000;
  const POLL_INTERVAL_MS = 10;
  const TRAILING_WORK_MS = 500;
  const metrics = { longestTaskMs: 0, keyLatenciesMs: [], startTime: Date.now() };
  globalThis.metrics = metrics;
  const longTaskObserver = new PerformanceObserver((entryList) => {
    for (const { duration } of entryList.getEntries()) {
      metrics.longestTaskMs = Math.max(metrics.longestTaskMs, duration);
    }
  });
  longTaskObserver.observe({ type: "longtask" });
  const runAfterPaint = (callback) => requestAnimationFrame(() => setTimeout(() => callback()));
  function handleKeyDown({ key, timeStamp }) {
    if (key === "Enter") {
      metrics.startTime = Date.now();
    } else {
      runAfterPaint(() => metrics.keyLatenciesMs.push(performance.now() - timeStamp));
    }
  }
  addEventListener("keydown", handleKeyDown, { capture: true });
  /**
   * Returns about the last `TAIL_LENGTH` characters of the page. Reading all its text would distort the measurement.
   */
  function readTailText() {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.currentNode.lastChild) {
      walker.currentNode = walker.currentNode.lastChild;
    }
    let text = "";
    for (let node = walker.currentNode; node && text.length < TAIL_LENGTH; node = walker.previousNode()) {
      if (node.nodeType === Node.TEXT_NODE && !/^(SCRIPT|STYLE)$/.test(node.parentNode.nodeName)) {
        text = node.data.slice(-TAIL_LENGTH) + text;
      }
    }
    return text;
  }
  const timer = setInterval(() => {
    if (!readTailText().includes(marker)) {
      return;
    }
    clearInterval(timer);
    runAfterPaint(() => {
      metrics.elapsedMs = Date.now() - metrics.startTime;
    });
    // Keep observing, so that work deferred to the end of the turn is measured too.
    setTimeout(() => {
      longTaskObserver.disconnect();
      removeEventListener("keydown", handleKeyDown, { capture: true });
      metrics.nodeCount = document.querySelectorAll("*").length;
    }, TRAILING_WORK_MS);
  }, POLL_INTERVAL_MS);
}
