import { relative } from "node:path";
import type { TranscriptEvent } from "../../shared/transcript";
import type { Session } from "../agent/session";

export interface Note {
  id: string;
  text: string;
  files: string[];
  at: number;
}

/** The storage backend of one project's memory. No method returns another project's data. */
export interface MemoryStore {
  /** Returns lines for a new session's system prompt, in descending priority. */
  getSessionContext(sessionId: string): Promise<string[]>;
  /** Returns one line for each note or observation about `paths`. */
  getFileNotes(sessionId: string, paths: string[]): Promise<string[]>;
  searchMemory(query: string): Promise<string[]>;
  saveNote(text: string, files: string[], sessionId: string | undefined): Promise<Note>;
  /** Returns all notes, newest first. */
  listNotes(): Promise<Note[]>;
  deleteNote(id: string): Promise<void>;
  /** Starts capturing `session`, or returns `currentCapture` if it already captures that session. */
  captureSession?(
    session: Session,
    isNew: boolean,
    currentCapture: MemoryCapture | undefined,
  ): MemoryCapture | undefined;
}

/**
 * Returns a predicate that matches a note whose `files` contain one of `paths`, or whose text contains its relative
 * path.
 */
export function createFileNoteFilter(root: string, paths: string[]): (note: Note) => boolean {
  const relativePaths = paths
    .map((path) => relative(root, path).replaceAll("\\", "/"))
    .filter((relativePath) => /\w\.\w/.test(relativePath));
  return ({ text, files }) =>
    files.some((file) => paths.includes(file)) || relativePaths.some((relativePath) => text.includes(relativePath));
}

export interface MemoryCapture {
  handleEvent(event: TranscriptEvent): void;
  endSession(): Promise<void>;
}
