import { t } from "@vscode/l10n";
import type { MarkedToken, Token } from "marked";
import type { ComponentChildren } from "preact";
import { formatDisplayPath, isWebLink } from "../../src/shared/text";
import { Link } from "../controls";
import { host, roots } from "../store";
import { decodeEntities, parseFileReference, parseFileLink, splitReferences, type FileReference } from "./references";

const MAX_IMAGE_URL_LENGTH = 80;

/**
 * Renders inline `tokens` as elements and strings. It never parses text as HTML or loads a resource. Links cannot nest,
 * so `context` "link" renders none.
 */
export function renderInline(tokens: Token[] | undefined, context: "block" | "link" = "block"): ComponentChildren {
  const isInLink = context === "link";
  return (tokens as MarkedToken[] | undefined)?.map((token) => {
    const renderChildren = (childContext = context) =>
      renderInline("tokens" in token ? token.tokens : undefined, childContext);
    if (token.type === "text") {
      if (token.tokens) {
        return renderChildren();
      }
      const text = decodeEntities(token.text);
      return isInLink ? text : linkifyFileReferences(text);
    }
    if (token.type === "strong") {
      return <strong>{renderChildren()}</strong>;
    }
    if (token.type === "em") {
      return <em>{renderChildren()}</em>;
    }
    if (token.type === "del") {
      return <del>{renderChildren()}</del>;
    }
    if (token.type === "escape") {
      return token.text;
    }
    if (token.type === "br" || (token.type === "html" && /^<br ?\/?>$/i.test(token.raw))) {
      return <br />;
    }
    if (token.type === "checkbox") {
      return null;
    }
    if (token.type === "codespan") {
      const reference = isInLink ? undefined : parseFileReference(token.text);
      return <code>{reference ? renderFileLink(reference, formatPath(token.text)) : token.text}</code>;
    }
    if (token.type !== "link" && token.type !== "image") {
      return token.raw;
    }
    const label =
      token.type === "image"
        ? t("Image: {0}", token.text || token.href.slice(0, MAX_IMAGE_URL_LENGTH))
        : renderChildren("link");
    const href = decodeEntities(token.href);
    if (isInLink) {
      return label;
    }
    if (isWebLink(href)) {
      return (
        <Link title={href} onOpen={() => host.openLink(href)}>
          {label}
        </Link>
      );
    }
    const reference = parseFileLink(href);
    return reference ? renderFileLink(reference, label) : label;
  });
}

function linkifyFileReferences(text: string): ComponentChildren {
  const parts = splitReferences(text);
  if (parts.length === 1) {
    return text;
  }
  return parts.map((part, index) => {
    const reference = index % 2 ? parseFileReference(part) : undefined;
    return reference ? renderFileLink(reference, formatPath(part)) : part;
  });
}

function formatPath(path: string): string {
  return formatDisplayPath(path, roots.peek() ?? []);
}

function renderFileLink({ path, line }: FileReference, label: ComponentChildren): ComponentChildren {
  return (
    <Link title={formatPath(path)} onOpen={() => host.openFile(path, line)}>
      {label}
    </Link>
  );
}
