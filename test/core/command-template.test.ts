import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { escapeArguments, parseTemplate, unescapeArguments } from "../../src/core/opencode/command-template";

const PROPERTY_OPTIONS = { seed: 1, numRuns: Number(process.env.TEMPLATE_RUNS ?? 50) };
const FRAGMENTS = ["a", " ", "\n", "!", "`", "@", "$", "$1", "$(echo x)", ";", "\\", "'", "*", "é", "\u{F0000}"];
const argumentTextArbitrary = fc.string({ unit: fc.constantFrom(...FRAGMENTS), minLength: 1 });

test("escaped arguments contain no template syntax, and round-trip through whitespace collapsing", () => {
  const property = fc.property(argumentTextArbitrary, (text) => {
    const escaped = escapeArguments(text);
    expect(escaped).not.toMatch(/[!`@$]/);
    expect(unescapeArguments(escaped.split(/\s+/).join(" "))).toBe(text);
  });
  fc.assert(property, PROPERTY_OPTIONS);
});

test("bash receives an argument literally in every quoting context of a substitution", () => {
  const wordArbitrary = fc.constantFrom("$1", '"$1"', "'$1'", '"$(printf %s. $1)"', '"$(printf %s. "$1")"');
  const property = fc.property(wordArbitrary, argumentTextArbitrary, (word, text) => {
    const [, { command }] = parseTemplate(`!\`printf %s ${word}\``, `"${text}"`);
    const expected = word.includes("printf") ? `${text}.` : text;
    expect(execFileSync("bash", ["-c", command], { encoding: "utf8" })).toBe(expected);
  });
  fc.assert(property, PROPERTY_OPTIONS);
});

test("parseTemplate throws for an argument that cannot be quoted in its context", () => {
  expect(() => parseTemplate("!`echo $(( $1 ))`", "a[$(id)]")).toThrow("passes its arguments to a shell");
});
