import { t } from "@vscode/l10n";
import type { Chat } from "../../core/chat/chat";
import type { SlashCommand } from "../../shared/protocol";
import type { Services } from "../services";

type SlashCommandId = "newChat" | "chatHistory" | "switchModel" | "reviewChanges" | "showUsage" | "exportChat";

/** Returns the built-in slash commands, followed by the `agentCommands` that they do not shadow. */
export function mergeBuiltInCommands(agentCommands: SlashCommand[]): SlashCommand[] {
  const builtInCommands = Object.entries(getBuiltInCommands()).map(([name, { description }]) => ({
    name,
    description,
  }));
  return [
    ...builtInCommands,
    ...agentCommands.filter(({ name }) => !builtInCommands.some((command) => command.name === name)),
  ];
}

/** Executes `text` if it is a built-in slash command, and returns whether it was. */
export async function runBuiltInCommand(
  services: Pick<Services, "executeCommand">,
  chat: Chat,
  text: string,
): Promise<boolean> {
  const [, name = "", argumentText = ""] = /^\/(\w+)(?:\s+([^]*))?$/.exec(text.trim()) ?? [];
  const id = new Map(Object.entries(getBuiltInCommands())).get(name)?.id;
  if (name === "remember" || name === "recall") {
    await chat.contextProvider.runMemoryCommand(name, argumentText);
  } else if (id && !argumentText) {
    void services.executeCommand(id);
  } else {
    return false;
  }
  return true;
}

function getBuiltInCommands(): Record<string, { description: string; id?: SlashCommandId }> {
  return {
    new: { description: t("Start a new chat"), id: "newChat" },
    history: { description: t("Open an earlier chat"), id: "chatHistory" },
    model: { description: t("Switch the model"), id: "switchModel" },
    changes: { description: t("Review the pending changes"), id: "reviewChanges" },
    usage: { description: t("Show tokens, cost and plan use"), id: "showUsage" },
    export: { description: t("Export this chat as Markdown"), id: "exportChat" },
    remember: { description: t("Save a note for later chats") },
    recall: { description: t("Search notes and earlier chats") },
  };
}
