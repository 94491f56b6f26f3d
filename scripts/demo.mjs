// Real OpenCode with a scripted model, which needs no account.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createIsolatedEnv, createModelConfig, startModel } from "./scripted-model.mjs";

/**
 * Starts the scripted model. Returns it, for the caller to close, and an `env` that keeps OpenCode's state in
 * `homeDirectory`.
 */
export async function startDemo(homeDirectory, projectDirectory) {
  const model = await startModel((request) => ({
    chunk: 6,
    gapMs: 12,
    usage: { input: 9000 + 900 * request.messages.length },
    ...getDemoReply(request, projectDirectory),
  }));
  model.title = "The empty cart";
  mkdirSync(join(homeDirectory, ".config/opencode"), { recursive: true });
  const config = createModelConfig(
    model.url,
    { first: { name: "Scripted A" }, second: { name: "Scripted B" } },
    "Demo",
  );
  writeFileSync(join(homeDirectory, ".config/opencode/opencode.json"), JSON.stringify(config));
  return { model, env: createIsolatedEnv(homeDirectory) };
}

function getDemoReply({ messages }, projectDirectory) {
  const promptIndex = messages.findLastIndex(({ role }) => role === "user");
  const prompt = JSON.stringify(messages[promptIndex].content);
  // OpenCode's compaction prompt contains a template that starts with this heading.
  if (prompt.includes("## Objective")) {
    return { text: "## Objective\nMake the empty cart cost nothing." };
  }
  const firstPromptLine = prompt.split("\\n")[0];
  const toolResults = messages
    .slice(promptIndex)
    .filter(({ role }) => role === "tool")
    .map(({ content }) => JSON.stringify(content));
  const createToolReply = (name, args, text) => ({ text, tools: [{ name, args }] });
  const path = join(projectDirectory, "src/cart.mjs");
  if (/rejected|not permitted|Could not find|not found/.test(toolResults.at(-1) ?? "")) {
    return { text: "That did not go through, so I stopped there." };
  }
  if (/\bask\b/i.test(firstPromptLine)) {
    const options = [
      { label: "Dollars", description: "$12.50" },
      { label: "Euros", description: "12,50 €" },
    ];
    return toolResults.length
      ? { text: "Noted." }
      : createToolReply("question", {
          questions: [{ header: "Currency", question: "Which currency should prices show?", options }],
        });
  }
  const fixReplies = [
    { reasoning: "The test is about an empty cart.", ...createToolReply("read", { path }) },
    createToolReply(
      "edit",
      { path, oldString: "sum + price);", newString: "sum + price, 0);" },
      "`reduce` throws on an empty list when it has no start value.",
    ),
    createToolReply("shell", { command: "node --test" }),
    {
      text: "An empty cart now costs nothing, and the test passes. The change is in `src/cart.mjs:4`:\n\n```js\nprices.reduce((sum, price) => sum + price, 0);\n```",
    },
  ];
  if (/\bfix\b/i.test(firstPromptLine)) {
    return fixReplies[Math.min(toolResults.length, fixReplies.length - 1)];
  }
  return {
    text: "I am a **scripted** model, and know two things:\n\n- `Fix the failing test` edits the sample project and runs a command.\n- `Ask me something` asks a question.",
  };
}
