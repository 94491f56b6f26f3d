import { buildSync } from "esbuild";
import fc from "fast-check";
import { fork } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openWorkspace } from "../support/core";
import { getProcessTree, isRunning } from "../support/processes";
import { GENERATIONS, createOpenCodeProject, ROOT, getMessagesByRole, shellCall } from "../support/project";

const TURN_COUNT = Number(process.env.SOAK_TURNS ?? 16);
const FAULTS = [
  "kill the agent",
  "kill its server",
  "kill the host",
  "reload",
  "cancel",
  "provider error",
  "open request",
];

/** Controls the process of soak-host.ts across restarts. */
class HostProcess {
  /** The ids of the host processes and their descendants, as recorded before each fault and exit. */
  recordedPids = new Set();
  #child;

  constructor(project, chatId) {
    this.project = project;
    this.chatId = chatId;
    this.scriptPath = join(project.base, "host.cjs");
    buildSync({
      entryPoints: [join(ROOT, "test/support/soak-host.ts")],
      outfile: this.scriptPath,
      bundle: true,
      platform: "node",
      mainFields: ["module", "main"],
    });
  }

  async start() {
    const { root, env } = this.project;
    this.#child = fork(this.scriptPath, [root, join(ROOT, "dist"), this.chatId], { env });
    await expect.poll(async () => (await this.runAction("getState")).readOnly).toBe(false);
  }

  async runAction(action, ...args) {
    this.#child.send([action, ...args]);
    const [{ value }] = await once(this.#child, "message");
    return value;
  }

  recordPids() {
    for (const pid of getProcessTree(this.#child.pid)) {
      this.recordedPids.add(pid);
    }
  }

  async stop({ isGraceful }) {
    this.recordPids();
    if (isGraceful) {
      await this.runAction("closeWorkspace");
    }
    this.kill();
    await once(this.#child, "exit");
  }

  kill() {
    this.#child?.kill("SIGKILL");
  }
}

/** The first odd turns get each fault once. Any other turn gets the fault at `randomIndex`, if that is in range. */
function selectFault(turnIndex, randomIndex) {
  const hasFixedFault = turnIndex % 2 === 1 && turnIndex < FAULTS.length * 2;
  return FAULTS[hasFixedFault ? (turnIndex - 1) / 2 : randomIndex];
}

/** A provider error needs no action here, because it is queued in the scripted model before the turn. */
async function injectFault(host, { fault, delayMs, agentPid }) {
  host.recordPids();
  if (fault === "kill the agent") {
    process.kill(agentPid, "SIGKILL");
  } else if (fault === "kill its server") {
    // Only 2.x has a separate server process.
    const [serverPid = agentPid] = getProcessTree(agentPid, /serve --stdio/);
    process.kill(serverPid, "SIGKILL");
  } else if (fault === "cancel") {
    await host.runAction("cancelTurn");
  } else if (fault !== "provider error") {
    await host.stop({ isGraceful: fault === "reload" || (fault === "open request" && delayMs % 2 === 0) });
    await host.start();
  }
}

/** Allows requests and resumes the queue until it is empty. Injects `fault`, if any, after `delayMs`. */
async function drainQueue(host, { fault, delayMs }) {
  const faultTime = Date.now() + delayMs;
  let isFaultPending = fault !== undefined;
  let state = await host.runAction("getState");
  while (isFaultPending || state.isBusy || state.queue.length) {
    const [request] = state.requests;
    const isFaultDue = fault === "open request" ? request !== undefined : Date.now() > faultTime;
    if (isFaultPending && isFaultDue && state.agentPid) {
      isFaultPending = false;
      await injectFault(host, { fault, delayMs, agentPid: state.agentPid });
    } else if (request) {
      expect(await host.runAction("allowRequestTwice", request.id)).toMatch(/already answered/);
    } else if (!state.isBusy && state.queue.length) {
      if (state.problem) {
        await host.runAction("restartAgents");
      }
      await host.runAction("resumeQueue");
    }
    await sleep(5);
    state = await host.runAction("getState");
  }
}

test.each(GENERATIONS)(
  `${TURN_COUNT} turns on OpenCode %s with randomly timed faults lose or duplicate no message, command or user edit`,
  { timeout: 120_000 + TURN_COUNT * 5000 },
  async (generation) => {
    const project = await createOpenCodeProject(generation, { files: { "shared.txt": "start\n" } });
    const workspace = openWorkspace(project);
    const chatId = workspace.chats.create({});
    const host = new HostProcess(project, chatId);
    onTestFinished(() => {
      host.kill();
      project.remove();
    });
    project.model.fallback = (request) =>
      request.messages.at(-1).role === "tool"
        ? { text: "Done with that one.", chunk: 4, gapMs: 10 }
        : shellCall(`echo ran ${getMessagesByRole(request, "user").at(-1).match(/\d+/)} >> ran.txt`);

    // About one random index in five selects a fault.
    const samples = fc.sample(fc.tuple(fc.nat(FAULTS.length * 5), fc.nat(250)), {
      seed: 7,
      numRuns: TURN_COUNT,
      unbiased: true,
    });
    const sentMessages = [];
    await host.start();
    for (const [turnIndex, [randomIndex, delayMs]] of samples.entries()) {
      const fault = selectFault(turnIndex, randomIndex);
      if (fault === "provider error") {
        project.model.queue.push({ status: [429, 400, 500][delayMs % 3] });
      }
      appendFileSync(project.path("shared.txt"), `user ${turnIndex}\n`);
      const draft = `draft ${turnIndex}`;
      const messages = fault ? [`message ${turnIndex}`, `queued ${turnIndex + TURN_COUNT}`] : [`message ${turnIndex}`];
      for (const text of messages) {
        sentMessages.push(text);
        await host.runAction("sendMessage", text, draft);
      }
      await drainQueue(host, { fault, delayMs });
      expect(await host.runAction("getState")).toMatchObject({ draft, requests: [], warnings: [] });
    }

    const executedCommands = project.read("ran.txt").trim().split("\n");
    await host.runAction("undoChanges");
    await host.stop({ isGraceful: true });
    const turns = [...workspace.chats.getChatLog(chatId).readPages()].reverse().flatMap((page) => page.turns);
    expect(turns.map((turn) => turn.entries[0].text).sort()).toEqual(sentMessages.toSorted());
    expect(turns.filter((turn) => !turn.end)).toEqual([]);
    const deliveredMessages = getMessagesByRole(project.model.requests.at(-1), "user")
      .join(" ")
      .match(/(message|queued) \d+/g);
    expect(deliveredMessages).toEqual([...new Set(deliveredMessages)]);
    expect(executedCommands).toEqual([...new Set(executedCommands)]);
    expect(executedCommands.length).toBeGreaterThan(TURN_COUNT / 2);
    const userLines = samples.map((_, turnIndex) => `user ${turnIndex}\n`);
    expect(project.read("shared.txt")).toBe(`start\n${userLines.join("")}`);
    await expect.poll(() => [...host.recordedPids].filter(isRunning)).toEqual([]);
  },
);
