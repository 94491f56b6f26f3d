import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { findRuleFile } from "./sources";
import { appendTextBlock } from "../base/text-file";

export function getRuleFile(root: string): string {
  // Prefer an existing CLAUDE.md to a new AGENTS.md, which would take precedence and disable its rules.
  return findRuleFile(root, "AGENTS.md") ?? findRuleFile(root, "CLAUDE.md") ?? join(root, "AGENTS.md");
}

export function getClaudeFile(root: string): string {
  return findRuleFile(root, "CLAUDE.md") ?? join(root, "CLAUDE.md");
}

/** Appends `rule` to the project's rule file, and returns that file's path. */
export function addRule(root: string, rule: string): string {
  const file = getRuleFile(root);
  appendTextBlock(file, rule.includes("\n") ? rule : `- ${rule}`);
  return file;
}

/**
 * Imports `agentsFile` in CLAUDE.md so that Claude Code reads it. Returns CLAUDE.md's path and whether it was modified.
 */
export function shareRulesWithClaude(agentsFile: string, root: string): { file: string; changed: boolean } {
  const file = getClaudeFile(root);
  const importLine = `@${basename(agentsFile)}`;
  const isShared =
    existsSync(file) &&
    (realpathSync(file) === realpathSync(agentsFile) ||
      readFileSync(file, "utf8")
        .split(/\s+/)
        .some((token) => token.replace("@./", "@") === importLine));
  if (!isShared) {
    appendTextBlock(file, importLine);
  }
  return { file, changed: !isShared };
}
