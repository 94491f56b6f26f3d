import { t } from "@vscode/l10n";
import * as z from "zod";
import type { Dialect } from "../agent/dialect";
import { getErrorMessage } from "../base/errors";
import { readGoCredential } from "./credentials";

export type GoUsage =
  | { state: "ok"; windows: UsageWindow[] }
  | { state: "signed-out" | "expired" | "no-plan" | "unreachable" | "unreadable"; message: string };

export interface UsageWindow {
  name: "five-hour" | "weekly" | "monthly";
  percent: number;
  limited: boolean;
  resetsAt: string;
}

/** Fetches the usage of the OpenCode Go subscription. Only tests pass `origin`; no setting or variable changes it. */
export async function fetchGoUsage(
  env: NodeJS.ProcessEnv,
  dialect: Dialect,
  version: string,
  origin = "https://opencode.ai",
): Promise<GoUsage> {
  let credential;
  try {
    credential = readGoCredential(env, dialect);
  } catch (error) {
    return { state: "unreadable", message: t("OpenCode's sign-in could not be read: {0}", getErrorMessage(error)) };
  }
  if (!credential) {
    return { state: "signed-out", message: t("Not signed in to OpenCode Go.") };
  }
  const expiredResult = {
    state: "expired",
    message: t("The sign-in has expired or was refused. Sign in to OpenCode again."),
  } as const;
  const account = "organization" in credential ? credential : undefined;
  if (account?.expires && account.expires < Date.now()) {
    return expiredResult;
  }
  const createUnreachableResult = (reason: string) =>
    ({ state: "unreachable", message: t("OpenCode Go gave no usage ({0}).", reason) }) as const;
  try {
    const response = await fetch(`${origin}/${account ? "inference" : "zen"}/go/v1/usage`, {
      headers: {
        authorization: `Bearer ${credential.token}`,
        accept: "application/json",
        "user-agent": `pillion/${version}`,
        ...(account && { "x-opencode-org-id": account.organization }),
      },
      redirect: "manual",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const body: unknown = await response.json().catch(() => undefined);
    if (response.status === 401) {
      return expiredResult;
    }
    if (response.status === 403 && NO_PLAN_RESPONSE.safeParse(body).success) {
      return { state: "no-plan", message: t("This account has no OpenCode Go plan.") };
    }
    const usage = response.ok ? USAGE_RESPONSE.safeParse(body).data?.usage : undefined;
    if (!usage) {
      return createUnreachableResult(response.ok ? t("an answer that Pillion cannot read") : `HTTP ${response.status}`);
    }
    const windows = [
      toUsageWindow("five-hour", usage.rolling),
      toUsageWindow("weekly", usage.weekly),
      toUsageWindow("monthly", usage.monthly),
    ];
    return { state: "ok", windows };
  } catch {
    // Discard the error message: for a malformed key it contains the authorization header.
    return createUnreachableResult(t("no connection"));
  }
}

function toUsageWindow(
  name: UsageWindow["name"],
  { percent, status, resetsAt }: z.infer<typeof USAGE_WINDOW>,
): UsageWindow {
  return { name, percent: Math.min(percent, 100), limited: status === "rate-limited", resetsAt };
}

const REQUEST_TIMEOUT_MS = 15_000;
const USAGE_WINDOW = z.object({
  status: z.string(),
  percent: z.number().min(0),
  resetsAt: z.string().refine((text) => Date.parse(text) > 0),
});
const USAGE_RESPONSE = z.object({
  usage: z.object({ rolling: USAGE_WINDOW, weekly: USAGE_WINDOW, monthly: USAGE_WINDOW }),
});
const NO_PLAN_RESPONSE = z.object({ error: z.object({ type: z.literal("EntitlementError") }) });
