import { t } from "@vscode/l10n";
import type { ComponentChildren } from "preact";
import { describeRejection, getLocationLabel, sumLineCounts } from "../../src/shared/labels";
import { formatDisplayPath, escapeInvisibleCharacters } from "../../src/shared/text";
import type { TruncatedText, Entry, ToolEntry, ToolKind } from "../../src/shared/transcript";
import { LineCounts, Collapsible, Icon, IconButton, Link, FilePath, ScrollRegion } from "../controls";
import { selectState, host, roots } from "../store";
import { AnsiText } from "./ansi";
import { Diff } from "./diff";

export const TOOL_ICONS: Record<ToolKind, string> = {
  read: "eye",
  search: "search",
  edit: "edit",
  command: "terminal",
  fetch: "globe",
  subagent: "hubot",
  question: "question",
  other: "tools",
};

export const SANDBOX_ICONS: Record<NonNullable<ToolEntry["sandbox"]>, string> = {
  "read-only": "lock",
  workspace: "shield",
  outside: "unlock",
};

/** A tool call as one line with its icon, verb, target and status. It expands to show the input, diffs and output. */
export function ToolCallView({
  id,
  tool,
  childEntries = [],
  renderChildEntries,
}: {
  id: string;
  tool: ToolEntry;
  childEntries?: Entry[];
  renderChildEntries?: () => ComponentChildren;
}) {
  const { kind, status, path, line, input, output, exit, sandbox, diffs = [] } = tool;
  const rejection = describeRejection(tool);
  const isAwaitingPermission =
    status === "running" &&
    !!requests.value?.some((request) => request.type === "permission" && request.toolId === tool.id);
  const target = getTargetLabel(tool);
  const statusLabels = {
    rejected: t("rejected"),
    failed: t("failed"),
    stopped: t("stopped"),
    running: isAwaitingPermission && t("waiting for you"),
    done: exit !== undefined && t("exit {0}", exit),
  };
  const stepCount = childEntries.filter(({ type }) => type === "tool").length;
  const isSpinning = status === "running" && !isAwaitingPermission;
  const summary = (
    <>
      <Icon name={isSpinning ? "loading" : TOOL_ICONS[kind]} spin={isSpinning} />
      <span class={kind === "other" ? "truncated" : ""}>{getVerb(tool)}</span>
      {path && diffs.length < 2 ? (
        <FilePath path={path} />
      ) : (
        <span class={`truncated target ${kind}`} title={target}>
          {escapeInvisibleCharacters(target)}
        </span>
      )}
      {status === "done" && diffs.length > 0 && <LineCounts {...sumLineCounts(diffs)} />}
      {stepCount > 0 && <span class="result">{stepCount === 1 ? t("1 step") : t("{0} steps", stepCount)}</span>}
      {statusLabels[status] && (
        <span class={status === "failed" || exit ? "result removed" : "result"}>{statusLabels[status]}</span>
      )}
      {sandbox && <LocationIcon sandbox={sandbox} />}
    </>
  );
  const hasBody = input?.text || output?.text || diffs.length || childEntries.length;
  const renderBody = () => (
    <div class="tool-body">
      {input?.text && (
        <ToolText content={input} label={t("Input")}>
          {kind === "subagent" ? input.text : escapeInvisibleCharacters(input.text)}
        </ToolText>
      )}
      {diffs.map((diff) => (
        <Diff key={diff.path} diff={diff} showHeader={diffs.length > 1} />
      ))}
      {childEntries.length > 0 && <div>{renderChildEntries?.()}</div>}
      {output?.text && !childEntries.some(({ type }) => type === "text") && (
        <ToolText content={output} label={t("Output")}>
          <AnsiText text={output.text} />
        </ToolText>
      )}
    </div>
  );
  const firstPath = path ?? diffs[0]?.path;
  const openFileButton = firstPath && status === "done" && (
    <IconButton
      icon="go-to-file"
      label={t("Open {0}", target)}
      onClick={() => host.openFile(firstPath, line ?? getFirstChangedLine(tool))}
    />
  );
  return (
    <>
      <Collapsible id={id} summary={summary} trailingContent={openFileButton}>
        {hasBody ? renderBody : undefined}
      </Collapsible>
      {rejection && (
        <div class="rejection-reason muted" dir="auto">
          {rejection}
        </div>
      )}
    </>
  );
}

function LocationIcon({ sandbox }: { sandbox: NonNullable<ToolEntry["sandbox"]> }) {
  const label = getLocationLabel(sandbox);
  return (
    <span class="location" role="img" aria-label={label} title={label}>
      <Icon name={SANDBOX_ICONS[sandbox]} />
    </span>
  );
}

/** Consecutive read and search calls, grouped in one row. */
export function LookupGroup({ id, tools }: { id: string; tools: ToolEntry[] }) {
  const [firstTool] = tools;
  if (firstTool && tools.length === 1) {
    return <ToolCallView id={id} tool={firstTool} />;
  }
  const readCount = tools.filter(({ kind }) => kind === "read").length;
  const searchCount = tools.length - readCount;
  const failureCount = tools.filter(({ status }) => status === "failed" || status === "rejected").length;
  const countLabels = [
    readCount && (readCount === 1 ? t("1 file") : t("{0} files", readCount)),
    searchCount && (searchCount === 1 ? t("1 search") : t("{0} searches", searchCount)),
  ];
  const isRunning = tools.some(({ status }) => status === "running");
  const summary = (
    <>
      <Icon name={isRunning ? "loading" : "search"} spin={isRunning} />
      <span>{isRunning ? t("Exploring") : t("Explored")}</span>
      <span class="truncated target">{countLabels.filter(Boolean).join(", ")}</span>
      {failureCount > 0 && <span class="result removed">{t("{0} failed", failureCount)}</span>}
    </>
  );
  return (
    <Collapsible id={id} summary={summary}>
      {() => tools.map((tool) => <ToolCallView key={tool.id} id={`${id}/${tool.id}`} tool={tool} />)}
    </Collapsible>
  );
}

const requests = selectState("requests");

function getTargetLabel({ diffs = [], path, target }: ToolEntry): string {
  if (diffs.length > 1) {
    return t("{0} files", diffs.length);
  }
  return path ? formatDisplayPath(path, roots.value ?? []) : target;
}

function ToolText({
  content: { whole: fullTextFile },
  label,
  children,
}: {
  content: TruncatedText;
  label: string;
  children: ComponentChildren;
}) {
  return (
    <div>
      <ScrollRegion class="mono" label={label}>
        {children}
      </ScrollRegion>
      {fullTextFile && (
        <Link onOpen={() => host.openStoredFile(fullTextFile)}>{t("Cut here. Open all of it in an editor")}</Link>
      )}
    </div>
  );
}

function getVerb({ kind, status, name }: ToolEntry): string {
  const [presentTense, pastTense] = {
    read: [t("Read"), t("Read")],
    search: [t("Search"), t("Searched")],
    edit: [t("Edit"), t("Edited")],
    command: [t("Run"), t("Ran")],
    fetch: [t("Fetch"), t("Fetched")],
    subagent: [t("Subagent"), t("Subagent")],
    question: [t("Question"), t("Question")],
    other: [name.replaceAll("_", " ").replace(/^./, (firstCharacter) => firstCharacter.toUpperCase())],
  }[kind];
  return (status === "done" ? pastTense : undefined) ?? presentTense ?? "";
}

/** Returns the line number of the first changed line in the first diff, or `null` if it has no lines. */
function getFirstChangedLine({ diffs }: ToolEntry): number | null {
  const lines = diffs?.[0]?.lines ?? [];
  return lines.length
    ? Number(lines[0]?.slice(1)) + Math.max(lines.findIndex((line) => /^[+-]/.test(line)) - 1, 0)
    : null;
}
