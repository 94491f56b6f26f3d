import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

const TCP_LISTEN_STATE = "0A";

/** Lists all processes except zombies. */
function listProcesses() {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,command="], { encoding: "utf8" })
    .trim()
    .split("\n");
  return lines
    .map((line) => /^\s*(?<pid>\d+)\s+(?<parentPid>\d+)\s+(?<state>\S+)\s+(?<command>.*)/.exec(line)?.groups)
    .filter((fields) => fields && !fields.state.startsWith("Z"))
    .map(({ pid, parentPid, command }) => ({ pid: Number(pid), parentPid: Number(parentPid), command }));
}

export const isRunning = (pid) => listProcesses().some((row) => row.pid === pid);

/** Returns the ids of process `pid` and its descendants, filtered by whether their command line matches `pattern`. */
export function getProcessTree(pid, pattern = /./) {
  const rows = listProcesses();
  const listDescendants = (parentPid) =>
    rows.filter((row) => row.parentPid === parentPid).flatMap((row) => [row, ...listDescendants(row.pid)]);
  return [...rows.filter((row) => row.pid === pid), ...listDescendants(pid)]
    .filter((row) => pattern.test(row.command))
    .map((row) => row.pid);
}

/** Returns the TCP ports on which process `pid` or its descendants listen. */
export function getListeningPorts(pid) {
  if (process.platform !== "linux") {
    const listing = execFileSync("lsof", ["-aPn", "-iTCP", "-sTCP:LISTEN", "-p", getProcessTree(pid).join()], {
      encoding: "utf8",
    });
    return [...listing.matchAll(/:(\d+) \(LISTEN/g)].map((match) => Number(match[1]));
  }
  const descriptorLinks = getProcessTree(pid).flatMap((processId) =>
    readdirSync(`/proc/${processId}/fd`).map((fd) => `/proc/${processId}/fd/${fd}`),
  );
  const linkTargets = descriptorLinks.filter((link) => existsSync(link)).map((link) => readlinkSync(link));
  const rows = readFileSync("/proc/net/tcp", "utf8")
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  return rows
    .map((columns) => ({ localAddress: columns[1], state: columns[3], inode: columns[9] }))
    .filter(({ state, inode }) => state === TCP_LISTEN_STATE && linkTargets.includes(`socket:[${inode}]`))
    .map(({ localAddress }) => parseInt(localAddress.split(":")[1], 16));
}
