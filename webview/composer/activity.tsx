import { computed, useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { useEffect } from "preact/hooks";
import type { ChatPhase } from "../../src/shared/protocol";
import { formatDuration } from "../../src/shared/text";
import { Button, Icon, Notice } from "../controls";
import { host, latestTurn, panelState } from "../store";

/** Shows the agent's current activity, or the reason that the turn makes no progress. */
export function Activity() {
  const lastTickTime = useSignal(Date.now());
  const { phase, requests = [], agentName = "" } = panelState.value ?? {};
  const waitReason = panelState.value?.waitReason;
  const isRunning = phase !== "idle";
  useEffect(() => {
    if (!isRunning) {
      return undefined;
    }
    const timer = setInterval(() => {
      lastTickTime.value = Date.now();
    }, TICK_INTERVAL_MS);
    return () => clearInterval(timer);
  }, [isRunning]);
  if (!isRunning || requests.length) {
    return null;
  }
  if (waitReason?.kind === "unstoppable") {
    return (
      <Notice level="warning" errorInfo={{ message: t("{0} is not stopping.", agentName), remedies: ["restart"] }} />
    );
  }
  if (waitReason?.kind === "stalled") {
    return (
      <Notice
        level="warning"
        errorInfo={{ message: t("The model has sent nothing for a while."), remedies: ["retry", "switchModel"] }}
      />
    );
  }
  const currentTime = Math.max(lastTickTime.value, Date.now());
  if (waitReason?.kind === "retry") {
    const message =
      waitReason.until > currentTime
        ? t("The request failed. Trying again in {0}.", formatDuration(waitReason.until - currentTime))
        : t("The request failed. Trying again…");
    return (
      <Notice level="warning" errorInfo={{ message, detail: waitReason.message }}>
        <div class="buttons">
          <Button primary onClick={() => host.runRecoveryAction("switchModel")}>
            {t("Switch model now")}
          </Button>
        </div>
      </Notice>
    );
  }
  const elapsedMs = phase === "working" && turnStartTime.value !== undefined ? currentTime - turnStartTime.value : 0;
  return (
    <div class="activity">
      <Icon name="loading" spin />
      <span class="truncated">{getPhaseLabel(phase, agentName)}</span>
      {elapsedMs > MIN_DISPLAYED_ELAPSED_MS && <span>{formatDuration(elapsedMs)}</span>}
    </div>
  );
}

const TICK_INTERVAL_MS = 1000;
const MIN_DISPLAYED_ELAPSED_MS = 3000;

function getPhaseLabel(phase: ChatPhase | undefined, agentName: string): string {
  if (phase === "starting") {
    return t("Starting {0}…", agentName);
  }
  return phase === "stopping" ? t("Stopping…") : activityLabel.value;
}

const turnStartTime = computed(() => (latestTurn.value?.end ? undefined : latestTurn.value?.at));
const activityLabel = computed(() => {
  const entries = latestTurn.value?.entries ?? [];
  const lastEntry = entries.at(-1);
  if (lastEntry?.type === "compaction" && lastEntry.status === "running") {
    return t("Compacting…");
  }
  if (lastEntry?.type === "text" || lastEntry?.type === "thought") {
    return lastEntry.type === "text" ? t("Writing…") : t("Thinking…");
  }
  return entries.some((entry) => entry.type === "tool" && entry.status === "running")
    ? t("Running a tool…")
    : t("Waiting for the model…");
});
