import type { ToolCall, CompanionHost, ImplicitCallHost, SessionRef } from "../../companion/protocol";
import type { Session } from "../agent/session";
import { getOpenCodeDirectories } from "./config";
import { runFormatters } from "./formatters";
import { authorizeRead, disableFileReferences, findFileReferences, type HostCallContext } from "./host-calls";
import { parseToolAction } from "./tools";

/** Serves the reads and commands that OpenCode would otherwise perform as a side effect of a tool call. */
export function createImplicitCallHost(
  sessions: ReadonlyMap<string, Session>,
  authorizer: Pick<CompanionHost, "authorizeToolCall" | "completeToolCall">,
): ImplicitCallHost {
  function createContext(sessionRef: SessionRef, { agent, rules, base }: ToolCall): HostCallContext {
    const session = sessions.get(sessionRef.root);
    if (!session) {
      throw new Error(`Session ${sessionRef.root} is not open in Pillion.`);
    }
    return { session, sessionRef, authorizer, signal: session.cancelSignal, agent, rules, base };
  }
  return {
    async authorizeFileReferences(sessionRef, call, prompt) {
      const context = createContext(sessionRef, call);
      const deniedNames: string[] = [];
      for (const { name, path } of findFileReferences(prompt, call.base, context.session.agent.env)) {
        if (!(await authorizeRead(context, path))) {
          deniedNames.push(name);
        }
      }
      return disableFileReferences(prompt, deniedNames);
    },
    async formatEditedFiles(sessionRef, call) {
      const context = createContext(sessionRef, call);
      const { cwd, env } = context.session.agent;
      const action = parseToolAction(call.tool, call.input, cwd, [], { home: getOpenCodeDirectories(env).home });
      return action.kind === "edit" ? runFormatters(context, action.paths) : undefined;
    },
  };
}
