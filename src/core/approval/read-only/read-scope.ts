import { t } from "@vscode/l10n";
import { basename, isAbsolute, resolve, sep } from "node:path";
import { formatDisplayPath } from "../../../shared/text";
import { isPathInside, resolveSymlinks } from "../../base/paths";
import { isSecretFile, isSensitiveFile } from "../../base/secret-files";
import { rejectCommand, shortenText } from "./rejection";

export interface ReadEnvironment {
  /** The workspace's roots, both as given and with their symlinks resolved. */
  roots: string[];
  env: NodeJS.ProcessEnv;
  /** Whether one of the user's `read` rules asks for or denies the absolute `path`. Does not resolve symlinks. */
  isReadRestricted(path: string): boolean;
  /** Aborts when the time for checking the whole line has passed. */
  signal: AbortSignal;
}

/** Decides what a command in one working directory may read without approval. */
export class ReadScope {
  /** `realCwd` is `undefined` if the working directory is unknown or outside the workspace. */
  constructor(
    readonly environment: ReadEnvironment,
    private readonly realCwd: string | undefined,
  ) {}

  get cwd(): string {
    return this.realCwd ?? rejectCommand(t("It may run in a directory outside the workspace."));
  }

  containsPath(path: string): boolean {
    return this.environment.roots.some((root) => isPathInside(root, path));
  }

  /** Returns the real path of `operand`, and rejects one that leaves the workspace. */
  async resolvePath(operand: string): Promise<string> {
    this.environment.signal.throwIfAborted();
    const path = this.getAbsolutePath(operand);
    // After a symlink, `..` does not lead where `resolve` says. U+FFFD replaces bytes of a name that is not UTF-8.
    if (/(?:^|\/)(?!\.{1,2}\/)[^/]+\/(?:.*\/)?\.\.(?:\/|$)|\uFFFD/s.test(operand)) {
      rejectCommand(t("“{0}” may lead outside the workspace.", shortenText(operand)));
    }
    const realPath = this.containsPath(path) ? await resolveSymlinks(path) : path;
    if (!this.containsPath(realPath)) {
      rejectCommand(t("“{0}” leads outside the workspace.", shortenText(operand)));
    }
    return realPath;
  }

  /** Like `resolvePath`, for an operand whose content is read. Both its name and its target's name are checked. */
  async resolveReadablePath(operand: string): Promise<string> {
    const realPath = await this.resolvePath(operand);
    this.assertReadable(this.getAbsolutePath(operand));
    this.assertReadable(realPath);
    return realPath;
  }

  /** Rejects the file at the absolute `path` if it is secret, restricted by a rule, or a key or credential store. */
  assertReadable(path: string): void {
    this.assertUnrestricted(path);
    // Packages ship certificates and test keys, and a git branch may be named `auth`.
    if (isSensitiveFile(path) && !PUBLIC_DIRECTORY.test(this.#formatPath(path))) {
      this.#rejectSecret(path);
    }
  }

  /** Rejects the file at the absolute `path` if the read tool would need approval for it. */
  assertUnrestricted(path: string): void {
    if (isSecretFile(path)) {
      this.#rejectSecret(path);
    }
    if (this.environment.isReadRestricted(path)) {
      rejectCommand(t("It could print {0}, which one of your read rules restricts.", this.#formatShortPath(path)));
    }
  }

  getAbsolutePath(operand: string): string {
    return isAbsolute(operand) ? resolve(operand) : resolve(this.cwd, operand);
  }

  #rejectSecret(path: string): never {
    return rejectCommand(t("It could print {0}, which may hold secrets.", this.#formatShortPath(path)));
  }

  #formatPath(path: string): string {
    const root = this.environment.roots.find((candidate) => isPathInside(candidate, path));
    return formatDisplayPath(path, root ? [root] : []);
  }

  #formatShortPath(path: string): string {
    const displayPath = this.#formatPath(path);
    return shortenText(displayPath) === displayPath ? displayPath : `…${sep}${shortenText(basename(path))}`;
  }
}

const PUBLIC_DIRECTORY = /(?:^|[\\/])(?:node_modules|site-packages|\.git[\\/](?:refs|logs))[\\/]/;
