// Frozen pages, cut links and hubs that restart.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, before, it } from "node:test";
import { openBlank, proxy, serve } from "./rig.js";

const FROZEN_SECONDS = Number(process.env.FROZEN_SECONDS ?? 1);

export function recoveryTests(browser) {
  const folder = mkdtempSync(`${tmpdir()}/freshwire-web-`);
  const start = (http) => serve("hub", "--http", http, "--identity-file", `${folder}/hub.id`);
  let hub;
  let link;
  let near;
  let far;

  before(async () => {
    hub = await start("127.0.0.1:0");
    link = await proxy(hub.link);
    [near, far] = await Promise.all([hub, link].map(({ link }) => openBlank(browser, link)));
    await near.evaluate(async () => Object.assign(globalThis, { bob: await join("bob") }));
    await far.evaluate(async () => Object.assign(globalThis, { ada: await join("ada") }));
  });
  after(async () => {
    await Promise.all([near.close(), far.close(), hub.stop()]);
    link.close();
    rmSync(folder, { recursive: true });
    assert.deepEqual([...near.errors, ...far.errors], []);
  });

  it("keeps its token out of every request", () => {
    assert.ok(link.heads.some((head) => head.startsWith("GET /world ")));
    assert.ok(!link.heads.join().includes(hub.link.split("token=")[1]));
  });

  it("is sent next to nothing while frozen, and goes on with the present", async (test) => {
    await far.evaluate(() => {
      globalThis.heard = [];
      globalThis.end = until(ada, "changed", ({ object }) => {
        heard.push(object.text.trim());
        return heard.at(-1) === "last";
      });
    });
    // No task of the page runs while the debugger holds it, and the browser goes on reading.
    const tools = await far.context().newCDPSession(far);
    await tools.send("Debugger.enable");
    const paused = new Promise((resolve) => tools.once("Debugger.paused", resolve));
    const held = far.evaluate("debugger");
    await paused;
    const [receivedBefore, memoryBefore] = [link.received(), residentKiB(hub.pid)];
    const written = await near.evaluate(async (seconds) => {
      let count = 0;
      for (
        const end = performance.now() + 1e3 * seconds;
        count < 200 || performance.now() < end;
      ) {
        await Promise.all([bob.setPayload(`${++count}`.padEnd(1000)), bob.sync()]);
        await until(bob, "synced");
        await new Promise((wake) => setTimeout(wake, 3));
      }
      await Promise.all([bob.setPayload("last"), bob.sync(), until(bob, "synced")]);
      return count;
    }, FROZEN_SECONDS);
    const [sent, grown] = [link.received() - receivedBefore, residentKiB(hub.pid) - memoryBefore];
    await tools.send("Debugger.resume");
    await held;
    const heard = await far.evaluate(() => end.then(() => heard));
    test.diagnostic(
      `${written} values of 1 kB: ${sent} B sent, ${heard.length} heard, hub grew ${grown} KiB`,
    );
    assert.ok(sent < 20_000, `${sent} bytes were sent`);
    assert.ok(heard.length <= 8, `${heard.length} values were heard`);
  });

  const comeBack = () =>
    far.evaluate(async () => {
      await until(ada, "disconnected");
      const kinds = [(await ada.recv()).kind];
      ada.setPayload("set while away");
      await until(ada, "connected");
      await until(ada, "synced");
      return kinds;
    });
  const checkState = async () => {
    const seen = await near.evaluate(async () => {
      const isBack = () =>
        bob.object("@ada")?.text === "set while away" && bob.object("flag")?.stays;
      while (!isBack()) await bob.recv();
      await bob.send({ group: "red" }, "roll call");
      return bob.visible().map(({ id, owner, position }) => `${id} ${owner} ${position}`);
    });
    assert.deepEqual(seen.sort(), ["@ada ada 9,1.5,31", "flag ada 12,1,33", "torch ada 9,1.5,31"]);
    await far.evaluate(() => until(ada, "event"));
  };

  it("keeps its name and state when only it knows that the link is gone", async () => {
    await far.evaluate(async () => {
      await Promise.all([ada.moveTo([9, 1.5, 31]), ada.put("torch", null), ada.joinGroup("red")]);
      await Promise.all([ada.put("flag", [12, 1, 33], "red"), ada.setStays("flag", true)]);
      globalThis.call = failure(ada.command("bob", "", 60e3));
    });
    await near.evaluate(() => until(bob, "command"));
    link.cut();
    assert.deepEqual(await comeBack(), ["left"]);
    assert.equal(await far.evaluate(() => call), "unknown");
    await checkState();
  });

  it("comes back to a hub that has restarted", async () => {
    await far.evaluate(() => ada.setPayload("before"));
    await hub.stop("SIGKILL");
    hub = await start(new URL(hub.link).host);
    await near.evaluate(() => until(bob, "connected"));
    await comeBack();
    await checkState();
  });

  it("falls back to another gateway, and ends its loop when closed", async () => {
    const other = await proxy(hub.link);
    const page = await openBlank(browser, other.link);
    // The page's own origin is the only one allowed, so both ways have it.
    const ways = { link: `nowhere/${new URL(hub.link).hash}`, fallbacks: ["/"] };
    const last = await page.evaluate(async (ways) => {
      const eve = await join("eve", ways);
      await eve.close();
      for await (const _ of eve);
      return failure(eve.send("everyone", "chat"));
    }, ways);
    await page.close();
    other.close();
    assert.equal(last, "closed");
  });
}

function residentKiB(pid) {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}
