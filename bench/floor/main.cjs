// The baseline extension: shows the last 200 characters of a reply as plain text, updated once per frame.
// It runs the `opencode` on PATH.
const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");
const vscode = require("vscode");

const FRAME_INTERVAL_MS = 16;
const PAGE_HTML = `<p id="output"></p><textarea id="input" aria-label="Message"></textarea><script>
  const host = acquireVsCodeApi();
  onmessage = ({ data }) => {
    output.textContent = (output.textContent + data).slice(-200);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter") {
      return;
    }
    event.preventDefault();
    host.postMessage(input.value);
    input.value = "";
  };
</script>`;

function resolveWebviewView({ webview }) {
  webview.options = { enableScripts: true };
  webview.html = PAGE_HTML;
  const agent = spawn("opencode", ["acp"]);
  let bufferedText = "";
  createInterface({ input: agent.stdout }).on("line", (line) => {
    const text = JSON.parse(line).params?.update.content.text;
    if (!text) {
      return;
    }
    if (!bufferedText) {
      setTimeout(() => {
        webview.postMessage(bufferedText);
        bufferedText = "";
      }, FRAME_INTERVAL_MS);
    }
    bufferedText += text;
  });
  webview.onDidReceiveMessage((text) =>
    agent.stdin.write(
      `${JSON.stringify({ id: 1, method: "session/prompt", params: { sessionId: "s", prompt: [{ text }] } })}\n`,
    ),
  );
}

exports.activate = () => vscode.window.registerWebviewViewProvider("floor.view", { resolveWebviewView });
