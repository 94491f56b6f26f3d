/** The start of a turn, as a position in a review's steps. */
export interface Checkpoint {
  /** The ids of that turn and of every later turn. */
  turnIds: ReadonlySet<string>;
  /** The timestamp to compare with steps that have no `turnId`, such as those stored by version 1. */
  startedAt: number;
}

/** Returns the first of `steps` that was recorded at or after `checkpoint`, and all that follow it. */
export function selectStepsSince<Step extends { at: number; turnId?: string | undefined }>(
  steps: Step[],
  { turnIds, startedAt }: Checkpoint,
): Step[] {
  const firstIndex = steps.findIndex(({ at, turnId }) =>
    turnId === undefined ? at >= startedAt : turnIds.has(turnId),
  );
  return firstIndex < 0 ? [] : steps.slice(firstIndex);
}
