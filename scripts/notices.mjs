import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Writes to `outputPath` the licence of every npm package that contains one of `inputPaths`. */
export function writeNotices(inputPaths, outputPath) {
  const packageDirectories = new Set(
    inputPaths.flatMap((inputPath) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(inputPath) ?? []),
  );
  const notices = [...packageDirectories].sort().map((directory) => {
    const { name, version, license, author } = JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
    const licenseFileNames = readdirSync(directory).filter((fileName) => /^(licen[sc]e|notice)/i.test(fileName));
    const licenseText = licenseFileNames
      .map((fileName) => readFileSync(join(directory, fileName), "utf8").trim())
      .join("\n\n");
    return `${name} ${version} (${license})\n\n${licenseText || `By ${author?.name ?? author}.`}`;
  });
  writeFileSync(
    outputPath,
    `${["Pillion includes the following software, unchanged but for bundling.", ...notices].join(`\n\n${"-".repeat(80)}\n\n`)}\n`,
  );
}
