import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import type { TuiPluginApi } from "@opencode-ai/plugin/tui";

export type Client = PluginInput["client"];
export type UserMessage = ChatMessageOutput["message"];
export type Part = ChatMessageOutput["parts"][number];

// `Client` and `Hooks` declare outdated shapes for the following. The server sends those that the TUI's API declares.
export type Agent = ResponseItem<CurrentClient["app"]["agents"]>;
export type Command = ResponseItem<CurrentClient["command"]["list"]>;
export type Event = Parameters<Parameters<TuiPluginApi["event"]["on"]>[1]>[0];

type ChatMessageOutput = Parameters<NonNullable<Hooks["chat.message"]>>[1];
type CurrentClient = TuiPluginApi["client"];
type ResponseItem<Method extends () => Promise<{ data?: unknown[] }>> = NonNullable<
  Awaited<ReturnType<Method>>["data"]
>[number];
