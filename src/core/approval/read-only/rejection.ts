import { t } from "@vscode/l10n";
import { getFirstLine } from "../../../shared/text";
import { PillionError } from "../../base/errors";

/** Ends the check of a command that is not provably read-only. `reason` is a localized sentence for the user. */
export function rejectCommand(reason: string): never {
  throw new PillionError("not-permitted", reason);
}

export function rejectArgument(program: string, argument: string): never {
  return rejectCommand(t("“{0}” with “{1}” is not known to be read-only.", program, shortenText(argument)));
}

/** Shortens a command, argument or path so that a reason fits a narrow card. */
export function shortenText(text: string): string {
  return getFirstLine(text, MAX_QUOTED_LENGTH);
}

const MAX_QUOTED_LENGTH = 48;
