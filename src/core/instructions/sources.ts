import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Dialect } from "../agent/dialect";
import { tryReadTextFile } from "../base/text-file";
import { matchesWildcard } from "../approval/wildcard";
import { expandHome } from "../base/paths";

/** An instruction or skill file that applies to the agent in this workspace. */
export interface InstructionSource {
  path: string;
  kind: "global" | "project" | "instructions" | "nested" | "skill";
  /** Whether Pillion injects the file into the system prompt because the agent does not load it. */
  isInjected: boolean;
}

export interface InstructionContext {
  roots: string[];
  env: NodeJS.ProcessEnv;
  dialect: Dialect;
}

/**
 * Returns the deduplicated rule files that are included in every request. Each root contributes its AGENTS.md, or else its
 * CLAUDE.md. The patterns of the agent's `instructions` config are matched against `workspaceFiles`.
 */
export function listRuleFiles(
  { roots, env, dialect }: InstructionContext,
  workspaceFiles: string[] = [],
): InstructionSource[] {
  const [cwd = ""] = roots;
  const locations = dialect.getInstructionLocations?.({ env, cwd });
  const { globalFiles = [], projectFiles = [], patterns = [], homeDirectory } = locations ?? {};
  const configuredPaths = patterns.flatMap((pattern) => {
    const path = resolve(cwd, expandHome(pattern, homeDirectory));
    return /[*?]/.test(pattern)
      ? workspaceFiles.filter((file) => matchesWildcard(path.replaceAll("**/", "*"), file))
      : path;
  });
  const injectedPaths = roots.flatMap((root) => {
    const path = RULE_FILE_NAMES.map((name) => findRuleFile(root, name)).find(Boolean);
    return path && !patterns.some((pattern) => matchesWildcard(resolve(cwd, pattern), path)) ? path : [];
  });
  return deduplicateSources([
    ...globalFiles.map((path): InstructionSource => ({ path, kind: "global", isInjected: false })),
    ...projectFiles.map((path): InstructionSource => ({ path, kind: "project", isInjected: false })),
    ...configuredPaths.map((path): InstructionSource => ({ path, kind: "instructions", isInjected: false })),
    ...injectedPaths.map((path): InstructionSource => ({ path, kind: "project", isInjected: true })),
  ]);
}

/** Returns all instruction sources, including nested AGENTS.md files and skills, which the agent loads on demand. */
export function listInstructionSources(context: InstructionContext, workspaceFiles: string[]): InstructionSource[] {
  const [cwd = ""] = context.roots;
  const nestedPaths = workspaceFiles.filter(
    (path) => basename(path) === "AGENTS.md" && !relative(cwd, path).startsWith(".."),
  );
  const skillDirectories = context.dialect.getInstructionLocations?.({ env: context.env, cwd }).skillDirectories ?? [];
  return deduplicateSources([
    ...listRuleFiles(context, workspaceFiles),
    ...nestedPaths.map((path): InstructionSource => ({ path, kind: "nested", isInjected: false })),
    ...listSkills(skillDirectories),
  ]);
}

/**
 * Returns the instruction sources that `agentId` reads in `root`, or `undefined` if its file conventions are unknown.
 */
export function listConventionalSources(agentId: string, root: string): InstructionSource[] | undefined {
  const conventions = FILE_CONVENTIONS_BY_AGENT.get(agentId);
  if (!conventions) {
    return undefined;
  }
  const rules = conventions.ruleFileNames.map((name): InstructionSource => ({
    path: join(root, name),
    kind: "project",
    isInjected: false,
  }));
  return deduplicateSources([...rules, ...listSkills(conventions.skillDirectories.map((name) => join(root, name)))]);
}

/** Returns the text that Pillion adds to the system prompt so that both OpenCode generations get the same rules. */
export function buildExtraInstructions(context: InstructionContext): string {
  const ruleSections = listRuleFiles(context)
    .filter(({ isInjected }) => isInjected)
    .map(
      ({ path }) =>
        `Instructions from: ${path}\n${(tryReadTextFile(path) ?? "").slice(0, MAX_RULE_FILE_LENGTH).replaceAll("\r\n", "\n")}`,
    );
  const additionalRoots = context.roots.slice(1);
  return [
    ...(additionalRoots.length
      ? [`The workspace has more root folders, which you may work in too:\n${additionalRoots.join("\n")}`]
      : []),
    ...ruleSections,
  ].join("\n\n");
}

/** Returns the path of the file `name` in `directory`. An exact match takes precedence over a case-insensitive one. */
export function findRuleFile(directory: string, name: string): string | undefined {
  const fileNames = existsSync(directory) ? readdirSync(directory) : [];
  const matchingName = fileNames.includes(name)
    ? name
    : fileNames.find((fileName) => fileName.toLowerCase() === name.toLowerCase());
  return matchingName && join(directory, matchingName);
}

const RULE_FILE_NAMES = ["AGENTS.md", "CLAUDE.md"];
const MAX_RULE_FILE_LENGTH = 200_000;
const FILE_CONVENTIONS_BY_AGENT = new Map([
  ["cursor", { ruleFileNames: ["AGENTS.md"], skillDirectories: [".cursor/skills", ".agents/skills"] }],
  ["claude-acp", { ruleFileNames: ["CLAUDE.md"], skillDirectories: [".claude/skills"] }],
  ["codex-acp", { ruleFileNames: ["AGENTS.md"], skillDirectories: [".agents/skills"] }],
  ["gemini", { ruleFileNames: ["GEMINI.md"], skillDirectories: [] }],
  ["qwen-code", { ruleFileNames: ["QWEN.md", "AGENTS.md"], skillDirectories: [".qwen/skills"] }],
]);

function listSkills(directories: string[]): InstructionSource[] {
  return directories
    .filter((directory) => existsSync(directory))
    .flatMap((directory) =>
      readdirSync(directory).map((name): InstructionSource => ({
        path: join(directory, name, "SKILL.md"),
        kind: "skill",
        isInjected: false,
      })),
    );
}

/** Drops sources that do not exist, and keeps only the first of those that resolve to the same real path. */
function deduplicateSources(sources: InstructionSource[]): InstructionSource[] {
  const sourcesByRealPath = new Map<string, InstructionSource>();
  for (const source of sources.filter(({ path }) => existsSync(path))) {
    const realPath = realpathSync.native(source.path);
    if (!sourcesByRealPath.has(realPath)) {
      sourcesByRealPath.set(realPath, source);
    }
  }
  return [...sourcesByRealPath.values()];
}

export function getSkillName({ path }: InstructionSource): string {
  return basename(dirname(path));
}
