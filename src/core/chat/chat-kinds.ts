import type { ChatRecord } from "./chat-record";

/** The properties in which the kinds of chat differ. No other code tests a record's `kind`. */
export interface ChatTraits {
  /** The chat is listed in the history, can be shown in the side bar, and starts its agent when shown. */
  isInteractive: boolean;
  /** Only the task scheduler starts its turns, so that the task's timeout and stored state apply. */
  isScheduled: boolean;
  /** It serves one caller, who deletes it. It is not searched, and its messages are never commands. */
  isTransient: boolean;
}

export function getChatTraits({ kind }: Pick<ChatRecord, "kind">): ChatTraits {
  return TRAITS[kind];
}

const TRAITS: Record<ChatRecord["kind"], ChatTraits> = {
  chat: { isInteractive: true, isScheduled: false, isTransient: false },
  task: { isInteractive: false, isScheduled: true, isTransient: false },
  model: { isInteractive: false, isScheduled: false, isTransient: true },
};
