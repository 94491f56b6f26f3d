import type { ComponentChildren } from "preact";
import { refractor } from "refractor/core";
import bash from "refractor/bash";
import c from "refractor/c";
import cpp from "refractor/cpp";
import csharp from "refractor/csharp";
import css from "refractor/css";
import diff from "refractor/diff";
import docker from "refractor/docker";
import go from "refractor/go";
import ini from "refractor/ini";
import java from "refractor/java";
import javascript from "refractor/javascript";
import json from "refractor/json";
import jsx from "refractor/jsx";
import kotlin from "refractor/kotlin";
import markdown from "refractor/markdown";
import markup from "refractor/markup";
import php from "refractor/php";
import python from "refractor/python";
import ruby from "refractor/ruby";
import rust from "refractor/rust";
import sql from "refractor/sql";
import swift from "refractor/swift";
import toml from "refractor/toml";
import tsx from "refractor/tsx";
import typescript from "refractor/typescript";
import yaml from "refractor/yaml";

for (const grammar of [
  bash,
  c,
  cpp,
  csharp,
  css,
  diff,
  docker,
  go,
  ini,
  java,
  javascript,
  json,
  jsx,
  kotlin,
  markdown,
  markup,
  php,
  python,
  ruby,
  rust,
  sql,
  swift,
  toml,
  tsx,
  typescript,
  yaml,
]) {
  refractor.register(grammar);
}
refractor.alias({ bash: ["zsh", "console"], cpp: ["c++"], json: ["jsonc"], rust: ["rs"], javascript: ["mjs", "cjs"] });

type SyntaxNode = ReturnType<typeof refractor.highlight>["children"][number];

export function highlightCode(code: string, language: string): ComponentChildren {
  const grammarName = language.toLowerCase();
  return refractor.registered(grammarName)
    ? refractor.highlight(code, grammarName).children.map((node) => renderNode(node))
    : code;
}

function renderNode(node: SyntaxNode): ComponentChildren {
  if (node.type !== "element") {
    return node.type === "text" ? node.value : null;
  }
  // The prefix prevents a grammar's token types from matching the panel's CSS classes.
  const classNames = [node.properties.className]
    .flat()
    .slice(1)
    .map((tokenType) => `t-${String(tokenType)}`);
  return <span class={classNames.join(" ")}>{node.children.map((child) => renderNode(child))}</span>;
}
