/** One `Add File`, `Update File` or `Delete File` section of a patch. */
export interface PatchSection {
  operation: string;
  path: string;
  movePath?: string;
  hunks: PatchHunk[];
}

export interface PatchHunk {
  /** The text after `@@`: a line that precedes the hunk. */
  anchor: string;
  /** Each starts with a space, `+` or `-`. */
  lines: string[];
  isAtEnd: boolean;
}

export interface Patch {
  sections: PatchSection[];
  /** Set if the patch is malformed. `sections` still has every path that it names. */
  syntaxError: string | undefined;
}

/** Parses the patch format of OpenCode. The tool never gets `text` itself, only a patch generated from the result. */
export function parsePatch(text: string, resolvePath: (path: string) => string): Patch {
  const sections: PatchSection[] = [];
  const lines = text.split(/\r?\n/);
  const endIndex = lines.findLastIndex((line) => line.trim() === "*** End Patch");
  let syntaxError = endIndex < 0 ? "The last line must be '*** End Patch'." : undefined;
  for (const [index, line] of (endIndex < 0 ? lines : lines.slice(0, endIndex)).entries()) {
    const section = sections.at(-1);
    // Inside an update, a leading space marks a context line.
    const header = section?.operation === "Update" ? line : line.trimStart();
    const [, operation, name = ""] = /^\*\*\* (Add|Update|Delete) File:(.*)/s.exec(header) ?? [];
    if (operation) {
      sections.push({ operation, path: resolvePath(name.trim()), hunks: [] });
    } else if (section && !parseSectionLine(section, line, resolvePath)) {
      syntaxError ??= `Line ${index + 1} is not valid in a '${section.operation} File' section.`;
    }
  }
  return { sections, syntaxError: sections.length ? syntaxError : "It has no Add, Update or Delete File section." };
}

const MOVE_PREFIX = "*** Move to:";

/** Adds `line` to `section`. Returns `false` if it is not valid there. */
function parseSectionLine(section: PatchSection, line: string, resolvePath: (path: string) => string): boolean {
  const { operation, hunks } = section;
  const hunk = hunks.at(-1);
  const appendLine = (text: string) => {
    if (hunk) {
      hunk.lines.push(text);
    } else {
      hunks.push({ anchor: "", lines: [text], isAtEnd: false });
    }
  };
  if (operation === "Add" && line.startsWith("+")) {
    appendLine(line);
  } else if (operation !== "Update") {
    return !line.trim();
  } else if (line.startsWith(MOVE_PREFIX) && !hunk && !section.movePath) {
    section.movePath = resolvePath(line.slice(MOVE_PREFIX.length).trim());
  } else if (line.startsWith("@@")) {
    hunks.push({ anchor: line.slice(2).trim(), lines: [], isAtEnd: false });
  } else if (line.trimEnd() === "*** End of File") {
    if (hunk) {
      hunk.isAtEnd = true;
    }
  } else if (/^[ +-]/.test(line)) {
    appendLine(line);
  } else if (line) {
    return false;
  } else if (hunk) {
    appendLine(" ");
  }
  return true;
}
