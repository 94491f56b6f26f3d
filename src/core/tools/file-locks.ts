/**
 * Maps a real path to a promise that resolves when its last queued lock is released. It is process-wide, since two
 * chats can edit one file.
 */
const lockQueues = new Map<string, Promise<unknown>>();

export interface FileLock {
  /** Resolves when every earlier lock on one of the paths has been released. */
  acquired: Promise<unknown>;
  /** May be called before `acquired` resolves, to leave the queue. */
  release(): void;
}

export function requestFileLock(paths: string[]): FileLock {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const acquired = Promise.all(paths.flatMap((path) => lockQueues.get(path) ?? []));
  const queueTail = Promise.all([acquired, released]).finally(() => {
    for (const path of paths) {
      if (lockQueues.get(path) === queueTail) {
        lockQueues.delete(path);
      }
    }
  });
  for (const path of paths) {
    lockQueues.set(path, queueTail);
  }
  return { acquired, release };
}
