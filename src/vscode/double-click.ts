/**
 * Returns a predicate that is `true` for the second command of a double click on a code lens, a tree row's button or a
 * title button. VS Code passes no click count, and the next row may have moved under the pointer. Keybindings and the
 * palette pass no argument, so they are never filtered.
 */
export function createDoubleClickFilter(): (commandId: string, argument: unknown) => boolean {
  let previousKey: string | undefined;
  let previousTimestamp = 0;
  return (commandId, argument) => {
    if (!FILTERED_COMMANDS.test(commandId) || typeof argument !== "object" || argument === null) {
      return false;
    }
    // The lenses of different hunks never take each other's position, so a click on another hunk is deliberate.
    const key = "hunkId" in argument ? `${commandId} ${String(argument.hunkId)}` : commandId;
    if (key === previousKey && Date.now() - previousTimestamp < DOUBLE_CLICK_MS) {
      return true;
    }
    previousKey = key;
    previousTimestamp = Date.now();
    return false;
  };
}

const FILTERED_COMMANDS = /^((keep|undo)(Hunk|File|All)|commentOnHunk|(cancel|retry|followUp)Task|forgetNote)$/;
const DOUBLE_CLICK_MS = 400;
