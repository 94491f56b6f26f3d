// Runs the functions that a test sends to the socket named by PROBE_SOCKET, in the extension host.
const { rmSync } = require("node:fs");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { runInThisContext } = require("node:vm");
const vscode = require("vscode");

exports.activate = () => {
  rmSync(process.env.PROBE_SOCKET, { force: true });
  createServer(async (request, response) => {
    const { source, args } = await json(request);
    const evaluateSource = async () => ({ value: await runInThisContext(`(${source})`)(vscode, ...args) });
    response.end(JSON.stringify(await evaluateSource().catch((error) => ({ error: error.message }))));
  }).listen(process.env.PROBE_SOCKET);
};
