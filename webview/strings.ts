import { config } from "@vscode/l10n";

config({ contents: document.querySelector("#strings")?.textContent ?? "{}" });
