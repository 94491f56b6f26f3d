import Anser from "anser";
import { normalizeTerminalOutput } from "../../src/shared/text";

/** Renders terminal output with ANSI styles, in the theme's terminal colours. */
export function AnsiText({ text }: { text: string }) {
  return (
    <>
      {Anser.ansiToJson(normalizeTerminalOutput(text), { use_classes: true, remove_empty: true }).map(
        ({ content, fg, bg, fg_truecolor: rgb, decorations }) => (
          <span
            style={{
              color: rgb ? `rgb(${rgb})` : getThemeColor(fg),
              background: getThemeColor(bg),
              fontWeight: decorations.includes("bold") ? "bold" : undefined,
              fontStyle: decorations.includes("italic") ? "italic" : undefined,
              textDecoration: decorations.includes("underline") ? "underline" : undefined,
            }}
          >
            {content}
          </span>
        ),
      )}
    </>
  );
}

/**
 * Maps `ansi-bright-red` to `--vscode-terminal-ansiBrightRed`. Returns `undefined` for 256-colour and truecolor
 * classes.
 */
function getThemeColor(colorClass: string | null): string | undefined {
  if (!colorClass || /\d|truecolor/.test(colorClass)) {
    return undefined;
  }
  return `var(--vscode-terminal-${colorClass.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())})`;
}
