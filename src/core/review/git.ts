import type { GitRunner } from "../process/git-runner";
import { hashContent } from "./file-state";

/** Returns the content of each of `objectNames` as a latin1 string, or `undefined` for an object that does not exist. */
export async function readGitObjects(
  git: GitRunner,
  cwd: string,
  objectNames: string[],
): Promise<(string | undefined)[]> {
  if (!objectNames.length) {
    return [];
  }
  const output = await git(cwd, ["cat-file", "--batch"], { input: `${objectNames.join("\n")}\n` });
  let offset = 0;
  return objectNames.map(() => {
    const lineEnd = output.indexOf("\n", offset);
    const size = /^[\da-f]+ \w+ (\d+)$/.exec(output.toString("latin1", offset, lineEnd))?.[1];
    offset = lineEnd + 1;
    if (size === undefined) {
      return undefined;
    }
    const content = output.toString("latin1", offset, offset + Number(size));
    offset += Number(size) + 1;
    return content;
  });
}

/**
 * Converts a blob to the form that it has in the working tree, without running the repository's filters.
 * `workingBytes` is a version of the working file: it supplies the line endings, or the content of a Git LFS pointer.
 */
export function toWorkingBytes(blob: string, workingBytes: string): string {
  const objectId = /^version https:\/\/git-lfs\S+\noid sha256:([\da-f]{64})\n/.exec(blob)?.[1];
  if (objectId) {
    return hashContent(Buffer.from(workingBytes, "latin1")) === objectId ? workingBytes : blob;
  }
  const isConverted = workingBytes.includes("\r\n") && !blob.includes("\r") && !blob.includes("\0");
  return isConverted ? blob.replaceAll("\n", "\r\n") : blob;
}
