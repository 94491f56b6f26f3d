import type { ContentBlock } from "@agentclientprotocol/sdk";
import { t } from "@vscode/l10n";
import { pathToFileURL } from "node:url";
import type { CommandDefinition, Companion, TemplateCompanion } from "../../companion/protocol";
import { PillionError } from "../base/errors";
import { findOption } from "../agent/options";
import type { CommandExpansion, SlashCommandInvocation, Session } from "../agent/session";
import { readCommandDefinitions } from "./command-definitions";
import { escapeArguments, hasSubstitution, parseTemplate, unescapeArguments } from "./command-template";
import type { TemplateSegment } from "./command-template";
import { getProjectDirectories } from "./config";
import { readConfiguredShell, type ConfigScope } from "./config-sources";
import { authorizeRead, findFileReferences, getShellArguments, runAuthorizedCommand } from "./host-calls";
import type { HostCallContext } from "./host-calls";
import type { CapturedPrompt, PromptCapture } from "./prompt-capture";

export interface CompanionAccess extends Pick<HostCallContext, "authorizer"> {
  /** Waits for the companion to connect. */
  getCompanion: () => Promise<Companion & TemplateCompanion>;
}

export interface CommandContext extends CompanionAccess {
  session: Session;
  promptCapture: PromptCapture;
  configScope: ConfigScope;
}

// OpenCode runs a template's shell substitutions and reads its file references before any hook. Pillion therefore
// expands each command itself, and sends the result as an ordinary prompt.

export async function expandCommandV1(
  context: CommandContext,
  invocation: SlashCommandInvocation,
): Promise<CommandExpansion> {
  const { name, argumentText, attachments } = invocation;
  const companion = await context.getCompanion();
  const definition = await companion.findCommand(name);
  if (!definition) {
    // `/compact` has no template.
    return { type: "prompt", blocks: [{ type: "text", text: `/${name}` }] };
  }
  let segments: TemplateSegment[];
  if (definition.template !== undefined && hasSubstitution(definition.template)) {
    segments = parseTemplate(definition.template, argumentText);
  } else {
    // OpenCode fills in this template, so that it fetches an MCP prompt and calls other plugins' command hooks.
    const captured = await captureWithoutShell(context, companion, definition, invocation);
    if (captured.type === "completed") {
      return captured;
    }
    segments = [{ type: "text", text: captured.text }];
  }
  const { blocks, agent, model, isSubtask } = await evaluateCommand(context, definition, segments, invocation);
  const { description = "" } = definition;
  if (isSubtask) {
    return {
      type: "prompt",
      blocks: [...blocks, ...attachments],
      subtask: { agent, model, description, command: name },
    };
  }
  return { type: "prompt", blocks: [...blocks, ...attachments], agent: definition.agent, model };
}

export async function expandCommandV2(
  context: CommandContext,
  invocation: SlashCommandInvocation,
): Promise<CommandExpansion> {
  const { name, argumentText, attachments, signal } = invocation;
  if (name === "compact") {
    return { type: "prompt", blocks: [{ type: "text", text: "/compact" }] };
  }
  const definition = readCommandDefinitions(context.configScope).find((command) => command.name === name);
  if (!definition) {
    // A built-in, MCP or plugin command. 2.x interprets nothing in its text, but would run it without ACP updates.
    const captured = await context.promptCapture.capture(
      `/${name} ${escapeBuiltInArguments(name, argumentText)}`,
      signal,
    );
    if (captured.type === "completed") {
      return captured;
    }
    return { type: "prompt", blocks: [createTextBlock(unescapeArguments(captured.text)), ...attachments] };
  }
  const segments = parseTemplate(definition.template ?? "", argumentText);
  const { blocks, agent, model, isSubtask } = await evaluateCommand(context, definition, segments, invocation);
  if (isSubtask) {
    // 2.x runs a command's subagent in the background, without ACP updates. A call by the model avoids both.
    const target = `Use the agent "${agent}"${definition.model ? ` and the model "${definition.model}"` : ""}.`;
    const instruction = createTextBlock(`${target} Have a subagent do this:`);
    return { type: "prompt", blocks: [instruction, ...blocks, ...attachments] };
  }
  return { type: "prompt", blocks: [...blocks, ...attachments], agent: definition.agent, model };
}

/** Keeps the line breaks in a built-in command's arguments. An MCP server or a plugin must get unescaped arguments. */
function escapeBuiltInArguments(commandName: string, argumentText: string): string {
  return commandName === "init" || commandName === "review" ? escapeArguments(argumentText) : argumentText;
}

/** The template of an MCP prompt is not known in advance on 1.x, so a substitution in it fails the command. */
async function captureWithoutShell(
  { session, promptCapture }: CommandContext,
  companion: TemplateCompanion,
  { name, template }: CommandDefinition,
  { argumentText, signal }: SlashCommandInvocation,
): Promise<CapturedPrompt> {
  const capture = () => promptCapture.capture(`/${name} ${escapeArguments(argumentText)}`, signal);
  if (template !== undefined) {
    return capture();
  }
  await companion.blockSubstitutions(session.id);
  const [settled] = await Promise.allSettled([capture()]);
  const blockedCount = await companion.unblockSubstitutions(session.id);
  if (settled.status === "fulfilled") {
    return settled.value;
  }
  if (blockedCount) {
    const message = t(
      "The MCP prompt /{0} contains a shell substitution, which OpenCode 1.19 would run unasked. Nothing was run or sent.",
      name,
    );
    throw new PillionError("bad-input", message);
  }
  throw settled.reason;
}

/** Runs the substitutions and attaches the referenced files, each through the authorizer. */
async function evaluateCommand(
  { session, authorizer, getCompanion, configScope }: CommandContext,
  definition: CommandDefinition,
  segments: TemplateSegment[],
  { signal }: SlashCommandInvocation,
) {
  const { cwd, env } = session.agent;
  const agent = definition.agent ?? findOption(session.options, "mode")?.value ?? "";
  const description = await (await getCompanion()).describeAgent(agent);
  if (!description) {
    throw new PillionError("bad-input", t("The agent “{0}” of /{1} does not exist.", agent, definition.name));
  }
  const { rules, base } = description;
  const context: HostCallContext = {
    session,
    sessionRef: { root: session.id },
    authorizer,
    signal,
    agent,
    rules,
    base,
  };
  let text = "";
  for (const segment of segments) {
    signal.throwIfAborted();
    text +=
      segment.type === "text"
        ? unescapeArguments(segment.text)
        : await runSubstitution(context, configScope, segment.command);
  }
  const blocks = [createTextBlock(text.trim())];
  // Only the template's own text is searched. Arguments and command output are data.
  const templateText = segments.map((segment) => (segment.type === "text" ? segment.text : " ")).join("");
  for (const { name, path } of findFileReferences(templateText, getProjectDirectories(cwd)[0] ?? cwd, env)) {
    signal.throwIfAborted();
    if (await authorizeRead(context, path)) {
      blocks.push({ type: "resource_link", uri: pathToFileURL(path).href, name });
    } else {
      blocks.push({ type: "text", text: `\n\n[${name} is not attached: reading it was refused.]` });
    }
  }
  const model = definition.model ?? (definition.agent ? description.model : undefined);
  return { blocks, agent, model, isSubtask: definition.subtask ?? description.isSubagent };
}

async function runSubstitution(context: HostCallContext, configScope: ConfigScope, line: string): Promise<string> {
  const { env } = context.session.agent;
  const configuredShell = readConfiguredShell(configScope);
  const result = await runAuthorizedCommand(context, { line, argv: getShellArguments(line, configuredShell, env) });
  if (result.type === "denied") {
    return `[The command \`${line}\` was not run. ${result.message}]`;
  }
  return result.type === "exited" ? result.output : "";
}

/**
 * Prepends a zero-width space if `text` starts with a slash, which OpenCode parses as a command, or is blank, which a
 * provider may reject.
 */
function createTextBlock(text: string): ContentBlock {
  return { type: "text", text: /^\s*(\/|$)/.test(text) ? `\u200B${text}` : text };
}
