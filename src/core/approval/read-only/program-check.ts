import { stat } from "node:fs/promises";
import type { Argument } from "./options";
import type { ReadScope } from "./read-scope";

export interface ProgramCall {
  program: string;
  args: Argument[];
  scope: ReadScope;
  /** Whether standard input is the output of another command. */
  readsPipe: boolean;
}

/** Calls `rejectCommand` unless `call` only reads inside the workspace. */
export type ProgramCheck = (call: ProgramCall) => void | Promise<void>;

/** Checks operands of which only the names and metadata are read. */
export async function assertPathsInside(operands: Argument[], scope: ReadScope): Promise<void> {
  await Promise.all(operands.map(({ value }) => scope.resolvePath(value)));
}

/** Checks operands whose content is read. Returns those that are directories, whose entries are not checked. */
export async function assertFilesReadable(operands: Argument[], scope: ReadScope): Promise<string[]> {
  const directories = await Promise.all(
    operands.map(async ({ value }) => {
      const stats = await stat(await scope.resolvePath(value)).catch(() => undefined);
      if (stats?.isDirectory()) {
        return [value];
      }
      // `--exclude=*.env` after an operand names a file only if one exists.
      if (stats || !value.startsWith("--")) {
        await scope.resolveReadablePath(value);
      }
      return [];
    }),
  );
  return directories.flat();
}
