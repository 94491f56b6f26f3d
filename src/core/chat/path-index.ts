import fuzzysort from "fuzzysort";
import { dirname } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { formatDisplayPath } from "../../shared/text";

export interface PathEntry {
  path: string;
  isDirectory: boolean;
}

interface IndexItem extends PathEntry {
  label: string;
  normalizedLabel: string;
}

/** Fuzzy search over a workspace's files and their directories. */
export class PathIndex {
  private constructor(private readonly items: IndexItem[]) {}

  static async build(files: string[], roots: string[]): Promise<PathIndex> {
    const items: IndexItem[] = [];
    const directories = new Set(roots);
    const addItem = (entry: PathEntry) => {
      const label = formatDisplayPath(entry.path, roots);
      items.push({ ...entry, label, normalizedLabel: normalizeText(label) });
    };
    for (const [index, file] of files.entries()) {
      if ((index + 1) % FILES_PER_BATCH === 0) {
        await yieldToEventLoop();
      }
      addItem({ path: file, isDirectory: false });
      for (let directory = dirname(file); !directories.has(directory); directory = dirname(directory)) {
        directories.add(directory);
        addItem({ path: directory, isDirectory: true });
      }
    }
    return new PathIndex(items.sort((first, second) => first.label.length - second.label.length));
  }

  search(query: string, limit: number): PathEntry[] {
    if (!query) {
      return this.items.slice(0, limit);
    }
    // Scoring is slow, so only paths that can match are scored. Substring matches take priority.
    const normalizedQuery = normalizeText(query.replaceAll("\\", "/"));
    const substringMatches: IndexItem[] = [];
    const subsequenceMatches: IndexItem[] = [];
    for (const item of this.items) {
      if (item.normalizedLabel.includes(normalizedQuery)) {
        substringMatches.push(item);
        if (substringMatches.length >= MAX_CANDIDATES) {
          break;
        }
      } else if (subsequenceMatches.length < MAX_CANDIDATES && isSubsequence(normalizedQuery, item.normalizedLabel)) {
        subsequenceMatches.push(item);
      }
    }
    const candidates = [...substringMatches, ...subsequenceMatches];
    return fuzzysort.go(normalizedQuery, candidates, { key: "label", limit, threshold: 0 }).map(({ obj }) => obj);
  }
}

const MAX_CANDIDATES = 1500;
const FILES_PER_BATCH = 5000;

function normalizeText(text: string): string {
  return text
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "");
}

function isSubsequence(query: string, text: string): boolean {
  let index = -1;
  for (const character of query) {
    index = text.indexOf(character, index + 1);
    if (index < 0) {
      return false;
    }
  }
  return true;
}
