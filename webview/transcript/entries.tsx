import { t } from "@vscode/l10n";
import { formatTokenUsage } from "../../src/shared/labels";
import { estimateTokens, getFirstLine } from "../../src/shared/text";
import {
  getUserMessage,
  getReplyText,
  UNKNOWN_TIMESTAMP,
  type Entry,
  type MemoryEntry,
  type PlanEntry,
  type Turn,
  type UserEntry,
} from "../../src/shared/transcript";
import { AttachmentChip } from "../composer/attachments";
import { CopyButton, Collapsible, Icon, IconButton, Link, Notice, ScrollRegion } from "../controls";
import { Markdown } from "../markdown/markdown";
import { host } from "../store";
import { ReplySegment } from "./reply-segment";
import { getChildEntries, type Row } from "./rows";
import { LookupGroup, ToolCallView } from "./tool";

export function RowView({ row, isLatestTurn }: { row: Row; isLatestTurn: boolean }) {
  return (
    <div class={`row column ${row.type === "entry" ? `is-${row.entry.type}` : `is-${row.type}`}`}>
      {renderRowContent(row, isLatestTurn)}
    </div>
  );
}

function renderRowContent(row: Row, isLatestTurn: boolean) {
  switch (row.type) {
    case "entry":
      return <EntryView id={row.key} entry={row.entry} turn={row.turn} isLatestTurn={isLatestTurn} />;
    case "lookups":
      return <LookupGroup id={row.key} tools={row.tools} />;
    case "end":
      return <TurnFooter turn={row.turn} isLatestTurn={isLatestTurn} />;
    case "segment":
      // `row.reply` is mutated in place, so it is copied: identical props would skip the re-render.
      return <ReplySegment reply={{ ...row.reply }} segmentIndex={row.segmentIndex} />;
  }
}

function EntryView({ id, entry, turn, isLatestTurn }: { id: string; entry: Entry; turn: Turn; isLatestTurn: boolean }) {
  switch (entry.type) {
    case "user":
      return <UserMessage message={entry} turn={turn} />;
    case "text":
      return <MarkdownExcerpt text={entry.text} />;
    case "thought": {
      const isThinking = !turn.end && entry === turn.entries.at(-1);
      const summary = [<Icon name="lightbulb" />, isThinking ? t("Thinking…") : t("Thought")];
      return (
        <Collapsible id={id} summary={summary}>
          {() => (
            <div class="muted">
              <MarkdownExcerpt text={entry.text} />
            </div>
          )}
        </Collapsible>
      );
    }
    case "tool": {
      const children = getChildEntries(turn, entry);
      const renderChildEntries = () =>
        children
          .slice(-MAX_CHILD_ENTRIES)
          .map((child) => (
            <EntryView
              key={turn.entries.indexOf(child)}
              id={`${turn.id}/${turn.entries.indexOf(child)}`}
              entry={child}
              turn={turn}
              isLatestTurn={false}
            />
          ));
      return <ToolCallView id={id} tool={entry} childEntries={children} renderChildEntries={renderChildEntries} />;
    }
    case "plan":
      return <Plan plan={entry} />;
    case "notice":
      // Recovery actions apply to the current chat state, so only the last notice of the latest turn shows them.
      return (
        <Notice
          level={entry.level}
          errorInfo={
            isLatestTurn && turn.entries.findLast(({ type }) => type === "notice") === entry
              ? entry
              : { ...entry, remedies: [] }
          }
        />
      );
    case "compaction": {
      const label = {
        running: t("Compacting the conversation…"),
        done: t("Conversation compacted"),
        failed: t("Not compacted"),
      }[entry.status];
      const summary = [
        <Icon name={entry.status === "running" ? "loading" : "fold"} spin={entry.status === "running"} />,
        label,
      ];
      return (
        <Collapsible id={id} summary={summary} trailingContent={<hr class="grow" />}>
          {entry.summary ? () => <MarkdownExcerpt text={entry.summary} /> : undefined}
        </Collapsible>
      );
    }
    case "answers":
      return (
        <dl class="answers">
          {entry.pairs.map(({ question, answer }) => [
            <dt dir="auto">{question}</dt>,
            <dd dir="auto" class={answer === null ? "muted" : ""}>
              {answer ?? t("Not answered")}
            </dd>,
          ])}
        </dl>
      );
    case "memory":
      return <MemoryEntryView id={id} entry={entry} turn={turn} />;
  }
}

const MAX_CHILD_ENTRIES = 200;
const MAX_EXCERPT_LENGTH = 16_000;
const MAX_FORGOTTEN_NOTE_LENGTH = 100;

/** Renders at most the last `MAX_EXCERPT_LENGTH` characters of `text`, since a collapsible body is not virtualized. */
function MarkdownExcerpt({ text }: { text: string }) {
  if (text.length <= MAX_EXCERPT_LENGTH) {
    return <Markdown source={text} />;
  }
  return (
    <>
      <div class="disclosure-header muted">
        {t("Only the end is shown.")} <CopyButton label={t("Copy all of it")} getText={() => text} />
      </div>
      <Markdown source={text.slice(-MAX_EXCERPT_LENGTH)} />
    </>
  );
}

function UserMessage({ message: { text, attachments }, turn }: { message: UserEntry; turn: Turn }) {
  return (
    <div class="user">
      {text && (
        <ScrollRegion class="user-text" label={t("Your message")}>
          <div dir="auto">{text.length > MAX_EXCERPT_LENGTH ? `${text.slice(0, MAX_EXCERPT_LENGTH)}…` : text}</div>
        </ScrollRegion>
      )}
      {attachments.length > 0 && (
        <div class="chips">
          {attachments.map((attachment) => (
            <AttachmentChip key={attachment.id} attachment={attachment} />
          ))}
        </div>
      )}
      <div class="user-actions">
        <CopyButton label={t("Copy message")} getText={() => text} />
        {turn.at > UNKNOWN_TIMESTAMP && (
          <IconButton
            icon="discard"
            label={t("Rewind to here")}
            onClick={() => host.runTurnAction(turn.id, "rewind")}
          />
        )}
      </div>
    </div>
  );
}

function Plan({ plan }: { plan: PlanEntry }) {
  const statusIcons = {
    pending: "circle-large",
    in_progress: "arrow-circle-right",
    completed: "pass-filled",
    cancelled: "circle-slash",
  };
  const statusLabels = {
    pending: t("To do"),
    in_progress: t("In progress"),
    completed: t("Done"),
    cancelled: t("Cancelled"),
  };
  return (
    <ul class="plan" aria-label={t("Plan")}>
      {plan.items.map(({ text, status }) => (
        <li class={status}>
          <span role="img" aria-label={statusLabels[status]}>
            <Icon name={statusIcons[status]} />
          </span>
          <span dir="auto">{text}</span>
        </li>
      ))}
    </ul>
  );
}

function MemoryEntryView({
  id,
  entry: { what: operation, text, noteId },
  turn,
}: {
  id: string;
  entry: MemoryEntry;
  turn: Turn;
}) {
  if (operation === "injected") {
    const summary = [
      <Icon name="database" />,
      <span class="truncated">{t("Memory added, about {0} tokens", estimateTokens(text))}</span>,
    ];
    return (
      <Collapsible id={id} summary={summary}>
        {() => (
          <div class="plain muted" dir="auto">
            {text}
          </div>
        )}
      </Collapsible>
    );
  }
  const isForgotten = turn.entries.some(
    (entry) => entry.type === "memory" && entry.what === "forgotten" && entry.noteId === noteId,
  );
  const label = { saved: t("Remembered"), recalled: t("Recalled"), forgotten: t("Forgotten") }[operation];
  return (
    <div>
      <Collapsible
        id={id}
        summary={[<Icon name="database" />, label]}
        trailingContent={
          operation === "saved" &&
          noteId &&
          !isForgotten && <Link onOpen={() => host.forgetNote(noteId)}>{t("Undo")}</Link>
        }
      />
      <div class="disclosure-body plain" dir="auto">
        {operation === "forgotten" ? getFirstLine(text, MAX_FORGOTTEN_NOTE_LENGTH) : text}
      </div>
    </div>
  );
}

function TurnFooter({ turn, isLatestTurn }: { turn: Turn; isLatestTurn: boolean }) {
  const { outcome, model, spent: usage } = turn.end ?? {};
  const summary = [
    outcome === "stopped" && t("Stopped"),
    outcome === "failed" && t("Failed"),
    model,
    usage?.input && formatTokenUsage(usage),
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <div class="ending">
      {turn.entries.some(({ type }) => type === "text") && (
        <CopyButton label={t("Copy reply as Markdown")} getText={() => getReplyText(turn)} />
      )}
      {isLatestTurn && getUserMessage(turn) && (
        <IconButton
          icon="refresh"
          label={t("Send this message again")}
          onClick={() => host.runTurnAction(turn.id, "retry")}
        />
      )}
      <span class="truncated" title={summary}>
        {summary}
      </span>
    </div>
  );
}
