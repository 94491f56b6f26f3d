import "./markdown.css";
import { t } from "@vscode/l10n";
import type { Links, MarkedToken, Token, Tokens } from "marked";
import { h, type ComponentChildren } from "preact";
import { memo } from "preact/compat";
import { Icon, ScrollRegion } from "../controls";
import { CodeBlock } from "./code-block";
import { renderInline } from "./inline";
import { isClosedFence, tokenizeMarkdown, type BlockPosition, type Segment } from "./segments";

interface MarkdownProps {
  source: string;
  /** Set if `source` is one segment of a longer reply. */
  segment?: Pick<Segment, "isContinuation" | "hasContinuation" | "listStart">;
  links?: Links;
  /**
   * The size of `links`, which is mutated in place. A change forces a re-render, since a reference link may now
   * resolve.
   */
  linkCount?: number;
  isStreaming?: boolean;
  getFullCode?: (partialCode: string, position: BlockPosition) => string;
}

export const Markdown = memo(
  ({ source, segment, links, isStreaming, getFullCode }: MarkdownProps) => {
    const tokens = tokenizeMarkdown(source, links).filter(({ type }) => type !== "space" && type !== "def");
    return (
      <div class="markdown">
        {tokens.map((token, index) => {
          const position = { isFirst: index === 0, isLast: index === tokens.length - 1 };
          const context: BlockContext = {
            isContinuation: position.isFirst && segment?.isContinuation,
            hasContinuation: position.isLast && segment?.hasContinuation,
            listStart: position.isFirst ? segment?.listStart : undefined,
            isStreaming: position.isLast && isStreaming,
            getFullCode: getFullCode && ((partialCode) => getFullCode(partialCode, position)),
          };
          return <Block key={index} token={token} context={context} />;
        })}
      </div>
    );
  },
  (previous, next) =>
    previous.source === next.source &&
    previous.isStreaming === next.isStreaming &&
    previous.linkCount === next.linkCount &&
    previous.segment?.hasContinuation === next.segment?.hasContinuation,
);

interface BlockContext {
  isContinuation?: boolean | undefined;
  hasContinuation?: boolean | undefined;
  listStart?: number | undefined;
  isStreaming?: boolean | undefined;
  getFullCode?: ((partialCode: string) => string) | undefined;
}

/**
 * Memoised, so that a chunk re-renders only the last block, and blocks with "]", which may resolve to a reference link.
 */
const Block = memo(
  ({ token, context }: { token: Token; context: BlockContext }) => <>{renderBlock(token as MarkedToken, 0, context)}</>,
  (previous, next) =>
    previous.token.raw === next.token.raw &&
    previous.context.hasContinuation === next.context.hasContinuation &&
    previous.context.isStreaming === next.context.isStreaming &&
    (previous.token.type === "code" || !previous.token.raw.includes("]")),
);

const MAX_NESTING_DEPTH = 20;

function renderBlock(token: MarkedToken, depth: number, context: BlockContext = {}): ComponentChildren {
  const renderChildren = (tokens: Token[]) => tokens.map((child) => renderBlock(child as MarkedToken, depth + 1));
  const continuationClasses = `${context.isContinuation ? " continued" : ""}${context.hasContinuation ? " continues" : ""}`;
  if (depth > MAX_NESTING_DEPTH || token.type === "html") {
    return <p class={`literal${continuationClasses}`}>{token.raw.trimEnd()}</p>;
  }
  if (token.type === "paragraph") {
    return (
      <p dir="auto" class={continuationClasses}>
        {renderInline(token.tokens)}
      </p>
    );
  }
  if (token.type === "heading") {
    return h(`h${Math.min(token.depth + 1, 6)}`, { dir: "auto" }, renderInline(token.tokens));
  }
  if (token.type === "blockquote") {
    return (
      <blockquote dir="auto" class={continuationClasses}>
        {renderChildren(token.tokens)}
      </blockquote>
    );
  }
  if (token.type === "hr") {
    return <hr />;
  }
  if (token.type === "table") {
    return renderTable(token, continuationClasses, context);
  }
  if (token.type === "code") {
    const language = /^[\w+#.-]{1,30}/.exec(token.lang ?? "")?.[0] ?? "";
    const isComplete = !context.isStreaming || isClosedFence(token);
    return (
      <CodeBlock
        code={token.text}
        language={language}
        continuationClasses={continuationClasses}
        showHeader={!context.isContinuation}
        isComplete={isComplete}
        getFullCode={context.getFullCode}
      />
    );
  }
  if (token.type === "list") {
    const items = token.items.map(({ task, checked, tokens }) => (
      <li class={task ? "task" : undefined}>
        {task && (
          <span role="img" aria-label={checked ? t("Done") : t("To do")}>
            <Icon name={checked ? "pass-filled" : "circle-large"} />
          </span>
        )}
        {renderChildren(tokens)}
      </li>
    ));
    return token.ordered ? (
      <ol dir="auto" class={continuationClasses} start={context.listStart ?? Number(token.start)}>
        {items}
      </ol>
    ) : (
      <ul dir="auto" class={continuationClasses}>
        {items}
      </ul>
    );
  }
  return token.type === "space" || token.type === "def" ? null : renderInline([token]);
}

function renderTable(
  { header, rows }: Tokens.Table,
  continuationClasses: string,
  { isContinuation }: BlockContext,
): ComponentChildren {
  const createCellRenderer =
    (tag: "th" | "td") =>
    ({ tokens, align }: Tokens.TableCell) =>
      h(tag, { dir: "auto", class: align ?? undefined }, renderInline(tokens));
  return (
    <ScrollRegion class={`table${continuationClasses}`} label={t("Table")}>
      <table>
        {!isContinuation && (
          <thead>
            <tr>{header.map(createCellRenderer("th"))}</tr>
          </thead>
        )}
        <tbody>
          {rows.map((row) => (
            <tr>{row.map(createCellRenderer("td"))}</tr>
          ))}
        </tbody>
      </table>
    </ScrollRegion>
  );
}
