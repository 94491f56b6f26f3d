import { tryReadTextFile } from "../base/text-file";

/** Returns the distinct ports that `texts` name as `localhost:PORT` or `127.0.0.1:PORT`. */
export function findLoopbackPorts(texts: string[]): number[] {
  const ports = texts.flatMap((text) => Array.from(text.matchAll(LOOPBACK_ADDRESS), ([, port]) => Number(port)));
  return [...new Set(ports)].slice(0, MAX_PORT_COUNT);
}

/**
 * On Linux the sandbox has its own loopback interface. Returns shell code that relays each of `ports` from there to the
 * proxy, which asks as for any host. A port on which this computer has no listener stays free for the command's own use.
 */
export function createForwardingPrelude(ports: number[]): string {
  if (process.platform !== "linux" || !ports.length) {
    return "";
  }
  const hasListener = (table: string, port: number) => createListenerPattern(port).test(tryReadTextFile(table) ?? "");
  const lines = ports.flatMap((port) => {
    const hasIpv4Listener = hasListener("/proc/net/tcp", port);
    if (!hasIpv4Listener && !hasListener("/proc/net/tcp6", port)) {
      return [];
    }
    const target = `${hasIpv4Listener ? "127.0.0.1" : "localhost"}:${port}`;
    return `socat TCP4-LISTEN:${port},bind=127.0.0.1,fork,reuseaddr "PROXY:127.0.0.1:${target},$options" &>/dev/null &
      while kill -0 $! && ! grep -qE '${createListenerPattern(port).source}' /proc/net/tcp; do :; done 2>/dev/null`;
  });
  const setup = 'options=${HTTP_PROXY#http://}; options="proxyport=${options##*:},proxyauth=${options%@*}"';
  return [setup, ...lines].join("\n");
}

/** Matches a row of /proc/net/tcp or tcp6 whose state is LISTEN. */
function createListenerPattern(port: number): RegExp {
  return new RegExp(`:${port.toString(16).toUpperCase().padStart(4, "0")} 0+:0000 0A`);
}

const LOOPBACK_ADDRESS = /\b(?:localhost|127\.0\.0\.1):(\d{1,5})\b/gi;
const MAX_PORT_COUNT = 20;
