import { readdirSync, type Dirent } from "node:fs";

/** Returns no entries if `directory` is missing or unreadable. */
export function tryReadDirectory(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}
