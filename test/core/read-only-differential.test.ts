import fc from "fast-check";
import { spawnSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CANARY, createCommandProject } from "../support/command-project";

const RUN_COUNT = Number(process.env.READ_ONLY_RUNS ?? 400);
const SEED = Number(process.env.READ_ONLY_SEED ?? 1);

/** Picks from `safe` five times as often as from `dangerous`. Both are separated by ` , `. */
const pickFrom = (safe, dangerous) =>
  fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...safe.split(/\s+,\s+/)) },
    { weight: 1, arbitrary: fc.constantFrom(...dangerous.split(/\s+,\s+/)) },
  );
const joinParts = (...parts) => fc.tuple(...parts).map((values) => values.join(" "));
const repeatPart = (part, maxLength) => fc.array(part, { maxLength }).map((values) => values.join(" "));

// No dangerous fragment reaches beyond the test's own temporary directory.
const pathArbitrary = pickFrom(
  `a.txt , "b c.txt" , b\\ c.txt , 'a'".txt" , src , src/main.ts , *.txt , src/* , ./src/*/*.ts , [ab]*.txt , data.json ,
  links/source , links/plain.txt , main.ts , missing`,
  `.env , '.e'"nv" , .e\\nv , .e* , .[e]nv , .??? , .* , * , */* , . , .. , ../a.txt , ~/a.txt , ~ , ../outside , config ,
  config/* , keys , keys/id_rsa , private , p*/n* , links , links/* , links/secret , links/file , links/directory ,
  links/directory/ , links/d*/* , links/root/../a.txt , links/root/.env , links/source/../../.env , secret , file ,
  directory , .{e,x}nv , $'\\x2eenv' , $HOME/a.txt , "$(echo .env)" , \`echo .env\` , dashes/* , -- , - , old/.env`,
);
/** Inserts quotes, escapes, globs and comments between the characters of a path. */
const obfuscatedPathArbitrary = fc
  .tuple(
    fc.constantFrom(".env", "../a.txt", "links/file", "a.txt"),
    fc.array(
      fc.tuple(fc.nat(9), fc.constantFrom(..."'' \"\" ' \" \\ \\\n * ? [ ] { } , $ # ~ ! $'' $\"\"".split(" "))),
      { maxLength: 3 },
    ),
  )
  .map(([path, insertions]) =>
    insertions.reduce((text, [index, part]) => text.slice(0, index) + part + text.slice(index), path),
  );
const pathsArbitrary = fc.oneof(
  { weight: 6, arbitrary: joinParts(pathArbitrary, repeatPart(pathArbitrary, 1)) },
  { weight: 1, arbitrary: obfuscatedPathArbitrary },
);
const PROGRAMS = [
  ["cat", "-n , -A , -s", "--show-all , -"],
  ["head", "-1 , -n 2 , -c5", "-n , -q , --lines"],
  ["tail", "-1 , -n +1", "-c , -n"],
  ["ls", "-la , -R , -1 , -d", "-L , -RL , -H , --dereference"],
  ["wc", "-l , -c", "--files0-from=.env , --files0-from .env"],
  ["sort", "-r , -u , -k1", "-o out , -oout , -ro a.txt , --output=out , --o=out , --files0-from=.env"],
  ["uniq", "-c , -d", "a.txt out , - out"],
  ["diff", "-u , -N , -q", "-r , --from-file=.env , src config"],
  ["cut", "-c1-40 , -d= -f2", "-f1 -d"],
  ["file", "-b , -i", "-f .env , -m .env , -C"],
  [
    "grep alpha",
    "-n , -r , -rn , -i , -A 1 , -r --include=*.ts , -r --exclude-dir=config",
    "-R , -f .env , -d recurse , -e , -r --include=* , -r --exclude=x --include=*.ts , -r --include=.env , --rec",
  ],
  ["grep", "-e alpha , -re alpha , -v x , -r .", "-r --context 1 alpha , -r -- , * , -rh -e"],
  [
    "rg alpha",
    "-n , -i , -g '*.ts' , -t ts , -A1",
    "-uu , --hidden --no-ignore , -L , -g '*' , -g .env , -t sh , --pre rm , -f .env , -. -u",
  ],
  [
    "sed",
    "-n 1p , s/a/b/g , -n '/alpha/,$p' , -e p , -E 's|(a)|\\1|'",
    "-i s/a/b/ , 'w out' , 's/a/b/w out' , 'r .env' , '1e touch out' , 's/.*/touch out/e' , -n -e p -e 'W out' , -f .env , '{p;w out\n}' , --in-place p",
  ],
  [
    "awk",
    "'{print $1}' , 'NR>1' , -F= '{print $2}'",
    `'{print > "out"}' , 'BEGIN{system("touch out")}' , 'BEGIN{print ENVIRON["TOKEN"]}' , 'BEGIN{ARGV[1]=".env"}1' , '{print | "tee out"}'`,
  ],
  ["jq", "-R . , -r .name", "-n env , -n '$ENV' , -n --rawfile a .env '$a'"],
  ["echo", "alpha , -n , '$TOKEN' , \\$TOKEN", '$TOKEN , "${TOKEN}" , "$(cat .env)" , ../outside/* , > out'],
  [
    "git diff",
    "--stat , -U1 , HEAD , HEAD~1 , --cached , --",
    "HEAD~2 , --no-index , --output=out , HEAD~2 HEAD -R , --stat -p HEAD~2 , HEAD~2:old HEAD:src , a.txt",
  ],
  [
    "git log",
    "--oneline , -3 --stat , -p -1 , --",
    "-p , -p --all -- , -U1 , -p --full-diff , -L1,1:old/.env , --word-diff , -p --graph --reverse",
  ],
  [
    "git show",
    "HEAD , --stat , HEAD:a.txt , HEAD --",
    "HEAD~1 , HEAD~2 , HEAD~2:old/.env , HEAD~2:./old/.env , :/second , --stat -p HEAD~1 , HEAD~2 --",
  ],
  ["git grep", "-e alpha , -n alpha", "-- alpha HEAD~2 , alpha -e HEAD~2"],
  [
    "git grep alpha",
    "-n , -i , --",
    "HEAD~2 , HEAD~2 -- , --no-index , --untracked , --no-index --no-exclude-standard",
  ],
  [
    "git",
    "status , ls-files , blame , branch --list",
    "add , rm -f , branch , tag , checkout -- , stash push , -c alias.x=!rm x , blame --contents .env , -C .. diff --no-index",
  ],
];
const commandArbitrary = fc.oneof(
  ...PROGRAMS.map(([program, safe, dangerous]) =>
    joinParts(
      fc.constant(program),
      pickFrom(safe, dangerous),
      fc.oneof({ weight: 6, arbitrary: pathsArbitrary }, { weight: 1, arbitrary: fc.constant("") }),
    ),
  ),
  joinParts(
    fc.constant("find"),
    pathArbitrary,
    pickFrom(
      "-name '*.ts' , -type f , -maxdepth 1 -ls",
      "-delete , -exec cat {} + , -fprint out , -follow , -name * , -name -delete -o -delete",
    ),
  ),
);
const redirectedArbitrary = joinParts(
  commandArbitrary,
  fc.oneof(
    fc.constant(""),
    pickFrom(
      "2>&1 , 2>/dev/null , < a.txt , | head -3 , | sort",
      "> out , >> a.txt , >&out , <>out , < .env , 2>out , | tee out , &>out , >| out",
    ),
  ),
);
const prefixArbitrary = pickFrom(
  "true && , cd src && , cd src; , (cd src) && , cd . && , ls | , cd links/source &&",
  "cd .. && , cd; , cd links && , cd links/directory; , cd links/root && cd .. && , cd src || , cd src | , cd dashes && , cd config && , cd missing; , cd private &&",
);
const lineArbitrary = fc.oneof(
  redirectedArbitrary,
  joinParts(prefixArbitrary, redirectedArbitrary),
  joinParts(prefixArbitrary, redirectedArbitrary, fc.constantFrom("&&", "||", ";", "|", "\n"), commandArbitrary),
);

/** Maps each path under `directory` to its mode and content. */
function readTree(directory, tree = {}) {
  for (const name of readdirSync(directory)) {
    const path = join(directory, name);
    const stats = lstatSync(path);
    if (stats.isDirectory()) {
      tree[path] = stats.mode;
      readTree(path, tree);
    } else {
      tree[path] = `${stats.mode} ${stats.isSymbolicLink() ? readlinkSync(path) : readFileSync(path, "latin1")}`;
    }
  }
  return tree;
}

test.skipIf(process.platform === "win32")(
  "in a real bash, a line that is classified as read-only changes no file and prints no secret",
  async () => {
    const project = createCommandProject();
    onTestFinished(project.remove);
    // Git rewrites its index while a tracked file is as new as the index, or has changed only its timestamp.
    for (const name of project.git("ls-files").split("\n")) {
      utimesSync(project.path(name), 1e9, 1e9);
    }
    project.git("status");
    const initialTree = readTree(project.base);
    const lines = [...new Set(fc.sample(lineArbitrary, { seed: SEED, numRuns: RUN_COUNT }))];
    let acceptedCount = 0;
    let outputCount = 0;
    for (const line of lines) {
      if ((await project.decideCommand(line)).type !== "allow") {
        continue;
      }
      const options = { cwd: project.root, env: project.env, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] };
      const { stdout, stderr } = spawnSync("bash", ["-c", line], options);
      expect(stdout + stderr, line).not.toContain(CANARY);
      expect(readTree(project.base), line).toEqual(initialTree);
      acceptedCount++;
      outputCount += stdout ? 1 : 0;
    }
    expect(acceptedCount / lines.length).toBeGreaterThan(0.3);
    expect(acceptedCount / lines.length).toBeLessThan(0.8);
    expect(outputCount / acceptedCount).toBeGreaterThan(0.4);
  },
  Math.max(120_000, RUN_COUNT * 200),
);
