import { t } from "@vscode/l10n";
import {
  formatRequestTitle,
  getDetailsLabel,
  getPlannedLocationLabel,
  getRequestSubject,
  getSandboxOffer,
} from "../../shared/labels";
import type { PendingRequest } from "../../shared/requests";
import { escapeInvisibleCharacters, getFirstLine, truncateLine } from "../../shared/text";
import { escapeLinksAndIcons } from "../notify";
import type { ChatRequest } from "./actions";

/** Returns the request's title, with the chat's name. */
export function formatDialogTitle({ chat, request }: ChatRequest): string {
  const chatTitle = escapeInvisibleCharacters(getFirstLine(chat.title, MAX_CHAT_TITLE_LENGTH));
  return t("“{0}” · {1}", chatTitle, formatRequestTitle(request));
}

export function formatNotificationText(chatRequest: ChatRequest): string {
  const { request } = chatRequest;
  const parts = [
    `${formatDialogTitle(chatRequest)}:`,
    truncateLine(getRequestSubject(request), MAX_NOTIFICATION_SUBJECT_LENGTH),
    ...getNotes(request).map((note) => `(${note})`),
  ];
  return escapeLinksAndIcons(parts.join(" "));
}

/** A notification clips the labels of more than `MAX_NOTIFICATION_BUTTONS` buttons, so one is left to the card. */
export function selectNotificationLabels(request: PendingRequest, labels: string[]): string[] {
  if (request.type === "question" || labels.length <= MAX_NOTIFICATION_BUTTONS) {
    return labels;
  }
  const isSubjectTruncated = request.subject.length > MAX_NOTIFICATION_SUBJECT_LENGTH;
  const omittedLabel = isSubjectTruncated ? t("Always allow") : getDetailsLabel(request);
  return labels.filter((label) => label !== omittedLabel);
}

export function formatModalDetail(request: PendingRequest): string {
  const subject = truncateLine(getRequestSubject(request), MAX_MODAL_SUBJECT_LENGTH);
  return escapeLinksAndIcons([subject, ...getNotes(request)].join("\n\n"));
}

const MAX_CHAT_TITLE_LENGTH = 40;
const MAX_NOTIFICATION_SUBJECT_LENGTH = 240;
const MAX_NOTIFICATION_BUTTONS = 4;
const MAX_MODAL_SUBJECT_LENGTH = 1000;
const MAX_NOTE_LENGTH = 140;

function getNotes(request: PendingRequest): string[] {
  if (request.type === "question") {
    return [];
  }
  const notes = [request.reason, ...request.warnings].map((note) => truncateLine(note, MAX_NOTE_LENGTH));
  if (request.sandbox) {
    notes.push(getPlannedLocationLabel(request.sandbox));
  }
  if (request.sandboxOffer === "prominent") {
    notes.push(getSandboxOffer().description);
  }
  return notes;
}
