import { t } from "@vscode/l10n";
import { homedir } from "node:os";
import * as vscode from "vscode";
import { tryReadTextFile } from "../../core/base/text-file";
import {
  listInstructionSources,
  listConventionalSources,
  findRuleFile,
  getSkillName,
  type InstructionSource,
} from "../../core/instructions/sources";
import { getErrorCode, PillionError, getErrorMessage } from "../../core/base/errors";
import type { Installation } from "../../core/tasks/skill";
import { formatDisplayPath, estimateTokens, formatCodeBlock, formatTokens } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers, CommandInvocation } from "../command-map";
import {
  confirmAction,
  escapeLinksAndIcons,
  showNotification,
  pickAction,
  createSeparator,
  type ActionRow,
} from "../notify";
import type { Services } from "../services";

/** Returns the commands for the files that agents share: rules, skills and the intern's prompt. */
export function createContextCommands(
  services: Pick<Services, "workspace" | "executeCommand" | "showError"> & { panels: PanelManager },
) {
  const { workspace, panels, executeCommand } = services;
  const { userWrites } = workspace;
  const openDocument = (path: string) => vscode.window.showTextDocument(vscode.Uri.file(path));
  const getActiveRoot = () => {
    const uri = vscode.window.activeTextEditor?.document.uri;
    return (uri && vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath) ?? workspace.root;
  };

  function createSourceRow(source: InstructionSource): ActionRow {
    const tokens = t("~{0} tokens", formatTokens(estimateTokens(tryReadTextFile(source.path) ?? "")));
    const path = formatDisplayPath(source.path, workspace.roots);
    const notes = [tokens, source.isInjected && t("added by Pillion"), source.kind === "skill" && path];
    return {
      label: escapeLinksAndIcons(source.kind === "skill" ? getSkillName(source) : path),
      description: escapeLinksAndIcons(notes.filter(Boolean).join(" · ")),
      run: () => openDocument(source.path),
    };
  }

  async function installSkillWithConfirmation(baseDirectory: string): Promise<void> {
    let file: string;
    try {
      file = await userWrites.installSkill(baseDirectory, getInstallation(services));
    } catch (error) {
      if (getErrorCode(error) !== "file-exists") {
        throw error;
      }
      if (!(await confirmAction(t("Replace the skill?"), getErrorMessage(error), t("Replace")))) {
        return;
      }
      file = await userWrites.installSkill(baseDirectory, getInstallation(services), { overwrite: true });
    }
    showNotification(services, "info", t("Claude Code can now delegate to the intern."), {
      [t("Open")]: () => openDocument(file),
    });
  }

  return {
    async showSharedContext() {
      const { record, state } = panels.currentChat;
      const agent = state.hasPreToolHook
        ? await workspace.pool.getAgent(workspace.agents.getLaunchConfig(record.agent), workspace.root)
        : undefined;
      const sources = agent
        ? listInstructionSources(
            { roots: workspace.roots, env: agent.env, dialect: agent.dialect },
            await panels.mentions.listFiles(),
          )
        : listConventionalSources(record.agent, workspace.root);
      const groupLabels = {
        global: t("Yours, always"),
        project: t("The project's, always"),
        instructions: t("From `instructions`, always"),
        nested: t("When a file below it is read"),
        skill: t("Skills, when used"),
      };
      const rows = Object.entries(groupLabels).flatMap(([kind, name]) => [
        createSeparator(name),
        ...(sources ?? []).filter((source) => source.kind === kind).map(createSourceRow),
      ]);
      const createActionRow = (icon: string, label: string, ...invocation: CommandInvocation) => ({
        label: `$(${icon}) ${label}`,
        run: () => executeCommand(...invocation),
      });
      const agentsFileAction = findRuleFile(workspace.root, "AGENTS.md")
        ? createActionRow("link", t("Share AGENTS.md with Claude Code"), "shareWithClaude")
        : createActionRow("new-file", t("Create AGENTS.md"), "createAgentsFile");
      const title = sources
        ? t("What {0} reads here", state.agentName)
        : t("Pillion does not know what {0} reads", state.agentName);
      await pickAction(title, [
        ...rows,
        createSeparator(""),
        agentsFileAction,
        createActionRow("add", t("Add a Rule"), "addRule"),
      ]);
    },

    async createAgentsFile() {
      const chat =
        panels.currentChat.state.hasPreToolHook && panels.currentChat.traits.isInteractive
          ? panels.currentChat
          : workspace.chats.get(panels.createChat("opencode"));
      chat.submit({ text: "/init", attachments: [] });
      await panels.revealChat(chat.id);
    },

    async addRule() {
      const editor = vscode.window.activeTextEditor;
      const selectedText = editor?.document.getText(editor.selection) ?? "";
      const prompt = selectedText
        ? t("The selection is added below these words.")
        : t("Every agent in this project will follow it.");
      const ruleText = await vscode.window.showInputBox({ title: t("Add a rule to AGENTS.md"), prompt });
      if (ruleText === undefined || !(ruleText.trim() || selectedText)) {
        return;
      }
      const rule = selectedText
        ? `${ruleText}\n\n${formatCodeBlock(selectedText, editor?.document.languageId)}`
        : ruleText;
      await openDocument(await userWrites.addRule(getActiveRoot(), rule.trim()));
    },

    async shareWithClaude() {
      const root = getActiveRoot();
      const agentsFile = findRuleFile(root, "AGENTS.md");
      if (!agentsFile) {
        throw new PillionError("bad-input", t("This project has no AGENTS.md yet. Create one first."));
      }
      const { file, changed } = await userWrites.shareWithClaude(agentsFile, root);
      showNotification(
        services,
        "info",
        changed ? t("CLAUDE.md now imports AGENTS.md.") : t("CLAUDE.md already imports AGENTS.md."),
        { [t("Open")]: () => openDocument(file) },
      );
    },

    async editInternPrompt() {
      await openDocument(await userWrites.ensureInternPrompt(workspace.root));
    },

    installSkill: () =>
      pickAction(t("Install the Claude Code skill"), [
        {
          label: t("For this project"),
          description: ".claude/skills",
          run: () => installSkillWithConfirmation(getActiveRoot()),
        },
        {
          label: t("For all my projects"),
          description: "~/.claude/skills",
          run: () => installSkillWithConfirmation(homedir()),
        },
      ]),
  } satisfies Partial<CommandHandlers>;
}

export function getInstallation({ workspace }: Pick<Services, "workspace">): Installation {
  return {
    dataDirectory: workspace.dataDirectory,
    distDirectory: workspace.options.distDirectory,
    version: PILLION_VERSION,
    homeDirectory: homedir(),
  };
}
