import type * as vscode from "vscode";
import type { Chat } from "../core/chat/chat";
import type { Note } from "../core/memory/store";
import type { Task } from "../core/tasks/task-record";
import type { Turn } from "../shared/transcript";
import type { ReviewTarget } from "./review/target";

/** The ids in `contributes.commands` of package.json, without the prefix `pillion.`. */
export const CONTRIBUTED_COMMAND_IDS = [
  "openChat",
  "newChat",
  "newChatTab",
  "moveChatToTab",
  "chatHistory",
  "findInChat",
  "exportChat",
  "renameChat",
  "forkChat",
  "deleteChat",
  "continueInTerminal",
  "stop",
  "addSelection",
  "addFile",
  "addTerminalOutput",
  "explain",
  "fixProblem",
  "answerRequest",
  "showWaiting",
  "setApprovals",
  "manageRules",
  "switchModel",
  "editFallbackModels",
  "compact",
  "showUsage",
  "reviewChanges",
  "reviewWorkspaceChanges",
  "keepAll",
  "keepWorkspaceChanges",
  "undoAll",
  "undoWorkspaceChanges",
  "keepFile",
  "undoFile",
  "keepHunk",
  "undoHunk",
  "commentOnHunk",
  "nextHunk",
  "previousHunk",
  "openChange",
  "delegateSelection",
  "delegateFiles",
  "openTask",
  "cancelTask",
  "retryTask",
  "followUpTask",
  "removeTask",
  "editInternPrompt",
  "installSkill",
  "showSharedContext",
  "createAgentsFile",
  "addRule",
  "shareWithClaude",
  "rememberSelection",
  "searchMemory",
  "toggleMemory",
  "openNote",
  "forgetNote",
  "connectAgentmemory",
  "disconnectAgentmemory",
  "wireAgentmemory",
  "browseAgents",
  "install",
  "locate",
  "signIn",
  "restartAgent",
  "reattachData",
  "checkSetup",
  "showLog",
] as const;

export type ContributedCommandId = (typeof CONTRIBUTED_COMMAND_IDS)[number];

/** Includes the commands that only Pillion's own code executes. They are not registered with VS Code. */
export type CommandId = ContributedCommandId | "showRequest" | "pickOption" | "rewind" | "undoRewind";

export type QualifiedCommandId = `pillion.${ContributedCommandId}`;

export type CommandHandlers = { [Id in CommandId]: (...args: CommandArguments<Id>) => unknown };

/** A union of tuples, so that an id of a union type is accepted only if the arguments fit each of its members. */
export type CommandInvocation = {
  [Id in CommandId]: [] extends CommandArguments<Id>
    ? [id: Id, args?: CommandArguments<Id>]
    : [id: Id, args: CommandArguments<Id>];
}[CommandId];

/** The argument that a code action passes to its command. */
export interface CodeActionTarget {
  uri: vscode.Uri;
  range: vscode.Range;
  task?: string;
}

export function isContributedCommandId(id: string): id is ContributedCommandId {
  return CONTRIBUTED_COMMAND_IDS.some((contributedId) => contributedId === id);
}

/** Returns the command that VS Code executes for a click on a tree item. */
export function createCommandReference<Id extends ContributedCommandId>(
  title: string,
  id: Id,
  args: CommandArguments<Id>,
): vscode.Command {
  return { title, command: `pillion.${id}`, arguments: args };
}

type CommandArguments<Id extends CommandId> = Id extends keyof CommandParameters ? CommandParameters[Id] : [];

/**
 * The parameters of each command that has any. VS Code's menus pass other values too, so a handler that a menu can
 * reach takes `unknown` and narrows it.
 */
interface CommandParameters {
  newChat: [agentId?: string];
  addFile: [uri?: vscode.Uri, selectedUris?: vscode.Uri[]];
  fixProblem: [target?: CodeActionTarget];
  showRequest: [chat: Chat, requestId: string];
  setApprovals: [chat?: Chat];
  switchModel: [chat?: Chat];
  pickOption: [chat: Chat, optionId: string];
  compact: [chat?: Chat];
  showUsage: [chat?: Chat];
  signIn: [chat?: Chat];
  reviewChanges: [scope?: Chat | ReviewTarget];
  keepAll: [scope?: Chat | ReviewTarget];
  undoAll: [scope?: Chat | ReviewTarget];
  openChange: [file: ReviewTarget];
  keepFile: [file?: ReviewTarget];
  undoFile: [file?: ReviewTarget];
  keepHunk: [hunk?: ReviewTarget];
  undoHunk: [hunk?: ReviewTarget];
  commentOnHunk: [hunk?: ReviewTarget];
  rewind: [chat: Chat, turn: Turn];
  undoRewind: [chat: Chat];
  delegateSelection: [target?: CodeActionTarget];
  delegateFiles: [uri?: vscode.Uri, selectedUris?: vscode.Uri[]];
  openTask: [task: Task];
  cancelTask: [task: Task];
  retryTask: [task: Pick<Task, "id">];
  followUpTask: [task: Task];
  removeTask: [task: Task];
  openNote: [note: Note];
  forgetNote: [note: Pick<Note, "id">, chat?: Chat];
}
