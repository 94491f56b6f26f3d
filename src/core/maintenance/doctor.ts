import { t } from "@vscode/l10n";
import { accessSync, constants, mkdirSync } from "node:fs";
import type { RecoveryAction } from "../../shared/transcript";
import { resolveExecutableOrThrow, getHostPlatform } from "../process/find-executable";
import { getConfigScope, isOpenCodeDialect } from "../opencode/dialect";
import { usesBuiltInFormatters } from "../opencode/formatters";
import { findChoice, findOption } from "../agent/options";
import { getWorkspaceLevel } from "../approval/policy";
import { toErrorInfo } from "../base/errors";
import { redactSecrets } from "../base/log";
import { probeAgent } from "../language-model/probe";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import type { HostContext } from "../base/host-context";
import type { HistoryContext } from "../chat/history";
import type { AgentList } from "../registry/agent-list";
import type { GitRunner } from "../process/git-runner";

export interface SetupContext extends HistoryContext {
  host: HostContext;
  agents: AgentList;
  git: GitRunner | undefined;
}

export interface SetupCheck {
  name: string;
  ok: boolean;
  detail: string;
  remedies?: RecoveryAction[] | undefined;
}

/** Checks every prerequisite of a chat without sending a prompt. Secrets in `detail` are redacted. */
export async function checkSetup(context: SetupContext): Promise<SetupCheck[]> {
  const checks: SetupCheck[] = [];
  /** Appends the outcome of `run` to `checks`. Returns its result, or `undefined` if it threw. */
  async function runCheck<Result>(
    name: string,
    run: () => Result | Promise<Result>,
    formatDetail: (result: Result) => string,
  ): Promise<Result | undefined> {
    try {
      const result = await run();
      checks.push({ name, ok: true, detail: redactSecrets(formatDetail(result)) });
      return result;
    } catch (error) {
      const { message, detail, remedies } = toErrorInfo(error);
      checks.push({ name, ok: false, detail: redactSecrets(`${message} ${detail ?? ""}`.trim()), remedies });
      return undefined;
    }
  }
  const { host, tree, git } = context;
  const settings = host.getSettings();
  await runCheck(
    t("Data folder"),
    () => {
      mkdirSync(host.dataDirectory, PRIVATE_DIRECTORY_OPTIONS);
      accessSync(host.dataDirectory, constants.W_OK);
    },
    () => host.dataDirectory,
  );
  async function getGitVersion(): Promise<string> {
    if (!git) {
      throw new Error(t("Git was not found. Without it, what commands change cannot be undone."));
    }
    const output = await git(tree.cwd, ["--version"]);
    return output.toString().trim();
  }
  await runCheck("Git", getGitVersion, (version) => version);
  checks.push(await checkSandbox(context));
  function resolveAgentExecutable(): string {
    const { name, command, env } = context.agents.getLaunchConfig(settings.defaultAgent);
    return resolveExecutableOrThrow(name, command, getHostPlatform({ ...host.env, ...env }));
  }
  const executablePath = await runCheck(t("Program"), resolveAgentExecutable, (path) => path);
  if (!executablePath) {
    return checks;
  }
  const startedAgent = await runCheck(
    t("Start"),
    () => tree.getAgent(settings.defaultAgent),
    (agent) => `${agent.launch.name} ${agent.initializeResponse.agentInfo?.version ?? ""}`,
  );
  if (!startedAgent) {
    return checks;
  }
  const probeResult = await runCheck(
    t("Session"),
    () => probeAgent(context, settings.defaultAgent),
    ({ agent }) =>
      agent.hasPreToolHook ? t("Approvals are enforced.") : t("This agent decides for itself when to ask."),
  );
  if (
    probeResult &&
    isOpenCodeDialect(probeResult.agent.dialect) &&
    usesBuiltInFormatters(getConfigScope(probeResult.agent))
  ) {
    const detail = t(
      "OpenCode's built-in formatters do not run. Give each formatter a command and extensions in OpenCode's config.",
    );
    checks.push({ name: t("Formatters"), ok: true, detail });
  }
  const modelOption = findOption(probeResult?.options ?? [], "model");
  if (!modelOption) {
    return checks;
  }
  checks.push({
    name: t("Models"),
    ok: true,
    detail: t("{0} available; the default is {1}.", modelOption.choices.length, modelOption.value),
  });
  const missingModels = [...settings.fallbackModels, settings.intern.model].filter(
    (model) => model && !findChoice(modelOption, model),
  );
  if (missingModels.length) {
    checks.push({
      name: t("Settings"),
      ok: false,
      detail: t("Not among the models: {0}", missingModels.join(", ")),
      remedies: ["editFallback"],
    });
  }
  return checks;
}

/** An unavailable sandbox is a failure only if the user has chosen that level. */
async function checkSandbox({ host, tree, state }: SetupContext): Promise<SetupCheck> {
  const problem = await tree.sandbox.recheck();
  const isChosen = getWorkspaceLevel(host.getSettings().approvals, state.read().rules) === "sandbox";
  return { name: t("Sandbox"), ok: !problem || !isChosen, detail: problem ?? t("It passed its self-test.") };
}

export function formatChecks(checks: SetupCheck[]): string {
  return checks.map(({ name, ok, detail }) => `${ok ? "ok  " : "FAIL"}  ${name}: ${detail}`).join("\n");
}
