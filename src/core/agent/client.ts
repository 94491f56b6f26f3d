import * as acp from "@agentclientprotocol/sdk";
import type { ClientServices } from "./client-services";
import { createFormContent, parseFormFields } from "./elicitation";
import type { Session } from "./session";

/** Returns the client capabilities for the `initialize` request. */
export function getClientCapabilities(
  services: ClientServices | undefined,
  meta: Record<string, unknown> = {},
): acp.ClientCapabilities {
  const hasServices = services !== undefined;
  return {
    fs: { readTextFile: hasServices, writeTextFile: hasServices },
    terminal: hasServices,
    auth: { terminal: true },
    elicitation: { form: {} },
    session: { compaction: {}, configOptions: { boolean: {} } },
    _meta: { "terminal-auth": true, ...meta },
  };
}

/**
 * Creates the handlers for the agent's requests. `onUnknownSessionUpdate` receives updates whose id is not in
 * `sessions`.
 */
export function createAcpClient(
  sessions: ReadonlyMap<string, Session>,
  onUnknownSessionUpdate: (notification: acp.SessionNotification) => void,
  services: ClientServices | undefined,
): acp.ClientApp {
  function getSession(params: object): Session {
    const session = "sessionId" in params ? sessions.get(String(params.sessionId)) : undefined;
    if (!session) {
      throw acp.RequestError.invalidParams(undefined, "unknown session");
    }
    return session;
  }
  const app = acp
    .client({ name: "pillion" })
    .onNotification("session/update", ({ params }) => {
      const session = sessions.get(params.sessionId);
      if (session) {
        session.handleUpdate(params.update);
      } else {
        onUnknownSessionUpdate(params);
      }
    })
    .onRequest("session/request_permission", ({ params, signal }) =>
      getSession(params).requestPermission(params, signal),
    )
    .onRequest("elicitation/create", async ({ params, signal }) => {
      if (params.mode !== "form" || !("requestedSchema" in params)) {
        return { action: "decline" };
      }
      const fields = parseFormFields(params.requestedSchema, params.message);
      const values = await getSession(params).listener.askUser(fields, undefined, signal);
      if (!values) {
        return { action: "cancel" };
      }
      const isRequiredValueMissing = fields.some(({ key, required }) => required && values[key] === undefined);
      return isRequiredValueMissing
        ? { action: "decline" }
        : { action: "accept", content: createFormContent(fields, values) };
    });
  if (!services) {
    return app;
  }
  return app
    .onRequest("fs/read_text_file", ({ params, signal }) => services.readTextFile(getSession(params), params, signal))
    .onRequest("fs/write_text_file", ({ params, signal }) => services.writeTextFile(getSession(params), params, signal))
    .onRequest("terminal/create", ({ params, signal }) => services.createTerminal(getSession(params), params, signal))
    .onRequest("terminal/output", ({ params }) => services.getTerminal(params).getOutput())
    .onRequest("terminal/wait_for_exit", ({ params }) => services.getTerminal(params).exit)
    .onRequest("terminal/kill", ({ params }) => services.getTerminal(params).kill())
    .onRequest("terminal/release", ({ params }) => services.releaseTerminal(params));
}
