import { t } from "@vscode/l10n";
import { memo } from "preact/compat";
import {
  formatContextUsage,
  formatContextPercent,
  isContextNearLimit,
  getApprovalLevelLabel,
} from "../../src/shared/labels";
import { Icon, IconButton } from "../controls";
import { host, panelState } from "../store";

/** Memoised, so that a keystroke in the composer does not re-render it. */
export const Toolbar = memo(
  ({ onSend }: { onSend(): unknown }) => {
    if (!panelState.value) {
      return null;
    }
    const { options, approvals, context, isBusy, roots, isTask } = panelState.value;
    const visibleOptions = ["mode", "model"].flatMap((category) =>
      options.filter((option) => option.category === category),
    );
    const rootName = roots[0]?.split(/[\\/]/).at(-1) ?? "";
    return (
      <div class="toolbar">
        <div class="choices">
          {roots.length > 1 && (
            <span class="choice" title={t("The agent works in {0}, and can reach the other folders.", rootName)}>
              <Icon name="root-folder" />
              <span class="truncated">{rootName}</span>
            </span>
          )}
          {visibleOptions.map((option) => (
            <button
              key={option.id}
              type="button"
              class="choice"
              title={
                option.fallbackFrom ? t("Fallback for {0}, which is in cooldown.", option.fallbackFrom) : option.name
              }
              aria-label={`${option.name}: ${option.label}`}
              onClick={() => void host.pickOption(option.id)}
            >
              {option.fallbackFrom && <Icon name="arrow-swap" />}
              <span class="truncated capital">
                {option.pending ? `${option.label} → ${option.pending}` : option.label}
              </span>
            </button>
          ))}
          {!isTask && (
            <button
              type="button"
              class={`choice ${approvals}`}
              title={t("Approvals for this chat")}
              aria-label={t("Approvals: {0}", getApprovalLevelLabel(approvals))}
              onClick={() => void host.executeCommand("setApprovals")}
            >
              <Icon name={approvals === "auto" ? "zap" : "shield"} />
              <span class="truncated">{getApprovalLevelLabel(approvals)}</span>
            </button>
          )}
          {context && (
            <button
              type="button"
              class={isContextNearLimit(context) ? "choice full" : "choice"}
              title={t("Context: {0}", formatContextUsage(context))}
              onClick={() => void host.executeCommand("showUsage")}
            >
              {isContextNearLimit(context) && <Icon name="warning" />}
              {formatContextPercent(context)}
            </button>
          )}
        </div>
        {isBusy ? (
          <IconButton key="stop" icon="debug-stop" label={t("Stop")} onClick={() => host.stopTurn()} />
        ) : (
          <IconButton key="send" icon="send" label={t("Send")} onClick={onSend} />
        )}
      </div>
    );
  },
  () => true,
);
