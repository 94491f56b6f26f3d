import "./strings";
import "@vscode/codicons/dist/codicon.css";
import "./base.css";
import { render } from "preact";
import { App } from "./app";
import { suppressDoubleClicks } from "./double-click";
import { host, loadSnapshot } from "./store";

suppressDoubleClicks();
render(<App />, document.body);
addEventListener("focus", () => void host.notifyFocused());
void loadSnapshot();
