import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { getMessagesByRole, shellCall } from "./project";

const AGENT_START_TIMEOUT_MS = 90_000;

export function runGit({ root, env }, ...args) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  return execFileSync("git", [...identity, ...args], { cwd: root, env, encoding: "utf8" });
}

export function commitAllFiles(project) {
  runGit(project, "init", "-q");
  runGit(project, "add", "-A");
  runGit(project, "commit", "-qm", "Initial commit");
}

/** Runs `command` in a turn of `driver`. Returns its requests, its row, and the result that the model received. */
export async function runCommand(fixture, driver, command, answer) {
  fixture.queueReplies(shellCall(command));
  const { receivedRequests } = await driver.runTurn("Run it", answer);
  await fixture.workspace.tracker.waitUntilIdle();
  const result = getMessagesByRole(fixture.getLastRequest(), "tool").at(-1);
  return { requests: receivedRequests, row: driver.getEntries("tool").at(-1), result };
}

/** Starts an HTTP server on loopback for the current test. `requestedUrls` lists what it has served. */
export async function startHttpServer(getBody = () => "served") {
  const requestedUrls = [];
  const server = createServer((request, response) => {
    requestedUrls.push(request.url);
    const body = getBody(request.url);
    response.writeHead(body === undefined ? 404 : 200).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { address: `127.0.0.1:${server.address().port}`, requestedUrls };
}

/** A shell `line` that blocks until `resume` is called. Its marker file is in the ignored directory `dist`. */
export function createBreakpoint(project) {
  const name = `dist/${randomUUID()}`;
  return {
    line: `touch ${name}; while [ -e ${name} ]; do sleep 0.05; done`,
    waitUntilReached: () =>
      expect.poll(() => existsSync(project.path(name)), { timeout: AGENT_START_TIMEOUT_MS }).toBe(true),
    resume: () => rmSync(project.path(name)),
  };
}
