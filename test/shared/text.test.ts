import { expect, test } from "vitest";
import { redactSecrets } from "../../src/core/base/log";
import { validateAnswer } from "../../src/core/session/pending-requests";
import { createLineSplitter, MAX_FRAME_LENGTH } from "../../src/shared/lines";
import { formatDisplayPath, formatCodeBlock, escapeInvisibleCharacters, truncateLine } from "../../src/shared/text";

test("escapeInvisibleCharacters escapes invisible, control and bidirectional characters", () => {
  expect(escapeInvisibleCharacters("rm\u200B -rf \u202Ea\u00A0b\r\u001B[2K\u3164\tcafé 世界\n")).toBe(
    "rm⟨U+200B⟩ -rf ⟨U+202E⟩a⟨U+00A0⟩b⟨U+000D⟩⟨U+001B⟩[2K⟨U+3164⟩\tcafé 世界\n",
  );
});

test("truncateLine marks line breaks and omitted characters", () => {
  expect(truncateLine("ls\nrm -rf /", 100)).toBe("ls ⏎ rm -rf /");
  expect(truncateLine(`ls${" ".repeat(100)}; rm x`, 10)).toBe("ls        … [98 more characters]");
});

test("formatCodeBlock uses a fence longer than any backtick run in the content", () =>
  expect(formatCodeBlock("a\n````\nb")).toBe("`````\na\n````\nb\n`````"));

test.each([
  ["/ws/src/a.ts", ["/ws"], "src/a.ts"],
  ["/ws2/a.ts", ["/ws"], "/ws2/a.ts"],
  ["/b/src/main.ts", ["/a", "/b"], "b/src/main.ts"],
  ["C:\\my ws\\src\\a.ts", ["C:\\my ws"], "src/a.ts"],
])("formatDisplayPath formats %s relative to its root", (path, roots, expected) =>
  expect(formatDisplayPath(path, roots)).toBe(expected),
);

test.each([
  "OPENCODE_API_KEY=SECRET1234",
  "DB_PASSWORD='SECRET1234'",
  '{"apiKey": "SECRET1234"}',
  '{\\"token\\":\\"SECRET1234\\"}',
  "Authorization: Bearer SECRET1234",
  "key sk-or-v1-SECRET1234abcdefgh",
  "ghp_SECRET1234abcdefghijkl",
  "postgres://user:SECRET1234@host/db",
  "-----BEGIN RSA PRIVATE KEY-----\nSECRET1234\n-----END RSA PRIVATE KEY-----",
])("%s is redacted", (text) => expect(redactSecrets(text)).toMatch(/^(?![^]*SECRET1234)[^]*\[redacted\]/));

test("ordinary text is not redacted", () => {
  const text = "the task-runner counts 12 tokens; see https://example.com:8080/a and npm_config_fetch_retries";
  expect(redactSecrets(text)).toBe(text);
});

test("the line splitter throws for a line longer than MAX_FRAME_LENGTH", () => {
  const appendChunk = createLineSplitter(() => {});
  appendChunk("x".repeat(MAX_FRAME_LENGTH));
  expect(() => appendChunk("x")).toThrow(/64 MB/);
});

const choices = ["a", "b"].map((value) => ({ value, label: value }));
test.each([
  [{ type: "text", required: true }, undefined, /required/],
  [{ type: "text", min: 2 }, "😀", /at least 2/],
  [{ type: "text", format: "email" }, "nobody", /valid email/],
  [{ type: "text", pattern: "^\\d+$" }, "12a", /must match/],
  [{ type: "text", pattern: "^(a+)+$" }, `${"a".repeat(50)}!`, /^valid$/],
  [{ type: "number", integer: true }, 1.5, /whole/],
  [{ type: "number", min: 0, max: 5 }, 0, /^valid$/],
  [{ type: "number", max: 5 }, "six", /Enter a number/],
  [{ type: "boolean", required: true }, false, /^valid$/],
  [{ type: "choice", choices, multiple: false }, "c", /from the list/],
  [{ type: "choice", choices, multiple: true, allowsCustomAnswer: true, max: 2 }, ["a", "b", "c"], /at most 2/],
])("validateAnswer checks the field %j against the value %j", (field, value, expectedPattern) =>
  expect(validateAnswer(field, value) ?? "valid").toMatch(expectedPattern),
);
