import { t } from "@vscode/l10n";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { CopyButton, IconButton } from "../controls";
import { host } from "../store";

const HIGHLIGHT_DELAY_MS = 80;

interface CodeBlockProps {
  code: string;
  language: string;
  continuationClasses: string;
  showHeader: boolean;
  isComplete: boolean;
  /** Returns the full text of a block that spans segments. */
  getFullCode: ((partialCode: string) => string) | undefined;
}

export function CodeBlock({
  code,
  language,
  continuationClasses,
  showHeader,
  isComplete,
  getFullCode,
}: CodeBlockProps) {
  const [highlighted, setHighlighted] = useState<{ code: string; nodes: ComponentChildren }>();
  useEffect(() => {
    if (!isComplete || !language) {
      return undefined;
    }
    // During a fast stream, most blocks unmount before this delay and are never highlighted.
    const timer = setTimeout(
      () =>
        void import("./highlight").then(({ highlightCode: highlight }) =>
          setHighlighted({ code, nodes: highlight(code, language) }),
        ),
      HIGHLIGHT_DELAY_MS,
    );
    return () => clearTimeout(timer);
  }, [code, language, isComplete]);
  const getText = () => getFullCode?.(code) ?? code;
  return (
    <div class={`code${continuationClasses}`}>
      {showHeader && (
        <div class="code-head">
          <span class="truncated grow">{language}</span>
          <IconButton icon="insert" label={t("Insert at cursor")} onClick={() => host.insertText(getText())} />
          <CopyButton label={t("Copy code")} getText={getText} />
        </div>
      )}
      <pre>
        <code>{highlighted?.code === code ? highlighted.nodes : code}</code>
      </pre>
    </div>
  );
}
