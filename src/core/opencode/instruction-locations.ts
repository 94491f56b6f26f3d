import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentScope, InstructionLocations } from "../agent/dialect";
import { getOpenCodeDirectories, readProjectConfigs, getProjectDirectories, readUserConfigs } from "./config";

/** The files that one generation reads. Each list is in order of preference, and only the first that exists counts. */
interface InstructionFileNames {
  projectFileNames: string[];
  /** Relative to the home directory. The `AGENTS.md` in OpenCode's config directory takes precedence. */
  homeFiles: string[];
}

export function getInstructionLocations(
  { env, cwd }: AgentScope,
  { projectFileNames, homeFiles }: InstructionFileNames,
): InstructionLocations {
  const { home, config } = getOpenCodeDirectories(env);
  const directories = getProjectDirectories(cwd);
  const globalCandidates = [join(config, "AGENTS.md"), ...homeFiles.map((name) => join(home, name))];
  const projectCandidates = projectFileNames.map((name) => directories.map((directory) => join(directory, name)));
  const configDirectories = [...directories.map((directory) => join(directory, ".opencode")), config];
  return {
    globalFiles: globalCandidates.filter((path) => existsSync(path)).slice(0, 1),
    projectFiles: projectCandidates.find((paths) => paths.some((path) => existsSync(path))) ?? [],
    patterns: [...readUserConfigs(env), ...readProjectConfigs(cwd)].flatMap(({ instructions }) =>
      Array.isArray(instructions) ? instructions.map(String) : [],
    ),
    homeDirectory: home,
    skillDirectories: [
      ...[...directories, home].flatMap((directory) => [
        join(directory, ".claude/skills"),
        join(directory, ".agents/skills"),
      ]),
      ...configDirectories.flatMap((directory) => [join(directory, "skills"), join(directory, "skill")]),
    ],
  };
}
