// The page of `freshwire demo world`, as a visitor uses it.

import assert from "node:assert/strict";
import { after, before, it } from "node:test";
import { open, openBlank, serve } from "./rig.js";

export function pageTests(browser) {
  let demo;
  let page;
  let other;

  before(async () => {
    demo = await serve("demo", "world", "--bots", "8");
    const viewport = { width: 960, height: 600 };
    [page, other] = await Promise.all([
      open(browser, demo.link, { viewport }),
      openBlank(browser, demo.link),
    ]);
    await page.getByLabel("Your name").fill("ada");
    await page.keyboard.press("Enter");
    await page.locator("#status.live").waitFor();
    await other.evaluate(async () => Object.assign(globalThis, { eve: await join("<b>eve</b>") }));
  });
  after(async () => {
    await Promise.all([page.close(), other.close(), demo.stop()]);
    assert.deepEqual([...page.errors, ...other.errors], []);
  });

  it("lists who is in view, and the relay's saving", async () => {
    await page.locator("#visible li", { hasText: "<b>eve</b>" }).waitFor();
    await page.locator("#relays li", { hasText: /campus6 members.* [1-9]\d* kB.*\d%/ }).waitFor();
  });

  it("keeps members' text as text, both ways", async () => {
    const markup = '<img src="x" onerror="document.title = 1">';
    await other.evaluate((markup) => eve.send("everyone", "chat", markup), markup);
    assert.equal(await page.locator("#chat li").textContent(), `<b>eve</b>${markup}`);
    assert.equal(await page.locator("aside img, aside b").count(), 0);

    await page.keyboard.press("Enter");
    await page.keyboard.type("<3");
    await page.keyboard.press("Enter");
    const line = await other.evaluate(async () => {
      const { event } = await until(eve, "event", ({ event }) => event.topic === "chat");
      return [event.sender, event.text];
    });
    assert.deepEqual(line, ["ada", "<3"]);
  });

  it("walks on the arrow keys, as far as the wall", async () => {
    await page.keyboard.down("ArrowDown");
    const z = await other.evaluate(async () => {
      while (!(eve.object("@ada")?.position[2] > 36.3)) await eve.recv();
      return eve.object("@ada").position[2];
    });
    await page.keyboard.up("ArrowDown");
    assert.ok(z < 36.6, `it is at ${z}, and the wall at 37`);
  });

  it("lets the avatar into another room only by a door or by stairs", async () => {
    const ends = await other.evaluate(async () => {
      const { Walker } = await import("/page/walk.js");
      const walk = (map, from, east, south, seconds) => {
        const walker = new Walker(map, map.roomAt(from), from);
        walker.walk(east, south, seconds);
        return map.rooms[map.roomAt(walker.position)].name;
      };
      const storey = (name, y) => ({ name, min: [0, y, 0], max: [20, y + 3, 20] });
      const stairs = { between: [0, 1], position: [10, 3, 10] };
      const house = { rooms: [storey("below", 0), storey("above", 3)], doors: [stairs] };
      house.roomAt = ([, y]) => Number(y > 3);
      return [
        walk(eve.map, [8, 1.5, 30], 0, -1, 5),
        walk(eve.map, [30, 1.5, 30], 1, 0, 5),
        walk(eve.map, [19.5, 1.5, 30], 0, -1, 5),
        walk(eve.map, [10, 1.5, 25], 1, 0, 20),
        walk(house, [2, 1.5, 10], 1, 0, 5),
      ];
    });
    assert.deepEqual(ends, ["lobby", "lobby", "lecture-hall", "corridor-se", "above"]);
  });

  it("says why an invitation is refused, and asks for another", async () => {
    await other.goto(new URL("/#token=guess&name=bob", demo.link).href);
    await other.getByRole("alert").getByText("not issued for this world").waitFor();
    await other.getByLabel("Invitation").fill(demo.link);
    await other.keyboard.press("Enter");
    await other.locator("#status.live").waitFor();
  });

  it("says so when the demo is stopped, which ends cleanly", async () => {
    assert.equal(await demo.stop(), 0);
    await page.locator("#status", { hasText: "Reconnecting" }).waitFor();
  });
}
