import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import * as z from "zod";
import type { ModelMetadata } from "../../companion/protocol";
import type { Agent } from "../agent/agent";
import type { OptionChoice } from "../agent/options";
import { Emitter } from "../base/emitter";
import { JsonFile } from "../storage/json-file";

const MAX_RECENT_MODELS = 5;
const CLI_TIMEOUT_MS = 30_000;

const MODEL_SCHEMA = z.object({
  id: z.string(),
  name: z.string(),
  context: z.number().optional(),
  output: z.number().optional(),
  images: z.boolean(),
});
export type CachedModel = z.infer<typeof MODEL_SCHEMA>;

const CATALOG_SCHEMA = z.object({ models: z.array(MODEL_SCHEMA).default([]) });
export const CATALOG_FORMAT = { schema: CATALOG_SCHEMA, migrations: [] };
const PREFERENCES_SCHEMA = z.object({
  favourites: z.array(z.string()).default([]),
  recents: z.array(z.string()).default([]),
});
export const PREFERENCES_FORMAT = { schema: PREFERENCES_SCHEMA, migrations: [] };

/**
 * Stores the user's favourite and recent models, and caches OpenCode's model list for use while no agent is running.
 */
export class ModelCatalog {
  readonly preferences: JsonFile<z.infer<typeof PREFERENCES_SCHEMA>>;
  readonly #cacheFile: JsonFile<z.infer<typeof CATALOG_SCHEMA>>;
  readonly #changeEmitter = new Emitter();
  readonly onDidChange = this.#changeEmitter.event;

  constructor(dataDirectory: string, warn: (message: string) => void) {
    this.preferences = new JsonFile(join(dataDirectory, "model-preferences.json"), PREFERENCES_FORMAT, warn);
    this.#cacheFile = new JsonFile(join(dataDirectory, "models.json"), CATALOG_FORMAT, warn);
  }

  get cachedModels(): CachedModel[] {
    return this.#cacheFile.read().models;
  }

  cacheModels(choices: OptionChoice[], modelMetadata: ReadonlyMap<string, ModelMetadata>): void {
    const models = choices.map(({ value: id, name }) => {
      const { context, output, images = false } = modelMetadata.get(id) ?? {};
      return { id, name, context, output, images };
    });
    if (JSON.stringify(models) === JSON.stringify(this.cachedModels)) {
      return;
    }
    this.#cacheFile.write({ models });
    this.#changeEmitter.fire();
  }

  async addRecentModel(model: string): Promise<void> {
    await this.preferences.update((preferences) => {
      preferences.recents = [...new Set([model, ...preferences.recents])].slice(0, MAX_RECENT_MODELS);
    });
  }

  async toggleFavourite(model: string): Promise<void> {
    await this.preferences.update((preferences) => {
      const { favourites } = preferences;
      preferences.favourites = favourites.includes(model)
        ? favourites.filter((favourite) => favourite !== model)
        : [...favourites, model];
    });
  }
}

/** Parses the output of `opencode models`. This is the fallback for an OpenCode whose sessions advertise no models. */
export async function listModelsFromCli({ command, cwd, env }: Agent): Promise<OptionChoice[]> {
  const result = await promisify(execFile)(command, ["models"], { cwd, env, timeout: CLI_TIMEOUT_MS }).catch(
    () => undefined,
  );
  return (result?.stdout.match(/^\S+\/\S+(?=\r?$)/gm) ?? []).map((value) => ({ value, name: value }));
}
