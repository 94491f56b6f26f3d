import { RequestError } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { PillionError, getErrorMessage, type ErrorCode } from "../base/errors";
import { redactSecrets } from "../base/log";
import type { Dialect, ProviderError } from "./dialect";
import { isRecord } from "../base/json";

/** Converts the `error` of a failed ACP request into a `PillionError` with a code and recovery actions. */
export function classifyAgentError(
  error: unknown,
  agentName: string,
  dialect: Dialect,
  providerError?: ProviderError,
): PillionError {
  if (error instanceof PillionError) {
    return error;
  }
  const data = error instanceof RequestError && isRecord(error.data) ? error.data : {};
  const detailsSuffix = typeof data.details === "string" ? ` ${data.details}` : "";
  const message = redactSecrets(
    (getErrorMessage(error).replace(/^Internal error: /, "") + detailsSuffix).slice(0, MAX_MESSAGE_LENGTH),
  );
  const isSignedOut = error instanceof RequestError && error.code === AUTH_REQUIRED_ERROR_CODE;
  const errorName = typeof data.errorName === "string" ? data.errorName : "";
  const code = isSignedOut ? "signed-out" : dialect.classifyError(errorName, message, providerError);
  return createAgentError(code ?? "agent-failed", agentName, message, error);
}

export function createAgentError(code: ErrorCode, agentName: string, detail?: string, cause?: unknown): PillionError {
  const createError = (message: string, ...remedies: PillionError["remedies"]) =>
    new PillionError(code, message, { detail, remedies, cause });
  if (code === "signed-out") {
    return createError(t("{0} is not signed in to this provider.", agentName), "signIn", "retry");
  }
  if (code === "no-models") {
    return createError(t("{0} has no models. Sign in to a provider.", agentName), "signIn", "restart");
  }
  if (code === "provider-unavailable") {
    return createError(t("The model is not available."), "retry", "switchModel");
  }
  if (code === "provider-refused") {
    return createError(t("The provider refused the request."), "retry", "switchModel");
  }
  if (code === "context-overflow") {
    return createError(
      t("The conversation is too long for this model. Switch to a larger one."),
      "switchModel",
      "newChat",
    );
  }
  if (code === "unguarded") {
    const message = t(
      "Pillion's plugin is not running in {0}, so approvals cannot be enforced and nothing is sent.",
      agentName,
    );
    return createError(message, "restart", "showLog");
  }
  return createError(t("{0} reported an error.", agentName), "retry", "showLog");
}

const AUTH_REQUIRED_ERROR_CODE = -32000;
const MAX_MESSAGE_LENGTH = 2000;
