// Takes the picture in docs/: `node screenshot.js FILE`. Three members join `freshwire demo world`.

import { launch, open, openBlank, serve } from "./tests/rig.js";

const [browser, demo] = await Promise.all([launch(), serve("demo", "world")]);
const looks = { viewport: { width: 1400, height: 820 }, deviceScaleFactor: 1.5 };
const others = await openBlank(browser, demo.link);
const page = await open(browser, `${demo.link}&name=ada&at=corridor-se`, looks);
await page.locator("#status.live").waitFor();
await page.waitForTimeout(6000);

await others.evaluate(async () => {
  globalThis.bob = await join("bob", { at: [48, 1.5, 33.5] });
  globalThis.cleo = await join("cleo", { at: [71, 1.5, 15] });
  await bob.send("everyone", "chat", "The arm is calibrated again.");
  await bob.send("everyone", "chat", "Who wants to drive it?");
});
await page.locator("#chat li").nth(1).waitFor();
await page.locator("#line").fill("On my way to the lab.");
await page.keyboard.press("Enter");
await page.waitForTimeout(6000);
await others.evaluate(() => cleo.send("everyone", "chat", "Coffee first, then me!"));
await page.keyboard.down("ArrowLeft");
await page.waitForTimeout(600);
await page.screenshot({ path: process.argv[2] ?? "world.png" });
await Promise.all([browser.close(), demo.stop()]);
