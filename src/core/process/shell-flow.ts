import type { Command, Redirection, Statement, SyntaxNode } from "unbash";

/** The order in which the simple commands of a line run. */
export type Flow<SimpleCommand> =
  | { type: "command"; command: SimpleCommand }
  /** `operators[index]` follows `items[index]`. */
  | { type: "conditional"; items: Flow<SimpleCommand>[]; operators: readonly ("&&" | "||")[] }
  | { type: "sequence" | "subshell" | "pipeline"; items: Flow<SimpleCommand>[] };

/**
 * Returns `undefined` if `script` has a loop, a branch, a function, a background job, `!`, `time`, or a redirection that
 * assigns a variable. Substitutions are not visited.
 */
export function buildFlow<SimpleCommand>(
  script: { commands: readonly Statement[] },
  convertCommand: (command: Command) => SimpleCommand,
): Flow<SimpleCommand> | undefined {
  let isSupported = true;
  function convertNode(node: SyntaxNode): Flow<SimpleCommand> {
    switch (node.type) {
      case "Statement":
        isSupported &&= !node.background;
        return convertNode(node.command);
      case "Command":
        isSupported &&= !node.redirects.some(assignsVariable);
        return { type: "command", command: convertCommand(node) };
      case "Redirected":
        isSupported &&= !node.redirects.some(assignsVariable);
        return convertNode(node.command);
      case "AndOr":
        return { type: "conditional", items: node.commands.map(convertNode), operators: node.operators };
      case "Pipeline":
        isSupported &&= !node.prefixes.length;
        return { type: "pipeline", items: node.commands.map(convertNode) };
      case "Subshell":
        return { type: "subshell", items: node.body.commands.map(convertNode) };
      case "BraceGroup":
        return { type: "sequence", items: node.body.commands.map(convertNode) };
      default:
        isSupported = false;
        return { type: "sequence", items: [] };
    }
  }
  const items = script.commands.map(convertNode);
  return isSupported ? { type: "sequence", items } : undefined;
}

/** Returns the simple commands of `flow` in source order. */
export function listFlowCommands<SimpleCommand>(flow: Flow<SimpleCommand>): SimpleCommand[] {
  return flow.type === "command" ? [flow.command] : flow.items.flatMap((item) => listFlowCommands(item));
}

/** As in `{name}>file`. */
function assignsVariable({ descriptor }: Redirection): boolean {
  return descriptor?.type === "FileDescriptorVariable";
}
