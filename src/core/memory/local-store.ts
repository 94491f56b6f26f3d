import MiniSearch from "minisearch";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";

import * as z from "zod";
import { tokenize } from "../base/tokenize";
import { JsonFile } from "../storage/json-file";
import { createFileNoteFilter, type MemoryStore, type Note } from "./store";

/** Stores notes in one JSON file in the workspace's storage directory. */
export class LocalMemoryStore implements MemoryStore {
  readonly #file: JsonFile<z.infer<typeof NOTES_SCHEMA>>;
  #cache: { fileSignature: string; notes: Note[]; index?: MiniSearch<Note> } | undefined;

  constructor(
    filePath: string,
    private readonly root: string,
    warn: (message: string) => void,
  ) {
    this.#file = new JsonFile(filePath, NOTES_FORMAT, warn);
  }

  /** Omits notes that have `files`: `getFileNotes` returns those when one of the files is accessed. */
  async getSessionContext(): Promise<string[]> {
    return this.#loadCache().notes.flatMap(({ text, files }) => (files.length ? [] : `- ${text}`));
  }

  async getFileNotes(_sessionId: string, paths: string[]): Promise<string[]> {
    return this.#loadCache()
      .notes.filter(createFileNoteFilter(this.root, paths))
      .map(({ text }) => `- ${text}`);
  }

  async searchMemory(query: string): Promise<string[]> {
    const cache = this.#loadCache();
    if (!cache.index) {
      const index = new MiniSearch<Note>({ fields: ["text"], storeFields: ["text"], tokenize });
      await index.addAllAsync(cache.notes, { chunkSize: 500 });
      cache.index = index;
    }
    return cache.index.search(query, { prefix: true, fuzzy: 0.15 }).map(({ text }) => `- ${String(text)}`);
  }

  saveNote(text: string, files: string[], sessionId: string | undefined): Promise<Note> {
    return this.#file.update(({ notes }) => {
      const existingNote = notes.find((note) => note.text === text);
      if (existingNote) {
        return existingNote;
      }
      const note = { id: randomUUID(), text, files, at: Date.now(), sessionId };
      notes.push(note);
      return note;
    });
  }

  async listNotes(): Promise<Note[]> {
    return this.#loadCache().notes;
  }

  async deleteNote(id: string): Promise<void> {
    await this.#file.update((data) => {
      data.notes = data.notes.filter((note) => note.id !== id);
    });
  }

  #loadCache(): { notes: Note[]; index?: MiniSearch<Note> } {
    const stats = statSync(this.#file.file, { throwIfNoEntry: false });
    const fileSignature = `${stats?.ino} ${stats?.mtimeMs} ${stats?.size}`;
    if (this.#cache?.fileSignature !== fileSignature) {
      this.#cache = { fileSignature, notes: this.#file.read().notes.reverse() };
    }
    return this.#cache;
  }
}

const NOTE_SCHEMA = z.object({
  id: z.string(),
  text: z.string(),
  files: z.array(z.string()),
  at: z.number(),
  sessionId: z.string().optional(),
});
const NOTES_SCHEMA = z.object({ notes: z.array(NOTE_SCHEMA).default([]) });
export const NOTES_FORMAT = { schema: NOTES_SCHEMA, migrations: [] };
