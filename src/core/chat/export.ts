import { t } from "@vscode/l10n";
import { stripVTControlCharacters } from "node:util";
import { describeRejection, getLocationLabel } from "../../shared/labels";
import { formatDisplayPath, formatCodeBlock } from "../../shared/text";
import { getParentId, type Entry } from "../../shared/transcript";
import { isSecretPath } from "../tools/secret-content";
import type { ChatLog } from "./chat-log";

/** Formats a chat as Markdown. Reasoning is omitted, and tool output is truncated as in the panel. */
export function exportChat(title: string, log: ChatLog, roots: string[]): string {
  const turns = [...log.readPages()].reverse().flatMap((page) => page.turns);
  const sections = turns.flatMap(({ entries }) =>
    entries.filter((entry) => !getParentId(entry)).map((entry) => formatEntry(entry, roots)),
  );
  return `${[`# ${title}`, ...sections.filter(Boolean)].join("\n\n")}\n`;
}

function formatEntry(entry: Entry, roots: string[]): string {
  switch (entry.type) {
    case "user": {
      const lines = [entry.text, ...entry.attachments.map(({ label }) => t("Attached: {0}", label))];
      return `## ${t("You")}\n\n${formatBlockquote(lines.join("\n"))}`;
    }
    case "text":
      return entry.text;
    case "thought":
    case "memory":
      return "";
    case "tool":
      return formatToolEntry(entry, roots);
    case "plan":
      return entry.items.map(({ text, status }) => `- [${status === "completed" ? "x" : " "}] ${text}`).join("\n");
    case "notice":
      return `*${entry.message}*`;
    case "compaction":
      return `---\n\n*${t("Conversation compacted")}*`;
    case "answers":
      return entry.pairs.map(({ question, answer }) => `**${question}** ${answer ?? t("Skipped")}`).join("\n\n");
  }
}

function formatToolEntry(entry: Extract<Entry, { type: "tool" }>, roots: string[]): string {
  const target = entry.kind === "command" ? "" : entry.target;
  const heading =
    `**${entry.name || entry.kind}** ${entry.path ? formatDisplayPath(entry.path, roots) : target}`.trimEnd();
  // A transcript from an earlier version may still contain the lines of a secret file.
  const touchesSecret = [entry, ...(entry.diffs ?? [])].some(({ path }) => path && isSecretPath(path));
  const diffBlocks = (entry.diffs ?? [])
    .filter(({ lines }) => lines.length && !touchesSecret)
    .map(({ lines }) => formatCodeBlock(lines.map((line) => line.replace(/^@(\d+)/, "@@ $1 @@")).join("\n"), "diff"));
  const notes = [entry.status !== "done" && entry.status, entry.sandbox && getLocationLabel(entry.sandbox)].filter(
    Boolean,
  );
  const sections = [notes.length ? `${heading} (${notes.join(", ")})` : heading, ...diffBlocks];
  if (entry.kind === "command") {
    sections.push(
      formatCodeBlock(`$ ${entry.input?.text ?? ""}\n${stripVTControlCharacters(entry.output?.text ?? "")}`),
    );
  }
  const rejection = describeRejection(entry);
  if (rejection) {
    sections.push(formatBlockquote(rejection));
  }
  return sections.join("\n\n");
}

function formatBlockquote(text: string): string {
  return text.replace(/^/gm, "> ");
}
