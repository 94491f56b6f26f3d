import type { ErrorInfo, RecoveryAction } from "../../shared/transcript";

export type ErrorCode =
  | "agent-missing"
  | "agent-too-old"
  | "agent-exited"
  | "agent-failed"
  | "unguarded"
  | "signed-out"
  | "no-models"
  | "model-missing"
  | "session-missing"
  /** A rate limit, an exhausted quota, an overload or an unreachable provider. A fallback model may succeed. */
  | "provider-unavailable"
  | "provider-refused"
  | "context-overflow"
  | "newer-format"
  | "migration-failed"
  | "storage"
  /** A turn or a task is still running. */
  | "busy"
  /** Another process has locked the chat or the workspace's data, or the chat is closed. */
  | "read-only"
  | "file-exists"
  | "save-failed"
  | "not-permitted"
  /** OpenCode would skip a config file or a part of one. */
  | "bad-config"
  | "bad-input";

/** Pillion's only error class. `message` is trusted text that states the next step; `detail` may be untrusted. */
export class PillionError extends Error {
  readonly code: ErrorCode;
  readonly detail: string | undefined;
  readonly remedies: RecoveryAction[];

  constructor(
    code: ErrorCode,
    message: string,
    options: { detail?: string; remedies?: RecoveryAction[]; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.code = code;
    this.detail = options.detail;
    this.remedies = options.remedies ?? [];
  }
}

export function toErrorInfo(error: unknown): ErrorInfo {
  return error instanceof PillionError
    ? { message: error.message, detail: error.detail, remedies: error.remedies }
    : { message: getErrorMessage(error), remedies: ["showLog"] };
}

export function getErrorMessage(error: unknown): string {
  if (error instanceof PillionError && error.detail) {
    return `${error.message} ${error.detail}`;
  }
  return error instanceof Error ? error.message : String(error);
}

/** Returns the `code` of a Node system error or a `PillionError`. */
export function getErrorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

/** A `catch` handler that returns `undefined` for ENOENT and ENOTDIR, and rethrows any other error. */
export function ignoreNotFound(error: unknown): undefined {
  if (getErrorCode(error) === "ENOENT" || getErrorCode(error) === "ENOTDIR") {
    return undefined;
  }
  throw error;
}
