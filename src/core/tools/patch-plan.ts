import type { FileChange } from "./action";
import { resolveSymlinks } from "../base/paths";
import { applyHunks, formatContextLine, formatHunks, splitLines, splitOutputLines } from "./patch-hunks";
import type { Patch, PatchSection } from "./patch-parser";
import { isSecretPath } from "./secret-content";
import {
  assertWritable,
  createWriteError,
  preserveEncoding,
  readDisplayText,
  readEditableText,
  splitBom,
  type UnsavedTextReader,
} from "./text-file";
import type { WriteBehavior } from "./write-behavior";
import type { WritePlan } from "./action";

/**
 * Plans a call of `patch`. The planned patch has absolute paths, one section per file, and hunks that match verbatim,
 * so it does not depend on the differences between the parsers and matchers of OpenCode 1.x and 2.x.
 */
export async function planPatch(
  { sections, syntaxError }: Patch,
  behavior: WriteBehavior,
  getUnsavedText?: UnsavedTextReader,
): Promise<WritePlan> {
  if (syntaxError) {
    throw createWriteError(`patchText is not a valid patch. ${syntaxError}`);
  }
  const plans: FilePlan[] = [];
  for (const [path, fileSections] of await groupSections(sections)) {
    plans.push(await planFile(path, fileSections, behavior, getUnsavedText));
  }
  const changes = plans.flatMap((plan) => plan.changes);
  if (!changes.length) {
    throw createWriteError("The patch changes nothing.");
  }
  const lines = plans
    .flatMap((plan) => plan.lines)
    .map((line) => (behavior.stripsPatchCarriageReturn && line.endsWith("\r") ? `${line}\r` : line));
  return { changes, input: { patchText: `*** Begin Patch\n${lines.join("\n")}\n*** End Patch` } };
}

interface FilePlan {
  changes: FileChange[];
  /** The lines of the planned patch for this file. */
  lines: string[];
}

/** Groups `sections` by path. Throws if one file has two spellings, or is moved and also has another section. */
async function groupSections(sections: PatchSection[]): Promise<Map<string, PatchSection[]>> {
  const groups = new Map<string, PatchSection[]>();
  const sectionsByRealPath = new Map<string, PatchSection>();
  for (const section of sections) {
    for (const path of new Set([section.path, section.movePath ?? section.path])) {
      const realPath = await resolveSymlinks(path);
      const previousSection = sectionsByRealPath.get(realPath);
      if (previousSection && (previousSection.path !== path || previousSection.movePath || section.movePath)) {
        throw createWriteError(`The patch refers to ${path} twice, through a move or a link. Send separate patches.`);
      }
      sectionsByRealPath.set(realPath, section);
    }
    const group = groups.get(section.path) ?? [];
    group.push(section);
    groups.set(section.path, group);
  }
  return groups;
}

async function planFile(
  path: string,
  sections: PatchSection[],
  behavior: WriteBehavior,
  getUnsavedText?: UnsavedTextReader,
): Promise<FilePlan> {
  const isDeleted = sections.at(-1)?.operation === "Delete";
  const readCurrentText = isDeleted ? readDisplayText : readEditableText;
  const before = await readCurrentText(path, getUnsavedText);
  const after = applySections(path, before, sections);
  const targetPath = sections[0]?.movePath ?? path;
  if (before === after && targetPath === path) {
    return { changes: [], lines: [] };
  }
  const changes: FileChange[] = [{ path, before, after: targetPath === path ? after : null }];
  if (after === null) {
    return { changes, lines: [`*** Delete File: ${path}`] };
  }
  assertWritable(path, after);
  if (targetPath !== path) {
    changes.push({ path: targetPath, before: await readDisplayText(targetPath, getUnsavedText), after });
  }
  if (!before || sections.some(({ operation }) => operation === "Add")) {
    return { changes, lines: formatAddition(path, targetPath, after) };
  }
  assertWritable(path, before);
  const quotedLines = new Set(
    sections.flatMap(({ hunks }) =>
      hunks.flatMap(({ anchor, lines }) => [anchor, ...lines.map((line) => line.slice(1).trim())]),
    ),
  );
  const isQuoted = (line: string) => quotedLines.has(line.trim());
  const oldBody = splitBom(before).body;
  if (splitBom(before).bom !== splitBom(after).bom) {
    throw createWriteError(`The patch adds a byte order mark to ${path}. Use a command for that.`);
  }
  const hunkLines = formatHunks(oldBody, splitBom(after).body, isQuoted);
  // 1.x stores the planned arguments in the model's history.
  if (isSecretPath(path) && hunkLines.some((line) => line !== "@@" && !isQuoted(line.slice(1)))) {
    throw createWriteError(`A hunk for ${path} has too little context. Give each hunk the lines before and after it.`);
  }
  const headerLines = [`*** Update File: ${path}`, ...(targetPath === path ? [] : [`*** Move to: ${targetPath}`])];
  const [firstLine] = splitLines(oldBody);
  if (!hunkLines.length && behavior.requiresPatchHunk && firstLine !== undefined) {
    hunkLines.push("@@", ...formatContextLine(firstLine));
  }
  return { changes, lines: [...headerLines, ...hunkLines] };
}

/** Returns the text of `path` after `sections`, or `null` if they delete it. */
function applySections(path: string, before: string | null, sections: PatchSection[]): string | null {
  let text = before;
  for (const { operation, hunks } of sections) {
    if (operation === "Add") {
      const content = hunks.flatMap(({ lines }) => lines.map((line) => line.slice(1))).join("\n");
      text = preserveEncoding(!content || content.endsWith("\n") ? content : `${content}\n`, before);
    } else if (text === null) {
      throw createWriteError(`${path} does not exist.`);
    } else if (operation === "Delete") {
      text = null;
    } else {
      const { bom, body } = splitBom(text);
      text = bom + applyHunks(path, body, hunks);
    }
  }
  // The tool ends any content with a line ending, even a lone BOM.
  return text && !splitBom(text).body && sections.some(({ operation }) => operation === "Add") ? "" : text;
}

function formatAddition(path: string, targetPath: string, text: string): string[] {
  return [
    `*** Add File: ${targetPath}`,
    ...splitOutputLines(text).map((line) => `+${line}`),
    ...(targetPath === path ? [] : [`*** Delete File: ${path}`]),
  ];
}
