import type { BirpcReturn } from "birpc";
import { connect } from "node:net";
import { COMPANION_ENV_VARIABLE, connectRpc } from "./protocol";
import type {
  Authorization,
  CommandResult,
  ToolCall,
  Companion,
  CompanionHost,
  ImplicitCallHost,
  SessionRef,
  TemplateCompanion,
  EnvOverrides,
  HandshakeResponse,
} from "./protocol";

export interface HostConnection extends HandshakeResponse {
  host: BirpcReturn<CompanionHost & ImplicitCallHost, Companion>;
  getSessionRef(sessionId: string): Promise<SessionRef>;
  /** Throws on a denial or disconnect; OpenCode passes the error to the model. */
  authorizeToolCall(sessionId: string, call: ToolCall): Promise<Authorization>;
  /** Returns the `result` of an authorized call without the content that the model may not read. */
  redactToolResult(callId: string, result: string): Promise<string>;
  /** Completes an authorized call, and formats the files of a successful edit. Returns text to append to its result. */
  completeToolCall(
    sessionId: string,
    callId: string,
    outcome: "succeeded" | "failed",
    result?: CommandResult,
  ): Promise<string>;
  close(): void;
}

export async function connectToHost(
  handlers: Omit<Companion, "findChildSessions"> & Partial<TemplateCompanion>,
  describeSession: (id: string) => Promise<{ parentID?: string; title?: string }>,
): Promise<HostConnection> {
  const { address, token } = JSON.parse(process.env[COMPANION_ENV_VARIABLE] ?? "") as {
    address: string;
    token: string;
  };
  const socket = connect(address).unref();
  const host = connectRpc<CompanionHost & ImplicitCallHost, Companion>(socket, {
    ...handlers,
    async findChildSessions(ids) {
      const sessionRefs = await Promise.all(ids.map((id) => getSessionRef(id).catch(() => undefined)));
      return sessionRefs.flatMap((sessionRef) => sessionRef?.child?.id ?? []);
    },
  });
  const sessionRefCache = new Map<string, Promise<SessionRef>>();

  const pendingSearches = new Map<string, ToolCall>();
  const pendingEdits = new Map<string, ToolCall>();

  function getSessionRef(id: string): Promise<SessionRef> {
    const sessionRef =
      sessionRefCache.get(id) ??
      describeSession(id).then(async ({ parentID, title = "" }) =>
        parentID ? { root: (await getSessionRef(parentID)).root, child: { id, title } } : { root: id },
      );
    sessionRefCache.set(id, sessionRef);
    sessionRef.catch(() => sessionRefCache.delete(id));
    return sessionRef;
  }

  return {
    ...(await host.authenticate(token)),
    host,
    getSessionRef,
    async authorizeToolCall(sessionId, call) {
      // A background command or subagent would keep running, without updates, after the turn has ended.
      if (call.input.background && ["bash", "shell", "task", "subagent"].includes(call.tool)) {
        call.input.background = false;
      }
      const authorization = await host.authorizeToolCall(await getSessionRef(sessionId), call);
      if (authorization.type === "deny") {
        throw new Error(authorization.message);
      }
      Object.assign(call.input, authorization.input);
      if (call.tool === "grep") {
        pendingSearches.set(call.id, call);
      }
      if (EDIT_TOOLS.has(call.tool)) {
        pendingEdits.set(getCallKey(sessionId, call.id), call);
      } else {
        // A failed edit on 1.x is never completed, and a provider may reuse its call id.
        pendingEdits.delete(getCallKey(sessionId, call.id));
      }
      return authorization;
    },
    async completeToolCall(sessionId, callId, outcome, result) {
      const sessionRef = await getSessionRef(sessionId);
      const edit = pendingEdits.get(getCallKey(sessionId, callId));
      pendingEdits.delete(getCallKey(sessionId, callId));
      const resultTail = result && { ...result, output: result.output.slice(-MAX_OUTPUT_LENGTH) };
      const notes = [await host.completeToolCall(sessionRef, callId, resultTail)];
      if (edit && outcome === "succeeded") {
        notes.push(await host.formatEditedFiles(sessionRef, edit));
      }
      return notes.filter(Boolean).join("\n\n");
    },
    async redactToolResult(callId, result) {
      const call = pendingSearches.get(callId);
      pendingSearches.delete(callId);
      return call ? host.redactToolResult(call, result).catch(() => "The search could not be completed.") : result;
    },
    close: () => void socket.end(),
  };
}

/** A call id is unique only within its session. */
export function getCallKey(sessionId: string | undefined, callId: string | undefined): string {
  return `${sessionId}:${callId}`;
}

/** The host only searches a command's output for the sandbox's errors. */
const MAX_OUTPUT_LENGTH = 50_000;
const EDIT_TOOLS = new Set(["edit", "write", "patch", "apply_patch"]);

/** Returns the result of a shell call from the `metadata` that both generations attach to it. */
export function toCommandResult(output: string, metadata: Record<string, unknown> | undefined): CommandResult {
  return { output, exitCode: typeof metadata?.exit === "number" ? metadata.exit : undefined };
}

export function applyEnvOverrides(env: Record<string, string | undefined>, overrides: EnvOverrides): void {
  for (const [name, value] of Object.entries(overrides)) {
    env[name] = value ?? undefined;
  }
}
