import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import * as z from "zod";
import type { Chat } from "../../core/chat/chat";
import { findTurn } from "../../core/chat/rewind";
import { findInChat } from "../../core/chat/search";
import { PillionError, getErrorMessage } from "../../core/base/errors";
import { MAX_TEXT_BYTES, PANEL_COMMANDS, type HostApi, type PanelSnapshot } from "../../shared/protocol";
import { getUserMessage, RECOVERY_ACTIONS } from "../../shared/transcript";
import { runRecoveryAction } from "../notify";
import type { Services } from "../services";
import type { ActiveFileTracker } from "./active-file";
import { createDataAttachment, createFileAttachment } from "./attachments";
import type { MentionProvider } from "./mentions";
import { insertAtCursor, openFile, openLink } from "./open";
import { runBuiltInCommand } from "./slash";
import { getChatTraits } from "../../core/chat/chat-kinds";

export interface HostApiServices extends Pick<Services, "workspace" | "documents" | "executeCommand" | "showError"> {
  activeFile: ActiveFileTracker;
  mentions: MentionProvider;
  /** Called for each edit of a composer's draft. */
  recordTyping(): void;
}

/** The panel whose webview makes the calls. */
interface CallingPanel {
  readonly chat: Chat | undefined;
  createSnapshot(): PanelSnapshot;
  /** Makes this panel's chat the current chat. */
  activate(): void;
}

type Handlers = {
  [Name in keyof HostApi]: (
    ...args: Parameters<HostApi[Name]>
  ) => ReturnType<HostApi[Name]> | Promise<ReturnType<HostApi[Name]>>;
};

/** Creates the host side of the webview RPC. Arguments are validated against `ARGUMENT_SCHEMAS`. */
export function createHostApi(services: HostApiServices, panel: CallingPanel): HostApi {
  const { workspace, activeFile, mentions, executeCommand } = services;
  const getChat = (): Chat => {
    if (!panel.chat) {
      throw new PillionError("bad-input", t("No chat is open here."));
    }
    return panel.chat;
  };
  /** Returns the error message to the composer, which keeps the draft. */
  const catchErrorMessage = (operation: () => Promise<void>) => operation().then(() => undefined, getErrorMessage);
  const handlers: Handlers = {
    getSnapshot: () => panel.createSnapshot(),
    loadPreviousPage: (cursor, isLargePage) =>
      getChat().transcript.log.readPage(cursor, isLargePage ? LARGE_PAGE_TURN_COUNT : undefined),
    notifyFocused: () => panel.activate(),
    setDraft(text) {
      services.recordTyping();
      getChat().outbox.setDraft(text);
    },
    sendMessage: (text, interrupt) => catchErrorMessage(() => sendMessage(services, getChat(), text, interrupt)),
    stopTurn: () => getChat().cancel(),
    updateQueuedMessage: (id, action) => changeQueuedMessage(getChat(), id, action),
    addAttachment: (item) =>
      catchErrorMessage(async () => {
        const { files, outbox } = getChat();
        if (item.kind === "data") {
          outbox.addAttachment(createDataAttachment(files, item.name, item.mime, Buffer.from(item.base64, "base64")));
        } else if (item.kind === "mention") {
          outbox.addAttachment(await mentions.createAttachment(item.id, files));
        } else {
          // In a remote window, the Explorer supplies `vscode-remote:` URIs, and the extension host uses `file:`.
          outbox.addAttachment(
            await createFileAttachment(files, vscode.Uri.parse(item.uri).with({ scheme: "file", authority: "" })),
          );
        }
      }),
    removeAttachment: (id) => getChat().outbox.removeAttachment(id),
    searchMentions: (query) => mentions.search(query),
    getPromptHistory() {
      const otherChats = workspace.chats
        .list()
        .filter(({ id, record }) => id !== getChat().id && getChatTraits(record).isInteractive)
        .slice(0, PROMPT_HISTORY_CHAT_COUNT);
      const pages = [getChat().transcript.log, ...otherChats.map(({ id }) => workspace.chats.getChatLog(id))].map(
        (log) => log.readPage(undefined, PROMPT_HISTORY_TURN_COUNT),
      );
      return [
        ...new Set(pages.flatMap(({ turns }) => turns.reverse().flatMap((turn) => getUserMessage(turn)?.text || []))),
      ];
    },
    answerRequest: (id, answer) => getChat().controller.requests.submitAnswer(id, answer),
    answerRequests: (ids, type) => getChat().controller.requests.submitBatchAnswer(ids, type),
    selectRequest: (id) => getChat().controller.requests.selectRequest(id),
    saveDraftValues: (id, values) => getChat().controller.requests.saveDraftValues(id, values),
    showRequest: (id) => void executeCommand("showRequest", [getChat(), id]),
    runRecoveryAction: (recoveryAction) =>
      void (recoveryAction === "newChat"
        ? executeCommand("newChat")
        : runRecoveryAction(services, recoveryAction, getChat())),
    executeCommand(command) {
      if (command === "toggleActiveFile") {
        activeFile.toggle();
      } else if (command === "resumeQueue") {
        getChat().resumeQueue();
      } else if (command === "chatHistory") {
        void executeCommand(command);
      } else {
        void executeCommand(command, [getChat()]);
      }
    },
    pickOption: (id) => void executeCommand("pickOption", [getChat(), id]),
    openFile: (path, line) => openFile(services, path, line),
    openLink,
    async openStoredFile(name) {
      const { files } = getChat();
      if (name.endsWith(".txt")) {
        await services.documents.showDocument(t("Whole text"), name, () => files.readFile(name).toString());
      } else {
        await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(files.getFilePath(name)));
      }
    },
    openChange: (path) => void executeCommand("openChange", [{ reviewId: getChat().id, path }]),
    copyText: async (text) => vscode.env.clipboard.writeText(text),
    insertText: insertAtCursor,
    async runTurnAction(id, action) {
      const turn = findTurn(getChat(), id);
      const message = turn && getUserMessage(turn);
      if (action === "rewind" && turn) {
        void executeCommand("rewind", [getChat(), turn]);
      } else if (message) {
        getChat().submit(message);
      }
    },
    forgetNote: (noteId) => void executeCommand("forgetNote", [{ id: noteId }, getChat()]),
    findTurnIds: (text) => findInChat(getChat().transcript.log, text),
  };
  const validatedHandlers = Object.entries(handlers).map(([name, handler]) => {
    const schema: z.ZodType<unknown[]> = ARGUMENT_SCHEMAS[name as keyof HostApi];
    return [
      name,
      (...args: unknown[]) => (handler as (...parsedArgs: unknown[]) => unknown)(...schema.parse(args)),
    ] as const;
  });
  return Object.assign(Object.create(null), Object.fromEntries(validatedHandlers)) as HostApi;
}

async function sendMessage(services: HostApiServices, chat: Chat, text: string, interrupt: boolean): Promise<void> {
  const { outbox, record, controller } = chat;
  outbox.setDraft(text);
  if (text.length > MAX_TEXT_BYTES) {
    throw new PillionError("bad-input", t("A message can be at most 1 MB. Put the text in a file instead."));
  }
  if (await runBuiltInCommand(services, chat, text)) {
    return record.draft === text ? outbox.setDraft("") : undefined;
  }
  if (!text.trim() && !record.attachments.length) {
    return;
  }
  const { optionController } = controller;
  if (!optionController.supportsImages && record.attachments.some(({ kind }) => kind === "image")) {
    throw new PillionError(
      "bad-input",
      t(
        "{0} takes no images. Remove the image or switch the model.",
        optionController.getModelLabel(optionController.nextModel) || chat.agentName,
      ),
    );
  }
  const activeFileAttachments = text.startsWith("/") ? [] : services.activeFile.createAttachments(chat);
  chat.submit({ text, attachments: [...record.attachments, ...activeFileAttachments] }, { interrupt });
  outbox.clearDraft();
}

function changeQueuedMessage(chat: Chat, id: string, action: "edit" | "remove" | "now"): void {
  if (action === "now") {
    chat.sendQueued(id);
    return;
  }
  const message = chat.outbox.removeMessage(id);
  if (message && action === "edit") {
    chat.outbox.restoreToDraft(message);
  }
}

const LARGE_PAGE_TURN_COUNT = 500;
/** The number of other chats that the prompt history includes. */
const PROMPT_HISTORY_CHAT_COUNT = 3;
const PROMPT_HISTORY_TURN_COUNT = 50;

const STRING_SCHEMA = z.string();
const NO_ARGUMENTS = z.tuple([]);
const FIELD_VALUES_SCHEMA = z.record(
  STRING_SCHEMA,
  z.union([STRING_SCHEMA, z.number(), z.boolean(), z.array(STRING_SCHEMA)]),
);
const ARGUMENT_SCHEMAS: { [Name in keyof HostApi]: z.ZodType<Parameters<HostApi[Name]>> } = {
  getSnapshot: NO_ARGUMENTS,
  loadPreviousPage: z.tuple([z.int().min(0), z.boolean()]),
  notifyFocused: NO_ARGUMENTS,
  setDraft: z.tuple([STRING_SCHEMA]),
  sendMessage: z.tuple([STRING_SCHEMA, z.boolean()]),
  stopTurn: NO_ARGUMENTS,
  updateQueuedMessage: z.tuple([STRING_SCHEMA, z.enum(["edit", "remove", "now"])]),
  addAttachment: z.tuple([
    z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("mention"), id: STRING_SCHEMA }),
      z.object({ kind: z.literal("uri"), uri: STRING_SCHEMA.regex(/^(file|vscode-remote):/) }),
      z.object({ kind: z.literal("data"), name: STRING_SCHEMA, mime: STRING_SCHEMA, base64: STRING_SCHEMA }),
    ]),
  ]),
  removeAttachment: z.tuple([STRING_SCHEMA]),
  searchMentions: z.tuple([STRING_SCHEMA.max(500)]),
  getPromptHistory: NO_ARGUMENTS,
  answerRequest: z.tuple([
    STRING_SCHEMA,
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("allow") }),
      z.object({
        type: z.literal("always"),
        scope: z.int(),
        duration: z.enum(["chat", "workspace"]).optional(),
        text: STRING_SCHEMA.optional(),
      }),
      z.object({ type: z.literal("alternative") }),
      z.object({ type: z.literal("enableSandbox") }),
      z.object({ type: z.literal("reject"), reason: STRING_SCHEMA.optional() }),
      z.object({ type: z.literal("values"), values: FIELD_VALUES_SCHEMA }),
      z.object({ type: z.literal("skip") }),
    ]),
  ]),
  answerRequests: z.tuple([z.array(STRING_SCHEMA), z.enum(["allow", "reject"])]),
  selectRequest: z.tuple([STRING_SCHEMA]),
  saveDraftValues: z.tuple([STRING_SCHEMA, FIELD_VALUES_SCHEMA]),
  showRequest: z.tuple([STRING_SCHEMA]),
  runRecoveryAction: z.tuple([z.enum(RECOVERY_ACTIONS)]),
  executeCommand: z.tuple([z.enum(PANEL_COMMANDS)]),
  pickOption: z.tuple([STRING_SCHEMA]),
  openFile: z.tuple([STRING_SCHEMA.max(4096), z.int().nullable()]),
  openLink: z.tuple([STRING_SCHEMA]),
  openStoredFile: z.tuple([STRING_SCHEMA]),
  openChange: z.tuple([STRING_SCHEMA]),
  copyText: z.tuple([STRING_SCHEMA]),
  insertText: z.tuple([STRING_SCHEMA]),
  runTurnAction: z.tuple([STRING_SCHEMA, z.enum(["rewind", "retry"])]),
  forgetNote: z.tuple([STRING_SCHEMA]),
  findTurnIds: z.tuple([STRING_SCHEMA.min(1)]),
};
