import {
  expectArguments,
  resolveDirectory,
  formatTable,
  withWorkspace,
  type Flags,
  type CommandOutput,
} from "./invocation";

export async function runReattachCommand(args: string[], flags: Flags): Promise<CommandOutput> {
  const [projectPath = ".", id] = expectArguments(args, "[project]", "[id]");
  return withWorkspace(resolveDirectory(projectPath), flags, async ({ storage }) => {
    if (id) {
      storage.reattach(id);
      return { json: { success: true, id }, text: `Reattached ${id}.` };
    }
    const candidates = storage.findDetachedData();
    return {
      json: { candidates: candidates.map((candidate) => ({ id: candidate.id, project: candidate.root ?? null })) },
      text:
        formatTable(candidates.map((candidate) => [candidate.id, candidate.root ?? "(unknown)"])) ||
        "There is no data to reattach.",
    };
  });
}
