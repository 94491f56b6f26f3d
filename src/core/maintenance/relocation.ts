import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { ChatLog } from "../chat/chat-log";
import { CHAT_FORMAT, type ChatRecord } from "../chat/chat-record";
import { NOTES_FORMAT } from "../memory/local-store";
import { relocateOperations } from "../review/operation-relocation";
import { isPathInside } from "../base/paths";
import { getKeyForRealPath, PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import {
  LOCATION_FILE,
  LOCATION_FORMAT,
  openLocationFile,
  type StorageLocation,
  type RootMove,
} from "../storage/location";
import { assertNotInUse, LEASE_DIRECTORY } from "./storage-lease";
import { listChatDirectories, listJsonFiles, listDirectoryEntries, mapStoredPaths } from "./storage-contents";
import { JsonFile, withFileLockSync, type FileFormat } from "../storage/json-file";
import { writeFileAtomically } from "../storage/atomic-file";
import { WORKSPACE_FORMAT } from "../storage/workspace-state";

type WarningHandler = (message: string) => void;

/**
 * Rewrites the paths in a storage directory for `moves`, and puts its data under the key of its root's new path.
 * Rewriting twice could be wrong (a root may have moved into a directory of its old name), so the new files are staged
 * and committed by one rename. Before that nothing has changed; after it, `completeRelocation` can always finish.
 */
export function relocateStorage(
  directory: string,
  location: StorageLocation,
  moves: RootMove[],
  warn: WarningHandler,
): void {
  assertNotInUse(directory);
  const stagingDirectory = join(directory, STAGING_DIRECTORY);
  rmSync(stagingDirectory, { recursive: true, force: true });
  const mapPath = createPathMapper(moves);
  for (const { name, format } of listJsonFiles(directory)) {
    const value = new JsonFile(join(directory, name), format, warn).readIfExists();
    if (!value) {
      continue;
    }
    if (format === CHAT_FORMAT) {
      (value as ChatRecord).sessionDirectory ??= location.root?.realPath;
    }
    new JsonFile(join(stagingDirectory, name), format, warn).write(mapStoredPaths(value, mapPath));
  }
  for (const name of listChatDirectories(directory).map((chatDirectory) => join(chatDirectory, "events.jsonl"))) {
    const log = new ChatLog(join(directory, name));
    if (log.size) {
      const text = log.serialize((event) => mapStoredPaths(event, mapPath));
      writeFileAtomically(join(stagingDirectory, name), text, PRIVATE_FILE_OPTIONS);
    }
  }
  const mapRoot = (root: RootMove["from"]) => moves.find(({ from }) => from.realPath === root.realPath)?.to ?? root;
  openLocationFile(stagingDirectory, warn).write({
    root: location.root && mapRoot(location.root),
    projectId: location.projectId ?? basename(directory),
    associations: location.associations.map((entry) => ({ ...entry, roots: entry.roots.map(mapRoot) })),
    isOfferDismissed: false,
  });
  renameSync(stagingDirectory, join(directory, COMMITTED_DIRECTORY));
  const key = location.root ? getKeyForRealPath(mapRoot(location.root).realPath) : basename(directory);
  const storage = { from: directory, to: join(dirname(directory), key) };
  relocateOperations({ dataDirectory: dirname(dirname(directory)), storage, mapPath, warn });
  completeRelocation(directory, warn);
}

/** Finishes a committed relocation, if there is one. Each step can be repeated after a crash. */
export function completeRelocation(directory: string, warn: WarningHandler): void {
  const committedDirectory = join(directory, COMMITTED_DIRECTORY);
  if (!existsSync(committedDirectory)) {
    return;
  }
  for (const name of readdirSync(committedDirectory, { recursive: true, encoding: "utf8" })) {
    if (statSync(join(committedDirectory, name)).isFile()) {
      renameSync(join(committedDirectory, name), join(directory, name));
    }
  }
  const { root } = openLocationFile(directory, warn).read();
  const target = root ? join(dirname(directory), getKeyForRealPath(root.realPath)) : directory;
  if (target !== directory && existsSync(target)) {
    mergeStorage(directory, target, warn);
    rmSync(directory, { recursive: true, force: true });
    return;
  }
  renameSync(directory, target);
  rmSync(join(target, COMMITTED_DIRECTORY), { recursive: true, force: true });
}

/** `target` may be open, so shared files are merged under their locks, and nothing in it is replaced. */
function mergeStorage(source: string, target: string, warn: WarningHandler): void {
  function mergeFile<Value extends object>(
    name: string,
    format: FileFormat<Value>,
    merge: (incoming: Value, existing: Value) => Value,
  ): void {
    const incoming = new JsonFile(join(source, name), format, warn);
    const existing = new JsonFile(join(target, name), format, warn);
    const value = incoming.readIfExists();
    if (value) {
      withFileLockSync(existing.file, () => existing.write(merge(value, existing.read())));
      incoming.remove();
    }
  }
  mergeFile("notes.json", NOTES_FORMAT, (incoming, existing) => ({ notes: getUnion(incoming.notes, existing.notes) }));
  mergeFile("workspace.json", WORKSPACE_FORMAT, (incoming, existing) => ({
    currentChat: incoming.currentChat ?? existing.currentChat,
    lastModels: { ...incoming.lastModels, ...existing.lastModels },
    rules: getUnion(incoming.rules, existing.rules),
    hiddenSessions: getUnion(incoming.hiddenSessions, existing.hiddenSessions),
    memoryOff: incoming.memoryOff || existing.memoryOff,
    forgotten: Math.max(incoming.forgotten, existing.forgotten),
  }));
  moveEntries(source, target, [LOCATION_FILE, COMMITTED_DIRECTORY, LEASE_DIRECTORY]);
  // Merged last, because `completeRelocation` reads it to find `target` after a crash.
  mergeFile(LOCATION_FILE, LOCATION_FORMAT, (incoming, existing) => ({
    ...incoming,
    associations: getUnion(incoming.associations, existing.associations),
  }));
}

/** Sorted order moves a review's `.blobs` before its `.json`, which a watcher loads at once. */
function moveEntries(source: string, target: string, excludedNames: string[] = []): void {
  mkdirSync(target, PRIVATE_DIRECTORY_OPTIONS);
  for (const name of listDirectoryEntries(source).filter(
    (entry) => !excludedNames.includes(entry) && !entry.endsWith(".lock"),
  )) {
    const from = join(source, name);
    const to = join(target, name);
    if (!existsSync(to)) {
      renameSync(from, to);
    } else if (statSync(from).isDirectory()) {
      moveEntries(from, to);
    } else {
      renameSync(from, `${to}.conflict-${Date.now()}`);
    }
  }
}

function getUnion<Item>(first: Item[], second: Item[]): Item[] {
  return [...new Map([...first, ...second].map((item) => [JSON.stringify(item), item])).values()];
}

/**
 * For nested roots the longest prefix applies. Reviews store paths under the root as it was opened, so `path` precedes
 * `realPath`.
 */
function createPathMapper(moves: RootMove[]): (path: string) => string {
  const prefixes = moves
    .flatMap(({ from, to }) => [
      { from: from.path, to: to.path },
      { from: from.realPath, to: to.realPath },
    ])
    .sort((left, right) => right.from.length - left.from.length);
  return (path) => {
    const prefix = prefixes.find(({ from }) => isPathInside(from, path));
    return prefix ? join(prefix.to, relative(prefix.from, path)) : path;
  };
}

const STAGING_DIRECTORY = "relocation.part";
const COMMITTED_DIRECTORY = "relocation";
