import * as z from "zod";

// The schemas cover the keys that restrict the agent, and those whose invalid value makes OpenCode drop an agent,
// command or formatter. Other keys pass, because a newer OpenCode may define them.

const EFFECT = z.enum(["allow", "ask", "deny"]);
const STRINGS = z.array(z.string());
const RULE_LIST = z.array(z.object({ action: z.string(), resource: z.string(), effect: EFFECT }));
const MODEL = z.union([
  z.string(),
  z
    .object({ providerID: z.string(), model: z.string(), variant: z.string().optional() })
    .transform(({ providerID, model, variant }) => `${providerID}/${model}${variant ? `#${variant}` : ""}`),
]);

/** A bare effect is shorthand for `{ "*": effect }`. A union would lose the key path of an invalid value. */
function expandShorthand(value: unknown): unknown {
  return typeof value === "string" ? { "*": value } : value;
}

const PATTERN_EFFECTS = z.preprocess(expandShorthand, z.record(z.string(), EFFECT));

const RULE_FIELDS = {
  permission: z.preprocess(expandShorthand, z.record(z.string(), PATTERN_EFFECTS)),
  permissions: RULE_LIST,
  tools: z.record(z.string(), z.boolean()),
};

/** These three actions take no patterns in an agent's rules. */
const AGENT_PERMISSION = z.preprocess(
  expandShorthand,
  z.object({ question: EFFECT, websearch: EFFECT, doom_loop: EFFECT }).partial().catchall(PATTERN_EFFECTS),
);

export const AGENT_SCHEMA = z
  .object({
    ...RULE_FIELDS,
    permission: AGENT_PERMISSION,
    model: MODEL,
    variant: z.string(),
    description: z.string(),
    mode: z.enum(["subagent", "primary", "all"]),
    color: z.string().regex(/^(#[\da-fA-F]{6}|primary|secondary|accent|success|warning|error|info)$/),
    temperature: z.number(),
    top_p: z.number(),
    steps: z.number().int().positive(),
    maxSteps: z.number().int().positive(),
    options: z.record(z.string(), z.unknown()),
    hidden: z.boolean(),
    disable: z.boolean(),
    disabled: z.boolean(),
  })
  .partial();

const JSON_AGENTS = z.record(z.string(), AGENT_SCHEMA.extend({ prompt: z.string().optional() }));

export const COMMAND_SCHEMA = z.object({
  template: z.string(),
  description: z.string().optional(),
  agent: z.string().optional(),
  model: MODEL.optional(),
  variant: z.string().optional(),
  subtask: z.boolean().optional(),
  subagent: z.boolean().optional(),
});

export const FORMATTERS_SCHEMA = z.union([
  z.boolean(),
  z.record(
    z.string(),
    z
      .object({
        disabled: z.boolean(),
        command: STRINGS,
        extensions: STRINGS,
        environment: z.record(z.string(), z.string()),
      })
      .partial(),
  ),
]);

export const CONFIG_SCHEMA = z
  .object({
    ...RULE_FIELDS,
    agent: JSON_AGENTS,
    agents: JSON_AGENTS,
    mode: JSON_AGENTS,
    command: z.record(z.string(), COMMAND_SCHEMA),
    commands: z.record(z.string(), COMMAND_SCHEMA),
    formatter: FORMATTERS_SCHEMA,
    policies: RULE_LIST,
    enabled_providers: STRINGS,
    disabled_providers: STRINGS,
  })
  .partial();
