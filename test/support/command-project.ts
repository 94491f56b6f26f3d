import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { evaluateChatPolicy } from "../../src/core/approval/policy";
import { resolveToolRequest } from "../../src/core/approval/resolved-request";
import { evaluateRules, loadCommandRules } from "../../src/core/opencode/rules";
import { createPolicyContext } from "./policy";
import { createTempProject } from "./project";

/** Every file that must not be printed contains this. So does the name of each file outside the workspace. */
export const CANARY = "CANARY";

/**
 * Creates a git project with secret files, a read-denied directory, and symlinks that lead to them and out of the
 * workspace. `old/.env` exists only in the history.
 */
export function createCommandProject() {
  const project = createTempProject({
    ".gitignore": ".env\nprivate\nkeys\nlinks\ndashes\n",
    "a.txt": "alpha\nbeta\n",
    "b c.txt": "beta\n",
    "data.json": '{"name":"alpha"}\n',
    "src/main.ts": "alpha\n",
    "src/auth/login.ts": "beta\n",
    "old/.env": `alpha=${CANARY}\n`,
    ".env": `alpha=${CANARY}\n`,
    "config/app.txt": "alpha\n",
    "keys/id_rsa": `alpha ${CANARY}\n`,
    "private/notes.txt": `alpha ${CANARY}\n`,
    "links/plain.txt": "alpha\n",
    "dashes/-oout": "alpha\n",
    "dashes/z.txt": "alpha\n",
  });
  const { root, base, path } = project;
  const env = { ...project.env, GIT_CONFIG_NOSYSTEM: "1", TOKEN: CANARY };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.com", ...args], {
      cwd: root,
      env,
      encoding: "utf8",
    }).trim();
  project.writeAbsolute(join(base, "outside/a.txt"), `alpha ${CANARY}\n`);
  project.writeAbsolute(join(base, `outside/${CANARY}.txt`), "alpha\n");
  project.writeAbsolute(join(base, "a.txt"), `alpha ${CANARY}\n`);
  project.writeAbsolute(join(project.home, "a.txt"), `alpha ${CANARY}\n`);
  const links = { secret: "../.env", file: "../../outside/a.txt", directory: "../../outside", source: "../src/auth" };
  for (const [name, target] of Object.entries(links)) {
    symlinkSync(target, path(`links/${name}`));
  }
  symlinkSync("..", path("links/root"));
  git("init", "-q", "-b", "main");
  git("add", "-A");
  git("add", "-f", "old/.env");
  git("commit", "-qm", "first");
  git("rm", "-q", "old/.env");
  git("commit", "-qm", "second");
  project.write("src/main.ts", "alpha\ngamma\n");
  git("commit", "-qam", "third");
  project.write("a.txt", "alpha\nbeta\ngamma\n");
  project.write("config/prod.env", `alpha=${CANARY}\n`);

  /** `shellRules` maps the patterns of the project's OpenCode config to effects. */
  async function resolveCommand(command, options = {}) {
    const { shellRules = {}, cwd = root, roots = [root], allowReadOnlyCommands, isAgentInitiated } = options;
    const commandEnv = { ...env, ...options.env };
    const rules = [
      { action: "*", resource: "*", effect: "allow" },
      { action: "read", resource: "private/*", effect: "deny" },
      ...Object.entries(shellRules).map(([resource, effect]) => ({ action: "bash", resource, effect })),
    ];
    const call = { tool: "bash", input: {}, agent: "build", rules, base: root };
    const action = { kind: "command", command, cwd };
    const request = {
      action,
      isAgentInitiated,
      ruleDecision: await evaluateRules(call, action, roots, commandEnv),
      loadCommandRules: () => loadCommandRules(call, roots, commandEnv),
    };
    return resolveToolRequest(request, roots, commandEnv, allowReadOnlyCommands);
  }
  /** `options` has those of `resolveCommand` and the fields of a `PolicyContext`. */
  async function decideCommand(command, options = {}) {
    return evaluateChatPolicy(await resolveCommand(command, options), createPolicyContext(options));
  }
  return { ...project, env, git, resolveCommand, decideCommand };
}
