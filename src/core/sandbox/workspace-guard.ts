import { readdirSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { listGitHookPaths } from "../approval/configured-files";
import { getErrorMessage } from "../base/errors";
import type { ChangeTracker } from "../review/change-tracker";
import { findRealPath, findStats } from "../review/file-state";
import type { GitRunner } from "../process/git-runner";
import type { CommandRecords } from "./command-records";
import { isInside, isInsideAny } from "./profile";
import { matchesGitIndex, quarantinePaths, type QuarantinedPath } from "./quarantine";
import { RootScanner, type RootScan } from "./root-scanner";
import type { WriteReport } from "./worker-protocol";

export interface WorkspaceGuardOptions {
  env: NodeJS.ProcessEnv;
  tracker: ChangeTracker;
  git: GitRunner | undefined;
  /** For each running command, the paths that the user or an editing tool has written since it started. */
  otherWrites: CommandRecords;
  getQuarantineDirectory(): string;
  warn(message: string): void;
}

export interface WorkspaceAccess {
  readOnlyPaths: string[];
  restrictedFiles: RootScan["restrictedFiles"];
  /** Starts watching a command. The returned function quarantines the protected paths that it has created. */
  beginAudit(): Audit;
}

/** `placeholderPaths` were read-only for the whole command. */
type Audit = (report: WriteReport, placeholderPaths: string[]) => Promise<QuarantinedPath[]>;

/** Decides which paths of the workspace a sandboxed command may change: those that Undo or a build can restore. */
export class WorkspaceGuard {
  readonly #scanners = new Map<string, RootScanner>();
  /** Maps each unrestorable path that a sandboxed command created to the time of its last change by such a command. */
  readonly #outputTimes = new Map<string, number>();
  /** The paths of each quarantine in progress, which is a user operation but approves nothing. */
  readonly #movingPaths = new Set<string[]>();

  #hookQuery: { roots: string[]; startedAt: number; paths: Promise<string[]> } | undefined;

  constructor(private readonly options: WorkspaceGuardOptions) {
    options.tracker.onWillWrite((paths) => {
      const movingPaths = [...this.#movingPaths].flat();
      this.exemptPaths(paths.filter((path) => !movingPaths.includes(path)));
    });
  }

  /** Keeps the audits of the running commands of every process from attributing the real `paths` to a command. */
  exemptPaths(paths: string[]): void {
    try {
      this.options.otherWrites.appendToAll(paths);
    } catch (error) {
      this.options.warn(getErrorMessage(error));
    }
  }

  /** Starts the git query of the next `getAccess`, so that it overlaps the command's snapshot. */
  prefetchHookPaths(roots: string[]): void {
    this.#hookQuery = { roots, startedAt: Date.now(), paths: listGitHookPaths(roots, this.options.env) };
  }

  /** `roots` are real paths. `allowedPaths` are those that the user has made writable. */
  async getAccess(
    roots: string[],
    allowedPaths: string[],
    isReadRestricted: (realPath: string) => boolean,
  ): Promise<WorkspaceAccess> {
    const { env } = this.options;
    const query = this.#hookQuery;
    this.#hookQuery = undefined;
    const isCurrent = query && isDeepStrictEqual(query.roots, roots) && Date.now() - query.startedAt < MAX_QUERY_AGE_MS;
    const hookPaths = await (isCurrent ? query.paths : listGitHookPaths(roots, env));
    const scans = new Map(roots.map((root) => [root, this.#scanRoot(root, hookPaths, isReadRestricted)]));
    const protectedPaths = [...scans.values()].flatMap((scan) => [...scan.protectedPaths.keys()]);
    const unrestorablePaths = [...scans.values()]
      .flatMap((scan) => [...scan.unrestorablePaths])
      .filter(([path, changedAt]) => changedAt > (this.#outputTimes.get(path) ?? -Infinity))
      .map(([path]) => path);
    // Pillion and OpenCode start programs from PATH outside the sandbox. An active virtual environment is on it.
    const programDirectories = (env.PATH ?? "")
      .split(delimiter)
      .filter((path) => path.startsWith("/"))
      .map((path) => findRealPath(path))
      .filter((path) => isInsideAny(roots, path) && !roots.includes(path) && findStats(path));
    const readOnlyPaths = [
      ...protectedPaths,
      ...programDirectories,
      ...unrestorablePaths.filter((path) => !isInsideAny(allowedPaths, path)),
    ].flatMap((path) => excludeAllowedPaths(path, allowedPaths));
    return {
      readOnlyPaths,
      restrictedFiles: [...scans.values()].flatMap((scan) => scan.restrictedFiles),
      beginAudit: () => this.#beginAudit(scans, hookPaths, { readOnlyPaths, allowedPaths }),
    };
  }

  #beginAudit(
    scans: Map<string, RootScan>,
    hookPaths: string[],
    { readOnlyPaths, allowedPaths }: { readOnlyPaths: string[]; allowedPaths: string[] },
  ): Audit {
    const { tracker, otherWrites } = this.options;
    const earlierEntries = new Map([...scans.keys()].map((root) => [root, new Set(tracker.getEntries(root)?.keys())]));
    const recordId = otherWrites.add([]);
    return async (report, placeholderPaths) => {
      await tracker.waitUntilIdle();
      const otherAuthorsPaths = otherWrites.read(recordId);
      otherWrites.remove(recordId);
      const isByCommand = (path: string) =>
        !isInsideAny(readOnlyPaths, path) &&
        !isInsideAny(placeholderPaths, path) &&
        !otherAuthorsPaths.some((otherPath) => isInside(path, otherPath) || isInside(otherPath, path));
      // A write through a symlink is reported as blocked.
      const writtenPaths = [...report.writtenPaths, ...report.blockedWrites.map(({ path }) => findRealPath(path))];
      // Any other file comes from another program. macOS reports no successful write.
      const wasWritten = (path: string) =>
        process.platform !== "linux" || writtenPaths.some((writtenPath) => isInside(path, writtenPath));
      const quarantinedPaths: QuarantinedPath[] = [];
      for (const [root, before] of scans) {
        const after = this.#scanRoot(root, hookPaths, () => false);
        for (const [path, changedAt] of after.unrestorablePaths) {
          const isOutput = this.#outputTimes.has(path) || !earlierEntries.get(root)?.has(relative(root, path));
          if (isOutput && isByCommand(path) && Number.isFinite(changedAt) && wasWritten(path)) {
            this.#outputTimes.set(path, changedAt);
          }
        }
        const createdPaths = [...after.protectedPaths]
          .filter(([path, inode]) =>
            before.protectedPaths.has(path) ? before.protectedPaths.get(path) !== inode : isByCommand(path),
          )
          .map(([path]) => path)
          .filter((path) => !allowedPaths.some((allowedPath) => isInside(path, allowedPath)));
        quarantinedPaths.push(...(await this.#quarantine(root, createdPaths)));
      }
      return quarantinedPaths;
    };
  }

  async #quarantine(root: string, createdPaths: string[]): Promise<QuarantinedPath[]> {
    const { tracker, git, getQuarantineDirectory } = this.options;
    const paths: string[] = [];
    for (const path of createdPaths) {
      if (!git || !(await matchesGitIndex(git, root, path))) {
        paths.push(path);
      }
    }
    if (!paths.length) {
      return [];
    }
    // The operation also covers the target of a symlink.
    const movingPaths = [...paths, ...paths.map((path) => findRealPath(path))];
    this.#movingPaths.add(movingPaths);
    return tracker
      .runUserOperation(paths, async () => quarantinePaths(root, paths, getQuarantineDirectory()))
      .finally(() => this.#movingPaths.delete(movingPaths));
  }

  #scanRoot(root: string, hookPaths: string[], isReadRestricted: (realPath: string) => boolean): RootScan {
    const scanner = this.#scanners.get(root) ?? new RootScanner(root);
    this.#scanners.set(root, scanner);
    return scanner.scan({ entries: this.options.tracker.getEntries(root), hookPaths, isReadRestricted });
  }
}

/** An older query has waited for the user, who may have changed git's config meanwhile. */
const MAX_QUERY_AGE_MS = 2000;

/** The runtime cannot make a path writable inside a read-only one, so such a directory is replaced by its entries. */
function excludeAllowedPaths(readOnlyPath: string, allowedPaths: string[]): string[] {
  if (readOnlyPath.endsWith("/.git") || !allowedPaths.some((allowedPath) => isInside(readOnlyPath, allowedPath))) {
    return [readOnlyPath];
  }
  if (allowedPaths.includes(readOnlyPath) || !findStats(readOnlyPath)?.isDirectory()) {
    return [];
  }
  return readdirSync(readOnlyPath).flatMap((name) => excludeAllowedPaths(join(readOnlyPath, name), allowedPaths));
}
