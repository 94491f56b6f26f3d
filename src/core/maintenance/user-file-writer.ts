import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { addRule, getClaudeFile, getRuleFile, shareRulesWithClaude } from "../instructions/rule-editing";
import type { EditorIntegration } from "../base/editor-integration";
import { INTERN_PROMPT, findProjectPromptFile, PROMPT_FILE } from "../tasks/intern-role";
import { getSkillFile, installSkill, type Installation } from "../tasks/skill";
import { getMcpConfigPaths, updateMcpConfig, type ConfigUpdateResult } from "../opencode/mcp-config";
import type { ChangeTracker } from "../review/change-tracker";

/** Performs Pillion's own writes to the user's files, so that none is attributed to a running command. */
export class UserFileWriter {
  constructor(private readonly services: { tracker: ChangeTracker; editor: EditorIntegration | undefined }) {}

  addRule(root: string, rule: string): Promise<string> {
    return this.#runWrite([getRuleFile(root)], () => addRule(root, rule));
  }

  shareWithClaude(agentsFile: string, root: string): Promise<{ file: string; changed: boolean }> {
    return this.#runWrite([getClaudeFile(root)], () => shareRulesWithClaude(agentsFile, root));
  }

  installSkill(baseDirectory: string, installation: Installation, { overwrite = false } = {}): Promise<string> {
    return this.#runWrite([getSkillFile(baseDirectory)], () =>
      installSkill(baseDirectory, installation, { overwrite }),
    );
  }

  /** Returns the project's prompt file for the intern, which is created with the default prompt if there is none. */
  async ensureInternPrompt(root: string): Promise<string> {
    const existingFile = findProjectPromptFile(root);
    if (existingFile) {
      return existingFile;
    }
    const file = join(root, PROMPT_FILE);
    await this.#runWrite([file], () => {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, INTERN_PROMPT, { flag: "wx" });
    });
    return file;
  }

  /** OpenCode's config directory can be inside the workspace, as in a repository of dotfiles. */
  updateMcpConfig(
    env: NodeJS.ProcessEnv,
    options: { server: boolean; guideline: boolean },
  ): Promise<ConfigUpdateResult> {
    const timestamp = Date.now();
    return this.#runWrite(getMcpConfigPaths(env, timestamp), () => updateMcpConfig(env, options, timestamp));
  }

  async #runWrite<Result>(paths: string[], job: () => Result): Promise<Result> {
    const { editor, tracker } = this.services;
    await editor?.saveDirtyBuffers(paths);
    return tracker.runUserOperation(paths, async () => job());
  }
}
