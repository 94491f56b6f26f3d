declare function acquireVsCodeApi(): { postMessage(message: unknown): void; setState(state: unknown): void };

declare module "*.css";
