import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import type { Readable, Writable } from "node:stream";
import { createLineSplitter } from "../../shared/lines";
import type { Log } from "../base/log";

/**
 * Frames ACP messages over a process's pipes. Unlike the SDK's framing, it logs non-JSON-RPC lines instead of answering
 * them with errors, and merges consecutive updates of one chunk, which the SDK would validate individually.
 */
export function createAcpTransport(input: Readable, output: Writable, log: Log): Stream {
  const readable = new ReadableStream<AnyMessage>({
    start(controller) {
      let pendingFrame: Frame | undefined;
      const flushPendingFrame = () => {
        if (pendingFrame) {
          controller.enqueue(pendingFrame as AnyMessage);
        }
        pendingFrame = undefined;
      };
      const splitLines = createLineSplitter((line) => {
        log.trace?.(`<- ${line.slice(0, MAX_LOGGED_LINE_LENGTH)}`);
        const frame = parseFrame(line);
        if (!frame) {
          if (line.trim()) {
            log.info(`stdout: ${line.slice(0, MAX_LOGGED_LINE_LENGTH)}`);
          }
        } else if (!pendingFrame || !tryMergeFrames(pendingFrame, frame)) {
          flushPendingFrame();
          pendingFrame = frame;
        }
      });
      input.setEncoding("utf8").on("data", (text: string) => {
        try {
          splitLines(text);
          flushPendingFrame();
        } catch (error) {
          input.removeAllListeners("data").removeAllListeners("end");
          controller.error(error);
        }
      });
      input.on("end", () => controller.close());
    },
    cancel: () => void input.removeAllListeners("data").removeAllListeners("end"),
  });
  const writable = new WritableStream<AnyMessage>({
    write(message) {
      const line = JSON.stringify(message);
      log.trace?.(`-> ${line.slice(0, MAX_LOGGED_LINE_LENGTH)}`);
      output.write(`${line}\n`);
    },
  });
  return { readable, writable };
}

interface Frame {
  jsonrpc: "2.0";
  method?: unknown;
  params?: {
    sessionId?: unknown;
    update?: Record<string, unknown> & { content?: { text?: unknown } };
  };
}

const MAX_LOGGED_LINE_LENGTH = 4000;

function parseFrame(line: string): Frame | undefined {
  // Output without a final newline, such as a progress bar, precedes the next frame on the same line.
  const start = line.startsWith("{") ? 0 : line.indexOf('{"jsonrpc"');
  try {
    const frame = start < 0 ? undefined : (JSON.parse(line.slice(start)) as Frame);
    return frame?.jsonrpc === "2.0" ? frame : undefined;
  } catch {
    return undefined;
  }
}

/** Merges `next` into `first` if no information is lost. Returns whether it did. */
function tryMergeFrames(first: Frame, next: Frame): boolean {
  const firstUpdate = first.params?.update;
  const nextUpdate = next.params?.update;
  if (!firstUpdate || !nextUpdate || first.method !== "session/update" || next.method !== first.method) {
    return false;
  }
  if (first.params?.sessionId !== next.params?.sessionId || firstUpdate._meta || nextUpdate._meta) {
    return false;
  }
  if (firstUpdate.sessionUpdate === "tool_call" && nextUpdate.sessionUpdate === "tool_call_update") {
    // Merge only into a pending call without content. Its `title` must survive, since it is the only tool name on 1.x.
    const isEmptyPendingCall = firstUpdate.status === "pending" && !firstUpdate.content && !firstUpdate.rawOutput;
    if (!isEmptyPendingCall || firstUpdate.toolCallId !== nextUpdate.toolCallId || "title" in nextUpdate) {
      return false;
    }
    for (const [key, value] of Object.entries(nextUpdate)) {
      if (key !== "sessionUpdate" && value !== null) {
        firstUpdate[key] = value;
      }
    }
    return true;
  }
  if (firstUpdate.sessionUpdate !== "agent_message_chunk" && firstUpdate.sessionUpdate !== "agent_thought_chunk") {
    return false;
  }
  if (firstUpdate.sessionUpdate !== nextUpdate.sessionUpdate || firstUpdate.messageId !== nextUpdate.messageId) {
    return false;
  }
  if (typeof firstUpdate.content?.text !== "string" || typeof nextUpdate.content?.text !== "string") {
    return false;
  }
  firstUpdate.content.text += nextUpdate.content.text;
  return true;
}
