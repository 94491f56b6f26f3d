import { chmodSync, cpSync } from "node:fs";
import { delimiter } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { assertEntryCount } from "../../src/core/approval/read-only/directory-walk";
import { createCommandProject } from "../support/command-project";

const project = createCommandProject();
afterAll(project.remove);

const getEffect = async (line, options) => (await project.decideCommand(line, options)).type;

function createProject() {
  const ownProject = createCommandProject();
  onTestFinished(ownProject.remove);
  return ownProject;
}

test.each([
  "ls -la && pwd",
  "ls -l .env private",
  `cat '${project.root}/a.txt' "b c.txt" b\\ c.txt`,
  "cat links/source/login.ts 2>/dev/null || echo none",
  "cd src && cat ../a.txt | head -5 | wc -l",
  "(cd src && ls) 2>&1; cat a.txt",
  "wc -l *.txt src/*/*.ts\n# comment\nsort -u < a.txt",
  'grep -rn "alpha\\|beta$" src',
  "grep -r alpha --include=*.ts",
  "grep -rn alpha config --exclude='*.env'",
  "grep -r alpha links",
  "grep .env a.txt",
  "rg -n alpha -g '*.ts'",
  "rg --files -uu",
  "ls | rg alpha",
  "find . -type f \\( -name '*.ts' -o -name .env \\) -not -path './.git/*' | sort",
  "sed -n '1,5p;/a[bc]/,$p' a.txt",
  "sed -E 's|a/(l)|\\1|g' a.txt",
  "awk -F: 'NR>1 {print $1}' a.txt",
  "awk -v n=1 'NR==n' a.txt",
  "git config --get remote.origin.url",
  "git -C src show HEAD:../a.txt",
  "jq -r .name data.json",
  '[ -f a.txt ] && echo "status $?"',
  "git status -sb && git log --oneline --graph -5 && git branch -a",
  "git diff && git diff --cached && git diff HEAD~1 -- src",
  "git -C src show HEAD",
  "git show --stat HEAD~1",
  "git show HEAD:a.txt",
  "git log -p --graph -3 -- src",
  "git grep -n alpha",
  "git diff HEAD~1..HEAD src/*.ts ':!data.json'",
  "git blame -L 1,2 a.txt",
  "git stash list; git tag -l 'v*'; git remote -v",
])("%j is read-only", async (line) => expect(await project.decideCommand(line)).toMatchObject({ type: "allow" }));

test.each([
  // Writes
  ["echo a > a.txt", "a.txt"],
  ["{ ls; } >> log", "log"],
  ["ls >&log", "log"],
  ["sort -ro out a.txt", "-o"],
  ["sort --out=x a.txt", "--out"],
  ["cd dashes && sort *", "*"],
  ["uniq a.txt out", "out"],
  ["sed -i s/a/b/ a.txt", "-i"],
  ["sed -n 'w out' a.txt", "w out"],
  ["sed 's/a/b/w out' a.txt", "w out"],
  ["sed 's/[/]/g;p/w out' a.txt", "sed script"],
  ["awk '{print > \"out\"}' a.txt", "awk script"],
  ["find . -delete", "-delete"],
  ["date 010100002000", "010100002000"],
  ["git branch topic", "topic"],
  ["git diff --output=out", "--output"],
  ["git stash", "git stash"],
  ["git config user.name x", "user.name"],
  ["git reflog expire", "expire"],
  // Other programs
  ["ls | xargs cat", "xargs"],
  ["./ls", "./ls"],
  ["sed 1e a.txt", "1e"],
  ["rg --pre ./x alpha", "--pre"],
  ["find . -exec cat {} +", "-exec"],
  ["git -c core.pager=x log", "-c"],
  ["git diff --ext-diff", "--ext-diff"],
  ["git log --format=%G?", "%G"],
  ["git grep -Ox alpha", "-O"],
  ["GIT_EXTERNAL_DIFF=x git diff", "GIT_EXTERNAL_DIFF"],
  ["PATH=.; ls", "PATH"],
  ["printf -v PATH . && ls", "-v"],
  ["echo {PATH}>/dev/null; ls", "syntax"],
  ["cat $(echo .env)", "$(echo .env)"],
  ["cat .e{n,}v", ".e{n,}v"],
  ["cat $'\\x2eenv'", "$'"],
  ["cat .e\\\nnv", "parse"],
  ["ls &>/dev/null rm a.txt", "&>"],
  ["ls &", "background"],
  // Outside the workspace
  ["cat ../a.txt", "../a.txt"],
  ["cat ~/a.txt", "outside"],
  ["ls ~root", "~root"],
  ["cat links/file", "links/file"],
  ["ls links/directory/", "links/directory/"],
  ["cat links/root/../a.txt", "links/root/../a.txt"],
  ["cd links/root && cd .. && cat a.txt", ".."],
  ["cd missing; cat ../a.txt", "../a.txt"],
  ["cd src || cat ../a.txt", "../a.txt"],
  ["cd src | cat ../a.txt", "../a.txt"],
  ["(cd src) && cat ../a.txt", "../a.txt"],
  ["cd && ls", "cd"],
  ["cat .*/a.txt", "../a.txt"],
  ["cat =ls", "=ls"],
  ["grep -R alpha links", "links"],
  ["find -L links", "-L"],
  ["git -C .. status", ".."],
  ["git diff a.txt ../a.txt", "../a.txt"],
  // Secret and read-denied files
  ["cat .env", ".env"],
  ["cat .[e]n?", ".env"],
  ["head -1 < .env", ".env"],
  ["cat links/secret", "secrets"],
  ["cat keys/id_rsa", "keys/id_rsa"],
  ["cat private/notes.txt", "read rules"],
  ["head a.txt -n .env", ".env"],
  ["grep -e alpha .env", ".env"],
  ["grep -r alpha config", "config/prod.env"],
  ["grep -r alpha private", "private/notes.txt"],
  ["grep -r alpha --exclude=x --include=*.ts config", "config/prod.env"],
  ["rg alpha config", "config/prod.env"],
  ["rg alpha -g .env", ".env"],
  ["diff src config", "src"],
  ["jq -n env", "env"],
  ["git show HEAD~1", "old/.env"],
  ["git show HEAD~2:old/.env", "old/.env"],
  [`git show ${project.git("rev-parse", "HEAD~2:old/.env")}`, "git show"],
  ["git log -p", "old/.env"],
  ["git diff HEAD~2", "old/.env"],
  ["git grep alpha HEAD~2", "HEAD~2"],
  ["git blame HEAD~2 -- old/.env", "old/.env"],
  ["git grep -- alpha HEAD~2", "--"],
  [`git show ${project.git("rev-parse", "HEAD~2:old")}:a.txt`, "git show"],
  ["ls | (rg alpha) </dev/null", "/dev/null"],
  ["tree -Io pattern out", "-Io"],
  ["git status -v", "-v"],
  ["rg -g=.env alpha", "-g=.env"],
  ["rg --glob==.env alpha", "--glob=.env"],
  ["git grep '(' -e alpha ')'", "“(”"],
  ["git log -p -1 -- [s]*", "[s]*"],
  ["git diff HEAD~1 a.* --", "could not check"],
  ["git show -s -p HEAD", "--no-patch"],
  ["git show HEAD:server.pem..HEAD", "server.pem.."],
  ["git show --invert-grep --grep HEAD:a.txt HEAD~1 HEAD:a.txt", "old/.env"],
])("%j asks, and the reason names %j", async (line, cause) =>
  expect(await project.decideCommand(line)).toEqual({ type: "ask", reason: expect.stringContaining(cause) }),
);

test("a tracked secret file makes git ask, unless the pathspec excludes it or only names are printed", async () => {
  const { git, decideCommand } = createProject();
  git("add", "-f", ".env");
  git("commit", "-qm", "fourth");
  const lines = ["git diff", "git grep alpha", "git show", "git diff -- src", "git grep alpha src", "git diff --stat"];
  const decisions = await Promise.all(lines.map((line) => decideCommand(line)));
  expect(decisions.map(({ type }) => type)).toEqual(["ask", "ask", "ask", "allow", "allow", "allow"]);
});

test.each([
  ["core.fsmonitor", "./monitor", "git status", "ask"],
  ["filter.x.clean", "./clean", "git status", "ask"],
  ["diff.x.textconv", "./convert", "git diff", "ask"],
  ["diff.external", "./compare", "git diff", "ask"],
  ["log.showSignature", "true", "git log", "ask"],
  ["remote.origin.promisor", "true", "git log --stat", "ask"],
  ["filter.lfs.process", "git-lfs filter-process", "git status", "allow"],
])("with the git setting %s=%s, the decision for %j is %s", async (key, value, line, expected) => {
  project.git("config", key, value);
  onTestFinished(() => project.git("config", "--unset", key));
  expect(await getEffect(line)).toBe(expected);
});

test("git asks in a repository whose directory an edit could have written", async () => {
  const { path, git, decideCommand } = createProject();
  cpSync(path(".git"), path("forged"), { recursive: true });
  git("config", "-f", "forged/config", "core.worktree", path("forged"));
  expect((await decideCommand("cd forged && git log")).reason).toContain("not in a .git directory");
});

test("git prints no file from above a workspace that is part of a repository", async () => {
  const options = { cwd: project.path("src"), roots: [project.path("src")] };
  expect([await getEffect("git diff", options), await getEffect("git diff .", options)]).toEqual(["ask", "allow"]);
});

test("the environment can make a command ask", async () => {
  const { write, path, env, decideCommand } = createProject();
  write("bin/ls", "");
  chmodSync(path("bin/ls"), 0o755);
  write("rgrc", "--pre=./x\n");
  const cases = {
    ls: { PATH: `${path("bin")}${delimiter}${env.PATH}` },
    "cd src": { CDPATH: "/" },
    "git diff": { GIT_EXTERNAL_DIFF: "x" },
    "rg alpha src": { RIPGREP_CONFIG_PATH: path("rgrc") },
    "cat -n a.txt": { SHELL: "/usr/bin/pwsh" },
  };
  for (const [line, overrides] of Object.entries(cases)) {
    expect((await decideCommand(line)).type, line).toBe("allow");
    expect((await decideCommand(line, { env: overrides })).type, line).toBe("ask");
  }
});

test("rg skips an ignored or hidden secret file, unless an ignore rule brings it back", async () => {
  const { write, decideCommand } = createProject();
  write("src/.env", "");
  expect((await decideCommand("rg alpha src")).type).toBe("allow");
  write("src/.ignore", "!.env\n");
  expect((await decideCommand("rg alpha src")).type).toBe("ask");
});

test("a search of more than 100,000 entries asks", () => {
  expect(() => assertEntryCount(100_000)).not.toThrow();
  expect(() => assertEntryCount(100_001)).toThrow("too many");
});

describe("where PowerShell or cmd runs the line", () => {
  const options = { env: { SHELL: "pwsh" } };
  test.each([
    "git status && git diff HEAD~1 -- src 2>&1 | head -5",
    'cat "b c.txt"',
    "cd src && ls",
    "rg -n alpha src",
  ])("%j is read-only", async (line) => expect(await getEffect(line, options)).toBe("allow"));
  test.each([
    "ls -la",
    "cat env:TOKEN",
    "cat a.txt,.env",
    "cat a.txt.",
    "cat ENV~1",
    "cat *.txt",
    "find .",
    "sort a.txt",
    "git status; git log",
    "git status 2>/dev/null",
    "rg -e.env src",
  ])("%j asks", async (line) => expect(await getEffect(line, options)).toBe("ask"));

  test("a program in the working directory asks on Windows", async () => {
    const { write, decideCommand } = createProject();
    write("Cat.bat", "");
    const platformSpy = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
    onTestFinished(() => platformSpy.mockRestore());
    expect((await decideCommand("cat a.txt")).reason).toContain("Cat.bat");
  });
});
