import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { Dialect } from "../agent/dialect";
import { parseJsoncObject } from "../base/json";
import { tryReadTextFile } from "../base/text-file";
import { getOpenCodeDirectories } from "./config";
import { isOpenCodeDialect } from "./dialect";

export type Credential = { token: string } | { token: string; organization: string; expires: number | undefined };

/**
 * Returns the OpenCode Go credential that the generation of `dialect` would use. Throws if the database is unreadable.
 */
export function readGoCredential(env: NodeJS.ProcessEnv, dialect: Dialect): Credential | undefined {
  const apiKey = env.OPENCODE_API_KEY?.trim();
  if (apiKey) {
    return { token: apiKey };
  }
  const { data: dataDirectory } = getOpenCodeDirectories(env);
  const databasePath = join(dataDirectory, "opencode.db");
  const database = existsSync(databasePath) ? openDatabase(databasePath) : undefined;
  try {
    const queryRows = (sql: string, ...values: string[]) => database?.prepare(sql).all(...values) ?? [];
    const usesDatabase = isOpenCodeDialect(dialect) && dialect.credentialStore === "database";
    // After importing auth.json, 2.x never reads that file again. 1.x continues to use it.
    if (usesDatabase && queryRows("select 1 from migration where id = ?", CREDENTIAL_IMPORT_MIGRATION_ID).length) {
      const credentialQuery =
        "select value from credential where integration_id = ? order by active desc, time_created desc, id desc limit 1";
      return PROVIDER_IDS.map((id) => parseCredentialRow(queryRows(credentialQuery, id)[0]?.value)).find(Boolean);
    }
    const account = ACCOUNT.safeParse(queryRows(ACTIVE_ACCOUNT_QUERY)[0]).data;
    if (account && isOfficialServer(account.url)) {
      return {
        token: account.access_token,
        organization: account.active_org_id,
        expires: account.token_expiry ?? undefined,
      };
    }
  } finally {
    database?.close();
  }
  const auth =
    (env.OPENCODE_AUTH_CONTENT && parseJsoncObject(env.OPENCODE_AUTH_CONTENT)) ||
    parseJsoncObject(tryReadTextFile(join(dataDirectory, "auth.json")) ?? "");
  const token = PROVIDER_IDS.map((id) => API_KEY.safeParse(auth?.[id]).data?.key).find(Boolean);
  return token ? { token } : undefined;
}

const PROVIDER_IDS = ["opencode-go", "opencode"];
const CREDENTIAL_IMPORT_MIGRATION_ID = "20260805200742_import_legacy_credentials";
const ACTIVE_ACCOUNT_QUERY =
  "select url, access_token, token_expiry, active_org_id from account join account_state on account.id = active_account_id where account_state.id = 1";
const ACCOUNT = z.object({
  url: z.string(),
  access_token: z.string(),
  token_expiry: z.number().nullish(),
  active_org_id: z.string().min(1),
});
const API_KEY = z.object({ type: z.enum(["api", "key"]), key: z.string().trim().min(1) });
const OAUTH = z.object({
  type: z.literal("oauth"),
  methodID: z.literal("device"),
  access: z.string(),
  expires: z.number().optional(),
  metadata: z.object({ server: z.string(), orgID: z.string().min(1) }),
});

function parseCredentialRow(value: unknown): Credential | undefined {
  const parsed = typeof value === "string" ? parseJsoncObject(value) : undefined;
  const apiKey = API_KEY.safeParse(parsed).data;
  const oauth = OAUTH.safeParse(parsed).data;
  if (apiKey) {
    return { token: apiKey.key };
  }
  return oauth && isOfficialServer(oauth.metadata.server)
    ? { token: oauth.access, organization: oauth.metadata.orgID, expires: oauth.expires }
    : undefined;
}

/** A token issued by another server must never be sent to opencode.ai. */
function isOfficialServer(url: string): boolean {
  return /^https:\/\/opencode\.ai(\/(console\/?)?)?$/i.test(url);
}

interface Database {
  prepare(sql: string): { all(...values: string[]): Record<string, unknown>[] };
  close(): void;
}

function openDatabase(databasePath: string): Database {
  const sqlite = process.getBuiltinModule("node:sqlite") as
    | { DatabaseSync: new (databasePath: string, options: object) => Database }
    | undefined;
  if (!sqlite) {
    throw new Error("OpenCode's database can be read only with Node 22.13 or later.");
  }
  return new sqlite.DatabaseSync(databasePath, { readOnly: true });
}
