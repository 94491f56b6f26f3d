import { t } from "@vscode/l10n";
import type { ModelMetadata } from "../../companion/protocol";
import type { ContextUsage, DisplayOption } from "../../shared/protocol";
import { createAgentError } from "../agent/agent-errors";
import { findChoice, INTERN_MODE, findOption, type Option } from "../agent/options";
import type { Session } from "../agent/session";
import { PillionError, getErrorMessage } from "../base/errors";
import { createSerialQueue, waitUntil } from "../base/async";
import type { HostContext } from "../base/host-context";
import type { ModelCatalog } from "../registry/model-catalog";
import type { ModelCooldowns } from "./model-cooldowns";
import type { Role } from "./role";
import type { SessionRecord } from "./session-record";

/** Holds the user's selected model, mode and other options, and applies them to the session. */
export class OptionController {
  modelMetadata = new Map<string, ModelMetadata>();
  /** The fallback model that the running turn uses, if any. */
  activeFallbackModel: string | undefined;
  /** Set while a command runs its own agent in a chat that is in plan mode. 2.x reports that agent as the mode. */
  isPlanModeRetained = false;
  #session: Session | undefined;
  /** Forces the next `applyOptions` to set every option. A reopened session may report stale values. */
  #needsResync = false;
  /** Maps an option id to the value last set. After two quick changes, 2.x briefly reports the first value again. */
  readonly #lastSetValues = new Map<string, string>();
  readonly #enqueue = createSerialQueue();

  constructor(
    private readonly dependencies: { host: HostContext; cooldowns: ModelCooldowns; catalog: ModelCatalog },
    private readonly record: SessionRecord,
    private readonly role: Role,
  ) {}

  /** The options that the user can change. */
  get options(): Option[] {
    return (this.#session?.options ?? []).flatMap((option) => {
      if (option.category !== "mode") {
        return option;
      }
      return this.role.selectMode
        ? []
        : { ...option, choices: option.choices.filter(({ value }) => value !== INTERN_MODE) };
    });
  }

  get mode(): string | undefined {
    return this.isPlanModeRetained ? "plan" : findOption(this.#session?.options ?? [], "mode")?.value;
  }

  /** The session's current model. */
  get activeModel(): string {
    return this.#modelOption?.value ?? "";
  }

  get selectedModel(): string {
    return this.record.chosen[this.#modelOption?.id ?? "model"] ?? this.activeModel;
  }

  /** `selectedModel`, followed by those of the configured fallback models that the agent offers. */
  get fallbackChain(): string[] {
    const fallbackModels = this.dependencies.host
      .getSettings()
      .fallbackModels.filter((model) => findChoice(this.#modelOption, model));
    return [...new Set([this.selectedModel, ...fallbackModels])];
  }

  /** The model on which the next turn would start. */
  get nextModel(): string {
    return this.dependencies.cooldowns.findAvailableModel(this.fallbackChain) ?? this.selectedModel;
  }

  /** Whether `nextModel` accepts images. It is `true` while that is unknown. */
  get supportsImages(): boolean {
    const agent = this.#session?.agent;
    return (
      !agent ||
      (!!agent.capabilities.promptCapabilities?.image && this.modelMetadata.get(this.nextModel)?.images !== false)
    );
  }

  getModelLabel(model: string): string {
    return findChoice(this.#modelOption, model)?.name.replace(/^[^/]*\//, "") ?? model;
  }

  attachSession(session: Session, { isReopened }: { isReopened: boolean }): void {
    this.#session = session;
    this.#needsResync = isReopened;
    const { agent } = session;
    const option = this.#modelOption;
    if (!option || this.record.chosen[option.id]) {
      return;
    }
    const configuredModel = agent.dialect.getConfiguredModel?.(agent);
    if (configuredModel && !findChoice(option, configuredModel)) {
      this.record.chosen[option.id] = configuredModel;
    }
  }

  async loadModelMetadata(): Promise<void> {
    const models = await this.#session?.agent.listModelMetadata();
    this.modelMetadata = new Map(models?.map((model) => [model.id, model]));
    if (models?.length) {
      this.dependencies.catalog.cacheModels(this.#modelOption?.choices ?? [], this.modelMetadata);
    }
  }

  /**
   * Sets the session's options to the selected values, and its model to `model`. The mode is set first, since a mode
   * may select its own model. `variant` overrides the selected reasoning effort.
   */
  applyOptions(model: string, variant?: string): Promise<void> {
    return this.#enqueue(async () => {
      const session = this.#session;
      if (!session) {
        return;
      }
      const selectedValues = this.record.chosen;
      // `selectedModel` defaults to the session's current model. Persist it before switching, or the fallback model
      // becomes the selection.
      if (this.#modelOption && model !== this.selectedModel) {
        selectedValues[this.#modelOption.id] = this.selectedModel;
      }
      const modeOption = findOption(session.options, "mode");
      const availableModes = modeOption?.choices.map(({ value }) => value) ?? [];
      const mode = modeOption && (this.role.selectMode?.(availableModes) ?? this.#selectChatMode(modeOption));
      let isForced = this.#needsResync;
      const needsUpdate = ({ id, value }: Option, targetValue: string) =>
        isForced || targetValue !== value || targetValue !== (this.#lastSetValues.get(id) ?? value);
      if (modeOption && mode && needsUpdate(modeOption, mode)) {
        await this.#setOption(session, modeOption.id, mode);
        isForced = true;
      }
      const modelOption = this.#modelOption;
      if (session.agent.hasPreToolHook && !modelOption?.choices.length) {
        throw createAgentError("no-models", session.agent.launch.name);
      }
      if (modelOption && (needsUpdate(modelOption, model) || !findChoice(modelOption, model))) {
        await this.#setOption(session, modelOption.id, model);
      }
      for (const option of session.options.filter(({ category }) => category !== "model" && category !== "mode")) {
        const value = variant && findChoice(option, variant) ? variant : selectedValues[option.id];
        // A model that does not offer the selected effort keeps its current value.
        if (value && (isForced || value !== option.value) && findChoice(option, value)) {
          await session.setOption(option, value);
        }
      }
      this.#needsResync = false;
    });
  }

  /** Call after a slash command, which can change the model or mode without the agent reporting it. */
  invalidateOptions(): void {
    this.#needsResync = true;
  }

  /** Stores the agent's default model and mode as selected values, so that a restart cannot change them. */
  persistDefaults(): void {
    for (const { id, value, category } of this.options) {
      if (category === "model" || category === "mode") {
        this.record.chosen[id] ??= value;
      }
    }
  }

  /** Also stores the labels in the record, for display before the next session is open. */
  getDisplayOptions({ isRunning }: { isRunning: boolean }): DisplayOption[] {
    if (!this.#session) {
      return this.record.shown;
    }
    const displayOptions = this.options.map((option) => this.#toDisplayOption(option, { isRunning }));
    this.record.shown = displayOptions.map((option) => ({
      id: option.id,
      name: option.name,
      category: option.category,
      label: option.fallbackFrom ?? option.label,
    }));
    return displayOptions;
  }

  /** Returns the context window usage. Models tokenize differently, so after a model switch it is an estimate. */
  getContextUsage({ isRunning }: { isRunning: boolean }): ContextUsage | null {
    const { context } = this.record;
    if (!context) {
      return null;
    }
    let model = this.record.chosen.model ?? context.model;
    if (this.#session) {
      model = isRunning ? this.activeModel : this.nextModel;
    }
    if (model === context.model) {
      return { used: context.used, size: context.size, estimate: false };
    }
    const size = this.modelMetadata.get(model)?.context;
    return size ? { used: context.used, size, estimate: true } : null;
  }

  #toDisplayOption(option: Option, { isRunning }: { isRunning: boolean }): DisplayOption {
    const { id, name, category } = option;
    const isModel = category === "model";
    const getLabel = (value: string) =>
      isModel ? this.getModelLabel(value) : (findChoice(option, value)?.name ?? value);
    const nextValue = this.#getNextValue(option);
    const displayedValue = isRunning ? option.value : nextValue;
    const isOtherModel = isModel && displayedValue !== this.selectedModel;
    const isActiveFallback = isOtherModel && this.activeFallbackModel === displayedValue;
    const displayOption: DisplayOption = { id, name, category, label: getLabel(displayedValue) };
    if (displayedValue !== nextValue && !isActiveFallback) {
      displayOption.pending = getLabel(nextValue);
    }
    if (isRunning ? isActiveFallback : isOtherModel) {
      displayOption.fallbackFrom = getLabel(this.selectedModel);
    }
    return displayOption;
  }

  /** Returns the value that `option` will have in the next turn. */
  #getNextValue(option: Option): string {
    if (option.category === "model") {
      return this.nextModel;
    }
    const selectedValue = this.record.chosen[option.id];
    return selectedValue && (option.category === "mode" || findChoice(option, selectedValue))
      ? selectedValue
      : option.value;
  }

  /** OpenCode defaults to its first primary agent, which is the intern's if `build` and `plan` are disabled. */
  #selectChatMode(modeOption: Option): string | undefined {
    const selectedValues = this.record.chosen;
    if ((selectedValues[modeOption.id] ?? modeOption.value) !== INTERN_MODE) {
      return selectedValues[modeOption.id];
    }
    const userMode = modeOption.choices.find(({ value }) => value !== INTERN_MODE);
    if (!userMode) {
      const message = t("OpenCode's config disables every primary agent. Enable one, then restart the agent.");
      throw new PillionError("bad-config", message, { remedies: ["restart"] });
    }
    selectedValues[modeOption.id] = userMode.value;
    return userMode.value;
  }

  get #modelOption(): Option | undefined {
    return findOption(this.#session?.options ?? [], "model");
  }

  async #setOption(session: Session, id: string, value: string): Promise<void> {
    const getCurrentOption = () => session.options.find((option) => option.id === id);
    // Just after the agent starts, the full list of choices can arrive later than the session.
    await waitUntil(OPTION_ACK_TIMEOUT_MS, () => findChoice(getCurrentOption(), value));
    const option = getCurrentOption();
    const createUnavailableError = (cause?: unknown) =>
      new PillionError(
        "model-missing",
        t("{0} does not offer “{1}”. Choose another; nothing was sent.", session.agent.launch.name, value),
        {
          detail: cause ? getErrorMessage(cause) : undefined,
          remedies: [option?.category === "mode" ? "newChat" : "switchModel", "restart"],
        },
      );
    if (!option || !findChoice(option, value)) {
      throw createUnavailableError();
    }
    await session.setOption(option, value).catch((error) => {
      throw session.agent.isAlive ? createUnavailableError(error) : error;
    });
    this.#lastSetValues.set(id, value);
    if (!(await waitUntil(OPTION_ACK_TIMEOUT_MS, () => getCurrentOption()?.value === value))) {
      throw createUnavailableError();
    }
  }
}

const OPTION_ACK_TIMEOUT_MS = 1500;
