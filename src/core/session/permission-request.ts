import { t } from "@vscode/l10n";
import type { PermissionRequest } from "../../shared/requests";
import { formatDisplayPath } from "../../shared/text";
import type { ResolvedToolRequest } from "../approval/resolved-request";
import type { FileChange } from "../tools/action";

/** Returns the texts of the request that asks the user to approve a tool call. */
export function describeToolRequest(
  request: ResolvedToolRequest,
  details: { changes: FileChange[]; undoWarnings: string[]; roots: string[] },
): Pick<PermissionRequest, "kind" | "actionDescription" | "subject" | "warnings"> {
  const { action, secretPaths, mayBeDenied } = request;
  const externalPaths = request.externalPaths;
  const codePaths = request.protectedPaths.filter((path) => !secretPaths.includes(path));
  const formatPath = (path: string) => formatDisplayPath(path, details.roots);
  const formatPaths = (paths: string[]) => paths.map(formatPath).join(", ");
  const deletedPaths = details.changes.filter((change) => change.after === null).map(({ path }) => path);
  const warnings = [
    externalPaths.length > 0 && t("Outside the workspace: {0}", formatPaths(externalPaths)),
    codePaths.length > 0 && t("Tools run code from this file: {0}", formatPaths(codePaths)),
    secretPaths.length > 0 && t("This file may hold secrets: {0}", formatPaths(secretPaths)),
    mayBeDenied && t("Part of this command is known only when it runs, so it could match one of your deny rules."),
    deletedPaths.length > 0 && t("Deletes {0}", formatPaths(deletedPaths)),
    action.kind === "command" &&
      !externalPaths.length &&
      action.cwd !== details.roots[0] &&
      t("Runs in {0}", formatPath(action.cwd)),
    ...details.undoWarnings,
  ];
  return { ...describeAction(request, formatPaths), warnings: warnings.filter((warning) => warning !== false) };
}

/** Returns the localized verb phrase and the subject that describe `action` to the user. */
export function describeAction(
  { action }: ResolvedToolRequest,
  formatPaths: (paths: string[]) => string,
): Pick<PermissionRequest, "kind" | "actionDescription" | "subject"> {
  switch (action.kind) {
    case "edit": {
      const actionDescription = action.paths.length > 1 ? t("edit {0} files", action.paths.length) : t("edit a file");
      return { kind: "edit", actionDescription, subject: formatPaths(action.paths) };
    }
    case "command":
      return { kind: "command", actionDescription: t("run a command"), subject: action.command };
    case "read":
      return { kind: "read", actionDescription: t("read"), subject: formatPaths([action.path]) };
    case "fetch":
      return { kind: "fetch", actionDescription: t("reach the web"), subject: action.target };
    case "subagent":
      return { kind: "subagent", actionDescription: t("start a subagent"), subject: action.name };
    case "skill":
      return { kind: "other", actionDescription: t("load a skill"), subject: action.name };
    case "internal":
      return { kind: "other", actionDescription: t("use a tool"), subject: action.name };
    case "other":
      return { kind: "other", actionDescription: t("use a tool"), subject: `${action.name}\n${action.detail}`.trim() };
  }
}
