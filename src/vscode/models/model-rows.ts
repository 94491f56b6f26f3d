import { t } from "@vscode/l10n";
import * as vscode from "vscode";
import { findOption, type OptionChoice } from "../../core/agent/options";
import type { Chat } from "../../core/chat/chat";
import type { ModelCatalog } from "../../core/registry/model-catalog";
import { formatTokens } from "../../shared/text";
import { escapeLinksAndIcons, createSeparator } from "../notify";

export type ModelRow = vscode.QuickPickItem & { model?: string };

/** Returns quick pick rows for the agent's models: favourites, then recent models, then the others by provider. */
export function createModelRows(
  { controller: { optionController } }: Chat,
  catalog: ModelCatalog,
  currentModel?: string,
  cliModels: OptionChoice[] = [],
): ModelRow[] {
  const choices = findOption(optionController.options, "model")?.choices ?? cliModels;
  const { favourites, recents } = catalog.preferences.read();
  const favouriteButtons = [false, true].map((isFavourite) => [
    {
      iconPath: new vscode.ThemeIcon(isFavourite ? "star-full" : "star-empty"),
      tooltip: isFavourite ? t("Remove from favourites") : t("Add to favourites"),
    },
  ]);
  const groups = new Map<string, OptionChoice[]>([
    [t("Favourites"), favourites.flatMap((id) => choices.filter(({ value }) => value === id))],
    [
      t("Recent"),
      recents.filter((id) => !favourites.includes(id)).flatMap((id) => choices.filter(({ value }) => value === id)),
    ],
  ]);
  for (const choice of choices.filter(({ value }) => !favourites.includes(value) && !recents.includes(value))) {
    const provider =
      choice.group ?? /^([^/]+)\//.exec(choice.name)?.[1] ?? /^([^/]+)\//.exec(choice.value)?.[1] ?? t("Models");
    if (!groups.has(provider)) {
      groups.set(provider, []);
    }
    groups.get(provider)?.push(choice);
  }
  const createRow = ({ value, name }: OptionChoice): ModelRow => {
    const { context, price } = optionController.modelMetadata.get(value) ?? {};
    const cost = price && (price.input || price.output) && t("${0} in, ${1} out", price.input, price.output);
    return {
      model: value,
      label: escapeLinksAndIcons(name.replace(/^[^/]*\//, "")),
      iconPath: new vscode.ThemeIcon(value === currentModel ? "check" : "blank"),
      description: escapeLinksAndIcons([value, context && formatTokens(context), cost].filter(Boolean).join(" · ")),
      buttons: favouriteButtons[Number(favourites.includes(value))],
    };
  };
  return [...groups].flatMap(([name, members]) =>
    members.length ? [createSeparator(name), ...members.map(createRow)] : [],
  );
}
