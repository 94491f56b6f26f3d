import { t } from "@vscode/l10n";
import { basename, resolve } from "node:path";
import * as vscode from "vscode";
import * as z from "zod";
import { PillionError } from "../../core/base/errors";
import type { TaskRequest } from "../../core/tasks/task-scheduler";
import { formatDisplayPath, formatCodeBlock, getFirstLine } from "../../shared/text";
import {
  formatAttachmentLabel,
  getLineNumbers,
  createLinkAttachment,
  createDiagnosticAttachments,
  createRangeAttachment,
  getFullLineRange,
} from "../chat/attachments";
import { getActiveEditorOrThrow, getTargetUris } from "../chat/commands";
import type { CommandHandlers, CodeActionTarget } from "../command-map";
import { escapeLinksAndIcons, createSeparator } from "../notify";
import type { Services } from "../services";
import { getSetting } from "../settings";

interface TaskTemplate {
  label: string;
  prompt: string;
}

export function createDelegateCommands({
  workspace,
  context,
  showError,
}: Pick<Services, "context" | "workspace" | "showError">) {
  /** Shows the task templates in a quick pick. Typed text is added as a custom prompt. */
  async function pickTemplate(subject: string): Promise<TaskTemplate | undefined> {
    const recentPrompts = context.workspaceState.get<string[]>(RECENT_TASKS_KEY, []);
    const customTemplates = Object.entries(
      z.record(z.string(), z.string()).catch({}).parse(getSetting("intern.tasks")),
    ).map(([label, prompt]) => ({ label, prompt }));
    const createRows = (templates: TaskTemplate[]) =>
      templates.map((template) => ({ label: escapeLinksAndIcons(template.label), template }));
    const { todo: _, ...builtInTemplates } = getBuiltInTemplates();
    const defaultItems = [
      ...createRows(Object.values(builtInTemplates)),
      createSeparator(t("Yours")),
      ...createRows(customTemplates),
      createSeparator(t("Recent")),
      ...createRows(recentPrompts.map(createPromptTemplate)),
    ];
    const quickPick = vscode.window.createQuickPick<vscode.QuickPickItem & { template?: TaskTemplate }>();
    Object.assign(quickPick, {
      title: escapeLinksAndIcons(t("Delegate {0} to the intern", subject)),
      placeholder: t("Pick a task, or type your own"),
      items: defaultItems,
    });
    quickPick.onDidChangeValue((text) => {
      quickPick.items = text.trim()
        ? [
            ...defaultItems,
            { label: `$(edit) ${escapeLinksAndIcons(text)}`, alwaysShow: true, template: createPromptTemplate(text) },
          ]
        : defaultItems;
    });
    const template = await new Promise<TaskTemplate | undefined>((resolveSelection) => {
      quickPick.onDidAccept(() => resolveSelection(quickPick.selectedItems[0]?.template));
      quickPick.onDidHide(() => resolveSelection(undefined));
      quickPick.show();
    }).finally(() => quickPick.dispose());
    if (template && ![...Object.values(builtInTemplates), ...customTemplates].includes(template)) {
      await context.workspaceState.update(
        RECENT_TASKS_KEY,
        [...new Set([template.prompt, ...recentPrompts])].slice(0, 5),
      );
    }
    return template;
  }

  function startTask(template: TaskTemplate, subject: string, overrides: Partial<TaskRequest>): void {
    workspace.taskScheduler
      .run(
        workspace.taskScheduler.create({
          title: `${template.label}: ${subject}`,
          prompt: template.prompt,
          ...overrides,
        }),
      )
      .catch(showError);
  }

  return {
    async delegateSelection(argument?: Partial<CodeActionTarget>) {
      const target = argument?.range && argument.uri ? (argument as CodeActionTarget) : undefined;
      const document = target ? await vscode.workspace.openTextDocument(target.uri) : getActiveEditorOrThrow().document;
      const selectedRange = target?.range ?? getActiveEditorOrThrow().selection;
      const enclosingRange =
        selectedRange.isEmpty || target?.task === "fix"
          ? await findEnclosingSymbolRange(document, selectedRange.start)
          : selectedRange;
      const range =
        enclosingRange ??
        (target ? getFullLineRange(document, selectedRange.start.line - 5, selectedRange.end.line + 5) : undefined);
      const subject = formatAttachmentLabel(document.uri, range);
      const template =
        target?.task === "fix" || target?.task === "todo"
          ? getBuiltInTemplates()[target.task]
          : await pickTemplate(subject);
      if (!template) {
        return;
      }
      startTask(template, subject, {
        files: document.isUntitled ? [] : [document.fileName],
        lines: range && getLineNumbers(range),
        createAttachments: (files) => [
          createRangeAttachment(files, document, range),
          ...createDiagnosticAttachments(files, document.uri, range),
        ],
      });
    },

    async delegateFiles(uri?: unknown, selectedUris?: unknown) {
      const uris = getTargetUris(uri, selectedUris);
      const subject = uris.length > 1 ? t("{0} items", uris.length) : basename(uris[0]?.path ?? "");
      const template = await pickTemplate(subject);
      if (template) {
        startTask(template, subject, {
          files: uris.map(({ fsPath }) => fsPath),
          createAttachments: (files) =>
            uris.flatMap((fileUri) => [createLinkAttachment(fileUri), ...createDiagnosticAttachments(files, fileUri)]),
        });
      }
    },
  } satisfies Partial<CommandHandlers>;
}

/** Lets other agents in VS Code delegate. VS Code shows the confirmation before it calls `invoke`. */
export function createInternTool({ workspace }: Pick<Services, "workspace">) {
  const { taskScheduler } = workspace;
  type ToolInvocation = { input: { task: string; files?: string[] } };
  return {
    prepareInvocation: ({ input }: ToolInvocation): vscode.PreparedToolInvocation => ({
      invocationMessage: t("Delegating to the intern"),
      confirmationMessages: {
        title: t("Delegate this task to the intern?"),
        message: new vscode.MarkdownString(
          `${t("It can edit files in this workspace.")}\n${formatCodeBlock([input.task, ...(input.files ?? [])].join("\n"), "text")}`,
        ),
      },
    }),
    async invoke({ input }: ToolInvocation, token: vscode.CancellationToken): Promise<vscode.LanguageModelToolResult> {
      const uris = (input.files ?? []).map((file) => vscode.Uri.file(resolve(workspace.root, file)));
      if (typeof input.task !== "string") {
        throw new PillionError("bad-input", t("A task needs a prompt of at most 1 MB."));
      }
      const id = taskScheduler.create({
        title: getFirstLine(input.task, 60),
        prompt: input.task,
        files: uris.map(({ fsPath }) => fsPath),
        createAttachments: () => uris.map(createLinkAttachment),
      });
      const listener = token.onCancellationRequested(() => taskScheduler.cancel(id));
      const { state, response, errors, changedFiles } = await taskScheduler.run(id).finally(() => listener.dispose());
      const result = {
        success: state === "done",
        response,
        errors,
        changedFiles: changedFiles.map((path) => formatDisplayPath(path, workspace.roots)),
      };
      return new vscode.LanguageModelToolResult([new vscode.LanguageModelTextPart(JSON.stringify(result))]);
    },
  };
}

const RECENT_TASKS_KEY = "recentTasks";

function createPromptTemplate(prompt: string): TaskTemplate {
  return { label: getFirstLine(prompt, 50), prompt };
}

function getBuiltInTemplates() {
  return {
    tests: {
      label: t("Write tests"),
      prompt:
        "Write tests for this code, in the style and place of the project's other tests. Do not change the code itself.",
    },
    refactor: {
      label: t("Refactor"),
      prompt: "Refactor this code to be clearer. Keep its behaviour and its interface exactly as they are.",
    },
    document: {
      label: t("Document"),
      prompt: "Add documentation comments to this code, in the project's style. Change nothing else.",
    },
    fix: {
      label: t("Fix problems"),
      prompt: "Fix the reported problems in this code, with the smallest change that does so.",
    },
    explain: { label: t("Explain"), prompt: "Explain what this code does. Change no file." },
    todo: { label: t("Do the TODO"), prompt: "Do what this comment asks for, then remove the comment." },
  };
}

/** Returns the range of the innermost function or type that contains `position`, or else of the outermost symbol. */
async function findEnclosingSymbolRange(
  document: vscode.TextDocument,
  position: vscode.Position,
): Promise<vscode.Range | undefined> {
  const { Function, Method, Class, Constructor, Interface, Struct } = vscode.SymbolKind;
  let symbols = await vscode.commands.executeCommand<vscode.DocumentSymbol[] | undefined>(
    "vscode.executeDocumentSymbolProvider",
    document.uri,
  );
  let symbolRange: vscode.Range | undefined;
  while (symbols) {
    const symbol: vscode.DocumentSymbol | undefined = symbols.find(
      ({ range }) => range?.start.line <= position.line && position.line <= range.end.line,
    );
    if (!symbol) {
      break;
    }
    if (!symbolRange || [Function, Method, Class, Constructor, Interface, Struct].includes(symbol.kind)) {
      symbolRange = symbol.range;
    }
    symbols = symbol.children;
  }
  return symbolRange && getFullLineRange(document, symbolRange.start.line, symbolRange.end.line);
}
