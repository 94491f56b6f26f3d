import { setTimeout as sleep } from "node:timers/promises";
import type { ToolCall, CompanionHost } from "../../companion/protocol";
import { getErrorMessage } from "../base/errors";
import { readAgentConfigs } from "./config";
import { assertConfigValid } from "./config-check";
import { listConfigSources, loadConfig, type ConfigScope } from "./config-sources";
import type { ReloadLock } from "./reload-lock";
import { parseRules } from "./rule-lists";
import { createDenial } from "../tools/denial";

/** Checks the config of one OpenCode process before each use. 2.x reloads it at any time, and skips invalid files. */
export class ConfigMonitor {
  #wasInvalid = false;
  #reloadDelay: Promise<void> | undefined;

  constructor(private readonly getScope: () => ConfigScope) {}

  assertValid(): void {
    try {
      assertConfigValid(this.getScope());
    } catch (error) {
      this.#wasInvalid = true;
      throw error;
    }
  }

  /** Like `assertValid`, but after a correction it also waits for OpenCode's debounced reload. */
  async waitUntilLoaded(): Promise<void> {
    this.assertValid();
    if (this.#wasInvalid) {
      this.#wasInvalid = false;
      this.#reloadDelay = sleep(RELOAD_DELAY_MS);
    }
    await this.#reloadDelay;
  }

  /** Returns `host` with every tool call and model request refused while the config is invalid. */
  guardHost<Host extends Pick<CompanionHost, "authorizeToolCall" | "getSystemPrompt">>(
    host: Host,
    reloadLock: ReloadLock,
  ): Host {
    const guards: Pick<CompanionHost, "authorizeToolCall" | "getSystemPrompt"> = {
      authorizeToolCall: async (sessionRef, call) => {
        try {
          this.assertValid();
        } catch (error) {
          return createDenial("invalid", getErrorMessage(error));
        }
        return host.authorizeToolCall(sessionRef, this.#appendRulesFromDisk(call, reloadLock));
      },
      getSystemPrompt: async (sessionRef) => {
        await this.waitUntilLoaded();
        return host.getSystemPrompt(sessionRef);
      },
    };
    return { ...host, ...guards };
  }

  /**
   * After a correction, 2.x can still report the rules that it had without the invalid file, and under
   * `reloadLock` it misses changes. The last match wins, so
   * appending the config's rules in OpenCode's order restores them, and changes nothing once OpenCode has reloaded.
   */
  #appendRulesFromDisk(call: ToolCall, reloadLock: ReloadLock): ToolCall {
    const scope = this.getScope();
    if (scope.layout !== "2.x" || !(this.#wasInvalid || this.#reloadDelay || reloadLock.isLocked)) {
      return call;
    }
    const sources = listConfigSources(scope);
    const configs = sources.map((source) => loadConfig(source, scope) ?? {});
    const directories = sources.flatMap((source) => (source.type === "directory" ? source.path : []));
    const rules = [...configs, ...readAgentConfigs(call.agent, configs, directories)].flatMap((config) =>
      parseRules(config),
    );
    return { ...call, rules: [...call.rules, ...rules] };
  }
}

const RELOAD_DELAY_MS = 1000;
