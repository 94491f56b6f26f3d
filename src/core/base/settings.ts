import * as z from "zod";
import type { ApprovalLevel } from "../../shared/protocol";

/** The configuration of the core. The editor reads it from its settings, and the CLI from its flags. */
export interface Settings {
  opencode: { path: string; args: string[]; env: Record<string, string> };
  agents: Record<string, AgentEntry>;
  defaultAgent: string;
  approvals: ApprovalLevel;
  allowReadOnlyCommands: boolean;
  sandbox: { allowedHosts: string[]; writablePaths: string[] };
  fallbackModels: string[];
  stallSeconds: number;
  memory: boolean;
  intern: { model: string; timeoutSeconds: number; maxParallel: number };
}

export const DEFAULT_SETTINGS: Settings = {
  opencode: { path: "", args: ["acp"], env: {} },
  agents: {},
  defaultAgent: "opencode",
  approvals: "ask",
  allowReadOnlyCommands: true,
  sandbox: { allowedHosts: [], writablePaths: [] },
  fallbackModels: [],
  stallSeconds: 45,
  memory: true,
  intern: { model: "", timeoutSeconds: 300, maxParallel: 3 },
};

export const AGENT_ENTRY_SCHEMA = z.object({
  command: z.string().optional(),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string()).optional(),
  name: z.string().optional(),
  dialect: z.enum(["opencode", "acp"]).optional(),
  providerUsage: z.boolean().optional(),
  enabled: z.boolean().optional(),
});
export type AgentEntry = z.infer<typeof AGENT_ENTRY_SCHEMA>;
