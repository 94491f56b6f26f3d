import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { findOption, type OptionChoice } from "../../core/agent/options";
import type { Chat } from "../../core/chat/chat";
import { PillionError } from "../../core/base/errors";
import { listModelsFromCli } from "../../core/registry/model-catalog";
import { formatContextUsage, isContextNearLimit } from "../../shared/labels";
import { formatTokens } from "../../shared/text";
import type { PanelManager } from "../chat/panels";
import type { CommandHandlers } from "../command-map";
import { escapeLinksAndIcons, pickAction, createSeparator, type ActionRow } from "../notify";
import type { Services } from "../services";
import { updateSetting } from "../settings";
import { createModelRows, type ModelRow } from "./model-rows";

export function createModelCommands(
  services: Pick<Services, "workspace" | "executeCommand"> & { panels: PanelManager },
) {
  const { workspace, panels, executeCommand } = services;
  const { catalog } = workspace;

  /** Opens the model picker immediately, and re-renders it when the catalog loads or changes. */
  function pickModel(
    chat: Chat,
    title: string,
    getExtraRows: () => ActionRow[],
    current: () => string | undefined,
  ): Promise<(ModelRow & ActionRow) | undefined> {
    const quickPick = Object.assign(vscode.window.createQuickPick<ModelRow & ActionRow>(), {
      title,
      matchOnDescription: true,
      keepScrollPosition: true,
      busy: true,
    });
    quickPick.placeholder = t("Search models. Prices are for a million tokens.");
    const { controller } = chat;
    let cliModels: OptionChoice[] = [];
    let renderedSources: unknown[] = [];
    const render = ({ force = false } = {}) => {
      const sources = [controller.session?.options, controller.optionController.modelMetadata];
      if (!force && sources.every((source, index) => source === renderedSources[index])) {
        return;
      }
      renderedSources = sources;
      const activeModel = quickPick.activeItems[0]?.model ?? current();
      quickPick.items = [...getExtraRows(), ...createModelRows(chat, catalog, current(), cliModels)];
      if (!quickPick.value) {
        quickPick.activeItems = quickPick.items.filter(({ model }) => model && model === activeModel);
      }
    };
    const listener = chat.transcript.onDidFlush(() => render());
    return new Promise<(ModelRow & ActionRow) | undefined>((resolve, reject) => {
      quickPick.onDidAccept(() => resolve(quickPick.selectedItems[0]));
      quickPick.onDidHide(() => resolve(undefined));
      quickPick.onDidTriggerItemButton(({ item }) =>
        catalog.toggleFavourite(item.model ?? "").then(() => render({ force: true }), reject),
      );
      render({ force: true });
      quickPick.show();
      controller
        .attachSession()
        .then(async ({ agent, options }) => {
          if (agent.hasPreToolHook && !findOption(options, "model")) {
            cliModels = await listModelsFromCli(agent);
          }
          quickPick.busy = false;
          render({ force: cliModels.length > 0 });
        })
        .catch(reject);
    }).finally(() => {
      listener.dispose();
      quickPick.dispose();
    });
  }

  async function applyModel(chat: Chat, model: string): Promise<void> {
    const { controller, record } = chat;
    const { optionController } = controller;
    const used = record.session.context?.used;
    const size = optionController.modelMetadata.get(model)?.context;
    if (
      used &&
      size &&
      isContextNearLimit({ used, size, estimate: true }) &&
      model !== optionController.selectedModel
    ) {
      const compactLabel = t("Compact First");
      const switchLabel = t("Switch Anyway");
      const question = escapeLinksAndIcons(
        t("This conversation may not fit {0}.", optionController.getModelLabel(model)),
      );
      const detail = escapeLinksAndIcons(
        t(
          "It has about {0} tokens, and that model holds {1}. {2} can compact it first.",
          formatTokens(used),
          formatTokens(size),
          optionController.getModelLabel(optionController.selectedModel),
        ),
      );
      const answer = await vscode.window.showWarningMessage(
        question,
        { modal: true, detail },
        compactLabel,
        switchLabel,
      );
      if (!answer) {
        return;
      }
      if (answer === compactLabel) {
        chat.compact();
        await chat.waitUntilIdle();
        if (chat.transcript.latestTurn?.end?.outcome !== "done") {
          return;
        }
      }
    }
    const id = findOption(optionController.options, "model")?.id;
    await controller.selectOption(id ?? "model", model);
    if (chat.state.problem) {
      chat.retry();
    }
    await catalog.addRecentModel(model);
    if (chat.traits.isInteractive) {
      await workspace.state.update(({ lastModels }) => {
        lastModels[record.agent] = model;
      });
    }
  }

  async function pickOption(chat: Chat, id: string): Promise<void> {
    await chat.controller.attachSession();
    const option = chat.controller.optionController.options.find((item) => item.id === id);
    if (!option || option.category === "model") {
      return switchModel(chat);
    }
    const current = chat.record.session.chosen[id] ?? option.value;
    const rows = option.choices.map(({ value, name, description }) => ({
      label: `$(${value === current ? "check" : "blank"}) ${escapeLinksAndIcons(name)}`,
      detail: description && escapeLinksAndIcons(description),
      run: () => chat.controller.selectOption(id, value),
    }));
    await pickAction(option.name, rows);
  }

  async function switchModel(argument?: unknown): Promise<void> {
    const chat = panels.resolveChat(argument);
    const getExtraRows = (): ActionRow[] => {
      const { options, context, canCompact } = chat.state;
      const compact = {
        label: `$(fold) ${t("Compact Conversation")}`,
        description: context ? formatContextUsage(context) : "",
        run: () => executeCommand("compact", [chat]),
      };
      return [
        ...(canCompact ? [compact] : []),
        ...options
          .filter(({ category }) => category !== "model")
          .map(({ id, name, label, pending }) => ({
            label: `$(settings) ${escapeLinksAndIcons(name)}`,
            description: escapeLinksAndIcons(pending ?? label),
            run: () => pickOption(chat, id),
          })),
        {
          label: `$(arrow-swap) ${t("Edit Fallback Models")}`,
          description: escapeLinksAndIcons(workspace.settings.fallbackModels.join(", ")),
          run: editFallbackModels,
        },
      ];
    };
    const row = await pickModel(
      chat,
      t("Switch Model"),
      getExtraRows,
      () => chat.controller.optionController.selectedModel,
    );
    await (row?.model ? applyModel(chat, row.model) : row?.run?.());
  }

  async function editFallbackModels(): Promise<void> {
    const fallbackChain = workspace.settings.fallbackModels;
    const createButton = (icon: string, tooltip: string, shift: number) => ({
      iconPath: new vscode.ThemeIcon(icon),
      tooltip,
      shift,
    });
    const buttons = [
      createButton("arrow-up", t("Move up"), -1),
      createButton("arrow-down", t("Move down"), 1),
      createButton("close", t("Remove"), 0),
    ];
    const quickPick = Object.assign(vscode.window.createQuickPick<ModelRow>(), {
      title: t("Fallback Models"),
      placeholder: t("Tried in this order when a model is unavailable"),
    });
    const addRow = { label: `$(add) ${t("Add a model…")}` };
    quickPick.items = [
      addRow,
      createSeparator(""),
      ...fallbackChain.map((model, index) => ({
        model,
        label: `${index + 1}. ${escapeLinksAndIcons(model)}`,
        buttons,
      })),
    ];
    const choice = await new Promise<{ model?: string; shift?: number } | undefined>((resolve) => {
      quickPick.onDidAccept(() => resolve(quickPick.selectedItems[0]));
      quickPick.onDidTriggerItemButton(({ item, button: clickedButton }) =>
        resolve({ model: item.model, shift: (clickedButton as (typeof buttons)[0]).shift }),
      );
      quickPick.onDidHide(() => resolve(undefined));
      quickPick.show();
    }).finally(() => quickPick.dispose());
    if (!choice) {
      return;
    }
    const { model } = choice;
    let updatedChain = fallbackChain;
    if (model) {
      const shift =
        choice.shift ??
        (
          await vscode.window.showQuickPick(
            buttons.map((item) => ({ ...item, label: item.tooltip })),
            { title: escapeLinksAndIcons(model) },
          )
        )?.shift;
      const otherModels = fallbackChain.filter((item) => item !== model);
      if (shift !== undefined) {
        updatedChain = shift
          ? otherModels.toSpliced(Math.max(fallbackChain.indexOf(model) + shift, 0), 0, model)
          : otherModels;
      }
    } else {
      const added = (
        await pickModel(
          panels.currentChat,
          t("Add a fallback model"),
          () => [],
          () => undefined,
        )
      )?.model;
      if (added) {
        updatedChain = [...new Set([...fallbackChain, added])];
      }
    }
    await updateSetting("fallbackModels", updatedChain);
    await editFallbackModels();
  }

  return {
    switchModel,
    pickOption,
    editFallbackModels,
    async compact(argument?: unknown) {
      const chat = panels.resolveChat(argument);
      if (!chat.record.session.used) {
        throw new PillionError("bad-input", t("There is nothing to compact yet."));
      }
      chat.compact();
    },
  } satisfies Partial<CommandHandlers>;
}
