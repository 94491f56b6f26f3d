// VS Code restores saved tabs in every new window, so this test shares no editor with those that open a second window.
import { beforeEach, expect, test } from "vitest";
import { FAKE_AGENT, buildPermissionRequest, buildFakeAgentPrompt } from "../support/core";
import { useEditor } from "../support/editor";

const ui = useEditor(undefined, {
  settings: { "pillion.defaultAgent": "fake", "pillion.agents": { fake: FAKE_AGENT } },
});
beforeEach(() => ui.resetChat());

test("chats run concurrently, a hidden chat notifies when its turn ends, and a tab is restored after a reload", async () => {
  await ui.send(
    buildFakeAgentPrompt({ ask: [buildPermissionRequest("t", { kind: "execute" })] }, { say: "Slow one done." }),
  );
  await ui.getCard().waitFor();
  await ui.newChat();
  await ui.send("Quick one");
  await ui.waitForReply("Echo: Quick one");
  await ui.command("Pillion: Move Chat to Editor Tab");
  await ui.page.getByRole("tab", { name: /Quick one/ }).waitFor();
  await ui.webview('[data-location="tab"] textarea:focus');
  await ui.command("Pillion: Answer Pending Request");
  await ui.pick("Allow once");
  await ui.getButton("Show", ui.getToast("has finished")).click();
  await ui.webview("p >> text=Slow one done.");
  await ui.page.addInitScript(() => {
    new MutationObserver(() => {
      const sideBar = document.querySelector(".part.sidebar")?.textContent;
      globalThis.unexpectedPlaceholder ??= sideBar?.match(/Restricted Mode|no data provider/)?.[0];
    }).observe(document, { childList: true, subtree: true });
  });
  await ui.reload();
  await ui.webview("p >> text=Slow one done.");
  expect(await ui.page.evaluate(() => globalThis.unexpectedPlaceholder)).toBeUndefined();
  ui.frame = await ui.webview("text=Echo: Quick one");
  await ui.send("flood bytes=1500 id=2");
  await ui.waitForReply("FLOODEND2X");
  await ui.saveScreenshot("wide tab");
});
