import * as z from "zod";
import type { Agent } from "./agent";

/** An authentication method: either the agent's executable run in a terminal, or an `authenticate` request. */
export interface SignInMethod {
  name: string;
  description: string;
  terminal: { args: string[]; env: Record<string, string> } | undefined;
  authenticate: () => Promise<unknown>;
}

export function listSignInMethods(agent: Agent): SignInMethod[] {
  return (agent.initializeResponse.authMethods ?? []).map((method) => {
    const terminal = TERMINAL_METHOD.safeParse(method).data;
    return {
      name: method.name,
      description: method.description ?? "",
      terminal: terminal && { args: [...agent.launch.args, ...terminal.args], env: terminal.env },
      authenticate: () => agent.authenticate(method.id),
    };
  });
}

const TERMINAL_METHOD = z.object({
  type: z.literal("terminal"),
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string()).default({}),
});
