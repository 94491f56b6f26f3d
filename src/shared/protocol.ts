import type { RequestAnswer, PendingRequest, FieldValues } from "./requests";
import type { Attachment, ErrorInfo, RecoveryAction, TokenUsage, TranscriptEvent, Turn } from "./transcript";

/** RPC methods that the webview calls on the extension host. The host validates every argument. */
export interface HostApi {
  getSnapshot(): PanelSnapshot;
  /** Returns the page of turns that ends at `cursor`. */
  loadPreviousPage(cursor: number, isLargePage: boolean): TurnPage;
  notifyFocused(): void;
  setDraft(text: string): void;
  /** Returns an error message if the message is rejected, in which case the draft is retained. */
  sendMessage(text: string, interrupt: boolean): string | undefined;
  stopTurn(): void;
  updateQueuedMessage(id: string, action: "edit" | "remove" | "now"): void;
  addAttachment(item: AttachmentSource): string | undefined;
  removeAttachment(id: string): void;
  searchMentions(query: string): Mention[];
  getPromptHistory(): string[];
  /** Returns a validation error if `answer` is invalid. */
  answerRequest(id: string, answer: RequestAnswer): string | undefined;
  /** Gives each of the permission requests `ids` that is still pending the same answer. */
  answerRequests(ids: string[], type: "allow" | "reject"): void;
  /** Makes the card and the native dialog show the request `id`. */
  selectRequest(id: string): void;
  saveDraftValues(id: string, values: FieldValues): void;
  showRequest(id: string): void;
  runRecoveryAction(remedy: RecoveryAction): void;
  executeCommand(command: PanelCommand): void;
  pickOption(id: string): void;
  openFile(path: string, line: number | null): void;
  openLink(url: string): void;
  openStoredFile(name: string): void;
  openChange(path: string): void;
  copyText(text: string): void;
  insertText(text: string): void;
  runTurnAction(id: string, action: "rewind" | "retry"): void;
  forgetNote(noteId: string): void;
  /** Returns the ids of the turns that contain `text`, oldest first. */
  findTurnIds(text: string): string[];
}

/** RPC methods that the extension host calls on the webview. */
export interface ViewApi {
  applyBatch(batch: UpdateBatch): void;
  /** Makes the view load a new snapshot, because it shows another chat or its chat was modified externally. */
  reset(): void;
  focus(target: "composer" | "request" | "find"): void;
}

export const PANEL_COMMANDS = [
  "setApprovals",
  "showUsage",
  "reviewChanges",
  "keepAll",
  "undoAll",
  "toggleActiveFile",
  "resumeQueue",
  "chatHistory",
] as const;
export type PanelCommand = (typeof PANEL_COMMANDS)[number];

export type AttachmentSource =
  | { kind: "mention"; id: string }
  | { kind: "uri"; uri: string }
  | { kind: "data"; name: string; mime: string; base64: string };

export const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
export const MAX_TEXT_BYTES = 1024 * 1024;

export interface Mention {
  id: string;
  icon: string;
  label: string;
  description: string;
}

/** The `TurnPage.cursor` of the page that starts with the first turn. */
export const NO_PREVIOUS_PAGE = 0;

export interface TurnPage {
  turns: Turn[];
  /** The position at which the previous page ends, or `NO_PREVIOUS_PAGE`. */
  cursor: number;
}

export type PanelSnapshot =
  | ({ type: "chat"; seq: number; state: PanelState; draft: string } & TurnPage)
  | { type: "unavailable"; problem: ErrorInfo };

export interface UpdateBatch {
  seq: number;
  events: TranscriptEvent[];
  /** The fields that changed. */
  state?: Partial<PanelState>;
  /** Set when the host, rather than the user, changed the draft. */
  draft?: string;
}

export interface PanelState extends ChatState {
  changes: { path: string; added: number; removed: number }[];
  activeFile: { label: string; on: boolean } | null;
  /** A line of text supplied by the launcher, such as the demo's label. */
  banner: string | null;
}

export interface ChatState {
  id: string;
  title: string;
  agentName: string;
  roots: string[];
  phase: ChatPhase;
  /** True while a message is being sent or answered. `phase` can be "starting" while this is false. */
  isBusy: boolean;
  /** True if the chat is an intern task, which has a separate approval policy. */
  isTask: boolean;
  waitReason: WaitReason | null;
  problem: ErrorInfo | null;
  /** True if another window or process holds the chat's lock. */
  readOnly: boolean;
  options: DisplayOption[];
  context: ContextUsage | null;
  totalUsage: TokenUsage;
  requests: PendingRequest[];
  /** The id of the request that the card and the native dialog show. */
  currentRequestId: string | null;
  attachments: Attachment[];
  queue: ChatMessage[];
  queuePaused: boolean;
  approvals: ApprovalLevel;
  /**
   * True if Pillion authorizes every tool call before it runs. Otherwise the agent decides when to request permission.
   */
  hasPreToolHook: boolean;
  canCompact: boolean;
  commands: SlashCommand[];
}

export type ChatPhase = "idle" | "starting" | "working" | "stopping";
export const APPROVAL_LEVELS = ["ask", "acceptEdits", "sandbox", "auto"] as const;
export type ApprovalLevel = (typeof APPROVAL_LEVELS)[number];

/** The reason that a running turn makes no progress. */
export type WaitReason =
  | { kind: "retry"; message: string; until: number }
  | { kind: "stalled" }
  | { kind: "unstoppable" };

export interface DisplayOption {
  id: string;
  name: string;
  category: string;
  /** The label of the value that the next request to the provider uses. */
  label: string;
  /** The label of a selected value that cannot be applied to the running turn yet. */
  pending?: string;
  /** The label of the selected model, set while a fallback model is active. */
  fallbackFrom?: string;
}

export interface ContextUsage {
  used: number;
  size: number;
  estimate: boolean;
}

export interface ChatMessage {
  id: string;
  text: string;
  attachments: Attachment[];
}

export interface SlashCommand {
  name: string;
  description: string;
}
