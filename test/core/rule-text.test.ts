import { expect, test } from "vitest";
import { formatEditableRules, parseEditableRules } from "../../src/core/approval/rule-text";

const createExactRule = (command, fields = {}) => ({ kind: "command", command, anyArguments: false, ...fields });
const createPrefixRule = (command, fields = {}) =>
  createExactRule(command, { anyArguments: true, safeArgumentsOnly: true, ...fields });

test("unedited text parses to the original rules", () => {
  const rules = [createPrefixRule("npm test"), createExactRule("git push", { outsideSandbox: true })];
  expect(formatEditableRules(rules)).toBe("npm test *\ngit push");
  expect(parseEditableRules("npm test *\r\n\ngit push\n", rules)).toEqual(rules);
});

test.each([[[]], [[{ kind: "edits" }]], [[createExactRule("rm *")]], [[createExactRule("a\nb")]]])(
  "%j is not editable",
  (rules) => expect(formatEditableRules(rules)).toBeUndefined(),
);

test("an edited rule keeps outsideSandbox of the original for its program", () => {
  const rules = [createPrefixRule("npm test"), createExactRule("git push origin", { outsideSandbox: true })];
  expect(parseEditableRules("git push *\nnpm *\nmake", rules)).toEqual([
    createPrefixRule("git push", { outsideSandbox: true }),
    createPrefixRule("npm"),
    createExactRule("make"),
  ]);
});

test.each(["", " \n", "*", "* *", "*.sh", "echo 'a", "a && b *", "a * *", "a > b *", "$x *", "# a"])(
  "%j is rejected",
  (text) => expect(() => parseEditableRules(text, [])).toThrow(expect.objectContaining({ code: "bad-input" })),
);
