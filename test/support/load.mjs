// Generates Markdown of an exact length, in the shapes that are expensive to render.
export const code = (index) =>
  `export function step${index}(items: string[]): number {\n  let total = ${index};\n  for (const item of items) {\n    if (item.length > 3) total += item.length; // count the long ones\n  }\n  return total;\n}\n`;

export const section = (index) =>
  `## Section ${index}\n\nThis part explains **step ${index}**, which reads \`items\` and keeps a running total. It is plain prose, long enough to wrap in a narrow panel, with *some* emphasis.\n\n- the first point\n- a second point about \`step${index}\`\n\n\`\`\`ts\n${code(index)}\`\`\`\n\n${index % 5 ? "" : "| name | value |\n| --- | --- |\n| a | 1 |\n| b | 2 |\n\n"}`;

export const SHAPES = {
  mixed: { part: section },
  fence: { head: "```ts\n", part: code, tail: "```\n" },
  table: {
    head: "| step | reads | note |\n| --- | --- | --- |\n",
    part: (index) => `| ${index} | \`items\` | keeps a **running** total |\n`,
  },
  list: { part: (index) => `1. Step ${index} reads \`items\` and keeps a *running* total\n` },
  paragraph: { part: (index) => `Step ${index} reads \`items\` and keeps a **running** total. ` },
  line: { part: (index) => `aGVsbG8gd29ybGQ${index}` },
  cjk: {
    part: (index) =>
      `第${index}段说明这个函数如何读取项目，并保持**累计总数**。これは長い文章の例です。${index % 6 ? "" : "\n\n"}`,
  },
};

export function markdown(size, shape = "mixed") {
  const { head = "", part, tail = "" } = SHAPES[shape];
  const parts = [head];
  let length = head.length + tail.length;
  for (let index = 1; length + part(index).length <= size; index++) {
    parts.push(part(index));
    length += part(index).length;
  }
  return (parts.join("") + tail).padEnd(size, "and so on ");
}
