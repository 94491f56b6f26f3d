import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { ChatLog } from "../chat/chat-log";
import { CHAT_FORMAT } from "../chat/chat-record";
import { TASK_FORMAT } from "../tasks/task-record";
import { NOTES_FORMAT } from "../memory/local-store";
import { getAncestorPaths } from "../base/paths";
import { REVIEW_FORMAT } from "../review/review-store";
import { getKeyForRealPath } from "../storage/data-directory";
import { identifyRoot, type RootIdentity } from "../storage/location";
import { JsonFile, type FileFormat } from "../storage/json-file";
import { WORKSPACE_FORMAT } from "../storage/workspace-state";

type WarningHandler = (message: string) => void;

export function listDirectoryEntries(directory: string): string[] {
  return existsSync(directory) ? readdirSync(directory).sort() : [];
}

export function listChatDirectories(storageDirectory: string): string[] {
  return listDirectoryEntries(join(storageDirectory, "chats"))
    .filter((name) => /^[\w-]+$/.test(name))
    .map((name) => join("chats", name));
}

/** Returns every JSON file that a workspace may have stored. `name` is relative to `storageDirectory`. */
export function listJsonFiles(storageDirectory: string): { name: string; format: FileFormat<object> }[] {
  const listRecords = (subdirectory: string, format: FileFormat<object>) =>
    listDirectoryEntries(join(storageDirectory, subdirectory))
      .filter((name) => /^[\w-]+\.json$/.test(name))
      .map((name) => ({ name: join(subdirectory, name), format }));
  return [
    ...listRecords("tasks", TASK_FORMAT),
    ...listRecords("reviews", REVIEW_FORMAT),
    { name: "workspace.json", format: WORKSPACE_FORMAT },
    { name: "notes.json", format: NOTES_FORMAT },
    ...listChatDirectories(storageDirectory).map((chatDirectory) => ({
      name: join(chatDirectory, "chat.json"),
      format: CHAT_FORMAT,
    })),
  ];
}

/**
 * Returns `true` if there are notes, tasks, reviews, rules or non-empty chats. Opening the panel stores an empty chat.
 */
export function hasUserData(storageDirectory: string, warn: WarningHandler): boolean {
  const resolvePath = (...names: string[]) => join(storageDirectory, ...names);
  const hasChatContent = (chatDirectory: string) => {
    if (existsSync(resolvePath(chatDirectory, "events.jsonl"))) {
      return true;
    }
    const { draft, queue, session } = new JsonFile(resolvePath(chatDirectory, "chat.json"), CHAT_FORMAT, warn).read();
    return !!draft || queue.length > 0 || session.used;
  };
  return (
    existsSync(resolvePath("notes.json")) ||
    ["tasks", "reviews"].some((name) =>
      listDirectoryEntries(resolvePath(name)).some((file) => file.endsWith(".json")),
    ) ||
    listChatDirectories(storageDirectory).some(hasChatContent) ||
    new JsonFile(resolvePath("workspace.json"), WORKSPACE_FORMAT, warn).read().rules.length > 0
  );
}

/**
 * Returns a copy of `value` in which `mapPath` has replaced each absolute path under one of `PATH_KEYS`, at any depth.
 */
export function mapStoredPaths<Value>(value: Value, mapPath: (path: string) => string, key = ""): Value {
  if (typeof value === "string") {
    return PATH_KEYS.has(key) && isAbsolute(value) ? (mapPath(value) as Value) : value;
  }
  if (Array.isArray(value)) {
    return value.map((item: unknown) => mapStoredPaths(item, mapPath, key)) as Value;
  }
  if (typeof value !== "object" || value === null) {
    return value;
  }
  const entries = Object.entries(value).map(([name, item]) => [name, mapStoredPaths<unknown>(item, mapPath, name)]);
  return Object.fromEntries(entries) as Value;
}

/**
 * Infers the root of data that has no location record. The name of `storageDirectory` contains a hash of the root's
 * real path, which is compared with each candidate: a sibling of `currentRoot` with the same name, or an ancestor of a
 * stored path.
 */
export function inferRoot(
  storageDirectory: string,
  currentRoot: string,
  warn: WarningHandler,
): RootIdentity | undefined {
  const key = basename(storageDirectory);
  const checkedPaths = new Set<string>();
  for (const storedPath of generateCandidatePaths(storageDirectory, currentRoot, warn)) {
    for (const path of getAncestorPaths(storedPath).filter((ancestor) => !checkedPaths.has(ancestor))) {
      checkedPaths.add(path);
      const parent = identifyRoot(dirname(path))?.realPath ?? dirname(path);
      const realPath = identifyRoot(path)?.realPath ?? join(parent, basename(path));
      if (getKeyForRealPath(realPath) === key) {
        return { path, realPath };
      }
    }
  }
  return undefined;
}

function* generateCandidatePaths(
  storageDirectory: string,
  currentRoot: string,
  warn: WarningHandler,
): Generator<string> {
  const name = basename(storageDirectory).replace(/-[\da-f]+$/, "");
  yield* [name, name.replaceAll("_", " ")].map((sibling) => join(dirname(currentRoot), sibling));
  for (const file of listJsonFiles(storageDirectory)) {
    yield* collectPaths(new JsonFile(join(storageDirectory, file.name), file.format, warn).readIfExists());
  }
  for (const chatDirectory of listChatDirectories(storageDirectory)) {
    yield* collectPaths(new ChatLog(join(storageDirectory, chatDirectory, "events.jsonl")).readPage().turns);
  }
}

function collectPaths(value: unknown): string[] {
  const paths: string[] = [];
  mapStoredPaths(value, (path) => {
    paths.push(path);
    return path;
  });
  return paths;
}

const PATH_KEYS = new Set(["path", "paths", "root", "files", "changedFiles"]);
