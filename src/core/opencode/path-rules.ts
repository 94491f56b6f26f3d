import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Rule } from "../../companion/protocol";
import { isSecretFile } from "../base/secret-files";
import { matchesWildcard } from "../approval/wildcard";
import { getAncestorPaths, foldPath, isPathInside, resolveInRoots, resolveSymlinks } from "../base/paths";

export interface PermissionRule extends Rule {
  /** The rule matches the files that `isSecretFile` accepts, whatever `resource` says. */
  matchesSecrets?: boolean;
}

export type RuleMatcher = (rule: PermissionRule) => boolean;

/** Matches path patterns so that they mean the same under every spelling of a path. */
export class PathMatcher {
  private constructor(
    private readonly realBases: string[],
    private readonly realPatterns: Map<Rule, string>,
  ) {}

  /** `base` is the directory that relative patterns start from. `rules` are all the rules that will be matched. */
  static async create(base: string, roots: string[], rules: Rule[]): Promise<PathMatcher> {
    // Outside a git repository OpenCode 1.x reports the file system's root as `base`.
    const patternBase = dirname(base) === base ? (roots[0] ?? base) : base;
    const realBase = await resolveSymlinks(patternBase);
    const realPatterns = new Map<Rule, string>();
    for (const rule of rules) {
      // A symlink in the workspace must not extend a relative allow to its target.
      const canFollowLinks = isAbsolute(rule.resource) || rule.effect !== "allow";
      const [, literalPrefix, rest = ""] = /^([^*?]+)($|[\\/][^]*)/.exec(rule.resource) ?? [];
      if (literalPrefix && canFollowLinks) {
        realPatterns.set(rule, (await resolveSymlinks(resolve(realBase, literalPrefix))) + rest);
      }
    }
    return new PathMatcher(patternBase === base ? [realBase] : [realBase, base], realPatterns);
  }

  /** Returns a matcher for the file that `path` resolves to, and one for `path` itself if it passes a symlink. */
  async resolvePath(path: string): Promise<{ target: RuleMatcher; link: RuleMatcher | undefined }> {
    const realPath = await resolveSymlinks(path);
    const linkPath = realPath === path ? path : await this.#resolveBaseLinks(path);
    return {
      target: this.createBaseMatcher(realPath),
      link: linkPath === realPath ? undefined : this.createBaseMatcher(linkPath),
    };
  }

  /** Returns a matcher for the absolute `path` as it is. Relative patterns start from the base. */
  createBaseMatcher(path: string): RuleMatcher {
    return this.createMatcher(path, this.realBases);
  }

  /** Returns a matcher for the absolute `path` as it is. Relative patterns start from those of `bases` that contain it. */
  createMatcher(path: string, bases: string[]): RuleMatcher {
    const relativePaths = bases.flatMap((base) => getRelativePath(base, path) ?? []);
    const matchesPath = (pattern: string, candidate: string) => matchesWildcard(foldPath(pattern), foldPath(candidate));
    return (rule) => {
      if (rule.matchesSecrets) {
        return isSecretFile(path);
      }
      const realPattern = this.realPatterns.get(rule);
      // A relative pattern such as `*secret*` must not match the directories above the base.
      const candidates = isAbsolute(rule.resource) || !relativePaths.length ? [path] : relativePaths;
      return (
        candidates.some((candidate) => matchesPath(rule.resource, candidate)) ||
        (realPattern !== undefined && matchesPath(realPattern, path))
      );
    };
  }

  /** Resolves the symlinks that lead into the base, and keeps those inside it. */
  async #resolveBaseLinks(path: string): Promise<string> {
    for (const ancestor of getAncestorPaths(path).toReversed()) {
      const { realPath, realRoot } = await resolveInRoots(ancestor, this.realBases.slice(0, 1));
      if (realRoot) {
        return join(realPath, relative(ancestor, path));
      }
    }
    return path;
  }
}

/** Returns `undefined` if the normalized `path` is outside `base`. */
function getRelativePath(base: string, path: string): string | undefined {
  // `relative` would dominate the check of a recursive search.
  if (path.startsWith(base + sep)) {
    return path.slice(base.length + 1) || ".";
  }
  return isPathInside(base, path) ? relative(base, path) || "." : undefined;
}

/** Whether `rule` names particular files, unlike a rule for `*`. */
export function isSpecificRule(rule: PermissionRule): boolean {
  return rule.resource !== "*" || !!rule.matchesSecrets;
}
