import type { CompanionHost, ToolInput, SessionRef } from "../../companion/protocol";
import { DEFAULT_RULE_DECISION, type ToolRequest } from "../tools/action";
import { findOption } from "../agent/options";
import { getToolId, type Session } from "../agent/session";
import { getOpenCodeDirectories } from "./config";
import { EDIT_TOOLS } from "./edit-tools";
import { getOpenCodeSession } from "./opencode-session";
import { askQuestions, QUESTION_TOOL } from "./question-tool";
import type { ReloadLock } from "./reload-lock";
import { evaluateRules, loadCommandRules } from "./rules";
import { redactGrepResults } from "./search-results";
import { createShellTool } from "./shell-tool";
import { writeShellWrapper } from "./shell-wrapper";
import { parseToolAction, getResolvedPathArguments } from "./tools";
import { createDenial } from "../tools/denial";

/**
 * Dispatches each RPC call of the companion to its session. Tool calls for a session that is not in `sessions` are
 * rejected.
 */
export function createCompanionHost(
  sessions: ReadonlyMap<string, Session>,
  env: NodeJS.ProcessEnv,
  hostToolNames: string[],
  reloadLock: ReloadLock,
): Omit<CompanionHost, "authenticate"> {
  function getSession({ root }: SessionRef): Session {
    const session = sessions.get(root);
    if (!session) {
      throw new Error("Pillion does not have this session open, so it cannot ask the user.");
    }
    return session;
  }
  return {
    async authorizeToolCall(sessionRef, call) {
      const session = getSession(sessionRef);
      const extension = getOpenCodeSession(session);
      extension.recordToolCall();
      const { cwd } = session.agent;
      const context = { home: getOpenCodeDirectories(env).home, writeBehavior: extension.dialect.writeBehavior };
      const action = parseToolAction(call.tool, call.input, cwd, hostToolNames, context);
      if (EDIT_TOOLS.has(call.tool) && action.kind !== "edit") {
        return createDenial("invalid", "filePath and path name different files. Give only one of them.");
      }
      const ruleDecision = await evaluateRules(call, action, session.roots, env);
      const toolId = getToolId(call.id, sessionRef.child);
      const request: ToolRequest = {
        toolId,
        action,
        subagent: getSubagentTitle(sessionRef),
        ruleDecision,
        isAgentInitiated: false,
        loadCommandRules: () => loadCommandRules(call, session.roots, env),
        canSandbox: action.kind === "command",
        shellTool: action.kind === "command" ? createShellTool(session, call, action, reloadLock) : undefined,
      };
      const authorization = await session.authorize(includeModelOverride(request, call.input, session));
      if (authorization.type === "deny") {
        return authorization;
      }
      return { ...authorization, input: { ...getResolvedPathArguments(action, call.input), ...authorization.input } };
    },
    completeToolCall: (sessionRef, callId, result) =>
      getSession(sessionRef).listener.completeToolCall(getToolId(callId, sessionRef.child), result),
    getShellWrapper: (shell) => (process.platform === "win32" ? undefined : writeShellWrapper(shell, env)),
    redactToolResult: (call, result) => redactGrepResults(call, result, env, sessions.values().next().value?.roots),
    async requestPermission(sessionRef, callId, permission, patterns) {
      const authorization = await getSession(sessionRef).authorize({
        toolId: getToolId(callId, sessionRef.child),
        action: { kind: "other", name: permission, detail: patterns.join("\n") },
        subagent: getSubagentTitle(sessionRef),
        ruleDecision: DEFAULT_RULE_DECISION,
        isAgentInitiated: true,
      });
      return authorization.type === "allow";
    },
    async getSystemPrompt({ root, child }) {
      const session = sessions.get(root);
      // 2.x sends no updates outside a prompt, so the user could not see this work.
      if (session && !child && !session.isPrompting) {
        throw new Error("Pillion lets the model work only during a turn.");
      }
      return (await session?.listener.getSystemPrompt()) ?? "";
    },
    interceptPrompt({ root, child }, text) {
      const session = sessions.get(root);
      return session ? getOpenCodeSession(session).promptCapture.intercept(text, !!child) : false;
    },
    runTool(sessionRef, name, input) {
      const { listener } = getSession(sessionRef);
      return name === QUESTION_TOOL.name
        ? askQuestions(input, (fields) => listener.askUser(fields, getSubagentTitle(sessionRef)))
        : listener.runTool(name, input);
    },
    handleEvent({ root, child }, event) {
      const session = sessions.get(root);
      if (session) {
        getOpenCodeSession(session).handleCompanionEvent(event, child);
      }
    },
  };
}

/**
 * Adds a subagent's `model` argument to the action's name, because another model can send code to a provider that the
 * user did not choose. OpenCode's rules match only the agent's name, so their allow is ignored. A saved rule then
 * covers that model only.
 */
function includeModelOverride(request: ToolRequest, { model }: ToolInput, session: Session): ToolRequest {
  const { action, ruleDecision } = request;
  if (action.kind !== "subagent" || ruleDecision.effect === "deny" || typeof model !== "string" || !model) {
    return request;
  }
  if (model.replace(/#.*/s, "") === findOption(session.options, "model")?.value) {
    return request;
  }
  return { ...request, action: { ...action, name: `${action.name} (${model})` }, ruleDecision: DEFAULT_RULE_DECISION };
}

function getSubagentTitle({ child }: SessionRef): string | undefined {
  return child?.title.replace(/ \(@\S+ subagent\)$/, "");
}
