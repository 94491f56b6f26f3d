import { server } from "./opencode-1";
import { setup } from "./opencode-2";

// OpenCode takes a plugin from the default export: 1.x calls `server`, 2.x calls `setup`.
export default { id: "pillion.companion", server, setup };
