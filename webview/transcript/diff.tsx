import { t } from "@vscode/l10n";
import { formatDisplayPath, escapeInvisibleCharacters } from "../../src/shared/text";
import type { FileDiff } from "../../src/shared/transcript";
import { LineCounts, FilePath, ScrollRegion } from "../controls";
import { roots } from "../store";

export function Diff({ diff, showHeader }: { diff: FileDiff; showHeader: boolean }) {
  const { path, lines, added, removed, cut: isTruncated } = diff;
  const pathLabel = escapeInvisibleCharacters(formatDisplayPath(path, roots.value ?? []));
  const classByPrefix: Record<string, string> = { "+": "line-added", "-": "line-removed" };
  return (
    <div>
      {showHeader && (
        <div class="disclosure-header">
          <FilePath path={path} />
          <LineCounts added={added} removed={removed} />
        </div>
      )}
      {lines.length > 0 && (
        <ScrollRegion class="mono diff" label={t("Changes to {0}", pathLabel)}>
          {lines.map((line) =>
            line.startsWith("@") ? (
              <div class="muted">{t("Line {0}", line.slice(1))}</div>
            ) : (
              <div
                class={classByPrefix[line.charAt(0)] ?? ""}
              >{`${line.charAt(0)} ${escapeInvisibleCharacters(line.slice(1))}`}</div>
            ),
          )}
        </ScrollRegion>
      )}
      {isTruncated && <div class="muted">{t("This is only part of the change.")}</div>}
    </div>
  );
}
