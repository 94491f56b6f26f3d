import fc from "fast-check";
import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { matchDenyRules } from "../../src/core/opencode/command-rules";
import { evaluateRules } from "../../src/core/opencode/rules";
import { evaluateChatPolicy } from "../../src/core/approval/policy";
import { resolveToolRequest } from "../../src/core/approval/resolved-request";
import { matchesSavedRule, getRuleScopes } from "../../src/core/approval/saved-rules";
import { evaluateInternPolicy } from "../../src/core/tasks/intern-policy";
import { parseShell } from "../../src/core/process/shell-syntax";
import { createPolicyContext } from "../support/policy";
import { createTempProject } from "../support/project";

const project = createTempProject();
afterAll(project.remove);

const createRules = (effects) =>
  Object.entries(effects).map(([resource, effect]) => ({ action: "shell", resource, effect }));
const DENY_RULES = { "*": "allow", "git push*": "deny", "python *": "deny" };
const matchLine = (line, effects = DENY_RULES) => matchDenyRules(line, [createRules(effects)]);

async function resolveRequest(command, effects = DENY_RULES, allowReadOnlyCommands = true) {
  const { root, home } = project;
  const action = { kind: "command", command, cwd: root };
  const call = { tool: "bash", input: {}, agent: "build", rules: createRules(effects), base: root };
  return resolveToolRequest(
    { action, ruleDecision: await evaluateRules(call, action, [root], { HOME: home }) },
    [root],
    project.env,
    allowReadOnlyCommands,
  );
}

test("parseShell returns words, assignments and redirections", () => {
  const { commands, listItems } = parseShell(`A=1 g"re"p -n "x$B" *.ts 2>err | wc`);
  expect(listItems).toEqual([`A=1 g"re"p -n "x$B" *.ts 2>err`, "wc"]);
  expect(commands[0]).toMatchObject({
    assignments: [{ name: "A" }],
    words: [
      { value: "grep", isStatic: true },
      { value: "-n", isStatic: true },
      { isStatic: false, staticPrefix: "x", canSplit: false },
      { isStatic: false },
    ],
    redirections: [{ operator: ">", descriptor: 2, target: { value: "err" } }],
  });
});

describe("deny rules", () => {
  test.each([
    "sudo -u me -- git push",
    "git -C sub --no-pager push",
    "~/bin/git push",
    "$HOME/bin/git push",
    "watch -n 1 git push",
    "npx -y git push",
    "env -S 'git push'",
    "timeout --sig KILL 5 git push",
    "git.exe push",
    "cmd /c git push",
    "source /dev/stdin <<< 'git push'",
    "echo ${x:-$(git push)}",
    "a=(1 $(git push))",
    "[[ -n $(git push) ]]",
    "echo $(( $(git push) + 1 ))",
  ])("deny %j", (line) => expect(matchLine(line)).toBe("certain"));

  test.each([
    "$program push",
    "git $action",
    "git pu{sh,ll}",
    "gi? push",
    "echo push | xargs git",
    "echo 'git push' | sh",
    'eval "$code"',
    "alias g=git",
    "x='a[$(git push)]'; echo $((x))",
    "echo ${x@P}",
    "echo $(( '$(git push)' ))",
    "echo ${a['$(git push)']}",
    "for x in 'a[$(git push)]'; do echo $((x)); done",
    "declare -a y='($(git push))'",
    "env PS4='$(git push)' bash -xc :",
    "echo 'unterminated",
    `${"env ".repeat(50)}git push`,
    `${"echo $(".repeat(5000)}git push${")".repeat(5000)}`,
    `${'eval "$('.repeat(18)}true${')"'.repeat(18)}`,
    `${"(".repeat(50_000)}git push`,
    `echo ${"a".repeat(200_000)}`,
  ])("may match dynamic, invalid or oversized line %#", (line) => expect(matchLine(line)).toBe("possible"));

  test.each([
    'echo "in $PWD (python 3 only)"',
    "command -v python",
    "echo $(( $(date +%s) - start )) ${a[$(echo 1)]}",
    "git commit -m \"$(cat <<'EOF'\ngit push later\nEOF\n)\"",
    "[ -f a ] && git log $range -- *.ts",
    'env A="$B" npm test',
    "find . -name python -exec wc -l {} +",
    "bash scripts/build.sh python",
    "export PATH=$PATH:bin; source .venv/bin/activate",
  ])("do not match %j", (line) => expect(matchLine(line)).toBe("none"));

  test("a deny for * applies to each command that no later rule allows", () => {
    const effects = { "*": "deny", "./gradlew *": "allow", "sudo systemctl status *": "allow", "env *": "allow" };
    const lines = ["./gradlew test $A", "sudo systemctl status a", "env rm a", "./gradlew $(rm a)", "> a"];
    expect(lines.map((line) => matchLine(line, effects))).toEqual(["none", "none", "certain", "certain", "certain"]);
  });

  test("on Windows, letter case is ignored and PowerShell or cmd quoting is not trusted", () => {
    const platformSpy = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
    onTestFinished(() => platformSpy.mockRestore());
    const lines = [
      "C:\\Git\\GIT.EXE Push",
      "echo 'a & git push'",
      'echo "a\\"; git push; \\""',
      "g^it push",
      "dir src",
    ];
    expect(lines.map((line) => matchLine(line))).toEqual(["certain", "possible", "possible", "possible", "none"]);
  });

  test("a possible match is not allowed by auto, a saved rule or --allow-all", async () => {
    const request = await resolveRequest("$program push");
    const savedRules = [{ kind: "command", command: "$program push", anyArguments: false }];
    expect(evaluateChatPolicy(request, createPolicyContext({ level: "auto", rules: savedRules })).type).toBe("ask");
    expect(getRuleScopes(request)).toEqual([]);
    expect(
      evaluateInternPolicy(request, createPolicyContext(), { unattended: { allow: ["*"], allowAll: true } }),
    ).toMatchObject({
      type: "deny",
      reason: "policy",
    });
    expect(
      evaluateChatPolicy(
        await resolveRequest("$program push", { "*": "allow" }),
        createPolicyContext({ level: "auto" }),
      ).type,
    ).toBe("allow");
  });
});

test.each([
  ["if true; then FOO=1 pillion intern . x; fi", true],
  ["bash -c 'opencode run hi'", true],
  ["node /data/cli/pillion intern . x", true],
  ['echo "$PWD; opencode run hi"', false],
])("the intern's delegation check on %j returns %s", async (line, isDenied) =>
  expect(
    evaluateInternPolicy(await resolveRequest(line), createPolicyContext(), {
      unattended: { allow: [], allowAll: true },
    }).type === "deny",
  ).toBe(isDenied),
);

describe("command rules from getRuleScopes", () => {
  // A read-only command is offered a rule only if `allowReadOnlyCommands` is off.
  const getScopeRules = async (line) => getRuleScopes(await resolveRequest(line, DENY_RULES, false)).flat();

  test.each([
    ["gh repo view", "gh repo delete"],
    ["aws s3 ls", "aws s3 rm s3://a"],
    ["git stash list", "git stash clear"],
    ["git stash", "git stash drop"],
    ["git branch --show-current", "git branch -D main"],
    ["git remote -v", "git remote remove origin"],
    ["docker compose ps", "docker compose down -v"],
    ["uv run python a.py", "uv run python -c 'x'"],
    ["make test", "make test clean"],
    ["cat notes", "cat notes .env"],
    ["git diff", "git diff --no-index a .env"],
    ["git diff", "git diff a ../other"],
    ["git diff", "git diff -- '.e*'"],
    ["git log", "git log --outp=a.txt"],
    ["git show HEAD", "git show HEAD:.env"],
    ["git commit -m x", "git commit -F.env"],
    ["git add a", "git add -f ."],
  ])("for %j do not match %j", async (line, otherLine) =>
    expect(matchesSavedRule(await getScopeRules(line), await resolveRequest(otherLine))).toBe(false),
  );

  test.each([
    ["gh repo view", "gh repo view cli/cli --json name"],
    ["git diff", "git diff --stat main..HEAD -- src"],
    ["git log -3", "git log --oneline --format=%h"],
    ["uv run pytest", "uv run pytest -k parser tests/a.py"],
    ["go test", "go test -count=1 ./..."],
    ["npm test", "npm test -- --grep 'a (b)'"],
  ])("for %j match %j", async (line, otherLine) =>
    expect(matchesSavedRule(await getScopeRules(line), await resolveRequest(otherLine))).toBe(true),
  );

  test("a rule saved by an earlier version keeps its meaning", async () => {
    const savedRules = [{ kind: "command", command: "git diff", anyArguments: true }];
    expect(matchesSavedRule(savedRules, await resolveRequest("git diff --no-index a b"))).toBe(true);
  });
});

describe("against a real bash", () => {
  const RUN_COUNT = Number(process.env.SHELL_RUNS ?? 300);
  const binDirectory = join(project.base, "bin");
  const logFile = join(project.base, "calls.log");
  // `vcs push` is the denied command. The stub logs the index of the line that ran it.
  project.writeAbsolute(
    join(binDirectory, "vcs"),
    `#!/bin/sh\nif [ "$1" = push ]; then echo "$LINE_INDEX" >> '${logFile}'; fi\n`,
  );
  chmodSync(join(binDirectory, "vcs"), 0o755);
  const effects = { "*": "allow", "vcs push*": "deny" };

  const singleQuote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const doubleQuote = (text) => `"${text.replace(/[$`"\\]/g, "\\$&")}"`;
  const STATIC_CALLS = [
    ...["vcs", "\\vcs", "v\\cs", "'vcs'", 'v"c"s', "v''cs", "$'\\x76cs'", "v\\\ncs", `${binDirectory}/vcs`].map(
      (program) => `${program} push`,
    ),
    "vcs  'push' origin",
    "vcs\tpu\\sh",
    "vcs >/dev/null push",
    "vcs \\\n push",
  ];
  const DYNAMIC_CALLS = ["$(echo vcs) push", "${X:-vcs} push", "vcs $(echo push)", "$X vcs push", "vcs {push,a}"];
  const PREFIXES = [
    "",
    "A=1 ",
    "2>&1 ",
    "env -u B A=1 ",
    "command ",
    "time ",
    "nice -n 1 ",
    "echo a | xargs -n 1 ",
    "! ",
  ];
  const CONTEXTS = [
    (code) => `true && ${code}`,
    (code) => `cat <<EOF\ntext\nEOF\n${code}`,
    (code, depth) => `cat <<END${depth}\n$( ${code}\n)\nEND${depth}\n:`,
    (code) => `if true; then ${code}\nfi`,
    (code) => `for i in 1; do ${code}\ndone`,
    (code) => `case a in a) ${code}\n;; esac`,
    (code, depth) => `f${depth}() { ${code}\n}; f${depth}`,
    (code) => `( ${code}\n)`,
    (code) => `{ ${code}\n} | cat`,
    (code) => `echo "a $( ${code}\n)"`,
    (code) => `V=$( ${code}\n)`,
    (code) => `echo \`${code.replace(/[$`\\]/g, "\\$&")}\``,
    (code) => `cat <( ${code}\n)`,
    (code) => `bash -euo pipefail -c ${singleQuote(`set +eu; ${code}`)}`,
    (code) => `eval ${doubleQuote(code)}`,
    (code) => `(trap ${singleQuote(code)} EXIT)`,
    (code) => `bash <<< ${singleQuote(code)}`,
    (code, depth) => `bash <<'END${depth}'\n${code}\nEND${depth}\n:`,
    (code) => `find . -maxdepth 0 -exec bash -c ${singleQuote(code)} \\;`,
  ];
  const QUOTATIONS = [
    (code) => `echo ${singleQuote(code)}`,
    (code) => `echo "$PWD ("${doubleQuote(code)}")"`,
    (code) => `cat <<'TEXT'\n${code}\nTEXT\n:`,
    (code) => `# ${code.replaceAll("\n", " ")}\n:`,
    (code) => `vcs commit -m ${doubleQuote(code)}`,
  ];
  const nestCode = (code, contexts) => contexts.reduce((inner, context, depth) => context(inner, depth), code);
  const contextsArbitrary = fc.array(fc.constantFrom(...CONTEXTS), { maxLength: 3 });
  const createLineArbitrary = (calls) =>
    fc
      .tuple(fc.constantFrom(...PREFIXES), fc.constantFrom(...calls), contextsArbitrary)
      .map(([prefix, call, contexts]) => nestCode(prefix + call, contexts));
  const sampleLines = (arbitrary) => fc.sample(arbitrary, { seed: 20_270_110, numRuns: RUN_COUNT });

  /** Returns the lines in which bash executed `vcs push`. */
  function findExecutingLines(lines) {
    project.writeAbsolute(logFile, "");
    const script =
      'n=0; while IFS= read -r -d "" line; do (export LINE_INDEX=$n; eval "$line") </dev/null; n=$((n+1)); done';
    const env = { PATH: binDirectory + delimiter + process.env.PATH };
    const input = lines.map((line) => `${line}\0`).join("");
    expect(
      spawnSync("bash", ["-c", script], { cwd: project.root, env, input, stdio: ["pipe", "ignore", "ignore"] }).status,
    ).toBe(0);
    const indexes = new Set(readFileSync(logFile, "utf8").split("\n"));
    return lines.filter((_, index) => indexes.has(String(index)));
  }

  test("every line that runs the denied command by a static name is denied", () => {
    const lines = findExecutingLines(sampleLines(createLineArbitrary(STATIC_CALLS)));
    expect(lines.length).toBeGreaterThan(RUN_COUNT * 0.9);
    expect(lines.filter((line) => matchLine(line, effects) !== "certain")).toEqual([]);
  });

  test("no line that computes the denied command, or has random syntax inserted, is classified as no match", () => {
    const insertionsArbitrary = fc.array(fc.tuple(fc.nat(), fc.constantFrom(..."'\"\\`#(){};\n $!".split(""))), {
      maxLength: 2,
    });
    const mutatedLineArbitrary = fc
      .tuple(createLineArbitrary([...STATIC_CALLS.slice(0, 8), ...DYNAMIC_CALLS]), insertionsArbitrary)
      .map(([line, edits]) =>
        edits.reduce((text, [offset, character]) => {
          const index = offset % text.length;
          return text.slice(0, index) + character + text.slice(index);
        }, line),
      );
    const lines = findExecutingLines(sampleLines(mutatedLineArbitrary));
    expect(lines.length).toBeGreaterThan(RUN_COUNT * 0.25);
    expect(lines.filter((line) => matchLine(line, effects) === "none")).toEqual([]);
  });

  test("the denied command in quoted text neither runs nor matches", () => {
    const quotedLineArbitrary = fc
      .tuple(createLineArbitrary(STATIC_CALLS), fc.constantFrom(...QUOTATIONS), contextsArbitrary)
      .map(([code, quotation, contexts]) =>
        nestCode(
          quotation(code),
          contexts.slice(0, 1).filter(() => !code.includes("END0")),
        ),
      );
    const lines = sampleLines(quotedLineArbitrary);
    expect(findExecutingLines(lines)).toEqual([]);
    expect(lines.filter((line) => matchLine(line, effects) !== "none")).toEqual([]);
  });
});
