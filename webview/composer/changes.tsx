import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import { sumLineCounts } from "../../src/shared/labels";
import { LineCounts, Icon, IconButton, FilePath } from "../controls";
import { selectState, host } from "../store";

const changes = selectState("changes");

/** Lists the changed files that are pending review. */
export function Changes() {
  const isExpanded = useSignal(false);
  const files = changes.value ?? [];
  if (!files.length) {
    return null;
  }
  return (
    <div class="tray" role="group" aria-label={t("Pending changes")}>
      <div class="tray-head">
        <button
          type="button"
          class="disclosure-summary grow"
          aria-expanded={isExpanded.value}
          onClick={() => {
            isExpanded.value = !isExpanded.value;
          }}
        >
          <Icon name={isExpanded.value ? "chevron-down" : "chevron-right"} />
          <span class="truncated">
            {files.length === 1 ? t("1 file changed") : t("{0} files changed", files.length)}
          </span>
          <LineCounts {...sumLineCounts(files)} />
        </button>
        <IconButton
          icon="diff-multiple"
          label={t("Review Changes")}
          onClick={() => host.executeCommand("reviewChanges")}
        />
        <IconButton icon="discard" label={t("Undo All Changes")} onClick={() => host.executeCommand("undoAll")} />
        <IconButton icon="check" label={t("Keep All Changes")} onClick={() => host.executeCommand("keepAll")} />
      </div>
      {isExpanded.value && (
        <ul>
          {files.slice(0, MAX_LISTED_FILES).map(({ path, added, removed }) => (
            <li key={path}>
              <button type="button" class="truncated grow" onClick={() => void host.openChange(path)}>
                <FilePath path={path} />
              </button>
              <LineCounts added={added} removed={removed} />
            </li>
          ))}
          {files.length > MAX_LISTED_FILES && (
            <li class="muted">{t("The Changes view lists the other {0}.", files.length - MAX_LISTED_FILES)}</li>
          )}
        </ul>
      )}
    </div>
  );
}

const MAX_LISTED_FILES = 100;
