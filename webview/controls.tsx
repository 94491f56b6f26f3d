import { useSignal } from "@preact/signals";
import { t } from "@vscode/l10n";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { getRecoveryActionLabel } from "../src/shared/labels";
import { formatDisplayPath, escapeInvisibleCharacters } from "../src/shared/text";
import type { ErrorInfo, RecoveryAction } from "../src/shared/transcript";
import { expandedKeys, focusRequest, isAutoScrolling, host, roots, toggleRow } from "./store";

const COPIED_ICON_DURATION_MS = 1200;
/** The `keyCode` of a key event that an input method editor (IME) has processed. */
const IME_KEY_CODE = 229;

export function Icon({ name, spin = false }: { name: string; spin?: boolean }) {
  return <span class={`codicon codicon-${name}${spin ? " spin" : ""}`} aria-hidden="true" />;
}

export function IconButton({ icon, label, onClick }: { icon: string; label: string; onClick: () => unknown }) {
  return (
    <button type="button" class="icon-button" title={label} aria-label={label} onClick={() => void onClick()}>
      <Icon name={icon} />
    </button>
  );
}

export function Button({
  primary = false,
  onClick,
  children,
}: {
  primary?: boolean;
  onClick: () => unknown;
  children: ComponentChildren;
}) {
  return (
    <button type="button" class={primary ? "button primary" : "button"} onClick={() => void onClick()}>
      {children}
    </button>
  );
}

export function CopyButton({ label, getText }: { label: string; getText: () => string }) {
  const isCopied = useSignal(false);
  async function copyText() {
    await host.copyText(getText());
    isCopied.value = true;
    setTimeout(() => {
      isCopied.value = false;
    }, COPIED_ICON_DURATION_MS);
  }
  return <IconButton icon={isCopied.value ? "check" : "copy"} label={label} onClick={copyText} />;
}

/** A link without an `href`, so that the host decides what a click opens. */
export function Link({
  title,
  onOpen,
  children,
}: {
  title?: string;
  onOpen: () => unknown;
  children: ComponentChildren;
}) {
  return (
    <span
      class="link"
      role="link"
      tabIndex={0}
      title={title}
      onClick={() => void onOpen()}
      onKeyDown={({ key }) => {
        if (key === "Enter") {
          onOpen();
        }
      }}
    >
      {children}
    </span>
  );
}

/**
 * An expandable row. Its state is stored in `expandedKeys` under `id`, because rows outside the viewport are unmounted.
 */
export function Collapsible(props: {
  id: string;
  summary: ComponentChildren;
  trailingContent?: ComponentChildren;
  children?: () => ComponentChildren;
}) {
  const { id, summary, trailingContent, children } = props;
  const isExpanded = !!children && expandedKeys.value.has(id);
  const handleToggle = () => {
    // Expanding a row disables auto-scrolling.
    isAutoScrolling.value &&= isExpanded;
    toggleRow(id);
  };
  return (
    <div class="fold">
      <div class="disclosure-header">
        {children ? (
          <button type="button" class="disclosure-summary" aria-expanded={isExpanded} onClick={handleToggle}>
            {summary}
            <Icon name={isExpanded ? "chevron-down" : "chevron-right"} />
          </button>
        ) : (
          <div class="disclosure-summary">{summary}</div>
        )}
        {trailingContent}
      </div>
      {isExpanded && <div class="disclosure-body">{children()}</div>}
    </div>
  );
}

function RecoveryButtons({ actions = [] }: { actions?: RecoveryAction[] | undefined }) {
  if (!actions.length) {
    return null;
  }
  return (
    <div class="buttons">
      {actions.map((action, index) => (
        <Button key={action} primary={index === 0} onClick={() => host.runRecoveryAction(action)}>
          {getRecoveryActionLabel(action)}
        </Button>
      ))}
    </div>
  );
}

export function Notice({
  level,
  errorInfo,
  children,
}: {
  level: "info" | "warning" | "error";
  errorInfo: ErrorInfo;
  children?: ComponentChildren;
}) {
  return (
    <div class={`notice ${level}`}>
      <Icon name={level} />
      <div>
        <div>{errorInfo.message}</div>
        {errorInfo.detail && (
          <ScrollRegion class="notice-detail" label={t("Details")}>
            {errorInfo.detail}
          </ScrollRegion>
        )}
        <RecoveryButtons actions={errorInfo.remedies} />
        {children}
      </div>
    </div>
  );
}

/** A scrollable container. It is focusable, so that it can be scrolled by keyboard. */
export function ScrollRegion({
  label,
  class: className,
  children,
}: {
  label: string;
  class: string;
  children: ComponentChildren;
}) {
  return (
    <div class={className} tabIndex={0} role="group" aria-label={label}>
      {children}
    </div>
  );
}

/** A file path. On overflow it is truncated at the start, so that the file name remains visible. */
export function FilePath({ path }: { path: string }) {
  const label = escapeInvisibleCharacters(formatDisplayPath(path, roots.value ?? []));
  return (
    <span class="truncated path" title={label}>
      <bdi dir="ltr">{label}</bdi>
    </span>
  );
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  if (!added && !removed) {
    return null;
  }
  return (
    <span class="counts">
      <span class="added">+{added}</span> <span class="removed">−{removed}</span>
    </span>
  );
}

/**
 * Runs `focus` when the host requests the focus for `target`. The request can arrive after the user has moved on, for
 * example to a quick pick, which closes when it loses the focus. So it waits until the workbench focuses this webview.
 */
export function useFocusRequest(target: NonNullable<typeof focusRequest.value>["target"], focus: () => void): void {
  const request = focusRequest.value;
  useEffect(() => {
    if (request?.target !== target) {
      return undefined;
    }
    const applyRequest = () => {
      focusRequest.value = undefined;
      focus();
    };
    if (document.hasFocus()) {
      applyRequest();
      return undefined;
    }
    addEventListener("focus", applyRequest, { once: true });
    return () => removeEventListener("focus", applyRequest);
  }, [request]);
}

/** A ref callback for an element that replaces the button that the user just activated. */
export function focusOnMount(element: HTMLElement | null): void {
  element?.focus();
}

/** Tests whether `event` belongs to an IME composition, in which case it must not trigger a command. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === IME_KEY_CODE;
}
