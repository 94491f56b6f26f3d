import type { BirpcReturn } from "birpc";
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  connectRpc,
  type Companion,
  type CompanionHost,
  type TemplateCompanion,
  type HandshakeResponse,
} from "../../companion/protocol";
import { Emitter } from "../base/emitter";

/**
 * The RPC server for the companion. Its socket is in a private directory, and a client must authenticate with `token`.
 */
export class CompanionServer {
  readonly token = randomBytes(24).toString("hex");
  readonly socketDirectory = mkdtempSync(join(tmpdir(), "pillion-"));
  readonly address =
    process.platform === "win32"
      ? `\\\\.\\pipe\\pillion-${randomBytes(16).toString("hex")}`
      : join(this.socketDirectory, "s");
  readonly #server = createServer();
  readonly #sockets = new Set<Socket>();
  readonly #companions = new Map<Socket, BirpcReturn<Companion & TemplateCompanion, object>>();
  readonly #changeEmitter = new Emitter();
  readonly onDidChange = this.#changeEmitter.event;

  async listen(handshakeResponse: HandshakeResponse, host: Omit<CompanionHost, "authenticate">): Promise<void> {
    this.#server.on("connection", (socket) => {
      // The methods of `host` are added to this table only after the client has authenticated.
      const functions: object = Object.create(null) as object;
      const rpc = connectRpc<Companion & TemplateCompanion, object>(socket, functions);
      Object.assign(functions, {
        authenticate: (token: unknown) => {
          const receivedToken = Buffer.from(String(token));
          if (receivedToken.length !== this.token.length || !timingSafeEqual(receivedToken, Buffer.from(this.token))) {
            throw new Error("Companion authentication failed: invalid token.");
          }
          Object.assign(functions, host);
          this.#companions.set(socket, rpc);
          this.#changeEmitter.fire();
          return handshakeResponse;
        },
      });
      this.#sockets.add(socket);
      socket.on("close", () => {
        this.#sockets.delete(socket);
        if (this.#companions.delete(socket)) {
          this.#changeEmitter.fire();
        }
      });
    });
    await once(this.#server.listen(this.address), "listening");
  }

  get companion(): BirpcReturn<Companion & TemplateCompanion, object> | undefined {
    return [...this.#companions.values()].at(-1);
  }

  /** Resolves when a companion is connected. */
  async waitForConnection(): Promise<true> {
    while (!this.companion) {
      await new Promise<void>((resolve) => {
        const listener = this.onDidChange(() => {
          listener.dispose();
          resolve();
        });
      });
    }
    return true;
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) {
      socket.destroy();
    }
    rmSync(this.socketDirectory, { recursive: true, force: true });
  }
}
