import { getLiteralValue } from "./options";
import { assertPathsInside, type ProgramCheck } from "./program-check";
import { rejectArgument } from "./rejection";

/** Accepts tests and printing actions. `find` then prints only names and metadata, and follows no symlink. */
export const checkFind: ProgramCheck = async ({ program, args, scope }) => {
  const expressionIndex = args.findIndex(({ value }) => /^[-(!]/.test(value));
  const startPoints = expressionIndex < 0 ? args : args.slice(0, expressionIndex);
  const paths = startPoints.length ? [...startPoints] : [{ value: "." }];
  for (let index = startPoints.length; index < args.length; index++) {
    const primary = getLiteralValue(program, args[index]);
    if (PRIMARIES_WITH_VALUE.has(primary)) {
      index++;
      const value = getLiteralValue(program, args[index]);
      paths.push(...(primary === "-newer" ? [{ value }] : []));
    } else if (!PRIMARIES_WITHOUT_VALUE.has(primary)) {
      rejectArgument(program, primary);
    }
  }
  await assertPathsInside(paths, scope);
};

const PRIMARIES_WITHOUT_VALUE = new Set(
  `( ) ! -a -and -o -or -not -true -false -empty -executable -readable -writable -depth -xdev -mount -prune -quit -print
  -print0 -ls`.split(/\s+/),
);
const PRIMARIES_WITH_VALUE = new Set(
  `-name -iname -path -ipath -wholename -iwholename -lname -regex -iregex -regextype -type -maxdepth -mindepth -size -perm
  -user -group -links -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -printf`.split(/\s+/),
);
