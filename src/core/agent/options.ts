import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import * as z from "zod";

/** A session setting that the user can change: the model, mode, effort, or an agent-specific option. */
export interface Option {
  id: string;
  name: string;
  category: string;
  value: string;
  choices: OptionChoice[];
  /** Selects the ACP request that sets the option. Older agents list modes and models outside `configOptions`. */
  via: "select" | "boolean" | "mode" | "model";
}

export interface OptionChoice {
  value: string;
  name: string;
  description?: string | undefined;
  group?: string;
}

/** The mode that Pillion adds to the agent's config for intern tasks. It is hidden in chats. */
export const INTERN_MODE = "pillion-intern";

export interface SessionConfigResponse {
  configOptions?: SessionConfigOption[] | null;
  modes?: SessionModeState | null;
  models?: unknown;
}

export function parseOptions({ configOptions, modes, models }: SessionConfigResponse): Option[] {
  const options = (configOptions ?? []).map((option) => parseConfigOption(option));
  const isCategoryMissing = (category: string) => !options.some((option) => option.category === category);
  const modelState = MODEL_STATE.safeParse(models).data;
  if (modelState && isCategoryMissing("model")) {
    const choices = modelState.availableModels.map(({ modelId, name }) => ({ value: modelId, name }));
    options.push({
      id: "model",
      name: t("Model"),
      category: "model",
      value: modelState.currentModelId,
      choices,
      via: "model",
    });
  }
  if (modes && isCategoryMissing("mode")) {
    const choices = modes.availableModes.map(({ id, name, description }) => ({
      value: id,
      name,
      description: description ?? undefined,
    }));
    options.push({ id: "mode", name: t("Mode"), category: "mode", value: modes.currentModeId, choices, via: "mode" });
  }
  return options;
}

export function findOption(options: Option[], category: "model" | "mode"): Option | undefined {
  return options.find((option) => option.category === category);
}

export function findChoice(option: Option | undefined, value: string): OptionChoice | undefined {
  return option?.choices.find((choice) => choice.value === value);
}

const MODEL_STATE = z.object({
  currentModelId: z.string(),
  availableModels: z.array(z.object({ modelId: z.string(), name: z.string() })),
});

function parseConfigOption(option: SessionConfigOption): Option {
  const { id, name, type: via } = option;
  const baseOption = { id, name, via, category: option.category ?? id, value: String(option.currentValue) };
  if (option.type === "boolean") {
    return {
      ...baseOption,
      choices: [
        { value: "true", name: t("On") },
        { value: "false", name: t("Off") },
      ],
    };
  }
  const choices = option.options.flatMap((item) =>
    ("group" in item ? item.options : [item]).map((choice) => ({
      value: choice.value,
      name: choice.name,
      description: choice.description ?? undefined,
      ...("group" in item && { group: item.name }),
    })),
  );
  return { ...baseOption, choices };
}
