// Generates the images in media/screenshots from the demo, in a real editor.
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startDemo } from "./demo.mjs";
import { startEditor } from "./editor.mjs";
import { ensureOpenCode, ROOT, runProgram } from "./tools.mjs";

runProgram(process.execPath, ["scripts/package.mjs"], { stdio: ["ignore", "ignore", "inherit"] });
for (const [screenshotName, theme] of [
  ["approve", "Dark Modern"],
  ["review", "Light Modern"],
]) {
  const homeDirectory = mkdtempSync(join(tmpdir(), "shots-"));
  const projectDirectory = join(homeDirectory, "cart");
  cpSync(join(ROOT, "scripts/sample"), projectDirectory, { recursive: true });
  const { model, env } = await startDemo(homeDirectory, projectDirectory);
  const settings = { "workbench.colorTheme": theme, "editor.minimap.enabled": false, "workbench.reduceMotion": "on" };
  const editor = await startEditor({
    workspaceDirectory: projectDirectory,
    settings,
    viewport: { width: 1200, height: 720 },
    env: { ...env, OPENCODE_BIN: ensureOpenCode("2.x") },
  });
  try {
    const { page } = editor;
    await editor.openFile("src/cart.mjs");
    await editor.command("Pillion: Open Chat");
    const frame = await editor.webview(".composer");
    const { x, width } = await page.locator(".part.sidebar").boundingBox();
    await page.mouse.move(x + width, 300);
    await page.mouse.down();
    await page.mouse.move(x + 420, 300);
    await page.mouse.up();
    await frame.getByRole("textbox").fill("Fix the failing test");
    await frame.getByRole("textbox").press("Enter");
    await frame.getByRole("button", { name: "Allow once" }).click();
    await frame.getByText("wants to run a command").first().waitFor();
    if (screenshotName === "review") {
      await frame.getByRole("button", { name: "Allow once" }).click();
      await frame.locator(".code .t-number").waitFor();
      await frame.locator(".ending").waitFor();
    } else {
      await page.locator(".notification-toast").getByText("node --test").waitFor();
    }
    await page.locator(".codelens-decoration").first().waitFor();
    await page.mouse.move(800, 400);
    await page.screenshot({ path: join(ROOT, "media/screenshots", `${screenshotName}.png`) });
  } finally {
    await editor.stop();
    model.close();
    rmSync(homeDirectory, { recursive: true, force: true, maxRetries: 10 });
  }
}
