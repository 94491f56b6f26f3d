import type { ModelMetadata } from "../../companion/protocol";
import type { Agent } from "../agent/agent";
import type { Option } from "../agent/options";
import type { Chat } from "../chat/chat";
import { deleteChat, type HistoryContext } from "../chat/history";

export interface ProbeResult {
  agent: Agent;
  options: Option[];
  modelMetadata: ReadonlyMap<string, ModelMetadata>;
}

/** Opens a temporary session to read the options and models of the agent `agentId`. It sends no prompt. */
export async function probeAgent(context: HistoryContext, agentId: string): Promise<ProbeResult> {
  const chat: Chat = context.chats.get(context.chats.create({ kind: "model", agent: agentId }));
  try {
    const { agent } = await chat.controller.prepareSession();
    const optionController = chat.controller.optionController;
    await optionController.loadModelMetadata();
    return { agent, options: optionController.options, modelMetadata: optionController.modelMetadata };
  } finally {
    await deleteChat(context, chat);
  }
}
