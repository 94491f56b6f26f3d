import { join } from "node:path";
import { startModel } from "../../scripts/scripted-model.mjs";
import { ensureQwenCode } from "../../scripts/tools.mjs";

/** Returns a `pillion.agents` entry that runs real Qwen Code, and the scripted model that it uses. */
export async function createQwenAgent({ writeAbsolute, home }) {
  const model = await startModel();
  writeAbsolute(join(home, ".qwen/settings.json"), {
    privacy: { usageStatisticsEnabled: false },
    tools: { approvalMode: "default" },
    general: { enableAutoUpdate: false },
  });
  const [command, entryPath] = ensureQwenCode();
  const env = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "none", OPENAI_MODEL: "alpha" };
  return { model, agent: { command, args: [entryPath, "--acp", "--auth-type", "openai"], env } };
}
