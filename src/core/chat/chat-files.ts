import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE_FILE_OPTIONS, PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { toStorageError } from "../storage/json-file";

/** Stores content that is too large for a chat's log: attachments and full tool outputs. */
export class ChatFiles {
  constructor(private readonly directory: string) {}

  /** Stores `content` under its hash, and returns the file name. */
  writeContent(content: string | Buffer, extension = "txt"): string {
    return this.#writeFile(
      `${createHash("sha1").update(content).digest("hex").slice(0, NAME_LENGTH)}.${extension}`,
      content,
    );
  }

  /** Stores `text` under a random name. A tool's output can be too large to hash within one frame. */
  writeToolOutput(text: string): string {
    return this.#writeFile(`${randomBytes(NAME_LENGTH / 2).toString("hex")}.txt`, text);
  }

  #writeFile(name: string, content: string | Buffer): string {
    try {
      mkdirSync(this.directory, PRIVATE_DIRECTORY_OPTIONS);
      if (!existsSync(this.getFilePath(name))) {
        writeFileSync(this.getFilePath(name), content, PRIVATE_FILE_OPTIONS);
      }
    } catch (error) {
      throw toStorageError(error);
    }
    return name;
  }

  readFile(name: string): Buffer {
    return readFileSync(this.getFilePath(name));
  }

  getFilePath(name: string): string {
    if (!/^[\da-f]{20}\.[a-z]+$/.test(name)) {
      throw new RangeError(`Invalid stored file name: ${name}`);
    }
    return join(this.directory, name);
  }
}

/** The number of hexadecimal digits before the extension. */
const NAME_LENGTH = 20;
