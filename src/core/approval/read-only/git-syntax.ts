import { t } from "@vscode/l10n";
import {
  DIGITS,
  getLiteralValue,
  hasOption,
  parseArguments,
  splitExpressions,
  type Argument,
  type OptionSyntax,
  type ParsedArguments,
} from "./options";
import { rejectArgument, rejectCommand, shortenText } from "./rejection";

/** A git command whose subcommand and options neither write nor start a program. */
export interface GitQuery extends ParsedArguments {
  /** The values of `-C`. */
  directories: string[];
  /** Such as `log` or `stash show`. */
  subcommand: string;
  /** The arguments after the subcommand. */
  args: Argument[];
}

/** Parses the arguments of `git` without accessing a repository, and rejects all but a query. */
export function parseGitQuery(gitArguments: Argument[]): GitQuery {
  const directories: string[] = [];
  let index = 0;
  const getWord = () => getLiteralValue("git", gitArguments[index]);
  for (; getWord().startsWith("-"); index++) {
    if (getWord() === "-C") {
      index++;
      directories.push(getWord());
    } else if (!["--no-pager", "-P", "--no-optional-locks", "--version"].includes(getWord())) {
      rejectArgument("git", getWord());
    }
  }
  let subcommand = getWord() || "version";
  if (SUBCOMMANDS.has(`${subcommand} ${gitArguments[index + 1]?.value}`)) {
    index++;
    subcommand += ` ${getWord()}`;
  }
  const program = `git ${subcommand}`;
  const syntax = SUBCOMMANDS.get(subcommand);
  if (!syntax) {
    rejectCommand(t("No rule allows “{0}”.", shortenText(program)));
  }
  const args = gitArguments.slice(index + 1);
  const parsed = parseArguments(program, args, syntax);
  const unsafeOperand = parsed.operands.find(({ value }) => syntax.acceptsOperand?.(value, parsed) === false);
  // These placeholders run gpg.
  const unsafeOption = parsed.options.find(({ name, value }) =>
    (name === "sort" ? /signature/ : /%[-+ ]?(?:G|\(\*?signature)/).test(value),
  );
  const unsafeArgument = unsafeOperand ?? unsafeOption;
  if (unsafeArgument) {
    rejectArgument(program, unsafeArgument.value);
  }
  // After a leading `--`, `git grep` still reads a pattern and then revisions.
  if (subcommand === "grep" && parsed.separatorIndex === 0 && !hasOption(parsed, "e")) {
    rejectArgument(program, "--");
  }
  return { ...parsed, directories, subcommand, args };
}

/** Returns the operands that may be revisions or paths. A glob adds each file that it matches. */
export function getGitOperands(query: GitQuery): string[] {
  const operands = query.subcommand === "grep" ? splitExpressions("git grep", query).files : query.operands;
  return operands.map(({ value }) => value);
}

interface SubcommandSyntax extends OptionSyntax {
  acceptsOperand?: (operand: string, parsed: ParsedArguments) => boolean;
}

const DIFF_OPTIONS = `abbrev abbrev= check color color= color-moved color-moved= color-words compact-summary diff-algorithm=
  diff-filter= dirstat dirstat= find-renames find-renames= full-index function-context histogram ignore-all-space
  ignore-blank-lines ignore-cr-at-eol ignore-space-at-eol ignore-space-change minimal name-only name-status no-color
  no-ext-diff no-patch no-prefix no-renames no-textconv numstat patch patience raw shortstat stat stat= summary unified=
  word-diff word-diff=`;
const REVISION_OPTIONS = `after: all all-match ancestry-path author: author-date-order before: branches branches= cherry-pick
  committer: date-order extended-regexp first-parent fixed-strings full-history grep: invert-grep left-right max-count:
  merges no-merges no-walk not regexp-ignore-case remotes remotes= reverse simplify-by-decoration since: skip: tags tags=
  topo-order until:`;
const LOG_SYNTAX: OptionSyntax = {
  flags: `bEFgimpsuwWz${DIGITS}`,
  valued: "nGS",
  optional: "MU",
  long: `${DIFF_OPTIONS} ${REVISION_OPTIONS} abbrev-commit date: decorate decorate= follow format= graph no-decorate
    no-notes oneline parents pretty pretty= relative-date source`,
};
const REF_OPTIONS = "color color= contains format: list merged no-color no-contains no-merged points-at: sort:";

/** Without one of these options, an operand of `git branch` or `git tag` is a ref to create. */
function isListing(_operand: string, parsed: ParsedArguments): boolean {
  return hasOption(parsed, "l", "list", "contains", "no-contains", "merged", "no-merged", "points-at");
}

const SUBCOMMANDS = new Map<string, SubcommandSyntax>(
  Object.entries<SubcommandSyntax>({
    status: {
      flags: "bsz",
      optional: "u",
      long: "branch ignored ignored= long no-renames porcelain porcelain= short show-stash untracked-files untracked-files=",
    },
    diff: { flags: "bpRsuwWz", optional: "MU", long: `${DIFF_OPTIONS} cached exit-code merge-base quiet staged` },
    log: LOG_SYNTAX,
    show: LOG_SYNTAX,
    "stash list": { flags: DIGITS, valued: "n", long: "date= format= oneline pretty=" },
    "stash show": { flags: "p", long: "name-only name-status numstat patch stat" },
    reflog: { flags: DIGITS, valued: "n", long: "all date= format= oneline", acceptsOperand: (ref) => ref === "HEAD" },
    "reflog show": { flags: DIGITS, valued: "n", long: "all date= format= oneline" },
    shortlog: { flags: `ens${DIGITS}`, long: `${REVISION_OPTIONS} email numbered summary` },
    "rev-list": { flags: DIGITS, valued: "n", long: `${REVISION_OPTIONS} count max-parents= oneline parents` },
    "rev-parse": {
      flags: "q",
      long: `abbrev-ref absolute-git-dir git-common-dir git-dir is-bare-repository is-inside-work-tree quiet short short=
        show-cdup show-prefix show-toplevel symbolic-full-name verify`,
    },
    blame: { flags: "celMnpstw", valued: "L", long: "date: line-porcelain porcelain show-email" },
    grep: {
      flags: `acEFGhHiIlLnopPqvwWz${DIGITS}`,
      valued: "ABCem",
      long: `break cached color color= count extended-regexp files-with-matches fixed-strings full-name heading ignore-case
        invert-match line-number name-only no-color only-matching perl-regexp word-regexp`,
      // Parentheses group patterns, so they are not pathspecs that limit the search.
      acceptsOperand: (operand) => operand !== "(" && operand !== ")",
    },
    "ls-files": {
      flags: "cdimostuvz",
      long: "cached deleted directory eol error-unmatch exclude-standard full-name ignored modified others stage unmerged",
    },
    "ls-tree": { flags: "dlrtz", long: "full-name full-tree long name-only" },
    "check-ignore": { flags: "nqv", long: "no-index non-matching quiet verbose" },
    "merge-base": { flags: "a", long: "all fork-point is-ancestor" },
    describe: { long: "abbrev= all always contains exact-match long match: tags" },
    "show-ref": { flags: "dq", long: "head heads quiet tags verify" },
    "for-each-ref": { long: "contains count: format: merged no-merged points-at: sort:" },
    branch: { flags: "alrv", long: `${REF_OPTIONS} all remotes show-current verbose`, acceptsOperand: isListing },
    tag: { flags: "l", optional: "n", long: REF_OPTIONS, acceptsOperand: isListing },
    remote: { flags: "v", long: "verbose", acceptsOperand: () => false },
    "remote get-url": { long: "all push" },
    "worktree list": { flags: "v", long: "porcelain" },
    config: {
      long: "get",
      acceptsOperand: (key, { operands }) =>
        operands.length === 1 && /^(?:user\.(?:name|email)|remote\.\w+\.url)$/.test(key),
    },
    version: {},
  }),
);
