/**
 * Returns `true` if a tree row's button was clicked while its view was refreshing. VS Code has then discarded the row's
 * element and passes `undefined`. The palette and keybindings pass no argument, which selects the active file or every
 * review, so such a click must not run the command.
 */
export function isStaleRowClick(commandId: string, args: unknown[]): boolean {
  return ROW_COMMANDS.test(commandId) && args.length > 0 && args[0] === undefined;
}

const ROW_COMMANDS = /^((keep|undo)(File|All)|reviewChanges|(open|cancel|retry|followUp|remove)Task|forgetNote)$/;
