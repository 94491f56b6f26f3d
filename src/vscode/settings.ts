import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import * as z from "zod";
import { AGENT_ENTRY_SCHEMA, DEFAULT_SETTINGS as DEFAULTS, type Settings } from "../core/base/settings";
import { APPROVAL_LEVELS } from "../shared/protocol";

/**
 * Reads and validates the settings. Their scopes in package.json prevent a workspace from selecting an executable, a
 * model or an approval level.
 */
export function readSettings(warn: (message: string) => void): Settings {
  const configuration = vscode.workspace.getConfiguration("pillion");
  function readValidated<Value>(key: string, schema: z.ZodType<Value>, defaultValue: Value): Value {
    const parsed = schema.safeParse(configuration.get(key, defaultValue));
    if (!parsed.success) {
      warn(t("The setting pillion.{0} is not valid, so its default is used. {1}", key, z.prettifyError(parsed.error)));
    }
    return parsed.data ?? defaultValue;
  }
  const stringSchema = z.string().trim();
  const stringArraySchema = z.array(z.string());
  const positiveNumberSchema = z.number().positive();
  return {
    opencode: {
      path: readValidated("opencode.path", stringSchema, DEFAULTS.opencode.path),
      args: readValidated("opencode.args", stringArraySchema, DEFAULTS.opencode.args),
      env: readValidated("opencode.env", z.record(z.string(), z.string()), DEFAULTS.opencode.env),
    },
    agents: readValidated("agents", z.record(z.string(), AGENT_ENTRY_SCHEMA), DEFAULTS.agents),
    defaultAgent: readValidated("defaultAgent", stringSchema.min(1), DEFAULTS.defaultAgent),
    approvals: readValidated("approvals", z.enum(APPROVAL_LEVELS), DEFAULTS.approvals),
    allowReadOnlyCommands: readValidated("allowReadOnlyCommands", z.boolean(), DEFAULTS.allowReadOnlyCommands),
    sandbox: {
      allowedHosts: readValidated("sandbox.allowedHosts", z.array(stringSchema.min(1)), DEFAULTS.sandbox.allowedHosts),
      writablePaths: readValidated(
        "sandbox.writablePaths",
        z.array(stringSchema.min(1)),
        DEFAULTS.sandbox.writablePaths,
      ),
    },
    fallbackModels: readValidated("fallbackModels", z.array(stringSchema), DEFAULTS.fallbackModels),
    stallSeconds: readValidated("stallSeconds", positiveNumberSchema, DEFAULTS.stallSeconds),
    memory: readValidated("memory.enabled", z.boolean(), DEFAULTS.memory),
    intern: {
      model: readValidated("intern.model", stringSchema, DEFAULTS.intern.model),
      timeoutSeconds: readValidated("intern.timeoutSeconds", positiveNumberSchema, DEFAULTS.intern.timeoutSeconds),
      maxParallel: readValidated("intern.maxParallel", z.number().int().min(1), DEFAULTS.intern.maxParallel),
    },
  };
}

/** Returns the unvalidated value of `pillion.<key>`, for settings that the core does not read. */
export function getSetting(key: string): unknown {
  return vscode.workspace.getConfiguration("pillion").get(key);
}

export async function updateSetting(key: string, value: unknown): Promise<void> {
  await vscode.workspace.getConfiguration("pillion").update(key, value, vscode.ConfigurationTarget.Global);
}
